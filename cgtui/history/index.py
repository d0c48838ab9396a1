"""The history's index: a cache, in the data folder, of what each file or capture came to.

Each entry is a file that is replaced in one step, so processes need no lock. Its checksum also covers
cgtui's code and the prices, so a stale entry looks like a damaged one, and both are worked out again.
Values are figures, by the names of models, tools and commands. They hold no prompt and no output.
"""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import msgspec
from xxhash import xxh3_64, xxh3_64_digest

from cgtui.paths import CLOCK_TICK, Home, write_private

T = TypeVar("T")

_CHECKSUM = 8  # bytes
_CHUNK = 1 << 20
_LIFETIME = 30 * 86_400  # seconds, so that the entries of deleted files go too


class _Stat(NamedTuple):
    size: int
    inode: int
    modified: int
    changed: int  # no program can set this one back


class _Mark(NamedTuple):
    """A file as it was when a value was worked out from it."""

    path: bytes
    stat: _Stat
    digest: bytes
    settled: bool  # it was old enough that any later write would show in its times


class _Stored(msgspec.Struct, Generic[T], array_like=True):
    marks: list[_Mark]
    version: str
    value: T


class Index(Generic[T]):
    """One kind of value, of a type that msgspec can store. `depends_on` spells out the settings behind it."""

    def __init__(self, home: Home, kind: str, value_type: type[T], depends_on: str = "") -> None:
        self.home, self._kind = home, kind
        self._decoder = msgspec.msgpack.Decoder(_Stored[value_type])  # type: ignore[valid-type]
        self._salt = xxh3_64(_code() + ascii(depends_on).encode()).intdigest()

    def entry(self, files: Sequence[Path], name: str = "", version: str = "") -> "IndexEntry[T]":
        """The entry for some files, which the first one names, or for a `name`, such as a capture's id."""
        place = self.home.index_file(name or str(files[0].absolute()), self._kind)
        entry = IndexEntry(self, place, files, _stats(files), version)
        with suppress(OSError, msgspec.DecodeError):
            data = memoryview(place.read_bytes())
            if data[:_CHECKSUM] == xxh3_64_digest(data[_CHECKSUM:], self._salt):
                entry.compare(self._decoder.decode(data[_CHECKSUM:]))
        return entry

    def write(self, place: Path, stored: _Stored[T]) -> None:
        data = msgspec.msgpack.encode(stored)
        self.home.create()
        place.parent.mkdir(mode=0o700, exist_ok=True)
        _prune_once(place.parent)
        write_private(place, xxh3_64_digest(data, self._salt) + data)


@dataclass(slots=True)
class IndexEntry(Generic[T]):
    """What the index knows of some files. Get it before reading them, and `keep` what they came to."""

    _index: Index[T]
    _place: Path
    _files: Sequence[Path]
    _stats: list[_Stat] | None
    _version: str
    value: T | None = None  # if they are as they were
    earlier: T | None = None  # if they have only been added to

    def keep(self, value: T) -> T:
        """Store the value if that can be done, and if the files did not change while they were read."""
        with suppress(OSError, OverflowError, UnicodeError):
            if self._stats is not None:
                marks = [_mark(*each) for each in zip(self._files, self._stats, strict=True)]
                if _stats(self._files) == self._stats:
                    self._index.write(self._place, _Stored(marks, self._version, value))
        return value

    def compare(self, stored: _Stored[T]) -> None:
        paths = [os.fsencode(file) for file in self._files]
        if self._stats is None or stored.version != self._version or paths != [m.path for m in stored.marks]:
            return
        pairs = zip(stored.marks, self._stats, strict=True)
        doubtful = [(mark, now) for mark, now in pairs if not (mark.settled and mark.stat == now)]
        if any(_digest(mark.path, mark.stat.size) != mark.digest for mark, _ in doubtful):
            return
        if any(now.size != mark.stat.size for mark, now in doubtful):
            self.earlier = stored.value
        else:
            self.value = self.keep(stored.value) if doubtful else stored.value


def _stats(files: Sequence[Path]) -> list[_Stat] | None:
    try:
        return [_Stat(s.st_size, s.st_ino, s.st_mtime_ns, s.st_ctime_ns) for s in map(os.stat, files)]
    except OSError:
        return None


def _mark(file: Path, stat: _Stat) -> _Mark:
    path, settled = os.fsencode(file), time.time() - stat.changed / 1e9 > CLOCK_TICK
    return _Mark(path, stat, _digest(path, stat.size), settled)


def _digest(path: bytes, size: int) -> bytes:
    """The hash of a file's first bytes. It takes far less time than parsing them."""
    hasher = xxh3_64()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        while size > 0 and (chunk := file.read(min(size, _CHUNK))):
            hasher.update(chunk)
            size -= len(chunk)
    return hasher.digest()


@cache
def _prune_once(folder: Path) -> None:
    oldest = time.time() - _LIFETIME
    for file in folder.iterdir():
        with suppress(OSError):
            if file.stat().st_mtime < oldest:
                file.unlink()


@cache
def _code() -> bytes:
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
    return hasher.digest()
