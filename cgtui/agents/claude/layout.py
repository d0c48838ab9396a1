"""Where Claude Code keeps its transcripts: `projects/FOLDER/ID.jsonl`, with subagents below or beside it."""

from pathlib import Path

from cgtui.paths import claude_dir

SUBAGENT_PREFIX = "agent-"  # of a subagent's file name
JOURNAL = "journal.jsonl"  # a workflow's list of its steps, which is no transcript


def history_folder() -> Path:
    return claude_dir() / "projects"
