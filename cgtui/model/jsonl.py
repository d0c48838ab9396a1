"""Reading a file of JSON lines that may still be growing."""

import codecs
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from json import JSONDecodeError
from pathlib import Path
from typing import Any, BinaryIO, cast

from msgspec import DecodeError, Struct
from xxhash import xxh3_64

from cgtui.model.wire.jsontext import Json, loads

LONGEST_LINE = 64_000_000  # bytes: twice the largest request that the provider takes
_MOST_BRACKETS = 3_000_000  # in a line; each list or object takes some 70 bytes once it is parsed
_NEWLINE, _BRACE = b"\n{"
_BUFFER = 1 << 18
_MOST_TOKENS = 10**12
# A count that is not written as a plain whole number below `_MOST_TOKENS`.
_ODD_COUNT = re.compile(rb's"\s*:\s*(?![\s\[{]|\d{1,12}\s*[,}])')
PACKED = ".jsonl.zst"  # how the name of a compressed file ends
_TIMESTAMP = re.compile(rb'"timestamp":\s*"([^"]+)"')
_TAIL, _LAST_LINES = 32_000, 500_000  # bytes
_LATEST = 1e11  # seconds, in the year 5138


class Bookmark(Struct):
    """How far a file has been read, and which of its lines were skipped."""

    offset: int = 0
    number: int = 1  # of the line at `offset`
    mid_line: bool = False  # the last line was whole, but its end had not been written
    bad: int = 0
    cut_short: bool = False
    first_skipped: str = ""  # its place, and what is wrong with it

    @property
    def skipped(self) -> int:
        return self.bad + self.cut_short


class JsonlFile:
    """A file of JSON lines, which is read on from its bookmark."""

    def __init__(self, path: Path, bookmark: Bookmark | None = None) -> None:
        self.path, self.bookmark = path, bookmark or Bookmark()
        self.is_packed = path.name.endswith(PACKED)  # and so never grows

    @property
    def shrank(self) -> bool:
        offset = 0 if self.is_packed else self.bookmark.offset
        return bool(offset) and self.path.stat().st_size < offset

    def skip(self, error: OSError) -> None:
        """Count the unread rest as one skipped line, until the next `feed`."""
        mark = self.bookmark
        mark.cut_short = True
        mark.first_skipped = mark.first_skipped or f"{self.path.name}, the whole file: {error.strerror}"

    def feed(self, take: Callable[[bytes], None]) -> None:
        """Hand over each new line. `take` raises `ValueError` for one that it cannot use."""
        mark = self.bookmark
        if self.is_packed and mark.offset:
            return
        mark.cut_short, mark.first_skipped = False, mark.first_skipped if mark.bad else ""
        with open_jsonl(self.path, mark.offset) as file:
            for line in lines_of(file):
                ended, size, fault = line[-1] == _NEWLINE, len(line), ""
                if size == LONGEST_LINE:
                    ended = any(piece.endswith(b"\n") for piece in chain([line], lines_of(file)))
                    size, fault = file.tell() - mark.offset, f"it is longer than {LONGEST_LINE // 10**6} MB"
                elif size > _MOST_BRACKETS and line.count(b"[") + line.count(b"{") > _MOST_BRACKETS:
                    fault = f"it has more than {_MOST_BRACKETS:,} brackets"
                elif content := line if line[0] == _BRACE else trimmed(line):  # trimming copies the line
                    try:
                        take(content)
                    except ValueError as error:
                        fault = _describe(error) if ended else "it is cut short"
                if fault:
                    mark.first_skipped = mark.first_skipped or f"{self.path.name}:{mark.number}: {fault}"
                    if not ended:
                        mark.cut_short = True  # its end may yet be written
                        return
                    mark.bad += 1
                mark.offset, mark.number, mark.mid_line = mark.offset + size, mark.number + ended, not ended


def _describe(error: ValueError) -> str:
    return "it is not JSON" if type(error) in (JSONDecodeError, DecodeError) else str(error)


