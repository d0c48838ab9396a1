"""Free repair: Python-isms mended into Starlark that means the same, or else left to fail."""
