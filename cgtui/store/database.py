"""Opens a SQLite file at the format that this cgtui writes."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import zstandard

from cgtui.errors import UserError
from cgtui.paths import Home
from cgtui.wire.jsontext import dumps, loads

T = TypeVar("T")


class Database:
    """A connection that is made on first use, and made anew after any trouble.

    `migrations[n]` takes the file from format n to n + 1. A file that is newer, or that is not a
    database, is refused and left exactly as it is.
    """

    def __init__(self, home: Home, name: str, migrations: Sequence[str], *, patience: float) -> None:
        self.path = home.data_dir / "store" / name
        self._home, self._migrations, self._patience = home, migrations, patience
        self._connection: sqlite3.Connection | None = None

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent view. Raises `UserError`, which names the file and the cause."""
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    def check(self) -> None:
        """Raises `UserError` unless every page can be read and the file can be written."""
        with self.reading() as connection:
            (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
            if verdict != "ok":
                raise sqlite3.DatabaseError(verdict)
        with self.writing():
            pass

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._connection or self._open()
            with connection:
                connection.execute(begin)
                yield connection
        except (sqlite3.Error, OSError, zstandard.ZstdError, msgspec.ValidationError) as error:
            self.close()
            raise UserError(f"{self.path}: {error}") from None

    def _open(self) -> sqlite3.Connection:
        self._home.create()
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        _create_private(self.path)
        connection = self._connection = sqlite3.connect(
            self.path, timeout=self._patience, isolation_level=None, check_same_thread=False
        )
        if self._format(connection) < len(self._migrations):
            self._migrate(connection)
        # With a write-ahead log this survives any crash of cgtui, without waiting for the disk.
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA foreign_keys = ON")
        return connection

    def _format(self, connection: sqlite3.Connection) -> int:
        found: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if found > len(self._migrations):
            raise sqlite3.NotSupportedError(
                f"this is store format {found}, and this cgtui reads {len(self._migrations)}; upgrade cgtui"
            )
        return found

    def _migrate(self, connection: sqlite3.Connection) -> None:
        connection.execute("PRAGMA auto_vacuum = FULL")
        connection.execute("PRAGMA journal_mode = WAL")
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            # Read again under the lock: another cgtui may have just done it.
            for migration in self._migrations[self._format(connection) :]:
                for statement in migration.split(";"):
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {len(self._migrations)}")


def _create_private(path: Path) -> None:
    # Closing any descriptor of an open database would drop this process's locks on it.
    if not path.exists():
        path.touch(mode=0o600)


def pack(value: Any) -> bytes:
    return zstandard.compress(dumps(value), level=1)


def unpack(packed: bytes, kind: type[T]) -> T:
    return msgspec.convert(loads(zstandard.decompress(packed)), kind)


def storable(text: str) -> str:
    """SQLite takes no lone surrogate."""
    return text.encode("utf-8", "replace").decode()
