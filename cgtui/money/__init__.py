"""Prices, and what each turn cost and saved."""
