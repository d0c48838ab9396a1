"""Removes what a session leaves for resuming: its forms, its sweeps and its originals."""

import re
import sqlite3
import time
from collections.abc import Iterator, Set
from contextlib import closing
from typing import NamedTuple

from msgspec import Struct

from cgtui.errors import UserError
from cgtui.model.session.memory import CacheUse
from cgtui.model.session.record import Form, SweepRecord, Trail
from cgtui.model.wire.message import Message
from cgtui.paths import Home
from cgtui.store.database import pack, storable, unpack
from cgtui.store.forms import LAST_PURGE, Originals, StoredMemory
from cgtui.store.schema import StoredTurn, captures_database, decompress

_PATIENCE = 10
_PLUGIN = "plugin"  # in place of a table, for a result in the plugin's log
_SYSTEM = "system:"  # begins the key of a system prompt's form
_CALL_ID = re.compile(rb'"tool_use_id"\s*:\s*"([^"]*)"')


class Purged(NamedTuple):
    """What a purge of one session removed, and what it had to keep."""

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


def sessions_with_results(home: Home) -> set[str]:
    """The ids of the sessions that have left something for resuming."""
    return {session for item in _stored(home) for session in _deciders(item)}


def release(home: Home, sessions: Set[str]) -> None:
    """Remove what these sessions left, given that nothing which can be resumed holds their turns."""
    items = _stored(home) if sessions else []
    # The form of a system prompt serves every session that has that prompt.
    doomed = [
        item
        for item in items
        if _deciders(item) and _deciders(item) <= sessions and not item.key.startswith(_SYSTEM)
    ]
    if doomed:
        _remove(home, items, doomed, set())


def purge(home: Home, id: str) -> Purged:
    """Remove what a session left, though it may be resumed. What another recorded one uses stays."""
    items = _stored(home)
    own, others = _holdings(home, id, [item for item in items if id in _deciders(item)])
    doomed = [
        item for item in items if own.holds(item) and not any(other.holds(item) for other in others.values())
    ]
    _remove(home, items, doomed, {key.rpartition(":")[2][:16] for key in own.results})
    shared = {name: count for name, other in others.items() if (count := len(own.results & other.results))}
    return Purged(sum(item.table != "sweeps" and not item.key.startswith(_SYSTEM) for item in doomed), shared)


def _remove(home: Home, items: list[_StoredItem], doomed: list[_StoredItem], originals: set[str]) -> None:
    keys = {(item.table, item.key) for item in doomed}
    # An original is named by its content, so an unrelated session's form may name the same file.
    originals |= {form.original for item in doomed for form in item.forms}
    originals -= {form.original for item in items if item[:2] not in keys for form in item.forms}
    # The originals go first, so that a removal which fails half way can find the rest again.
    try:
        Originals(home).remove(originals)
    except OSError as error:
        raise UserError(f"cannot delete {error.filename}: {error.strerror}") from None
    with closing(StoredMemory(home, _PATIENCE)) as memory:
        with memory.database.writing() as db:
            for table, key in keys:
                if table != _PLUGIN:
                    db.execute(f"DELETE FROM {table} WHERE key = ?", (key,))
            db.executemany("DELETE FROM owners WHERE original = ?", [(each,) for each in originals])
            db.execute("REPLACE INTO visits VALUES (?, ?, 1)", (LAST_PURGE, pack(CacheUse(at=time.time()))))
        memory.database.scrub()
        memory.launched.forget_results([key for table, key in keys if table == _PLUGIN])


def _stored(home: Home) -> list[_StoredItem]:
    with closing(StoredMemory(home, _PATIENCE)) as memory:
        items = [_StoredItem(_PLUGIN, call, [form]) for call, form in memory.launched.forms()]
        if memory.database.path.exists():
            with memory.database.reading() as db:
                items += _rows(db)
    return items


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
