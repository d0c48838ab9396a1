"""The instrument panel for a coding agent's context."""

__version__ = "0.2.0"
