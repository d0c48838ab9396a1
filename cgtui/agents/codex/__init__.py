"""Codex: its history of rollouts, which cgtui reads and never changes."""
