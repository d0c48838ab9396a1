"""The server between the client and the provider."""
