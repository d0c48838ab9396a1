"""The files of the search index. It is a cache, and safe to delete.

FTS5 holds a text's words but not the text, which is read from its transcript when it is found. Without
the text SQLite cannot take those words out again. So the index is split into shards of some sessions
each, and words are forgotten by deleting their whole shard, whose other sessions are indexed anew.
"""

import json
import os
import sqlite3
from collections.abc import Callable, Collection, Generator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from cgtui import __version__
from cgtui.errors import UserError
from cgtui.paths import Home
from cgtui.store.database import Database

KINDS = ("prompt", "reply", "call", "result")

_FOLDER, _PREFIX = "index", "search-"
_CURRENT = f"{_PREFIX}{__version__}-"  # another release may find other texts in the same line
_SCHEMA = """
    CREATE TABLE sources (
        number INTEGER PRIMARY KEY, session BLOB, name BLOB, stamp TEXT, size INTEGER, digest INTEGER
    );
    CREATE TABLE texts (
        number INTEGER PRIMARY KEY, source INTEGER, offset INTEGER, key INTEGER, at INTEGER, body BLOB
    );
""" + ";".join(
    f"""CREATE VIRTUAL TABLE {kind} USING fts5(
        words, content = '', columnsize = 0, tokenize = 'unicode61 remove_diacritics 2'
    )"""
    for kind in KINDS
)


class Source(NamedTuple):
    """A file or a capture, and how much of it is indexed."""

    number: int
    session: str  # the name of its `Place`
    name: str  # its path, or "capture:ID"
    stamp: str = ""
    size: int = 0  # bytes
    digest: int = 0  # of those bytes


class StoredText(NamedTuple):
    """Where an indexed text is."""

    source: int
    offset: int | None  # of its line, if its source can be read there
    key: int  # the same for each copy of it
    at: int  # 0 if it has no time
    number: int | None = None


class Shard:
    """One file of the index. Its methods raise `UserError`."""

    def __init__(self, home: Home, name: str = "") -> None:
        # A name is never used twice, so deleting a shard cannot disturb the making of the next.
        self.name = name or f"{_CURRENT}{os.urandom(8).hex()}.db"
        self.database = Database(home, self.name, [_SCHEMA], patience=10, folder=_FOLDER)

    @property
    def exists(self) -> bool:
        """False also if it has been emptied."""
        with suppress(OSError):
            return self.database.path.stat().st_size > 0
        return False

    def sources(self) -> list[Source]:
        rows = self.database.select("SELECT * FROM sources")
        try:
            return [Source(row[0], os.fsdecode(row[1]), os.fsdecode(row[2]), *row[3:]) for row in rows]
        except TypeError:
            raise UserError(f"{self.database.path} is damaged") from None

    def find(
        self, kind: str, expression: str, sources: Collection[int], since: float
    ) -> Generator[StoredText]:
        """The texts of these sources that match, the latest first."""
        query = f"""
            SELECT source, offset, key, at, number FROM {kind}(?) CROSS JOIN texts ON number = {kind}.rowid
            WHERE at >= ? AND source IN (SELECT value FROM json_each(?)) ORDER BY at DESC
        """
        with self.database.reading() as db, closing(db.cursor()) as rows:
            yield from map(
                StoredText._make, rows.execute(query, (expression, since, json.dumps(list(sources))))
            )

    def body(self, text: StoredText) -> bytes:
        """The text itself, packed, which is stored only if it has no offset."""
        rows = self.database.select("SELECT body FROM texts WHERE number = ?", (text.number,))
        return rows[0][0] if rows else b""

    def close(self) -> None:
        self.database.close()

    def delete(self) -> None:
        self.close()
        _delete(self.database.path.parent, f"{self.name}*")


def save_source(db: sqlite3.Connection, source: Source) -> None:
    row = source.number, os.fsencode(source.session), os.fsencode(source.name), *source[3:]
    db.execute("REPLACE INTO sources VALUES (?, ?, ?, ?, ?, ?)", row)


def add_text(db: sqlite3.Connection, kind: str, words: str, text: StoredText, body: bytes | None) -> None:
    number = db.execute("INSERT INTO texts VALUES (NULL, ?, ?, ?, ?, ?)", (*text[:4], body)).lastrowid
    db.execute(f"INSERT INTO {kind} (rowid, words) VALUES (?, ?)", (number, words))


def keys_in(db: sqlite3.Connection, source: Source) -> set[int]:
    return {key for (key,) in db.execute("SELECT key FROM texts WHERE source = ?", (source.number,))}


def shards(home: Home) -> list[Shard]:
    return [Shard(home, path.name) for path in sorted((home.data_dir / _FOLDER).glob(f"{_CURRENT}*.db"))]


def sessions_file(home: Home) -> Path:
    """The list of the sessions that a search covers, with their titles."""
    return home.data_dir / _FOLDER / f"{_CURRENT}sessions.json"


def forget_sources(home: Home, unwanted: Callable[[Source], bool]) -> None:
    """Delete each shard that holds such a source, cannot be read, or is another release's."""
    _delete(home.data_dir / _FOLDER, f"{_PREFIX}*", sparing=_CURRENT)
    for shard in shards(home):
        try:
            with closing(shard):
                is_wanted = not any(map(unwanted, shard.sources()))
        except UserError:
            is_wanted = False
        if not is_wanted:
            shard.delete()


def _delete(folder: Path, pattern: str, sparing: str = "/") -> None:
    try:
        for path in sorted(folder.glob(pattern), reverse=True):  # a log goes before its database
            if not path.name.startswith(sparing):
                path.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"cannot delete {error.filename}: {error.strerror}") from None
