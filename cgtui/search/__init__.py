"""Searches the words of every session, with SQLite's FTS5."""
