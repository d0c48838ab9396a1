"""The server's side of the plugin: it hears the client's events, and makes every decision."""
