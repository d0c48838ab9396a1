"""The provider's prompt cache: what each request reads, writes and pays in full."""

from dataclasses import dataclass, field
from typing import NamedTuple

from cgtui.model.cache.expiry import has_expired
from cgtui.model.cache.models import traits_of
from cgtui.model.cache.prefix import MediaIndex, Position, as_read, reachable
from cgtui.model.wire.message import Ttl
from cgtui.model.wire.request import Request
from cgtui.model.wire.usage import Usage

# The provider adds instructions of its own to a request with tools: 290 to 675 tokens, by model.
_TOOL_PROMPT_TOKENS = 500


class PromptUsage(NamedTuple):
    """What the cache model bills for one prompt."""

    usage: Usage  # of the prompt alone, in estimated tokens
    read_from: str | None  # the name of the request that wrote what this one read


@dataclass(slots=True)
class _CachedPrefix:
    writer: str
    ttl: Ttl
    used: float
    readable: float
    longer: list["_CachedPrefix"] = field(default_factory=list)  # entries that were built on this one

    def is_live(self, now: float) -> bool:
        # Reading a longer prefix renews the ones inside it. Working that out here keeps each read O(1).
        pending = [self]
        while pending:
            entry = pending.pop()
            if not has_expired(now - entry.used, self.ttl):
                return now >= self.readable
            pending += entry.longer
        return False


class PromptCache:
    """A model of one workspace's cache. Give it requests in the order in which they started."""

    def __init__(self) -> None:
        self._entries: dict[str, _CachedPrefix] = {}
        self._media = MediaIndex()

    def bill(self, request: Request, now: float, name: str = "", latency: float = 0) -> PromptUsage:
        """Bill a request. What it writes becomes readable `latency` seconds later, when its reply starts."""
        request = as_read(request)
        family, minimum = request.family, _minimum(request)
        hit, read = None, 0
        unwritten: list[tuple[Position, Ttl]] = []
        for position, ttl in reachable(request, self._media.of(request.history)):
            if (entry := self._entries.get(position.key)) and entry.is_live(now):
                hit, read = entry, position.size.at(family)
                entry.used = max(entry.used, now)
                break
            if ttl and position.size.at(family) >= minimum:
                unwritten.append((position, ttl))

        written, cached, shorter = {"5m": 0, "1h": 0}, read, hit
        for position, ttl in reversed(unwritten):
            written[ttl] += position.size.at(family) - cached
            cached = position.size.at(family)
            entry = self._write(position.key, _CachedPrefix(name, ttl, now, now + latency))
            if shorter:
                shorter.longer.append(entry)
            shorter = entry
        usage = Usage(request.tokens - cached, read, written["5m"], written["1h"])
        return PromptUsage(usage, hit.writer if hit else None)

    def _write(self, key: str, entry: _CachedPrefix) -> _CachedPrefix:
        # Parallel requests each pay for the write, and the first to answer makes the entry readable.
        if (parallel := self._entries.get(key)) and parallel.readable > entry.used:
            entry.readable = min(entry.readable, parallel.readable)
        self._entries[key] = entry
        return entry


def _minimum(request: Request) -> int:
    """The smallest prefix that gets cached, not counting the provider's own tool instructions."""
    return traits_of(request.model).min_prefix_tokens - (_TOOL_PROMPT_TOKENS if request.tools.blocks else 0)
