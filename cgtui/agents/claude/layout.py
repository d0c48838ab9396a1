"""Where Claude Code keeps its transcripts: `projects/FOLDER/ID.jsonl`, with subagents below or beside it."""

from pathlib import Path

from cgtui.paths import claude_dir

SUBAGENT_PREFIX = "agent-"  # of a subagent's file name
JOURNAL = "journal.jsonl"  # a workflow's list of its steps, which is no transcript


def history_folder() -> Path:
    return claude_dir() / "projects"


def variables_to_find(transcript: Path) -> dict[str, str] | None:
    """The environment in which `history_folder` holds this transcript. None if it is in no history."""
    history = transcript.parent.parent
    return {"CLAUDE_CONFIG_DIR": str(history.parent)} if history.name == history_folder().name else None
