"""What cgtui's own model calls have cost. The proxy and the inspector share it, and so share the cap."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date
from typing import NamedTuple

import msgspec

from cgtui.components.services import ModelCall
from cgtui.errors import UserError
from cgtui.money.rates import Money
from cgtui.paths import Home
from cgtui.wire.jsontext import dumps, loads

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS charges_v1 (day TEXT, session TEXT, by_hand INTEGER, cost INTEGER);
    CREATE TABLE IF NOT EXISTS asked_v1 (day TEXT, session TEXT, call BLOB);
"""
_TOTALS = """
    SELECT coalesce(sum(cost) FILTER (WHERE day = :day), 0),
           count(*) FILTER (WHERE session = :session AND NOT by_hand)
    FROM charges_v1
"""
# One statement, so that two processes cannot both take the last of the cap.
_RESERVE = """
    INSERT INTO charges_v1 SELECT :day, :session, :by_hand, :cost
    WHERE :cost = 0 OR :cost + (SELECT total(cost) FROM charges_v1 WHERE day = :day) <= :cap
"""


class Totals(NamedTuple):
    today: Money = 0  # over all sessions
    calls: int = 0  # that the component made in this session


class Charges:
    """One session's account. Its methods raise `UserError` if the file cannot be used."""

    def __init__(self, home: Home, session: str, *, by_hand: bool = False) -> None:
        self._home, self._path = home, home.data_dir / "charges.db"
        self._session, self._by_hand = session, by_hand

    def totals(self) -> Totals:
        if not self._path.exists():
            return Totals()
        with self._open() as db:
            return Totals(*db.execute(_TOTALS, self._now()).fetchone())

    def reserve(self, cost: Money, cap: Money) -> int | None:
        """Set `cost` aside before a call, unless it would take the day past `cap`."""
        with self._open() as db:
            added = db.execute(_RESERVE, self._now() | {"by_hand": self._by_hand, "cost": cost, "cap": cap})
            return added.lastrowid if added.rowcount else None

    def settle(self, reservation: int, cost: Money) -> None:
        with self._open() as db:
            db.execute("UPDATE charges_v1 SET cost = ? WHERE rowid = ?", (cost, reservation))

    def keep(self, call: ModelCall, days: float) -> None:
        """Keep a call that the inspector made, which no turn holds, for as long as captures are kept."""
        with self._open() as db:
            db.execute(
                "DELETE FROM asked_v1 WHERE julianday(?) - julianday(day) > ?", (self._now()["day"], days)
            )
            db.execute(
                "INSERT INTO asked_v1 VALUES (:day, :session, :call)", self._now() | {"call": dumps(call)}
            )

    def asked(self) -> list[ModelCall]:
        if not self._path.exists():
            return []
        with self._open() as db:
            rows = db.execute("SELECT call FROM asked_v1 WHERE session = ? ORDER BY rowid", (self._session,))
            return [msgspec.convert(loads(call), ModelCall) for (call,) in rows]

    def forget(self) -> None:
        """Delete the text of the session's calls. Their cost still counts toward the cap."""
        if self._path.exists():
            with self._open() as db:
                db.execute("DELETE FROM asked_v1 WHERE session = ?", (self._session,))

    def _now(self) -> dict[str, object]:
        return {"day": date.today().isoformat(), "session": self._session}

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            self._home.create()
            with closing(sqlite3.connect(self._path, timeout=1, isolation_level=None)) as db:
                db.executescript(_SCHEMA)
                yield db
        except (OSError, sqlite3.Error) as error:
            raise UserError(f"cannot keep the dollar cap in {self._path}: {error}") from None
