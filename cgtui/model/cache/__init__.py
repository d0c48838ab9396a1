"""How the provider's prompt cache behaves."""
