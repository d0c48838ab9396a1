"""Claude Code as an `Agent`: the layout of its history, and the command that resumes a session."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from glob import escape
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from cgtui.agents.agent import CallKind, Header, Parser, SearchText, Sighting
from cgtui.agents.claude.layout import JOURNAL, SUBAGENT_PREFIX, history_folder
from cgtui.agents.claude.tools import KINDS
from cgtui.model.jsonl import lines_of
from cgtui.paths import files_under

if TYPE_CHECKING:
    from cgtui.model.session.session import Session
    from cgtui.model.wire.message import ToolCall

_SESSION_ID = re.compile(rb'"sessionId":\s*"([^"]*)"')
_ID = re.compile(r"[^/\0]{1,200}")
_LINES_TO_SEARCH = 20


class ClaudeCode:
    """The `Agent` for Claude Code."""

    name, label = "claude", "Claude Code"
    has_levers, names_parents, forks_need_parent = True, False, False
    window_setting = ""  # a lever sets it

    def history_folders(self) -> list[Path]:
        return [history_folder()]

    def find(self, id_start: str) -> list[Path]:
        return (
            sorted(history_folder().glob(f"*/{escape(id_start)}*.jsonl")) if _ID.fullmatch(id_start) else []
        )

    def recent_sessions(self, since: float) -> Iterable[Sighting]:
        from cgtui.agents.claude.live import recent_sessions

        return recent_sessions(since)

    def identify(self, path: Path, first_lines: Iterable[bytes]) -> Header | None:
        from cgtui.agents.claude.header import read_header

        return read_header(path, first_lines)

    def subagent_files(self, path: Path) -> list[Path]:
        if path.name.startswith(SUBAGENT_PREFIX):
            return []
        parent, session = path.parent, path.stem
        folder = f"{parent}/{session}/subagents"
        nested = files_under(Path(folder), "*.jsonl*") if os.path.lexists(folder) else ()
        beside = _subagents_beside(parent, parent.stat().st_mtime_ns).get(session, ())
        return [*beside, *(file for file in nested if file.name != JOURNAL)]

    def side_files(self, subagent_file: Path) -> list[Path]:
        return [subagent_file.with_suffix(".meta.json")]

    def saved_outputs(self, path: Path) -> list[Path]:
        return sorted(filter(Path.is_file, path.with_suffix("").glob("tool-results/*")))

    def title_beside(self, session: str, path: Path) -> str:
        return ""

    def title_files(self) -> list[Path]:
        return []

    def parser(self, session: "Session", *, messages: bool) -> Parser:
        if messages:
            from cgtui.agents.claude.transcript import Transcript

            return Transcript(session)
        from cgtui.agents.claude.bills import BillParser

        return BillParser(session)

    def texts(self, line: bytes) -> Iterable[SearchText]:
        from cgtui.agents.claude.texts import texts_in_line

        return texts_in_line(line)

    def resume_command(self, session: str, *, fork: bool = False) -> list[str]:
        return ["claude", "--resume", session, *(["--fork-session"] if fork else [])]

    def classify(self, call: "ToolCall") -> CallKind | None:
        return KINDS.get(call.name)


@lru_cache(maxsize=64)
def _subagents_beside(folder: Path, changed: int) -> dict[str, list[Path]]:
    """The subagent files in a project's folder, by session. Older clients keep them there."""
    by_session: dict[str, list[Path]] = {}
    for path in sorted(folder.glob(f"{SUBAGENT_PREFIX}*.jsonl")):
        by_session.setdefault(_session_named_in(path), []).append(path)
    return by_session


def _session_named_in(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        for line in islice(lines_of(file), _LINES_TO_SEARCH):
            if found := _SESSION_ID.search(line):
                return found[1].decode(errors="replace")
    return ""
