"""Runs Starlark programs in a process that can be killed."""