@contextmanager
def open_jsonl(path: Path, offset: int = 0, buffer: int = _BUFFER) -> Iterator[io.BufferedReader]:
    """A file's bytes, unpacked if its name says that they are compressed. Raises `OSError`."""
    with path.open("rb", buffering=buffer) as file:
        if not path.name.endswith(PACKED):
            file.seek(offset)
            yield cast(io.BufferedReader, file)
            return
        import zstandard

        try:
            yield io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True))
        except zstandard.ZstdError:
            raise OSError(0, "its compressed data is damaged", str(path)) from None


def digest_of(path: Path, size: int) -> int:
    """A hash of a file's first bytes, which tells whether it has only grown. Raises `OSError`."""
    hasher = xxh3_64()
    with path.open("rb", buffering=0) as file:
        for start in range(0, size, _BUFFER):
            hasher.update(file.read(min(size - start, _BUFFER)))
    return hasher.intdigest() >> 1  # which SQLite can hold


def last_time(path: Path) -> float | None:
    """The last `timestamp` in a file, if it is near the end and the file is not compressed."""
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _TAIL, 0))
        tail = file.read()
    return time_in(tail, max(tail.rfind(b'"timestamp":'), 0))


def time_in(text: bytes, start: int = 0) -> float | None:
    """The first `timestamp` in some JSON, found without parsing it."""
    stamp = _TIMESTAMP.search(text, start)
    return epoch(stamp[1].decode(errors="replace")) if stamp else None


def last_lines(path: Path, size: int) -> list[bytes]:
    """The lines near the end of a file of that size, the last first. The earliest may be cut short."""
    with path.open("rb") as file:
        file.seek(max(size - _LAST_LINES, 0))
        return file.read(_LAST_LINES).split(b"\n")[::-1]


def lines_of(file: BinaryIO) -> Iterator[bytes]:
    """The file's lines. One that is too long comes in pieces, so that no file can fill the memory."""
    return iter(partial(file.readline, LONGEST_LINE), b"")


def trimmed(line: bytes) -> bytes:
    return line.removeprefix(codecs.BOM_UTF8).strip()


def checked_usage(data: object) -> Json | None:
    """A line's `usage` object. An impossible count raises `ValueError`, so that it cannot pass for zero."""
    return _checked(data) if isinstance(data, dict) and data else None


def usage_in(raw: bytes) -> Json | None:
    """`checked_usage` of a JSON text. Searching the text for an odd count is quicker than a walk."""
    data = loads(raw)
    return data if data and isinstance(data, dict) and not _ODD_COUNT.search(raw) else checked_usage(data)


def _checked(usage: Json) -> Json:
    checked = dict(usage)
    for name, value in usage.items():
        if type(value) is int and 0 <= value < _MOST_TOKENS:
            continue
        if name.endswith(("_tokens", "_requests", "Tokens", "Requests")):
            checked[name] = _count(name, value)
        elif isinstance(value, dict):
            checked[name] = _checked(value)
        elif isinstance(value, list):
            checked[name] = [_checked(step) for step in value if isinstance(step, dict)]
    return checked


def _count(name: str, value: Any) -> int:
    # Data frames write the counts of a column that has gaps as 12.0.
    if value is None or (type(value) in (int, float) and 0 <= value < _MOST_TOKENS and not value % 1):
        return int(value or 0)
    raise ValueError(f"`{name}` is not a count")


def epoch(stamp: object) -> float | None:
    """The time in an ISO 8601 text, or in a number of seconds, or of milli-, micro- or nanoseconds."""
    try:
        if isinstance(stamp, str) and (stamp.endswith("Z") or not stamp.replace(".", "", 1).isdigit()):
            moment = datetime.fromisoformat(stamp)
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        if isinstance(stamp, str | int | float):
            readings = (float(stamp) / 1000**power for power in range(4))
            return next((seconds for seconds in readings if 0 <= seconds < _LATEST), None)
    except (ValueError, OverflowError, OSError):
        pass
    return None
