"""Finds, follows, indexes and exports sessions."""
