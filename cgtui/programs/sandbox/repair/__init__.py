"""Rewrites Python constructs as Starlark with the same meaning, without calling a model."""
