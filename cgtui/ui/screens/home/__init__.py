"""Home: what is running, what it has all cost, and the sessions to open."""
