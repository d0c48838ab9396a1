"""Recognises a rollout by its first line."""

from contextlib import suppress
from pathlib import Path

from cgtui.agents.agent import Header
from cgtui.agents.codex.rows import SessionMeta, payload_of, read_row
from cgtui.model.jsonl import epoch, last_time


def read_header(path: Path, line: bytes, named_id: str) -> Header | None:
    """`named_id`, from the file's name, stands in for a damaged header."""
    with suppress(ValueError):
        return header_in(line)._replace(updated=last_time(path))
    return Header(named_id, updated=last_time(path)) if named_id else None


def header_in(line: bytes) -> Header:
    """Raises `ValueError` if the line is no header."""
    if (row := read_row(line)).type != "session_meta":
        raise ValueError("it is not a header")
    meta = payload_of(line, SessionMeta)
    started = epoch(meta.timestamp or row.timestamp)
    return Header(meta.id, started, forked_from=meta.forked_from_id or "", parent=meta.parent)
