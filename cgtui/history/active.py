"""The sessions that are going on, or were within the hour. It is cheap enough to ask every few seconds."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from cgtui import posix
from cgtui.agents.claude.layout import history_folder
from cgtui.agents.claude.rows import TranscriptRow, read_row
from cgtui.errors import UserError
from cgtui.model.jsonl import epoch
from cgtui.paths import Home, claude_dir
from cgtui.store.captures import Captures
from cgtui.store.launched import LaunchedSessions

RECENT_SECONDS = 3600  # the longest that a cache lasts
LONGEST_STEP = 600  # seconds of silence after which an agent is taken to be waiting for something
_TAIL = 500_000  # bytes
_NOT_REQUESTS = ("[Request interrupted", "<local-command", "<command-name>", "<bash-")


class Activity(StrEnum):
    """What a session's client is doing."""

    WORKING = "working"
    WAITING = "waiting"
    ENDED = "ended"


class ActiveSession(NamedTuple):
    """A session that is going on, or lately was."""

    id: str
    target: Path | str  # its transcript, or its id if the proxy is recording it
    active: float  # when it last was
    activity: Activity | None  # None if only its turns can tell
    direct: bool  # `cgtui claude --direct` is running it

    @property
    def is_steered(self) -> bool:
        return self.direct or isinstance(self.target, str)


class _Client(msgspec.Struct, rename="camel"):
    """The file that Claude Code keeps for as long as it runs. Older clients give no `status`."""

    pid: int
    session_id: str
    status: str = ""


class _Tail(NamedTuple):
    """What the last rows of a transcript say."""

    spoke: float = 0
    replied: float = 0
    unfinished: bool = False  # a request or a tool call is unanswered


def active_sessions(home: Home, launches: LaunchedSessions, now: float) -> list[ActiveSession]:
    """The most recently active first."""
    clients, captured = _clients(), {}
    with suppress(UserError), closing(Captures(home)) as captures:
        captured = {each.id: each.updated for each in captures.sessions()}
    since = now - RECENT_SECONDS
    in_history = {path.stem: (path, size) for path, size in _transcripts(since, set(clients or ()))}
    transcripts = dict(in_history)
    for launch in launches.running():  # it may have been given another config folder
        with suppress(OSError):
            if (elsewhere := Path(launch.transcript)).is_file():
                transcripts.setdefault(launch.id, (elsewhere, elsewhere.stat().st_size))
    found = []
    for id in {*transcripts, *(id for id, updated in captured.items() if updated > since)}:
        path, size = transcripts.get(id, (None, 0))
        tail = _tail(path, size) if path else _Tail()
        updated, launched = captured.get(id, 0), launches.find(id)
        active, client = max(tail.spoke, updated), (clients or {}).get(id)
        if not active or (active < since and not client):  # a copied file is new, but not its rows
            continue
        would_be_listed = id in in_history and clients is not None
        activity: Activity | None
        if client and client.status:
            activity = Activity.WORKING if client.status == "busy" else Activity.WAITING
        elif not client and (would_be_listed or (launched and not launched.running)):
            activity = Activity.ENDED
        else:
            busy = tail.unfinished and now - active < LONGEST_STEP
            activity = (Activity.WORKING if busy else Activity.WAITING) if path else None
        direct = bool(launched and launched.launch.direct and launched.running)
        unrecorded = direct or not updated or tail.replied > updated + LONGEST_STEP
        found.append(ActiveSession(id, path if path and unrecorded else id, active, activity, direct))
    return sorted(found, key=lambda each: -each.active)


def _clients() -> dict[str, _Client] | None:
    """The running clients by session, or None if the client is too old to say."""
    folder, found = claude_dir() / "sessions", {}
    for path in folder.glob("*.json"):
        with suppress(OSError, ValueError, OverflowError):
            client = msgspec.json.decode(path.read_bytes(), type=_Client)
            if posix.is_alive(client.pid):
                found[client.session_id] = client
    return found if os.access(folder, os.R_OK) else None


def _transcripts(since: float, running: set[str]) -> Iterator[tuple[Path, int]]:
    """The history's files that were written since then, or whose sessions are running, with their sizes."""
    for project in history_folder().glob("*/"):
        with suppress(OSError), os.scandir(project) as entries:
            for entry in entries:
                name, _, suffix = entry.name.rpartition(".")
                if suffix == "jsonl" and not name.startswith("agent-"):
                    with suppress(OSError):
                        if (stat := entry.stat()).st_mtime > since or name in running:
                            yield Path(entry), stat.st_size


@lru_cache(maxsize=4096)
def _tail(path: Path, size: int) -> _Tail:
    last = _Tail()
    for row in _last_rows(path, size):
        at = epoch(row.timestamp) or 0
        last = last if last.spoke else _Tail(at, 0, _is_unfinished(row))
        if row.type == "assistant":
            return last._replace(replied=at)
    return last


def _last_rows(path: Path, size: int) -> Iterator[TranscriptRow]:
    """What the user and the model said, the last first."""
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(size - _TAIL, 0))
        for line in reversed(file.read(_TAIL).split(b"\n")):
            with suppress(ValueError):
                if (row := read_row(line)).type in ("user", "assistant") and not row.is_meta:
                    yield row


def _is_unfinished(row: TranscriptRow) -> bool:
    if row.type == "user":
        return not row.text.startswith(_NOT_REQUESTS)
    calls = any(block.type in ("tool_use", "thinking") for block in row.blocks)
    return calls or bool(row.message and row.message.stop_reason == "tool_use")
