"""Codex as an `Agent`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from cgtui.agents.agent import CallKind, Header, Parser, SearchText, Sighting, heads_of
from cgtui.agents.codex.layout import (
    FOLDERS,
    TITLES,
    codex_home,
    folders_around,
    header_of,
    id_in,
    rollouts,
    titles_around,
)

if TYPE_CHECKING:
    from cgtui.model.session.session import Session
    from cgtui.model.wire.message import ToolCall

_KINDS = {
    **dict.fromkeys(("exec", "exec_command", "shell", "shell_command"), CallKind.SHELL),
    "apply_patch": CallKind.EDIT,
}


class Codex:
    """The `Agent` for Codex."""

    name, label = "codex", "Codex"
    has_levers, names_parents, forks_need_parent = False, True, True
    window_setting = "At the top of Codex's config.toml:\nmodel_auto_compact_token_limit = {}"

    def history_folders(self) -> list[Path]:
        return [codex_home() / name for name in FOLDERS]

    def find(self, id_start: str) -> list[Path]:
        return [path for id, path in rollouts(self.history_folders()) if id.startswith(id_start)]

    def recent_sessions(self, since: float) -> Iterable[Sighting]:
        if not os.access(codex_home(), os.R_OK):
            return ()
        from cgtui.agents.codex.live import recent_sessions

        return recent_sessions(since)

    def identify(self, path: Path, first_lines: Iterable[bytes]) -> Header | None:
        line, named_id = next(iter(first_lines), b""), id_in(path)
        if not (line and (named_id or b'"session_meta"' in line)):
            return None
        from cgtui.agents.codex.header import read_header

        return read_header(path, line, named_id)

    def subagent_files(self, path: Path) -> list[Path]:
        if (own := header_of(path)) is None:
            return []
        # Ids sort by time, and a subagent is younger than its parent.
        younger = (each for id, each in rollouts(folders_around(path)) if id > own.id)
        headers = {each: header for each in younger if (header := header_of(each))}
        heads = heads_of({path: own} | headers)
        return sorted((each for each in headers if heads.get(each) == path), key=id_in)

    def side_files(self, subagent_file: Path) -> list[Path]:
        return []

    def saved_outputs(self, path: Path) -> list[Path]:
        return []

    def title_beside(self, session: str, path: Path) -> str:
        return titles_around(path).get(session, "")

    def title_files(self) -> list[Path]:
        return [codex_home() / TITLES]

    def parser(self, session: "Session", *, messages: bool) -> Parser:
        from cgtui.agents.codex.bills import BillReader, Rollouts

        if messages:
            from cgtui.agents.codex.messages import MessageReader

            return Rollouts(session, MessageReader)
        return Rollouts(session, BillReader)

    def texts(self, line: bytes) -> Iterable[SearchText]:
        from cgtui.agents.codex.texts import texts_in_line

        return list(texts_in_line(line))

    def resume_command(self, session: str, *, fork: bool = False) -> list[str]:
        return ["codex", "fork" if fork else "resume", session]

    def classify(self, call: "ToolCall") -> CallKind | None:
        return _KINDS.get(call.name)
