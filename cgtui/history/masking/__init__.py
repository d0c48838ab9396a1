"""Finds the likely secrets in a session, and masks them for an export."""
