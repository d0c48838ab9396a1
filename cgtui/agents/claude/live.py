"""What Claude Code's sessions are doing, from its list of running clients and the ends of its transcripts."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec

from cgtui import posix
from cgtui.agents.agent import Activity, Sighting
from cgtui.agents.claude.layout import SUBAGENT_PREFIX, history_folder
from cgtui.agents.claude.rows import TranscriptRow, read_row
from cgtui.agents.claude.tools import DELEGATING
from cgtui.model.jsonl import epoch, last_lines
from cgtui.model.wire.jsontext import loads
from cgtui.model.wire.message import ToolCall
from cgtui.paths import claude_dir

_NOT_REQUESTS = ("[Request interrupted", "<local-command", "<command-name>", "<bash-")
_ASKING_LEAVE = ("permission", "approve", "request")  # as in "permission prompt" or "sandbox request"


class _Client(msgspec.Struct, rename="camel"):
    """The file that Claude Code keeps while it runs, and leaves if killed. Old clients give no `status`."""

    pid: int
    session_id: str
    started_at: float = 0  # in milliseconds
    proc_start: str | None = None
    status: str = ""
    waiting_for: str | None = None

    @property
    def is_running(self) -> bool:
        """False also if another process has been given its pid."""
        if not posix.is_alive(self.pid):
            return False
        if self.proc_start and (ticks := posix.start_ticks(self.pid)):
            return ticks == self.proc_start
        return not self.started_at or posix.start_time(self.pid) < self.started_at / 1000 + 5


def recent_sessions(since: float) -> Iterator[Sighting]:
    clients = _clients()
    for path in _transcripts(since, set(clients or ())):
        if client := (clients or {}).get(path.stem):
            yield sight(path, client.status, client.waiting_for or "")._replace(pid=client.pid)
        else:
            yield sight(path)._replace(activity=None if clients is None else Activity.ENDED)


def sight(transcript: Path, status: str = "", waiting_for: str = "") -> Sighting:
    """A session as its transcript shows it, and as its client describes itself if it does."""
    seen = _tail(transcript)
    if status != "waiting":
        return seen._replace(activity={"": None, "busy": Activity.WORKING}.get(status, Activity.DONE))
    # The client writes the call that asks a question only once that has been answered.
    if not (seen.unfinished and seen.doing) or seen.doing.startswith(DELEGATING):
        seen = seen._replace(doing=_subagents_call(transcript) or waiting_for)
    asks_leave = any(word in waiting_for for word in _ASKING_LEAVE)
    return seen._replace(activity=Activity.PERMISSION if asks_leave else Activity.QUESTION)


def _clients() -> dict[str, _Client] | None:
    """The running clients by session, or None if the client is too old to say."""
    folder, found = claude_dir() / "sessions", {}
    for path in filter(Path.is_file, folder.glob("*.json")):
        with suppress(OSError, ValueError, OverflowError, RecursionError):
            if (client := msgspec.json.decode(path.read_bytes(), type=_Client)).is_running:
                found[client.session_id] = client
    return found if os.access(folder, os.R_OK) else None


def _transcripts(since: float, running: set[str]) -> Iterator[Path]:
    """The history's files that were written since then, or whose sessions are running."""
    for project in history_folder().glob("*/"):
        with suppress(OSError), os.scandir(project) as entries:
            for entry in entries:
                name, _, suffix = entry.name.rpartition(".")
                if suffix == "jsonl" and not name.startswith(SUBAGENT_PREFIX) and entry.is_file():
                    with suppress(OSError):
                        if name in running or entry.stat().st_mtime > since:
                            yield Path(entry)


def _subagents_call(transcript: Path) -> str:
    """The latest call that one of a session's subagents is waiting on."""
    files = transcript.with_suffix("").glob(f"subagents/{SUBAGENT_PREFIX}*.jsonl")
    waiting = [(each.spoke, each.doing) for each in map(_tail, files) if each.unfinished and each.doing]
    return max(waiting, default=(0, ""))[1]


def _tail(path: Path) -> Sighting:
    try:
        return _read_tail(path, path.stat().st_size)
    except OSError:
        return Sighting(path.stem, path)


@lru_cache(maxsize=4096)
def _read_tail(path: Path, size: int) -> Sighting:
    """Goes back over the last reply and the results of its calls."""
    seen, answered, reply = Sighting(path.stem, path), set[str | None](), None
    for row, line in _last_rows(path, size):
        at = epoch(row.timestamp) or 0
        seen = seen if seen.spoke else seen._replace(spoke=at, unfinished=_is_unfinished(row))
        if row.type == "user" or not row.message:
            answered.update(block.tool_use_id for block in row.blocks)
        elif seen.replied and row.message.id != reply:
            break
        else:
            seen, reply = seen._replace(replied=seen.replied or at), row.message.id
            if not seen.unfinished:
                return seen._replace(doing=row.text.strip().rpartition("\n")[-1])
            if calls := [block.id for block in row.blocks if block.id and block.id not in answered]:
                seen = seen._replace(doing=_described(line, calls[0]))  # calls are taken up in order
    return seen


def _last_rows(path: Path, size: int) -> Iterator[tuple[TranscriptRow, bytes]]:
    """What the user and the model said, the last first."""
    for line in last_lines(path, size):
        with suppress(ValueError):
            if (row := read_row(line)).type in ("user", "assistant") and not row.is_meta:
                yield row, line


def _is_unfinished(row: TranscriptRow) -> bool:
    if row.type == "user":
        return not row.text.startswith(_NOT_REQUESTS)
    calls = any(block.type in ("tool_use", "thinking") for block in row.blocks)
    return calls or bool(row.message and row.message.stop_reason == "tool_use")


def _described(line: bytes, call_id: str) -> str:
    """A call as "Bash: make deploy", or the question that it asks."""
    with suppress(ValueError, LookupError, TypeError):
        match next(block for block in loads(line)["message"]["content"] if block.get("id") == call_id):
            case {"input": {"questions": [{"question": str(question)}, *_]}}:
                return question
            case {"name": str(name), "input": dict(given)}:
                return ToolCall(call_id, name, given).brief
    return ""
