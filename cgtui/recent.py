"""A dict that forgets what was stored longest ago."""

from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


def keep(recent: dict[K, V], key: K, value: V, most: int) -> None:
    """Store `value` as the last of at most `most`."""
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > most:
        del recent[next(iter(recent))]
