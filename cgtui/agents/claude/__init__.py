"""Claude Code: its transcripts, its settings, and the plugin that runs inside it."""
