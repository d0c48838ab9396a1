"""Which files hold sessions, in what format, and which of them belong together."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import Enum
from itertools import islice, takewhile, tee
from pathlib import Path
from typing import NamedTuple

import zstandard

from cgtui.agents.agent import Header, heads_of
from cgtui.agents.claude.layout import JOURNAL
from cgtui.agents.registry import AGENTS
from cgtui.errors import UserError
from cgtui.history.index import Index, stamp_of
from cgtui.model.jsonl import LONGEST_LINE, PACKED, epoch, lines_of, open_jsonl, trimmed
from cgtui.model.wire.jsontext import loads
from cgtui.paths import files_under

EXPECTED = (
    f"a {' or '.join(agent.label for agent in AGENTS.values())} transcript, "
    "JSON lines of {ts, request, usage}, or a file from `cgtui export`"
)
Warn = Callable[[str], None] | None

_PATTERNS = ("*.jsonl", f"*{PACKED}", "*.cgtui")
_ZSTANDARD = b"\x28\xb5\x2f\xfd"
_LINES_TO_IDENTIFY = 200
_FIRST_LINES = 1 << 15  # bytes: they usually fit


class FileFormat(Enum):
    """The kinds of file that hold a session."""

    TRANSCRIPT = "transcript"
    WIRE = "wire"
    EXPORT = "export"


class SessionFiles(NamedTuple):
    """A session's own file, and those of its subagents."""

    path: Path
    format: FileFormat
    header: Header
    agent: str = "claude"
    subagents: tuple[Path, ...] = ()  # as they were when it was found
    in_folder: bool = False  # the user did not name it, so its damage is only a warning

    @property
    def members(self) -> list[Path]:
        return [self.path, *self.subagents]

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self.members if os.access(path, os.R_OK))

    @property
    def title_beside(self) -> str:
        return AGENTS[self.agent].title_beside(self.header.id, self.path)

    def with_subagents(self) -> "SessionFiles":
        """A copy that lists the subagents' files as they are now."""
        if self.format is not FileFormat.TRANSCRIPT:
            return self
        try:
            return self._replace(subagents=tuple(AGENTS[self.agent].subagent_files(self.path)))
        except OSError:  # its folder has gone, which reading it will report
            return self


def identify(path: Path) -> SessionFiles:
    """Tell a file's format from its first lines. Raises `UserError` for a file of another kind."""
    try:
        with open_jsonl(path, buffer=_FIRST_LINES) as file:
            if (start := file.peek(4)).startswith(_ZSTANDARD):
                return SessionFiles(path, FileFormat.EXPORT, Header(path.stem), agent_of_export(path))
            lines = takewhile(lambda line: len(line) < LONGEST_LINE, lines_of(file))
            for_wire, *for_agents = tee(
                islice(filter(None, map(trimmed, lines)), _LINES_TO_IDENTIFY), 1 + len(AGENTS)
            )
            # Claude Code comes last, because it may need many lines to decide.
            for agent, first_lines in zip(reversed(AGENTS.values()), for_agents, strict=True):
                # Wire logs have long lines, so no agent is shown more than the first of them.
                if header := agent.identify(
                    path, takewhile(lambda line: not _wire_header(path, line), first_lines)
                ):
                    return SessionFiles(path, FileFormat.TRANSCRIPT, header, agent.name)
            if header := next(filter(None, (_wire_header(path, line) for line in for_wire)), None):
                return SessionFiles(path, FileFormat.WIRE, header)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    raise UserError(f"{path} {_what_it_is(start)}: expected {EXPECTED}, in UTF-8")


def agent_of_export(path: Path) -> str:
    """The agent that its first line names. Earlier releases named none."""
    with suppress(zstandard.ZstdError, ValueError), zstandard.open(path) as file:
        match loads(file.read(_FIRST_LINES).partition(b"\n")[0]):
            case {"agent": str(agent)} if agent in AGENTS:
                return agent
    return "claude"


def _wire_header(path: Path, line: bytes) -> Header | None:
    try:
        data = loads(line.decode()) if b'"messages"' in line else None
    except ValueError:
        return None
    match data:
        case {"request": {"messages": list()}, **rest}:
            return Header(path.stem, epoch(rest.get("ts")))
    return None


def _what_it_is(start: bytes) -> str:
    if re.match(rb'\[\s*\{|\{\s*\n\s*"', trimmed(start)):
        return "is one JSON value, not one on each line"
    return "holds no session" if trimmed(start) else "is empty"


def find_sessions(paths: Iterable[Path], index: Index, warn: Warn = None) -> list[SessionFiles]:
    """The sessions in these files and folders.

    A named file of another kind is an error. One that is merely in a folder is passed to `warn`.
    """
    found: dict[object, SessionFiles] = {}  # these three by `_identity`, so that links count once
    skipped: dict[object, str] = {}
    claimed: set[object] = set()  # by a session, which itself reports those that it cannot read
    for path in paths:
        known, is_empty = len(skipped), True
        for files in _in_folder(path, index, claimed, skipped) if path.is_dir() else [identify(path)]:
            is_joined_later = files.in_folder and AGENTS[files.agent].names_parents
            found[_identity(files.path)] = whole = files if is_joined_later else files.with_subagents()
            claimed.update(map(_identity, whole.subagents))
            is_empty = False
        if is_empty and not (found and files_under(path, *_PATTERNS) and len(skipped) == known):
            reason = "".join(f" ({error})" for error in islice(skipped.values(), known, known + 1))
            expected = f"expected .jsonl or .cgtui files, each {EXPECTED}"
            raise UserError(f"{path} holds no session{reason}: {expected}")
    for identity, error in skipped.items():
        if warn and identity not in claimed:
            warn(f"skipped: {error}")
    return joined([files for identity, files in found.items() if identity not in claimed])


def joined(sessions: list[SessionFiles]) -> list[SessionFiles]:
    """The sessions, with each whose header names a parent among them made a subagent of that."""
    heads = heads_of({files.path: files.header for files in sessions})
    adopted = defaultdict[Path, list[Path]](list)
    for files in sorted((each for each in sessions if each.path in heads), key=lambda each: each.header.id):
        adopted[heads[files.path]] += files.members
    return [
        files._replace(subagents=(*files.subagents, *adopted[files.path])) if files.path in adopted else files
        for files in sessions
        if files.path not in heads
    ]


def _in_folder(
    folder: Path, index: Index, claimed: set[object], skipped: dict[object, str]
) -> Iterator[SessionFiles]:
    names = {path: str(path.absolute()) for path in files_under(folder, *_PATTERNS)}
    index.fetch("header", names.values())
    for path, name in names.items():
        identity = _identity(path)
        if identity in claimed or path.name == JOURNAL:
            continue
        stamp = stamp_of([path])
        if known := index.get("header", name, stamp):
            yield SessionFiles(path, *known)._replace(in_folder=True)
        elif not os.access(path, os.R_OK) or (path.is_file() and path.stat().st_size):
            try:
                files = identify(path)
            except UserError as error:
                skipped[identity] = str(error)
                continue
            index.put("header", name, stamp, (files.format, files.header, files.agent))
            yield files._replace(in_folder=True)


def _identity(path: Path) -> object:
    """A value that is equal for two paths to the same file."""
    try:
        stat = path.stat()
    except OSError:
        return os.path.realpath(path)
    return (stat.st_dev, stat.st_ino) if stat.st_ino else os.path.realpath(path)
