"""Finds the earlier turn whose conversation a turn continues."""

from itertools import takewhile
from typing import Generic, TypeVar

from cachetools import FIFOCache

from cgtui.model.cache.prefix import is_cached
from cgtui.model.session.session import Turn
from cgtui.model.wire.jsontext import digest
from cgtui.model.wire.request import Request

T = TypeVar("T")


class EarlierTurns(Generic[T]):
    """Finds the earlier turn that each turn goes on from, and so should read from the cache.

    It keeps a value for each of the last `memory` turns of one session.
    """

    def __init__(self, memory: int = 10_000) -> None:
        self._ends: FIFOCache[tuple[str, str], T] = FIFOCache(memory)  # by thread and lineage
        self._latest: FIFOCache[str, tuple[int, T]] = FIFOCache(memory)  # by thread, with its depth

    def add(self, turn: Turn, value: T) -> None:
        thread, history = turn.record.thread, turn.request.history
        self._ends[thread.id, history.lineage] = value
        if thread.kind.advances:
            self._latest[thread.id] = (history.depth, value)

    def latest(self, thread: str) -> T | None:
        return self._latest[thread][1] if thread in self._latest else None

    def continued_by(self, turn: Turn) -> T | None:
        thread, history = turn.record.thread, turn.request.history
        if turn.request.is_delta:
            return self.latest(thread.id)
        keys = ((owner, end) for end in history.ends() for owner in (thread.id, thread.parent))
        key = next((key for key in keys if key in self._ends), ("", ""))
        since = takewhile(lambda prefix: key[1] not in prefix.lineages, history.prefixes())
        replies = sum(prefix.message.role == "assistant" for prefix in since)
        # A fork or a rewind adds one reply to the turn it leaves from. More, in a history that has
        # not shrunk, is the thread going on with an earlier message edited.
        if (
            thread.id in self._latest
            and replies > bool(key[1])
            and history.depth >= self._latest[thread.id][0]
        ):
            return self.latest(thread.id)
        return self._ends.get(key)


def head_key(request: Request) -> str:
    """A key that is equal for requests whose model, tools and system the cache takes as equal."""
    blocks = request.tools.blocks + request.system.blocks
    return digest(request.model, *(block.digest for block in blocks if is_cached(block)))
