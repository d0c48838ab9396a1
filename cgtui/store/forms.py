"""The engine's memory on disk. Only `purge.py` deletes from it, since a session may be resumed."""

import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import TypeVar

from cgtui.errors import UserError
from cgtui.model.session.memory import (
    CacheUse,
    Settlement,
    StoredValue,
    Unavailable,
    original_name,
    original_path,
    owners_of,
)
from cgtui.model.session.record import Form, PluginResult, SweepRecord
from cgtui.model.wire.jsontext import dumps
from cgtui.paths import Home, write_private
from cgtui.store.database import Database, pack, unpack
from cgtui.store.launched import LaunchedSessions

T = TypeVar("T")

MIGRATIONS = (
    """
    CREATE TABLE forms (key TEXT PRIMARY KEY, value BLOB NOT NULL, settled INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE sweeps (key TEXT PRIMARY KEY, value BLOB NOT NULL, settled INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE visits (key TEXT PRIMARY KEY, value BLOB NOT NULL, settled INTEGER NOT NULL DEFAULT 1);
    CREATE TABLE hooked (key TEXT PRIMARY KEY, value BLOB NOT NULL, settled INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE owners (original TEXT PRIMARY KEY, component TEXT NOT NULL) WITHOUT ROWID
    """,
)
LAST_PURGE = "purged"  # the key of a visit, by which a running proxy learns that forms are gone
_PATIENCE = 0.25  # seconds that a request waits for a lock
_SETTLE_FORM = """
    INSERT INTO forms VALUES (?, ?, 1)
    ON CONFLICT (key) DO UPDATE SET value = excluded.value, settled = 1 WHERE NOT settled
"""


class Originals:
    """The full text behind each shortened result, as a file that the agent can read."""

    def __init__(self, home: Home) -> None:
        self._home = home

    def path(self, original: str) -> Path:
        return Path(original_path(self._home.originals, original))

    def keep(self, original: str, text: str) -> None:
        """Write an original in one step, unless it exists. Its name is a hash of its content."""
        path = self.path(original)
        if not path.exists():
            if not path.parent.is_dir():
                self._home.create()
                path.parent.mkdir(mode=0o700, exist_ok=True)
            write_private(path, text.encode("utf-8", "surrogatepass"))

    def remove(self, originals: Collection[str]) -> None:
        """Delete these originals, with any that a killed proxy left half written."""
        names = {self.path(original).name for original in originals}
        for path in self._home.originals.glob("*"):
            if path.name in names or path.stem.removeprefix(".") in names:
                path.unlink(missing_ok=True)


