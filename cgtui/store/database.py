"""Opens a SQLite file at the format that this cgtui writes."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import zstandard

from cgtui.errors import UserError
from cgtui.model.wire.jsontext import dumps, loads_as
from cgtui.paths import Home

T = TypeVar("T")

_MIGRATION_SECONDS = 5  # that one cgtui waits for another which is making the same file
_LOOK_AGAIN_SECONDS = 0.02
_CANNOT_WRITE = ("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_IOERR", "SQLITE_FULL")


class Damaged(UserError):
    """A file that SQLite finds malformed, or that is no database."""


class Database:
    """A SQLite file for any number of threads. Connections are made as needed, and anew after any trouble.

    `migrations[n]` takes the file from format n to n + 1. A file that is newer, or that is not a
    database, is refused and left exactly as it is.
    """

    def __init__(
        self, home: Home, name: str, migrations: Sequence[str], *, patience: float, folder: str = "store"
    ) -> None:
        self.path = home.data_dir / folder / name
        self._home, self._migrations, self._patience = home, migrations, patience
        self._idle: list[sqlite3.Connection] = []
        self._guard, self._writer = threading.Lock(), threading.Lock()
        self._locked_at = 0.0  # when a writer last gave up waiting for another process
        self._inode: int | None = None  # of the file that was opened last
        self.losses = 0  # how often the file was deleted or replaced while in use

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A transaction that only reads. Raises `UserError`, which names the file and the cause."""
        with self._explained(), ExitStack() as stack:
            try:
                connection = stack.enter_context(self._connected())
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith(_CANNOT_WRITE):
                    raise
                connection = stack.enter_context(closing(self._open_without_writing()))
                if self._format(connection) < len(self._migrations):
                    raise
            with connection:
                connection.execute("BEGIN")
                yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction. Threads that queue behind another process's lock share one wait for it."""
        with self._explained(), self._connected() as connection, self._turn_to_write(), connection:
            try:
                connection.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                    self._locked_at = time.monotonic()
                raise
            yield connection

    def select(self, query: str, parameters: Sequence[object] = ()) -> list[Any]:
        """The rows of one query. A file that does not exist yet has none, and is not created."""
        if not self.path.exists():
            return []
        with self.reading() as connection:
            return connection.execute(query, parameters).fetchall()

    def check(self) -> None:
        """Raise `UserError` unless every page can be read and the file can be written."""
        with self.reading() as connection:
            (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
            if verdict != "ok":
                raise sqlite3.DatabaseError(verdict)
        with self.writing():
            pass

    def scrub(self) -> None:
        """Leave no byte of a deleted row in the file or in its write-ahead log. Raises `UserError`."""
        with self._explained(), self._connected() as connection:
            _empty_log(connection)  # first, since on a full disk there is no room for more
            connection.execute("VACUUM")  # a row that once moved left a copy in its old page
            _empty_log(connection)

    def close(self) -> None:
        with self._guard:
            idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, zstandard.ZstdError, msgspec.ValidationError) as error:
            self.close()
            is_damaged = getattr(error, "sqlite_errorname", "").startswith(
                ("SQLITE_CORRUPT", "SQLITE_NOTADB")
            )
            raise (Damaged if is_damaged else UserError)(f"{self.path}: {error}") from None

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        self._notice_loss()
        with self._guard:
            idle, connection = self._idle, self._idle.pop() if self._idle else None
        connection = connection or self._open()
        try:
            yield connection
        finally:
            if idle is self._idle:
                idle.append(connection)
            else:  # the others were closed meanwhile
                connection.close()

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        asked = time.monotonic()
        while self._locked_at < asked:
            if self._writer.acquire(timeout=_LOOK_AGAIN_SECONDS):
                try:
                    if self._locked_at < asked:
                        yield
                        return
                finally:
                    self._writer.release()
        raise sqlite3.OperationalError("database is locked")

    def _notice_loss(self) -> None:
        """Let go of a file that was deleted or replaced. SQLite itself would go on writing to it."""
        inode = self._inode
        if inode is not None and inode != _inode_of(self.path, inode):
            self.close()
            with self._guard:
                if self._inode == inode:
                    self._inode, self.losses = None, self.losses + 1

    def _open(self) -> sqlite3.Connection:
        # Closing any descriptor of an open database would drop this process's locks on it.
        with self._guard:
            if not self.path.exists():
                self._home.create()
                self.path.parent.mkdir(mode=0o700, exist_ok=True)
                self.path.touch(mode=0o600)
            self._inode = self._inode or self.path.stat().st_ino
        connection = sqlite3.connect(
            self.path, timeout=self._patience, isolation_level=None, check_same_thread=False
        )
        try:
            self._bring_up_to_date(connection)
            # With a write-ahead log this survives any crash of cgtui, without waiting for the disk.
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA secure_delete = ON")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _open_without_writing(self) -> sqlite3.Connection:
        """Open the file on a full or read-only disk, keeping the write-ahead log's index in memory."""
        how = "mode=ro&vfs=unix-none" if Path(f"{self.path}-wal").exists() else "immutable=1"
        connection = sqlite3.connect(f"{self.path.as_uri()}?{how}", uri=True, isolation_level=None)
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        return connection

    def _bring_up_to_date(self, connection: sqlite3.Connection) -> None:
        """Migrate if needed. It retries, since SQLite fails one of two processes that do so at once."""
        deadline = time.monotonic() + _MIGRATION_SECONDS
        while True:
            try:
                if self._format(connection) < len(self._migrations):
                    self._migrate(connection)
                return
            except sqlite3.OperationalError as error:
                young = time.time() - self.path.stat().st_mtime < _MIGRATION_SECONDS
                busy = error.sqlite_errorname.startswith("SQLITE_BUSY")
                if not (busy and young and time.monotonic() < deadline):
                    raise
                time.sleep(0.01)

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


def _inode_of(path: Path, otherwise: int) -> int | None:
    """A file's inode: None if the file is gone, and `otherwise` if it cannot be checked."""
    try:
        return path.stat().st_ino
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return otherwise


def _empty_log(connection: sqlite3.Connection) -> None:
    busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if busy:
        raise sqlite3.OperationalError("another program is reading it")


def pack(value: Any) -> bytes:
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(dumps(value))


def unpack(packed: bytes, kind: type[T]) -> T:
    return loads_as(zstandard.decompress(packed), kind)


def storable(text: str) -> str:
    """The text without lone surrogates, which SQLite refuses."""
    return text.encode("utf-8", "replace").decode()
