"""Reads sessions from files: Claude Code transcripts, wire captures and exports."""
