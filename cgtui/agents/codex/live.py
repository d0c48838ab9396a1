"""What Codex's sessions are doing, from the locks that it holds and the ends of its rollouts.

Codex does not record that it is asking for permission, so such a session is shown as working.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from cgtui import posix
from cgtui.agents.agent import Activity, Sighting, heads_of
from cgtui.agents.codex.items import replied_in
from cgtui.agents.codex.layout import codex_home, header_of, id_in, rollouts
from cgtui.agents.codex.rows import Row, payload_of, read_row
from cgtui.model.jsonl import PACKED, epoch, last_lines
from cgtui.model.wire.message import ToolCall

_ENDS = ("task_complete", "turn_aborted")


def recent_sessions(since: float) -> Iterator[Sighting]:
    locks = codex_home() / "thread-writer-locks"  # one for each open thread; older clients keep none
    holders = {lock.stem: posix.lock_holder(lock) for lock in locks.glob("[!.]*.lock")}
    headers = {}
    for id, path in rollouts([codex_home() / "sessions"]):
        with suppress(OSError):
            is_recent = holders.get(id) or path.stat().st_mtime > since
            if is_recent and not path.name.endswith(PACKED) and (header := header_of(path)):
                headers[path] = header
    subagents = heads_of(headers)
    for path in (path for path, header in headers.items() if not header.parent):
        seen, holder = _tail(path), holders.get(id_in(path), 0)
        spoke = max([seen.spoke, *(_tail(each).spoke for each, head in subagents.items() if head == path)])
        if holder:
            working = Activity.WORKING if seen.unfinished else Activity.DONE
            seen = seen._replace(activity=seen.activity or working, pid=holder)
        elif holder == 0 and os.access(locks, os.R_OK) and (seen.id in holders or not seen.unfinished):
            seen = seen._replace(activity=Activity.ENDED)
        yield seen._replace(spoke=spoke)


def _tail(path: Path) -> Sighting:
    try:
        return _read_tail(path, path.stat().st_size)
    except OSError:
        return Sighting(id_in(path), path)


@lru_cache(maxsize=4096)
def _read_tail(path: Path, size: int) -> Sighting:
    """Goes back as far as the model's last item, or its last call that is unanswered."""
    seen, answered = Sighting(id_in(path), path), set[str]()
    for row, line in _last_rows(path, size):
        at = epoch(row.timestamp) or 0
        seen = seen if seen.spoke else seen._replace(spoke=at, unfinished=row.kind.type not in _ENDS)
        with suppress(ValueError):
            item = payload_of(line, dict)
            if not row.kind.is_reply:
                answered.add(str(item.get("call_id")))
                continue
            seen = seen._replace(replied=seen.replied or at)
            match replied_in(item):
                case [{"id": call}] if call in answered and seen.unfinished:
                    continue
                case [{"input": {"questions": [{"question": str(question)}, *_]}}] if seen.unfinished:
                    return seen._replace(doing=question, activity=Activity.QUESTION)
                case [{"id": call, "name": name, "input": given}] if seen.unfinished:
                    return seen._replace(doing=ToolCall(call, name, given).brief)
                case [*_, {"text": text}] if not seen.unfinished:
                    return seen._replace(doing=text.strip().rpartition("\n")[-1])
            break
    return seen


def _last_rows(path: Path, size: int) -> Iterator[tuple[Row, bytes]]:
    """The items, and the starts and ends of tasks, the last first."""
    for line in last_lines(path, size):
        with suppress(ValueError):
            if (row := read_row(line)).type == "response_item" or row.kind.type in ("task_started", *_ENDS):
                yield row, line
