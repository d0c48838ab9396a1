"""The types that every other package shares: requests, sessions, prices and the cache's rules."""
