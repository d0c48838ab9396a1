"""Prices other settings on recorded traffic."""
