"""Reading a file of JSON lines that may still be growing."""

import codecs
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from cgtui.wire.usage import Usage, read_usage

_SURELY_MILLISECONDS = 1e11  # as seconds, this would be the year 5138


class JsonlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._offset = 0
        self._bad = 0
        self._cut_short = False

    @property
    def skipped(self) -> int:
        return self._bad + self._cut_short

    @property
    def shrank(self) -> bool:
        return self.path.stat().st_size < self._offset

    def feed(self, take: Callable[[bytes], None]) -> None:
        """Hand over each new line. `take` raises `ValueError` for one that it cannot use."""
        self._cut_short = False
        with self.path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                try:
                    if content := trimmed(line):
                        take(content)
                except ValueError:
                    if not line.endswith(b"\n"):
                        self._cut_short = True  # its end may yet be written
                        return
                    self._bad += 1
                self._offset += len(line)


def trimmed(line: bytes) -> bytes:
    return line.removeprefix(codecs.BOM_UTF8).strip()


def usage_in(data: object) -> Usage | None:
    """Raises `ValueError` for a count that is not a whole number, which must not pass for zero."""
    if not isinstance(data, dict) or not data:
        return None
    if not all(isinstance(count, int | None) for name, count in data.items() if name.endswith("_tokens")):
        raise ValueError("a token count is not a whole number")
    return read_usage(data)


def epoch(stamp: object) -> float | None:
    """The time in a number of seconds or milliseconds, or an ISO 8601 text."""
    try:
        if isinstance(stamp, str):
            moment = datetime.fromisoformat(stamp)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        if isinstance(stamp, int | float):
            seconds = stamp / 1000 if stamp > _SURELY_MILLISECONDS else stamp
            return datetime.fromtimestamp(seconds, UTC).timestamp()
    except (ValueError, OverflowError, OSError):
        pass
    return None
