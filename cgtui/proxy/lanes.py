"""Threads for the proxy's slow work, so that no conversation's work queues behind another's."""

import asyncio
import threading
from collections import Counter
from collections.abc import Coroutine, Hashable
from contextlib import suppress
from typing import Any, TypeVar

import uvloop

T = TypeVar("T")

_MOST_LANES = 32  # past this, conversations share one


class _Lane:
    """A thread with an event loop, and how much unfinished work each conversation has on it."""

    def __init__(self) -> None:
        self.loop = uvloop.new_event_loop()
        self.unfinished: Counter[Hashable] = Counter()
        threading.Thread(target=self.loop.run_forever, name="lane", daemon=True).start()


class Lanes:
    """A pool of lanes that grows as it is needed. Call it on one event loop."""

    def __init__(self) -> None:
        self._lanes = [_Lane()]

    def run(self, conversation: Hashable, work: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
        """One conversation's work starts in the order in which it is given, whether or not it is awaited."""
        lane = self._lane_for(conversation)

        def release(outcome: asyncio.Future[T]) -> None:
            if outcome.cancelled():  # its thread may be busy with it still
                self.run(conversation, asyncio.sleep(0))
            lane.unfinished -= Counter([conversation])

        lane.unfinished[conversation] += 1
        future = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, lane.loop))
        future.add_done_callback(release)
        return future

    async def drain(self) -> None:
        """Wait until all the work given so far has run, or is waiting for a reply."""
        for lane in self._lanes:
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asyncio.sleep(0), lane.loop))

    def _lane_for(self, conversation: Hashable) -> _Lane:
        lane = min(self._lanes, key=lambda each: (conversation not in each.unfinished, len(each.unfinished)))
        if lane.unfinished and conversation not in lane.unfinished and len(self._lanes) < _MOST_LANES:
            with suppress(OSError, RuntimeError):  # out of descriptors or threads
                self._lanes.append(lane := _Lane())
        return lane
