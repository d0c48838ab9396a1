"""The index: a cache, in SQLite, of whatever was worked out from each file or capture.

It is safe to delete. A value that is stale, damaged or cannot be stored is simply worked out again.
Values can hold a user's words, so they are deleted once their file has gone.
"""

import os
import pickle
import shutil
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any, Self

from xxhash import xxh3_64, xxh3_64_digest, xxh3_64_hexdigest

from cgtui.errors import UserError
from cgtui.paths import CLOCK_TICK, Home
from cgtui.store.database import Damaged, Database

CAPTURE = "capture"  # among a session's sources, and before its id in a name
_SCHEMA = """
    CREATE TABLE entries (name BLOB, kind TEXT, checksum BLOB, value BLOB, UNIQUE (name, kind))
"""
_BATCH_BYTES = 4_000_000  # of values that wait to be written together
_FETCHED_TOGETHER = 500
_FINE_TICK = 0.02  # seconds: as `CLOCK_TICK`, for a file system whose times have fractions


class Index:
    """Values by kind and name. A name is a file's absolute path, or anything that does not start with `/`.

    A value is returned only to a caller that gives the `version` it was stored with, and only to the
    same code. Use it in a `with` block, whose end writes what is still waiting.
    """

    def __init__(self, home: Home) -> None:
        self._database = Database(home, "index.db", [_SCHEMA], patience=2, folder="index")
        self._waiting: dict[tuple[bytes, str], tuple[bytes, bytes]] = {}
        self._waiting_bytes = 0
        self._fetched: dict[tuple[bytes, str], list[tuple[bytes, bytes]]] = {}

    def __enter__(self) -> Self:
        if not self._database.path.exists():
            for file in self._database.path.parent.glob("?" * 24 + ".*"):  # the index of earlier releases
                with suppress(OSError):
                    file.unlink()
        return self

    def __exit__(self, *error: object) -> None:
        self.flush()
        self._fetched.clear()
        self._database.close()

    def get(self, kind: str, name: str, version: str) -> Any:
        """The stored value, or None."""
        data = self._pickled(kind, name, version)
        return pickle.loads(data) if data else None

    def fetch(self, kind: str, names: Iterable[str]) -> None:
        """Read many small values in a few queries, for the next `get` of each."""
        unread = map(os.fsencode, names)
        while batch := list(islice(unread, _FETCHED_TOGETHER)):
            self._fetched.update({(name, kind): [] for name in batch})
            for name, checksum, data in self._select(
                _FETCH.format(",".join("?" * len(batch))), (kind, *batch)
            ):
                self._fetched[name, kind] = [(checksum, data)]

    def has(self, kind: str, name: str, version: str) -> bool:
        return self._pickled(kind, name, version) is not None

    def put(self, kind: str, name: str, version: str, value: object) -> None:
        data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        self._waiting[os.fsencode(name), kind] = _checksum(version, data), data
        self._waiting_bytes += len(data)
        if self._waiting_bytes > _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        rows, self._waiting, self._waiting_bytes = self._waiting, {}, 0
        try:
            if rows:
                with self._database.writing() as db:
                    db.executemany(_PUT, [(*key, *entry) for key, entry in rows.items()])
        except Damaged:
            self._discard()
        except UserError:
            pass

    def forget(self, names: Iterable[str]) -> None:
        """Delete every value with one of these names, leaving no byte of it. Raises `UserError`."""
        self.flush()
        if (rows := [(os.fsencode(name),) for name in names]) and self._database.path.exists():
            try:
                with self._database.writing() as db:
                    db.executemany("DELETE FROM entries WHERE name = ?", rows)
                self._database.scrub()
            except Damaged:
                self._discard()

    def forget_deleted(self, present: Collection[str], captures: Collection[str] | None = None) -> None:
        """Forget the files that no longer exist, and any capture but these. Those in `present` do exist."""

        def is_gone(name: str) -> bool:
            if name.startswith(f"{CAPTURE}:"):
                return captures is not None and name not in captures
            return name.startswith("/") and name not in present and not os.path.lexists(name)

        names = (os.fsdecode(name) for (name,) in self._select("SELECT DISTINCT name FROM entries"))
        with suppress(UserError):  # the next run tries again
            self.forget(list(filter(is_gone, names)))

    def _pickled(self, kind: str, name: str, version: str) -> bytes | None:
        key = os.fsencode(name), kind
        rows = self._fetched.pop(key, None)
        if key in self._waiting:
            rows = [self._waiting[key]]
        elif rows is None:
            rows = self._select(_GET, key)
        sound = (
            data
            for checksum, data in rows
            if isinstance(data, bytes) and checksum == _checksum(version, data)
        )
        return next(sound, None)

    def _select(self, query: str, parameters: tuple[object, ...] = ()) -> list[Any]:
        try:
            return self._database.select(query, parameters)
        except Damaged:
            self._discard()
        except UserError:
            pass
        return []

    def _discard(self) -> None:
        self._database.close()
        shutil.rmtree(self._database.path.parent, ignore_errors=True)


_GET = "SELECT checksum, value FROM entries WHERE name = ? AND kind = ?"
_FETCH = "SELECT name, checksum, value FROM entries WHERE kind = ? AND name IN ({})"
_PUT = "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)"


def stamp_of(files: Iterable[Path], *others: object) -> str:
    """A version that changes with any of these files, with `others`, and with cgtui's code.

    Take it before reading the files. No program can set a file's ctime back, but two writes within one
    tick of the clock get the same ctime, so the stamp of a file that was just written never recurs.
    """
    now, states = time.time(), list[object]()
    for file in files:
        try:
            stat = file.stat()
        except OSError:
            continue
        tick = _FINE_TICK if stat.st_ctime_ns % 10**9 else CLOCK_TICK
        fresh = os.urandom(8) if abs(now - stat.st_ctime) < tick else None
        states.append((file.name, stat.st_size, stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns, fresh))
    return xxh3_64_hexdigest(ascii((states, others)).encode(), _code())


def _checksum(version: str, value: bytes) -> bytes:
    return xxh3_64_digest(value, xxh3_64(ascii(version).encode(), _code()).intdigest())


@cache
def _code() -> int:
    """A fingerprint of cgtui and of the list prices, taken without importing them."""
    hasher = xxh3_64()
    for package in ("cgtui", "genai_prices"):
        spec = find_spec(package)
        assert spec and spec.origin
        for parent, folders, names in os.walk(Path(spec.origin).parent):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            for path in (f"{parent}/{name}" for name in sorted(names)):
                with suppress(OSError):
                    stat = os.stat(path)  # noqa: PTH116
                    hasher.update(ascii((path, stat.st_size, stat.st_mtime_ns)).encode())
    return hasher.intdigest()
