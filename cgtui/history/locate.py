"""Finding the session that a command's argument names, and deleting what cgtui keeps of it."""

import os
from contextlib import closing
from pathlib import Path

from cgtui.agents.registry import AGENTS
from cgtui.errors import UserError
from cgtui.history.archive import Archive
from cgtui.history.files import find_sessions
from cgtui.history.index import CAPTURE, Index
from cgtui.history.places import Target
from cgtui.paths import Home
from cgtui.store.captures import Captures, one_id


def locate(name: str, home: Home) -> Target:
    """Find a session by its path, or by the start of its id in the captures or the history."""
    if name and os.path.exists(name):  # noqa: PTH110 (`Path.exists` raises for a name that is too long)
        with Index(home) as index:
            found = find_sessions([Path(name)], index)
        return found[0].path if len(found) == 1 else Path(name)
    with closing(Captures(home)) as captures:
        captured = [summary.id for summary in captures.sessions()]
    if any(each.startswith(name) for each in captured):
        return one_id(name, captured)
    history = [path for agent in AGENTS.values() for path in agent.find(name) if name]
    if len(history) > 1:
        raise UserError(f"`{name}` could be any of {', '.join(str(path) for path in history[:5])}")
    if history:
        return history[0]
    if name and any(each.startswith(name) for each in archived_ids(home)):
        raise UserError(
            f"the transcript of `{name}` has been deleted; `cgtui usage --by session` has its figures"
        )
    raise UserError(f"`{name}` is neither a file nor a session's id; `cgtui open` lists the sessions")


def archived_ids(home: Home) -> set[str]:
    with Archive(home, lambda warning: None) as archive:
        return {entry.header.id for entry in archive.entries().values()}


def forget(home: Home, session: str) -> None:
    """Delete a session from the archive and the index. Raises `UserError`."""

    def refuse(warning: str) -> None:
        if "set aside" not in warning:
            raise UserError(warning)

    with Archive(home, refuse) as archive, Index(home) as index:
        names = [name for name, entry in archive.entries().items() if entry.header.id == session]
        if names:
            archive.delete(names)
        index.forget([f"{CAPTURE}:{session}", *names, *(f"archived:{name}" for name in names)])
