"""Finding the session that a command's argument names."""

import os
from contextlib import closing
from pathlib import Path

from cgtui.errors import UserError
from cgtui.history.files import find_sessions
from cgtui.history.load import SessionReader
from cgtui.model.session.session import Session
from cgtui.paths import Home, claude_dir
from cgtui.store.captures import Captures

Target = Path | str  # a file or folder, or else the id of a session that cgtui recorded


def locate(name: str, home: Home) -> Target:
    """Find a session by its path, or by the start of its id in the captures or the history."""
    if name and os.path.exists(name):  # noqa: PTH110 (`Path.exists` raises for a name that is too long)
        found = find_sessions([Path(name)])
        return found[0].path if len(found) == 1 else Path(name)
    with closing(Captures(home)) as captures:
        if any(summary.id.startswith(name) for summary in captures.sessions()):
            return captures.find(name).id
    history = [path for path in history_folder().glob("*/*.jsonl") if name and path.stem.startswith(name)]
    if len(history) > 1:
        raise UserError(f"`{name}` could be any of {', '.join(str(path) for path in history[:5])}")
    if not history:
        raise UserError(f"`{name}` is neither a file nor a session's id; `cgtui open` lists the sessions")
    return history[0]


def load(target: Target, home: Home) -> Session:
    if isinstance(target, Path):
        return SessionReader(target).session
    with closing(Captures(home)) as captures:
        return captures.load(target)


def history_folder() -> Path:
    return claude_dir() / "projects"
