"""The relay between the client and the provider, and the ways to start and steer it."""
