"""Reads the sessions that the proxy recorded, also while it goes on recording them."""

import sqlite3
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from cgtui.errors import UserError
from cgtui.model.session.memory import Unavailable
from cgtui.model.session.parts import message_from
from cgtui.model.session.record import Origin, TurnRecord
from cgtui.model.session.session import Event, Session, Source, Turn
from cgtui.model.wire.history import EMPTY, History
from cgtui.model.wire.message import Message
from cgtui.model.wire.request import Request
from cgtui.paths import Home
from cgtui.store.charges import Charges
from cgtui.store.database import storable, unpack
from cgtui.store.forms import StoredMemory
from cgtui.store.schema import StoredTurn, captures_database, decompress

_STILL_OPEN = 3600  # seconds after its last turn in which an event still belongs to a session
_SUMMARIES = "SELECT id, project, started, updated, turns, bytes, simulated FROM sessions"


class CaptureSummary(NamedTuple):
    """What a list shows of one recorded session."""

    id: str
    project: str
    started: float
    updated: float
    turns: int
    bytes: int
    simulated: bool


@dataclass(slots=True)
class _ReadPosition:
    """How far one session has been read."""

    session: Session
    source: tuple[int, int] | None = None  # the file and the row, which a deletion may change
    last_rows: dict[str, int] = field(default_factory=dict)  # by table
    messages: dict[str, Message] = field(default_factory=dict)
    histories: dict[str, History] = field(default_factory=lambda: {EMPTY.id: EMPTY})
    events: int = 0
    accounted: set[str] = field(default_factory=set)  # results and sweeps whose forms are at hand


class Captures:
    """The recorded sessions. Methods raise `UserError` for an unreadable store or an unknown id."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._database = captures_database(home)
        self._memory = StoredMemory(home)
        self._latest: _ReadPosition | None = None

    def sessions(self) -> list[CaptureSummary]:
        """Every recorded session, the most recently active first."""
        rows = self._database.select(f"{_SUMMARIES} ORDER BY updated DESC, number DESC")
        return [CaptureSummary(*row[:-1], simulated=bool(row[-1])) for row in rows]  # type: ignore[misc]

    def find(self, start: str) -> CaptureSummary:
        """The session whose id is, or starts with, `start`."""
        sessions = {each.id: each for each in self.sessions()}
        return sessions[one_id(start, sessions)]

    def load(self, id: str) -> Session:
        summary = self.find(id)
        session = Session(summary.id, Source.RECORDED, summary.project, simulated=summary.simulated)
        self.refresh(session)
        return session

    def records(self, id: str) -> list[TurnRecord]:
        """A session's turns without their messages, which are most of the work of loading it."""
        query = "SELECT data FROM turns JOIN sessions ON session = number WHERE id = ? ORDER BY turns.rowid"
        return [unpack(data, StoredTurn).record for (data,) in self._database.select(query, [id])]

    def refresh(self, session: Session) -> None:
        """Append what was recorded since. It costs only what is new, if this session was read last."""
        if self._latest is None or self._latest.session is not session:
            self._latest = _ReadPosition(session)
            turns_held, events_held = len(session.turns), len(session.events)
        else:
            turns_held = events_held = 0
        with self._database.reading() as db:
            row = db.execute(
                "SELECT number, started, updated FROM sessions WHERE id = ?", (session.id,)
            ).fetchone()
            if row is None:
                return
            source = (self._database.losses, row[0])
            if self._latest.source not in (None, source):  # it was deleted, and is being recorded afresh
                self._latest = _ReadPosition(session)
            self._latest.source = source
            turns = _new_turns(db, row[0], self._latest)[turns_held:]
            events = _new_events(db, row[1], row[2] + _STILL_OPEN, self._latest)[events_held:]
        self._inherit(self._latest, turns)
        session.turns += turns
        session.events += events

    def delete(self, id: str) -> None:
        """Delete a recording. Its forms and originals stay, so that the session can still be resumed."""
        summary = self.find(id)
        with self._database.writing() as db:
            db.execute("DELETE FROM sessions WHERE id = ?", (summary.id,))
        try:
            Charges(self._home, summary.id).forget()
            self._database.scrub()
        except (UserError, OSError) as error:
            raise UserError(f"the session is deleted, but may have left traces in {error}") from None

    def close(self) -> None:
        self._database.close()
        self._memory.database.close()

    def _inherit(self, reading: _ReadPosition, turns: list[Turn]) -> None:
        """Fetch the forms and sweeps that these turns replay but that another session decided."""
        keys, anchors = [], []
        for turn in turns:
            decision = turn.record.decision
            reading.accounted.update(trail.form.key for trail in decision.trails)
            if decision.sweep:
                reading.accounted.add(decision.sweep.anchor)
            anchors += [anchor for anchor in decision.sweeps if anchor not in reading.accounted]
            for prefix in turn.request.history.prefixes():
                if prefix.id in reading.accounted:
                    break
                results = (block.result.key for block in prefix.message.blocks if block.result)
                keys += [key for key in results if key not in reading.accounted]
                reading.accounted.add(prefix.id)
            reading.accounted.update(anchors)
        with suppress(Unavailable):  # the turns are worth showing without them
            forms = (kept.value for kept in self._memory.forms(keys).values())
            reading.session.inherited |= {
                form.key: form for form in forms if form.origin is not Origin.UNSEEN
            }
            reading.session.inherited_sweeps |= {
                at: kept.value for at, kept in self._memory.sweeps(anchors).items()
            }


