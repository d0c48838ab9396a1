"""Which files hold sessions, of what kind, and which of them belong together."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from fnmatch import fnmatch
from functools import lru_cache
from itertools import islice, takewhile
from pathlib import Path

from cgtui.agents.claude.rows import CHAINED, TranscriptRow, row_of
from cgtui.errors import UserError
from cgtui.model.jsonl import LONGEST_LINE, epoch, lines_of, trimmed
from cgtui.model.wire.jsontext import loads

EXPECTED = "a Claude Code transcript, JSON lines of {ts, request, usage}, or a file from `cgtui export`"

_ZSTANDARD = b"\x28\xb5\x2f\xfd"
_LINES_TO_GLANCE_AT = 200
_PROMPT_LENGTH = 400
_COMMAND = re.compile(r"<command-(?:name|args)>([^<]*)")
_TAGGED = re.compile(r"\A(?:\s*<([\w-]+)>.*?</\1>)+", re.DOTALL)  # what the client puts before a prompt
_JOURNAL = "journal.jsonl"  # a workflow's list of its steps, which holds no usage
_ROWS_WITHOUT_SESSION = ("summary", "file-history-snapshot")


class FileFormat(Enum):
    """The kinds of file that hold a session."""

    TRANSCRIPT = "transcript"
    WIRE = "wire"
    EXPORT = "export"


@dataclass(frozen=True, slots=True)
class SessionFiles:
    """A session's file, and what its first lines say about it."""

    path: Path
    format: FileFormat
    started: float | None = None
    session: str = ""
    project: str = ""
    first_prompt: str = ""
    printed: bool = False  # it is the output of `claude -p`
    in_folder: bool = False  # the user did not name it, so its damage is only a warning

    @property
    def id(self) -> str:
        """The file's name, because a fork's first lines may name the session that it came from."""
        return self.path.stem

    @property
    def members(self) -> list[Path]:
        """The session's own file, then those of its subagents, whether or not they can be read."""
        if self.format is not FileFormat.TRANSCRIPT or _is_agent(self.path):
            return [self.path]
        folder = self.path.parent / self.path.stem / "subagents"
        nested = _walk(folder, "*.jsonl*") if os.path.lexists(folder) else ()
        beside = _agents_beside(self.path.parent, self.path.parent.stat().st_mtime_ns)
        return [
            self.path,
            *beside.get(self.path.stem, ()),
            *(path for path in nested if path.name != _JOURNAL),
        ]

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self.members if os.access(path, os.R_OK))


def identify(path: Path) -> SessionFiles:
    """Tell a file's format from its first lines. Raises `UserError` for a file of another kind."""
    try:
        with path.open("rb") as file:
            if (start := file.peek(4)).startswith(_ZSTANDARD):
                return SessionFiles(path, FileFormat.EXPORT)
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
    found: dict[str, SessionFiles] = {}  # these two by real path, so that links count once
    skipped: dict[str, str] = {}
    for path in paths:
        known = len(skipped)
        within = list(_in_folder(path, skipped)) if path.is_dir() else [identify(path)]
        if not within:
            reason = "".join(f" ({error})" for error in islice(skipped.values(), known, known + 1))
            expected = f"expected .jsonl or .cgtui files, each {EXPECTED}"
            raise UserError(f"{path} holds no session{reason}: {expected}")
        found |= {os.path.realpath(files.path): files for files in within}
    # A session itself reports the files of its subagents that it cannot read.
    claimed = {os.path.realpath(member) for files in found.values() for member in files.members[1:]}
    for real_path, error in skipped.items():
        if warn and real_path not in claimed:
            warn(f"skipped: {error}")
    return sorted((files for path, files in found.items() if path not in claimed), key=_order)


def _order(files: SessionFiles) -> tuple[bool, float, float, Path]:
    # Printed output comes last, because a transcript of the same requests says more about each.
    return files.printed, files.started or 0, files.path.stat().st_mtime, files.path


def _in_folder(folder: Path, skipped: dict[str, str]) -> Iterator[SessionFiles]:
    for path in _walk(folder, "*.jsonl", "*.cgtui"):
        try:
            if not os.access(path, os.R_OK) or (path.is_file() and path.stat().st_size):
                yield replace(identify(path), in_folder=True)
        except UserError as error:
            if path.name != _JOURNAL:
                skipped[os.path.realpath(path)] = str(error)


def _walk(folder: Path, *patterns: str) -> list[Path]:
    """The matching files under a folder, and whatever could hide some: dead links and closed folders.

    Links are followed, but no folder is entered twice.
    """
    found: list[Path] = []
    entered: set[str] = set()
    walk = os.walk(folder, onerror=lambda error: found.append(Path(error.filename)), followlinks=True)
    for parent, folders, names in walk:
        if (real_path := os.path.realpath(parent)) in entered:
            folders.clear()
            continue
        entered.add(real_path)
        folders.sort()
        for path in (Path(parent, name) for name in names):
            dead = not path.suffix and not os.access(path, os.F_OK)
            if dead or any(fnmatch(path.name, pattern) for pattern in patterns):
                found.append(path)
    return sorted(found)


def _glance(path: Path, lines: Iterable[bytes]) -> SessionFiles | None:
    found = None
    for line in lines:
        try:
            data = loads(line.decode())  # given bytes, it would take half the lines of a file in UTF-16
            match data:
                case {"request": {"messages": list()}}:
                    return SessionFiles(path, FileFormat.WIRE, epoch(data.get("ts")))
            row = row_of(data)
        except ValueError:
            continue
        spoken = row.type in CHAINED and row.message
        if row.session_id or row.type in _ROWS_WITHOUT_SESSION or spoken or row.is_result:
            found = found or SessionFiles(path, FileFormat.TRANSCRIPT, printed=row.is_printed)
            found = replace(
                found,
                started=found.started or epoch(row.timestamp),
                session=found.session or row.session,
                project=found.project or row.cwd or "",
                first_prompt=_prompt_in(row) or found.first_prompt,
            )
            if row.type == "assistant":
                break
    return found


def _prompt_in(row: TranscriptRow) -> str:
    """What the user typed, if anything. The last such row before a reply is the one that it answers."""
    if row.type != "user" or row.is_meta:
        return ""
    typed = " ".join(_COMMAND.findall(row.text)) or _TAGGED.sub("", row.text)
    return typed.strip()[:_PROMPT_LENGTH]


def _is_agent(path: Path) -> bool:
    return path.name.startswith("agent-")


@lru_cache(maxsize=64)
def _agents_beside(folder: Path, changed: int) -> dict[str, list[Path]]:
    """The subagent files in a project's folder, by session. Older clients keep them there."""
    by_session: dict[str, list[Path]] = {}
    for path in sorted(folder.glob("agent-*.jsonl")):
        try:
            by_session.setdefault(identify(path).session, []).append(path)
        except UserError:
            continue
    return by_session
