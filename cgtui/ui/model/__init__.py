"""The state of the screens, which imports nothing of Textual."""
