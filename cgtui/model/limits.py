"""A plan's limits, as the provider reports them. They are never guessed from tokens."""

from typing import NamedTuple


class LimitReading(NamedTuple):
    """The provider's own figure for one of a plan's limits."""

    at: float
    window: str  # its length, in hours or days: "5h", "7d"
    used_percent: float
    resets_at: float | None
    session: str = ""  # whose reply carried it