class StoredMemory:
    """The `Memory` of the proxy, in SQLite and in the originals folder."""

    def __init__(self, home: Home, patience: float = _PATIENCE) -> None:
        self.originals_dir: PurePath = home.originals
        self.database = Database(home, "forms.db", MIGRATIONS, patience=patience)
        self.launched = LaunchedSessions(home, patience)
        self._originals = Originals(home)
        self._last_purge: CacheUse | None = None

    def generation(self) -> tuple[int, CacheUse | None]:
        """A value that changes when forms are deleted, after which cached ones must not be replayed."""
        with suppress(UserError), self.database.reading() as db:
            found = _select(db, "visits", [LAST_PURGE], CacheUse)
            self._last_purge = found[LAST_PURGE].value if found else None
        return self.database.losses, self._last_purge

    def forms(self, keys: Collection[str]) -> dict[str, StoredValue[Form]]:
        return self._read("forms", keys, Form)

    def has_spliced(self, call_ids: Collection[str]) -> bool:
        """Whether the proxy puts a form in place of any of these calls' results."""
        query = """
            SELECT forms.value FROM json_each(?) AS call
            JOIN forms ON forms.key BETWEEN call.value || ':' AND call.value || ';'
        """
        with _available(), self.database.reading() as db:
            rows = db.execute(query, (dumps(list(call_ids)).decode(),))
            return any(unpack(value, Form).spliced is not None for (value,) in rows)

    def close(self) -> None:
        self.database.close()
        self.launched.close()

    def sweeps(self, anchors: Collection[str]) -> dict[str, StoredValue[SweepRecord]]:
        return self._read("sweeps", anchors, SweepRecord)

    def cache_uses(self, keys: Collection[str]) -> dict[str, CacheUse]:
        return {key: kept.value for key, kept in self._read("visits", keys, CacheUse).items()}

    def plugin_results(self, call_ids: Collection[str]) -> dict[str, PluginResult]:
        with _available():
            return self.launched.results(call_ids)

    def owner(self, original: str) -> str:
        with _available(), self.database.reading() as db:
            row = db.execute("SELECT component FROM owners WHERE original = ?", (original,)).fetchone()
        return str(row[0]) if row else ""

    def keep_original(self, original: str, text: str) -> None:
        try:
            self._originals.keep(original, text)
        except OSError as error:
            raise Unavailable(f"{self.originals_dir}: {error.strerror}") from None

    def missing_originals(self, originals: Iterable[str]) -> list[str]:
        # It is asked on every turn, of every original, and `Path` would take ten times as long.
        folder = str(self.originals_dir)
        return [each for each in originals if not os.access(f"{folder}/{original_name(each)}", os.F_OK)]

    def claim(self, forms: Collection[Form]) -> dict[str, StoredValue[Form]]:
        return self._claim("forms", {form.key: form for form in forms}, Form, forms)

    def claim_sweep(self, sweep: SweepRecord) -> SweepRecord:
        forms = (trail.form for trail in sweep.trails)
        return self._claim("sweeps", {sweep.anchor: sweep}, SweepRecord, forms)[sweep.anchor].value

    def keep_plugin_result(self, call_id: str, result: PluginResult) -> None:
        with _available():
            if owners := owners_of([result.trail.form]):
                with self.database.writing() as db:
                    db.executemany("INSERT OR IGNORE INTO owners VALUES (?, ?)", owners)
            self.launched.keep_result(call_id, result)

    def settle(self, settlement: Settlement) -> None:
        cache_uses = [(key, pack(cache_use)) for key, cache_use in settlement.cache_uses.items()]
        with _available(), self.database.writing() as db:
            db.executemany(_SETTLE_FORM, [(form.key, pack(form)) for form in settlement.forms])
            db.execute("UPDATE sweeps SET settled = 1 WHERE key = ?", (settlement.sweep,))
            db.execute("DELETE FROM sweeps WHERE key = ? AND NOT settled", (settlement.undone_sweep,))
            db.executemany("REPLACE INTO visits (key, value) VALUES (?, ?)", cache_uses)

    def _read(self, table: str, keys: Collection[str], kind: type[T]) -> dict[str, StoredValue[T]]:
        if not keys:
            return {}
        try:
            with self.database.reading() as db:
                return _select(db, table, keys, kind)
        except UserError:  # once more, on a new connection
            with _available(), self.database.reading() as db:
                return _select(db, table, keys, kind)

    def _claim(
        self, table: str, values: Mapping[str, T], kind: type[T], forms: Iterable[Form]
    ) -> dict[str, StoredValue[T]]:
        with _available(), self.database.writing() as db:
            db.executemany("INSERT OR IGNORE INTO owners VALUES (?, ?)", owners_of(forms))
            earlier = _select(db, table, values, kind)
            new = {key: value for key, value in values.items() if key not in earlier}
            rows = [(key, pack(value)) for key, value in new.items()]
            db.executemany(f"INSERT INTO {table} (key, value) VALUES (?, ?)", rows)
        return {key: StoredValue(value, False) for key, value in new.items()} | earlier


def _select(
    db: sqlite3.Connection, table: str, keys: Collection[str], kind: type[T]
) -> dict[str, StoredValue[T]]:
    query = f"SELECT key, value, settled FROM {table} WHERE key IN (SELECT value FROM json_each(?))"
    rows = db.execute(query, (dumps(list(keys)).decode(),))
    return {key: StoredValue(unpack(value, kind), bool(settled)) for key, value, settled in rows}


@contextmanager
def _available() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise Unavailable(str(error)) from None
