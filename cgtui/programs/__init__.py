"""Starlark filter programs: the sandbox that runs them, and the cheap model that writes them."""
