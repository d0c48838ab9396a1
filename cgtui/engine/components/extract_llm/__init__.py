"""A cheap model writes a Starlark program that filters one large result."""
