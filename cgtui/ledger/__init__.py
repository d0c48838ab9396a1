"""What a session's bill was made of, and why."""
