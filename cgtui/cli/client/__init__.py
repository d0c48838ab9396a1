"""Launching Claude Code, and finding, starting and steering the proxy from outside it."""
