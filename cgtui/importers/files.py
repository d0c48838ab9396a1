"""Which files hold sessions, of what kind, and which of them belong together."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from functools import lru_cache
from itertools import islice, takewhile
from pathlib import Path

from cgtui.errors import UserError
from cgtui.importers.jsonl import LONGEST_LINE, epoch, lines_of, trimmed
from cgtui.importers.rows import CHAINED, Row, row_of
from cgtui.wire.jsontext import loads

EXPECTED = "a Claude Code transcript, JSON lines of {ts, request, usage}, or a file from `cgtui export`"

_ZSTANDARD = b"\x28\xb5\x2f\xfd"
_LINES_TO_GLANCE_AT = 200
_PROMPT_LENGTH = 400
_COMMAND = re.compile(r"<command-(?:name|args)>([^<]*)")
_TAGGED = re.compile(r"\A(?:\s*<([\w-]+)>.*?</\1>)+", re.DOTALL)  # what the client puts before a prompt
_ROWS_WITHOUT_SESSION = ("summary", "file-history-snapshot")


class Format(Enum):
    TRANSCRIPT = "transcript"
    WIRE = "wire"
    EXPORT = "export"


@dataclass(frozen=True, slots=True)
class SessionFiles:
    """A session's file, and what its first lines tell."""

    path: Path
    format: Format
    started: float | None = None
    session: str = ""
    project: str = ""
    first_prompt: str = ""

    @property
    def members(self) -> list[Path]:
        """Its own file, then those of its subagents, as they are now."""
        if self.format is not Format.TRANSCRIPT or _is_agent(self.path):
            return [self.path]
        nested = self.path.parent.joinpath(self.path.stem, "subagents").rglob("*.jsonl*")
        beside = _agents_beside(self.path.parent, self.path.parent.stat().st_mtime_ns)
        return [self.path, *beside.get(self.path.stem, ()), *sorted(nested)]

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self.members)


def identify(path: Path) -> SessionFiles:
    """Raises `UserError` for a file of another kind."""
    try:
        with path.open("rb") as file:
            if (start := file.peek(4)).startswith(_ZSTANDARD):
                return SessionFiles(path, Format.EXPORT)
            lines = takewhile(lambda line: len(line) < LONGEST_LINE, lines_of(file))
            found = _glance(path, islice(filter(None, map(trimmed, lines)), _LINES_TO_GLANCE_AT))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if found is None:
        raise UserError(f"{path} {_what_it_is(start)}: expected {EXPECTED}, in UTF-8")
    return found


def _what_it_is(start: bytes) -> str:
    if re.match(rb'\[\s*\{|\{\s*\n\s*"', trimmed(start)):
        return "is one JSON value, not one on each line"
    return "holds no session" if trimmed(start) else "is empty"


def find_sessions(paths: Iterable[Path], warn: Callable[[str], None] | None = None) -> list[SessionFiles]:
    """The sessions in these files and folders, oldest first, so an original precedes its forks.

    A named file of another kind is an error. One that is merely in a folder is passed to `warn`.
    """
    found: dict[Path, SessionFiles] = {}
    for path in paths:
        within = list(_in_folder(path, warn)) if path.is_dir() else [identify(path)]
        if not within:
            raise UserError(f"{path} holds no session: expected .jsonl or .cgtui files, each {EXPECTED}")
        found |= {files.path.resolve(): files for files in within}
    claimed = {member.resolve() for files in found.values() for member in files.members[1:]}
    sessions = [files for path, files in found.items() if path not in claimed]
    return sorted(sessions, key=lambda files: (files.started or 0, files.path.stat().st_mtime, files.path))


def _in_folder(folder: Path, warn: Callable[[str], None] | None) -> Iterator[SessionFiles]:
    for path in sorted(folder.rglob("*")):
        if path.suffix in (".jsonl", ".cgtui") and path.is_file() and path.stat().st_size:
            try:
                yield identify(path)
            except UserError as error:
                if warn:
                    warn(f"skipped: {error}")


def _glance(path: Path, lines: Iterable[bytes]) -> SessionFiles | None:
    found = None
    for line in lines:
        try:
            data = loads(line.decode())  # given bytes, it would take half the lines of a file in UTF-16
            match data:
                case {"request": {"messages": list()}}:
                    return SessionFiles(path, Format.WIRE, epoch(data.get("ts")))
            row = row_of(data)
        except ValueError:
            continue
        if row.session_id or row.type in _ROWS_WITHOUT_SESSION or (row.type in CHAINED and row.message):
            found = found or SessionFiles(path, Format.TRANSCRIPT)
            found = replace(
                found,
                started=found.started or epoch(row.timestamp),
                session=found.session or row.session_id or "",
                project=found.project or row.cwd or "",
                first_prompt=_prompt_in(row) or found.first_prompt,
            )
            if row.type == "assistant":
                break
    return found


def _prompt_in(row: Row) -> str:
    """What the user typed, if anything. The last such row before a reply is the one that it answers."""
    if row.type != "user" or row.is_meta:
        return ""
    typed = " ".join(_COMMAND.findall(row.text)) or _TAGGED.sub("", row.text)
    return typed.strip()[:_PROMPT_LENGTH]


def _is_agent(path: Path) -> bool:
    return path.name.startswith("agent-")


@lru_cache(maxsize=64)
def _agents_beside(folder: Path, changed: int) -> dict[str, list[Path]]:
    """Older clients keep subagents in the project's folder, and name the session only inside."""
    by_session: dict[str, list[Path]] = {}
    for path in sorted(folder.glob("agent-*.jsonl")):
        try:
            by_session.setdefault(identify(path).session, []).append(path)
        except UserError:
            continue
    return by_session
