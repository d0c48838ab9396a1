"""When a cache entry expires. Its clock runs from the start of the last request that used it."""

from cgtui.model.wire.message import TTL_SECONDS, Ttl

AUTOMATIC_SECONDS = 30 * 60  # the most that OpenAI promises. An entry often lasts longer


def expires_at(used: float, ttl: Ttl) -> float:
    return used + TTL_SECONDS[ttl]


def has_expired(idle: float | None, ttl: Ttl | None, margin: float = 0) -> bool:
    """Whether an entry is gone after `idle` seconds, if it outlives its TTL by `margin`.

    An unknown idle time counts as not expired, because rewriting a live cache is the more expensive
    mistake.
    """
    return idle is not None and ttl is not None and idle >= TTL_SECONDS[ttl] + margin


def needs_long_cache(idle: float | None) -> bool:
    """Whether the 1h cache outlives a pause that the 5m cache does not."""
    return has_expired(idle, "5m") and not has_expired(idle, "1h")
