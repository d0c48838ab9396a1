"""What the inspector shows, worked out with no Textual."""
