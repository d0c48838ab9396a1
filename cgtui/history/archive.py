"""The archive: the facts of every session of the history, kept after the client deletes its transcript.

It is stored data, with a format version. Of a user's words it holds only titles and folder names.
"""

import os
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import zstandard

from cgtui.agents.agent import Header
from cgtui.errors import UserError
from cgtui.paths import Home
from cgtui.store.database import Damaged, Database, pack, unpack

T = TypeVar("T")

# `MIGRATIONS[n]` takes the file from format n to n + 1. Never edit one that has been released.
MIGRATIONS = (
    """
    CREATE TABLE sessions (name BLOB PRIMARY KEY, about BLOB NOT NULL, facts BLOB NOT NULL, review BLOB);
    CREATE TABLE kept_since (at REAL NOT NULL);
    INSERT INTO kept_since VALUES (strftime('%s', 'now'))
    """,
    """
    ALTER TABLE sessions ADD COLUMN read_at REAL NOT NULL DEFAULT 0;
    CREATE TABLE deleted (id BLOB PRIMARY KEY, at REAL NOT NULL)
    """,
)
_SET_ASIDE = "the archive was damaged, so older totals may be too low; it is set aside as {}"
EARLIER_FILE = "earlier file"  # among the sources of a session whose transcript was moved or begun again
_BATCH = 100  # sessions in one transaction
# Of two writers, the one that read the transcript later wins, unless the clock has been set back.
_KEEP = """
    INSERT INTO sessions (name, about, facts, read_at) VALUES (?1, ?2, ?3, ?4)
    ON CONFLICT (name) DO UPDATE SET about = ?2, facts = ?3, read_at = ?4
    WHERE read_at <= ?4 OR read_at > ?5
"""


class Entry(NamedTuple):
    """What the archive says of a session without reading its facts."""

    header: Header
    agent: str
    root: str  # the history folder that it was found in
    stamp: str  # of its sources when the facts were read
    sources: list[str]  # the names of the files that the facts came from, and "capture"


class Archive:
    """Use it in a `with` block. Trouble is passed to `warn`, since the transcripts can still be read."""

    def __init__(self, home: Home, warn: Callable[[str], None]) -> None:
        self._database = Database(home, "archive.db", MIGRATIONS, patience=10)
        self._warn, self._made = warn, time.time()
        self._waiting: dict[bytes, tuple[bytes, bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.flush()
        self._database.close()

    def entries(self) -> dict[str, Entry]:
        """Every session, by name."""
        entries = self._tried(self._entries)
        for file in sorted(self._database.path.parent.glob("archive-damaged-*.db")):
            self._warn(_SET_ASIDE.format(file))
        return entries or {}

    def kept_since(self) -> float:
        """When it was begun. The client may have deleted earlier sessions before cgtui saw them."""
        rows = self._tried(lambda: self._database.select("SELECT min(at) FROM kept_since"))
        return float(rows[0][0]) if rows else time.time()

    def read(self, name: str, column: str, kind: type[T]) -> T | None:
        """A session's "facts" or "review"."""
        self.flush()
        query = f"SELECT {column} FROM sessions WHERE name = ? AND {column} IS NOT NULL"

        def attempt() -> T | None:
            with self._decoding():
                rows = self._database.select(query, (os.fsencode(name),))
                return unpack(rows[0][0], kind) if rows else None

        return self._tried(attempt)

    def keep(self, name: str, entry: Entry, facts: object) -> None:
        self._waiting[os.fsencode(name)] = pack(entry), pack(facts)
        if len(self._waiting) >= _BATCH:
            self.flush()

    def keep_review(self, name: str, review: object) -> None:
        self._write("UPDATE sessions SET review = ? WHERE name = ?", [(pack(review), os.fsencode(name))])

    def rename(self, old: str, new: str) -> None:
        self._write(
            "UPDATE OR IGNORE sessions SET name = ? WHERE name = ?", [(os.fsencode(new), os.fsencode(old))]
        )

    def flush(self) -> None:
        times = self._made, time.time()
        rows, self._waiting = [(name, *values, *times) for name, values in self._waiting.items()], {}
        if rows:
            self._write(_KEEP, rows)

    def delete(self, names: Collection[str]) -> None:
        """Leave no byte of these sessions. Raises `UserError`."""
        self.flush()
        with self._database.writing() as db:
            db.executemany("DELETE FROM sessions WHERE name = ?", [(os.fsencode(name),) for name in names])
        self._database.scrub()

    def note_deleted(self, session: str) -> None:
        """Remember the id of a session that the user deleted while the client still had its transcript."""
        self._write("REPLACE INTO deleted VALUES (?, ?)", [(os.fsencode(session), time.time())])

    def deleted(self) -> dict[str, float]:
        """Those ids, with when each was deleted."""
        rows = self._tried(
            lambda: self._database.select("SELECT CAST(id AS BLOB), CAST(at AS REAL) FROM deleted")
        )
        return {os.fsdecode(id): at for id, at in rows or ()}

    def _entries(self) -> dict[str, Entry]:
        with self._decoding():
            rows = self._database.select("SELECT name, about FROM sessions")
            return {os.fsdecode(name): unpack(about, Entry) for name, about in rows}

    def _write(self, statement: str, rows: list[Any]) -> None:
        def attempt() -> None:
            with self._database.writing() as db:
                db.executemany(statement, rows)

        self._tried(attempt)

    def _tried(self, attempt: Callable[[], T]) -> T | None:
        try:
            try:
                return attempt()
            except Damaged:
                self._set_aside(attempt)
                return attempt()
        except (UserError, OSError) as error:
            self._warn(
                f"the archive cannot be used, so only sessions that still exist are sure to count: {error}"
            )
            return None

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except (zstandard.ZstdError, ValueError, TypeError) as error:
            raise Damaged(f"{self._database.path}: {error}") from None

    def _set_aside(self, attempt: Callable[[], object]) -> None:
        """Rename the damaged file, and start another with every session that can still be read from it."""
        from filelock import FileLock

        path = self._database.path
        with FileLock(path.with_suffix(".lock")):
            with suppress(Damaged):
                attempt()
                return  # another cgtui has just done it
            self._database.close()
            aside = path.with_name(f"archive-damaged-{time.time_ns()}.db")
            for suffix in ("-wal", "-shm", ""):
                with suppress(FileNotFoundError):
                    Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
            with self._database.writing() as db:
                sessions = _sound_rows(aside, "sessions", "name, about, facts, review")
                db.executemany("INSERT OR IGNORE INTO sessions VALUES (?, ?, ?, ?, 0)", sessions)
                db.executemany(
                    "INSERT OR IGNORE INTO deleted VALUES (?, ?)", _sound_rows(aside, "deleted", "id, at")
                )
        self._warn(_SET_ASIDE.format(aside))


def _sound_rows(path: Path, table: str, columns: str) -> Iterator[tuple[Any, ...]]:
    """The rows of a damaged archive that can be reached, and whose packed values match their checksums."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
        for number in range(1, (db.execute(f"SELECT max(rowid) FROM {table}").fetchone()[0] or 0) + 1):
            with suppress(sqlite3.Error, zstandard.ZstdError, ValueError, TypeError):
                for row in db.execute(f"SELECT {columns} FROM {table} WHERE rowid = ?", (number,)).fetchall():
                    if all(unpack(value, object) for value in row[1:] if not isinstance(value, float | None)):
                        yield row
