"""A plan's limits, as the provider reports them. They are never guessed from tokens."""

from collections.abc import Iterable
from typing import NamedTuple

REPEAT_SECONDS = 300


class LimitReading(NamedTuple):
    """The provider's own figure for one of a plan's limits."""

    at: float
    window: str  # its length, in hours or days: "5h", "7d"
    used_percent: float
    resets_at: float | None
    session: str = ""  # whose reply carried it

    @property
    def seconds(self) -> int:
        """The length of its window; 0 if its name does not say."""
        count, unit = self.window[:-1], self.window[-1:]
        return int(count) * {"h": 3600, "d": 86_400}.get(unit, 0) if count.isdecimal() else 0


def thinned(readings: Iterable[LimitReading]) -> list[LimitReading]:
    """Of a figure that stays the same, one reading in five minutes is enough to tell its age."""
    kept: dict[object, LimitReading] = {}
    for each in readings:
        kept.setdefault((each.window, each.used_percent, each.at // REPEAT_SECONDS), each)
    return list(kept.values())