def one_id(start: str, ids: Collection[str]) -> str:
    """The id that is, or starts with, `start`."""
    matches = [each for each in ids if start and each.startswith(storable(start))]
    matches = [each for each in matches if each == start] or matches
    if not matches:
        raise UserError(f"no session has the id `{start}`; `cgtui open` lists them")
    if len(matches) > 1:
        raise UserError(f"`{start}` could be any of {', '.join(matches[:5])}")
    return matches[0]


def _new_rows(
    db: sqlite3.Connection, table: str, columns: str, number: int, reading: _ReadPosition
) -> list[sqlite3.Row]:
    query = f"SELECT rowid, {columns} FROM {table} WHERE session = ? AND rowid > ? ORDER BY rowid"
    rows = db.execute(query, (number, reading.last_rows.get(table, 0))).fetchall()
    if rows:
        reading.last_rows[table] = rows[-1][0]
    return rows


def _new_turns(db: sqlite3.Connection, number: int, reading: _ReadPosition) -> list[Turn]:
    messages, histories = reading.messages, reading.histories
    for _, id, role, base, data in _new_rows(db, "messages", "id, role, base, data", number, reading):
        raw = decompress(data, messages[base].raw if base else None)
        messages[id] = message_from(role, raw)
    for _, id, parent, message in _new_rows(db, "histories", "id, parent, message", number, reading):
        histories[id] = histories[parent].then(messages[message])
    turns = []
    for _, data in _new_rows(db, "turns", "data", number, reading):
        stored = unpack(data, StoredTurn)
        tools, system = messages[stored.tools], messages[stored.system]
        request = Request(stored.model, histories[stored.history], tools, system, stored.params)
        turns.append(Turn(stored.record, request, messages[stored.reply] if stored.reply else None))
    return turns


def _new_events(db: sqlite3.Connection, start: float, end: float, reading: _ReadPosition) -> list[Event]:
    # By count, since scrubbing renumbers the rows of a table that has no index.
    query = "SELECT data FROM events WHERE at BETWEEN ? AND ? ORDER BY rowid LIMIT -1 OFFSET ?"
    rows = db.execute(query, (start, end, reading.events)).fetchall()
    reading.events += len(rows)
    return [unpack(data, Event) for (data,) in rows]
