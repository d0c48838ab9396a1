"""The `extract_llm` component: a cheap model writes a Starlark program that filters one large result."""
