"""Reading a file of JSON lines that may still be growing."""

import codecs
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path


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


def epoch(stamp: object) -> float | None:
    """The time in a number of seconds or an ISO 8601 text, if it is either."""
    try:
        if isinstance(stamp, str):
            moment = datetime.fromisoformat(stamp)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        if isinstance(stamp, int | float):
            return datetime.fromtimestamp(stamp, UTC).timestamp()
    except (ValueError, OverflowError, OSError):
        pass
    return None
