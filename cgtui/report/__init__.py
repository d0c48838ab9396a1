"""Figures as tables and as JSON, for the commands and the screens alike."""
