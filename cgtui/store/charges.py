"""What cgtui's own calls have cost. The proxy and the inspector share it, and so share each cap."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date
from typing import NamedTuple

from cgtui.model.money.rates import Money
from cgtui.model.services import ModelCall
from cgtui.paths import Home
from cgtui.store.database import Database, pack, storable, unpack

_MIGRATIONS = (
    """
    CREATE TABLE charges (purse TEXT, day TEXT, session TEXT, by_hand INTEGER, cost INTEGER);
    CREATE INDEX charges_by_day ON charges (purse, day);
    CREATE INDEX charges_by_session ON charges (purse, session);
    CREATE TABLE asked (day TEXT, session TEXT, call BLOB)
    """,
)
_TODAY = "SELECT coalesce(sum(cost), 0) FROM charges WHERE purse = ? AND day = ?"
_PRUNE = "DELETE FROM asked WHERE julianday(?) - julianday(day) > ?"
_CALLS = "SELECT count(*) FROM charges WHERE purse = ? AND session = ? AND NOT by_hand"


class ChargeTotals(NamedTuple):
    """What counts against the caps so far."""

    today: Money = 0  # over all sessions
    calls: int = 0  # in this session, less those that the user asked for


class Charges:
    """One session's charges to one budget. Methods raise `UserError` if the file cannot be used."""

    def __init__(self, home: Home, session: str, *, budget: str = "model", by_hand: bool = False) -> None:
        self._database = Database(home, "charges.db", _MIGRATIONS, patience=1)
        self._session, self._budget, self._by_hand = storable(session), budget, by_hand

    def totals(self) -> ChargeTotals:
        if not self._database.path.exists():
            return ChargeTotals()
        with closing(self._database), self._database.reading() as db:
            (calls,) = db.execute(_CALLS, (self._budget, self._session)).fetchone()
            return ChargeTotals(self._spent_today(db), calls)

    def reserve(self, cost: Money, cap: Money) -> int | None:
        """Set `cost` aside before a call, unless it would take the day past `cap`."""
        with self._writing() as db:
            if cost and self._spent_today(db) + cost > cap:
                return None
            row = (self._budget, _today(), self._session, self._by_hand, cost)
            return db.execute("INSERT INTO charges VALUES (?, ?, ?, ?, ?)", row).lastrowid

    def settle(self, reservation: int, cost: Money) -> None:
        with self._writing() as db:
            db.execute("UPDATE charges SET cost = ? WHERE rowid = ?", (cost, reservation))

    def keep(self, call: ModelCall, days: float) -> None:
        """Keep a call that the user asked for, which no turn holds, and prune those older than `days`."""
        with self._writing() as db:
            pruned = db.execute(_PRUNE, (_today(), days)).rowcount
            db.execute("INSERT INTO asked VALUES (?, ?, ?)", (_today(), self._session, pack(call)))
        if pruned:
            self._scrub()

    def asked(self) -> list[ModelCall]:
        with closing(self._database):
            rows = self._database.select(
                "SELECT call FROM asked WHERE session = ? ORDER BY rowid", [self._session]
            )
        return [unpack(call, ModelCall) for (call,) in rows]

    def forget(self) -> None:
        """Delete the text of the session's calls. Their cost still counts toward the cap."""
        if self._database.path.exists():
            with self._writing() as db:
                deleted = db.execute("DELETE FROM asked WHERE session = ?", (self._session,)).rowcount
            if deleted:
                self._scrub()

    def _scrub(self) -> None:
        with closing(self._database):
            self._database.scrub()

    def _spent_today(self, db: sqlite3.Connection) -> Money:
        return int(db.execute(_TODAY, (self._budget, _today())).fetchone()[0])

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with closing(self._database), self._database.writing() as db:
            yield db


def _today() -> str:
    return date.today().isoformat()
