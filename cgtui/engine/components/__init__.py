"""Named ways to shrink tool results or improve caching."""
