"""A dict that forgets what was stored longest ago."""

import threading
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")

_changing = threading.Lock()  # the proxy's threads share some of these


def keep(recent: dict[K, V], key: K, value: V, most: int) -> None:
    """Store `value` as the last of at most `most`."""
    with _changing:
        recent.pop(key, None)
        recent[key] = value
        if len(recent) > most:
            del recent[next(iter(recent))]
