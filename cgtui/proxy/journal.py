"""Records turns and events on a thread of its own, and tells whoever is listening."""

import asyncio
import logging
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Literal

from cgtui.engine.config.settings import Config, Retention
from cgtui.errors import UserError
from cgtui.model.money.prices import PriceBook
from cgtui.model.session.session import Event, Turn
from cgtui.model.wire.jsontext import Json
from cgtui.paths import Home
from cgtui.proxy.metrics import Metrics
from cgtui.store.recorder import Recorder, SessionHeader

log = logging.getLogger("cgtui")

_MOST_WAITING = 500  # writes, beyond which turns go unrecorded rather than fill the memory
_BATCH_SECONDS = 0.05
_PRUNE_SECONDS = 600
_REPEAT_SECONDS = 60  # before the same incident is reported again


class Journal:
    """Call it on the event loop that made it. No method but `flush` ever waits."""

    def __init__(self, home: Home) -> None:
        self.metrics = Metrics(PriceBook())
        self.incidents: deque[str] = deque(maxlen=20)
        self.clock_offset = 0.0  # of a simulated clock
        # By launcher, session and thread.
        self.relayed: defaultdict[int, dict[str, None]] = defaultdict(dict)  # each launcher's sessions
        self._recorder = Recorder(home)
        self._retention: Retention | None = None
        self._loop = asyncio.get_running_loop()
        self._writer = ThreadPoolExecutor(1, "recorder")
        self._waiting = 0
        self._pruned = self._reported = 0.0
        self._listeners: set[asyncio.Queue[Json | None]] = set()

    @property
    def has_listeners(self) -> bool:
        return bool(self._listeners)

    def now(self) -> float:
        return time.time() + self.clock_offset

    def configure(self, config: Config) -> None:
        self._retention, self.metrics.prices = config.retention, config.price_book()

    def record(self, heading: SessionHeader, turn: Turn) -> None:
        def write() -> None:
            try:
                self._recorder.record(heading, turn)
            finally:
                self.metrics.add(heading.id, turn)
            self._prune()

        self.write(write, {"type": "turn", "session": heading.id})

    def mark(self, kind: Literal["flip", "config", "incident"], text: str) -> None:
        event = Event(at=self.now(), kind=kind, text=text)
        self.write(lambda: self._recorder.mark(event), {"type": "status"})

    def incident(self, text: str, *, recorded: bool = True) -> None:
        if text in self.incidents and time.monotonic() - self._reported < _REPEAT_SECONDS:
            return
        log.warning(text)
        with suppress(ValueError):
            self.incidents.remove(text)
        self.incidents.append(text)
        self._reported = time.monotonic()
        if recorded:
            self.mark("incident", text)
        self.publish({"type": "status"})

    def publish(self, event: Json) -> None:
        for queue in self._listeners:
            if queue.qsize() < _MOST_WAITING:  # a listener that lags catches up from the store
                queue.put_nowait(event)

    async def listen(self) -> AsyncIterator[list[Json]]:
        queue: asyncio.Queue[Json | None] = asyncio.Queue()
        self._listeners.add(queue)
        try:
            yield [{"type": "status"}]
            while first := await queue.get():
                # Waking a screen takes a core, so the request or event that caused this goes first.
                await asyncio.sleep(_BATCH_SECONDS)
                rest = [queue.get_nowait() for _ in range(queue.qsize())]
                yield [first, *filter(None, rest)]
                if None in rest:
                    return
        finally:
            self._listeners.remove(queue)

    def dismiss_listeners(self) -> None:
        for queue in self._listeners:
            queue.put_nowait(None)

    async def flush(self, read: Callable[[], bytes] = bytes) -> bytes:
        """Wait for every write so far, then call `read` where no write can disturb it."""
        return await self._loop.run_in_executor(self._writer, read)

    def write(self, write: Callable[[], None], then: Json | None = None) -> None:
        """Run `write` after every earlier one, and then publish an event."""

        def done(outcome: asyncio.Future[None]) -> None:
            self._waiting -= 1
            if error := outcome.exception():
                cause = str(error) if isinstance(error, UserError) else type(error).__name__
                self.incident(f"Turns are not being recorded: {cause}", recorded=False)
            if then:
                self.publish(then)

        if self._waiting >= _MOST_WAITING:
            self.incident("Turns are not being recorded: the disk is not keeping up", recorded=False)
            return
        self._waiting += 1
        self._loop.run_in_executor(self._writer, write).add_done_callback(done)

    def _prune(self) -> None:
        if self._retention and time.time() - self._pruned > _PRUNE_SECONDS:
            self._pruned = time.time()
            self._recorder.prune(self.now(), self._retention.days, self._retention.max_mb * 1e6)
