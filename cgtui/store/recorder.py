"""Writes turns down, each message once, and prunes old sessions."""

import sqlite3
from typing import Any, NamedTuple

from cgtui.model.session.session import Event, Turn
from cgtui.model.wire.history import History
from cgtui.model.wire.jsontext import digest
from cgtui.model.wire.message import Message
from cgtui.paths import Home
from cgtui.store.charges import Charges
from cgtui.store.database import pack, storable
from cgtui.store.schema import StoredTurn, captures_database, compress, decompress

_DAY = 86400
_SECRET_PARAMS = ("authorization_token",)  # of an MCP server that the provider is to call


class SessionHeader(NamedTuple):
    """Which session a turn belongs to."""

    id: str
    project: str = ""
    simulated: bool = False


class Recorder:
    """Records turns and events. Methods raise `UserError` if the store cannot be written."""

    def __init__(self, home: Home) -> None:
        self._home, self._unscrubbed = home, False
        self.database = captures_database(home)

    def record(self, heading: SessionHeader, turn: Turn) -> None:
        record, request = turn.record, turn.request
        with self.database.writing() as db:
            session = _session_number(db, heading, record.started or 0)
            written = _keep_history(db, session, request.history)
            written += sum(
                _keep(db, session, part) for part in (request.tools, request.system, turn.reply) if part
            )
            data = pack(
                StoredTurn(
                    record,
                    request.model,
                    _without_secrets(request.params),
                    request.history.id,
                    request.tools.id,
                    request.system.id,
                    turn.reply.id if turn.reply else None,
                )
            )
            db.execute("INSERT INTO turns VALUES (?, ?)", (session, data))
            db.execute(
                """UPDATE sessions SET turns = turns + 1, bytes = bytes + ?, updated = max(updated, ?)
                   WHERE number = ?""",
                (written + len(data), record.started or 0, session),
            )

    def mark(self, event: Event) -> None:
        with self.database.writing() as db:
            db.execute("INSERT INTO events VALUES (?, ?)", (event.at, pack(event)))

    def prune(self, now: float, days: float, max_bytes: float) -> None:
        """Delete the sessions that are too old, then the oldest until the rest fit. The newest stays."""
        with self.database.writing() as db:
            old = now - days * _DAY
            pruned = db.execute("DELETE FROM sessions WHERE updated < ? RETURNING id", (old,)).fetchall()
            pruned += db.execute(
                """DELETE FROM sessions WHERE number IN (
                       SELECT number FROM (
                           SELECT number, sum(bytes) OVER newest AS so_far, row_number() OVER newest AS place
                           FROM sessions WINDOW newest AS (ORDER BY updated DESC, number DESC)
                       ) WHERE so_far > ? AND place > 1) RETURNING id""",
                (max_bytes,),
            ).fetchall()
            db.execute(
                "DELETE FROM events WHERE at < (SELECT coalesce(min(started), ?) FROM sessions)", (now,)
            )
        self._unscrubbed |= bool(pruned)  # so that a scrub which fails is tried again
        for (session,) in pruned:
            Charges(self._home, session).forget()
        if self._unscrubbed:
            self.database.scrub()
            self._unscrubbed = False


def _session_number(db: sqlite3.Connection, heading: SessionHeader, at: float) -> int:
    name = storable(heading.id)
    row = db.execute("SELECT number FROM sessions WHERE id = ?", (name,)).fetchone()
    row = (
        row
        or db.execute(
            """INSERT INTO sessions (id, project, first_prompt, simulated, started, updated)
           VALUES (?, ?, '', ?, ?, ?) RETURNING number""",
            (name, storable(heading.project), heading.simulated, at, at),
        ).fetchone()
    )
    return int(row[0])


def _keep_history(db: sqlite3.Connection, session: int, history: History) -> int:
    new = []
    for prefix in history.prefixes():
        if db.execute(
            "SELECT 1 FROM histories WHERE session = ? AND id = ?", (session, prefix.id)
        ).fetchone():
            break
        new.append(prefix)
    rows = [(session, prefix.id, prefix.parent.id, prefix.message.id) for prefix in reversed(new)]
    db.executemany("INSERT INTO histories VALUES (?, ?, ?, ?)", rows)
    return sum(_keep(db, session, prefix.message) for prefix in reversed(new))


def _keep(db: sqlite3.Connection, session: int, message: Message) -> int:
    """Store a message unless the session has it, and return the bytes that took."""
    if db.execute("SELECT 1 FROM messages WHERE session = ? AND id = ?", (session, message.id)).fetchone():
        return 0
    blocks = (block for block in message.blocks if block.type != "attribution")
    likeness = digest(message.role, *(block.identity or block.signature or block.digest for block in blocks))
    base, base_data = db.execute(
        "SELECT id, data FROM messages WHERE session = ? AND likeness = ? AND base IS NULL",
        (session, likeness),
    ).fetchone() or (None, None)
    data = compress(message.raw, base_data and decompress(base_data))
    row = (session, message.id, message.role, likeness, base, data)
    db.execute("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?)", row)
    return len(data)


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            name: "…" if name in _SECRET_PARAMS else _without_secrets(each) for name, each in value.items()
        }
    return [_without_secrets(each) for each in value] if isinstance(value, list) else value
