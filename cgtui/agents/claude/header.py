"""Recognises a Claude Code transcript by its first lines."""

from collections.abc import Iterable
from pathlib import Path

from cgtui.agents.agent import Header
from cgtui.agents.claude.rows import CHAINED, read_row
from cgtui.model.jsonl import epoch, last_time

_ROWS_WITHOUT_SESSION = ("summary", "file-history-snapshot")


def read_header(path: Path, first_lines: Iterable[bytes]) -> Header | None:
    """The id is the file's name, because a fork's first lines may name the session that it came from."""
    header = None
    for line in first_lines:
        try:
            row = read_row(line)
        except ValueError:
            continue
        spoken = row.type in CHAINED and row.message
        if row.session_id or row.type in _ROWS_WITHOUT_SESSION or spoken or row.is_result:
            header = header or Header(path.stem, updated=last_time(path), secondary=row.is_printed)
            header = header._replace(
                started=header.started or epoch(row.timestamp),
                forked_from=row.forked_from.session_id if row.forked_from else header.forked_from,
            )
            if row.type == "assistant":
                break
    return header
