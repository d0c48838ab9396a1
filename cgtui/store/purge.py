"""Removes what a session leaves for resuming: its forms, its sweeps and its originals."""

import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from msgspec import Struct

from cgtui.errors import UserError
from cgtui.model.session.memory import CacheUse
from cgtui.model.session.record import Form, SweepRecord, Trail
from cgtui.model.wire.message import Message
from cgtui.paths import Home
from cgtui.store.captures import Captures, one_id
from cgtui.store.database import pack, storable, unpack
from cgtui.store.forms import LAST_PURGE, Originals, StoredMemory
from cgtui.store.schema import StoredTurn, captures_database, decompress

_PATIENCE = 10
_CALL_ID = re.compile(rb'"tool_use_id"\s*:\s*"([^"]*)"')


class Purged(NamedTuple):
    """What a purge of one session removed, and what it had to keep."""

    id: str
    turns: int  # 0 if its recording was gone already
    results: int  # whose forms were removed
    shared: dict[str, int]  # how many of its results each other recorded session holds too


class _StoredItem(NamedTuple):
    """A form, a sweep, or what the plugin made of a call."""

    table: str
    key: str
    forms: list[Form]


class _Holdings(Struct):
    """The keys of the rows that a session's requests need."""

    results: set[str] = set()
    others: set[str] = set()  # call ids, and the anchors of sweeps

    def holds(self, row: _StoredItem) -> bool:
        return row.key in (self.results if row.table == "forms" else self.others)


def purge(home: Home, start: str) -> Purged:
    """Delete a session whole, also one whose recording is gone. What another recorded one uses stays."""
    with closing(Captures(home)) as captures, closing(StoredMemory(home, _PATIENCE).database) as database:
        recorded = {each.id: each.turns for each in captures.sessions()}
        with database.reading() as db:
            rows = list(_rows(db))
        id = one_id(start, sorted({*recorded, *(each for row in rows for each in _deciders(row))}))
        own, others = _holdings(home, id, [row for row in rows if id in _deciders(row)])
        doomed = {
            (row.table, row.key)
            for row in rows
            if own.holds(row) and not any(other.holds(row) for other in others.values())
        }
        # An original is named by its content, so an unrelated session's form may name the same file.
        originals = {key.rpartition(":")[2][:16] for key in own.results}
        originals |= {form.original for row in rows if own.holds(row) for form in row.forms}
        originals -= {form.original for row in rows if row[:2] not in doomed for form in row.forms}
        # The originals go first, so that a purge which fails half way can find the rest again.
        try:
            Originals(home).remove(originals)
        except OSError as error:
            raise UserError(f"cannot delete {error.filename}: {error.strerror}") from None
        with database.writing() as db:
            for table, key in doomed:
                db.execute(f"DELETE FROM {table} WHERE key = ?", (key,))
            db.executemany("DELETE FROM owners WHERE original = ?", [(each,) for each in originals])
            db.execute("REPLACE INTO visits VALUES (?, ?, 1)", (LAST_PURGE, pack(CacheUse(at=time.time()))))
        database.scrub()
        if id in recorded:
            captures.delete(id)
    shared = {name: count for name, other in others.items() if (count := len(own.results & other.results))}
    results = sum(table != "sweeps" and not key.startswith("system:") for table, key in doomed)
    return Purged(id, recorded.get(id, 0), results, shared)


def _rows(db: sqlite3.Connection) -> Iterator[_StoredItem]:
    for key, value in db.execute("SELECT key, value FROM forms"):
        yield _StoredItem("forms", key, [unpack(value, Form)])
    for key, value in db.execute("SELECT key, value FROM hooked"):
        yield _StoredItem("hooked", key, [unpack(value, Trail).form])
    for key, value in db.execute("SELECT key, value FROM sweeps"):
        yield _StoredItem("sweeps", key, [trail.form for trail in unpack(value, SweepRecord).trails])


def _deciders(row: _StoredItem) -> set[str]:
    return {storable(form.session) for form in row.forms if form.session}


def _holdings(home: Home, id: str, decided: list[_StoredItem]) -> tuple[_Holdings, dict[str, _Holdings]]:
    """The rows that a session needs, and those of each other session that shares a tool call with it."""
    own = _Holdings()
    for row in decided:
        (own.results if row.table == "forms" else own.others).add(row.key)
    with closing(captures_database(home)) as database, database.reading() as db:
        numbers = dict(db.execute("SELECT id, number FROM sessions"))
        if id in numbers:
            _add_recorded(own, db, numbers.pop(id))
        keys = {form.key for row in decided for form in row.forms} | own.results
        calls = {key.rpartition(":")[0].encode() for key in keys}
        return own, {
            name: _add_recorded(_Holdings(), db, number)
            for name, number in numbers.items()
            if any(calls.intersection(_CALL_ID.findall(raw)) for raw in _user_messages(db, number))
        }


def _add_recorded(holdings: _Holdings, db: sqlite3.Connection, session: int) -> _Holdings:
    for raw in _user_messages(db, session):
        for result in filter(None, (block.result for block in Message.parse(raw).blocks)):
            holdings.results.add(result.key)
            holdings.others.add(result.call_id)
    for (data,) in db.execute("SELECT data FROM turns WHERE session = ?", (session,)):
        holdings.others.update(unpack(data, StoredTurn).record.decision.sweeps)
    return holdings


def _user_messages(db: sqlite3.Connection, session: int) -> Iterator[bytes]:
    """A session's user messages, less those that only repeat another with a different cache mark."""
    query = "SELECT data FROM messages WHERE session = ? AND role = 'user' AND base IS NULL"
    return (decompress(data) for (data,) in db.execute(query, (session,)))
