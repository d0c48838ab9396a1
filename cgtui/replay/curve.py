"""The bill against the compaction window, and the window that `auto` takes."""

from typing import NamedTuple

from cgtui.config.settings import Config
from cgtui.replay.results import Comparison, Saving

WINDOWS = tuple(1000 * size for size in (80, 100, 125, 150, 175, 200, 250, 300, 400, 600))
USUAL_WINDOW = 200_000  # for a history that says nothing either way
# Each compaction loses detail that replay cannot price, so the last of the gain is left.
_MOST_OF_THE_GAIN = 0.9


class Point(NamedTuple):
    window: int
    saving: Saving
    compactions: int


def window_arm(window: int) -> str:
    return f"{window // 1000}k"


def window_arms() -> dict[str, Config]:
    return {window_arm(window): Config(pipeline=(), compaction_window=window) for window in WINDOWS}


def curve_of(comparison: Comparison) -> list[Point]:
    arms = ((window, window_arm(window)) for window in WINDOWS)
    return [Point(window, comparison.saving(arm), comparison.total(arm).compactions) for window, arm in arms]


def choose(curve: list[Point]) -> int | None:
    """The largest window that gets most of the gain. None if compacting only loses."""
    gains = {point.window: point.saving.money for point in curve}
    if (best := max(gains.values())) <= 0:
        return USUAL_WINDOW if gains[USUAL_WINDOW] == 0 else None
    return max(window for window, gain in gains.items() if gain >= best * _MOST_OF_THE_GAIN)
