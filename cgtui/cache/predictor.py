"""Whether a thread's cache will have expired, judged before the request leaves."""

from cgtui.wire.message import TTL_SECONDS, Ttl


def is_cold(idle: float | None, ttl: Ttl | None, margin: float) -> bool:
    """`idle` runs from the start of the last request that used the prefix.

    With no history the answer is warm, because rewriting a live cache is the dearer mistake.
    A gap exactly at the threshold is cold.
    """
    return idle is not None and ttl is not None and idle >= TTL_SECONDS[ttl] + margin
