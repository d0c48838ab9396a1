"""Where the inspector's sessions come from: a file, a capture, or the running proxy."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from cgtui.config.settings import Config
from cgtui.engine.session import Session, Source
from cgtui.paths import Home
from cgtui.ui.background import in_background

_OBSERVED_AT_ONCE = 50  # turns; a thread cannot be cancelled, so each is given little


class Feed(Protocol):
    busy: str  # what it is working on, if anything

    def follow(self, config: Config) -> AsyncIterator[Session | None]:
        """Yield a session each time it changes, and None when only the feed's own state has."""


class FileFeed:
    """Shows a file at once, then with what each component would have decided, then as it grows."""

    def __init__(self, path: Path) -> None:
        self.busy = "reading"
        self._path = path
        self._shown = False

    async def follow(self, config: Config) -> AsyncIterator[Session | None]:
        from cgtui.importers.load import SessionReader

        reader = await in_background(SessionReader, self._path)
        session = reader.session
        self.busy = "" if session.source is Source.RECORDED else "running the components"
        yield None if self._shown and self.busy else session
        self._shown = True
        if not self.busy:
            return
        from cgtui.replay.observe import Observer

        def observe(start: int) -> None:
            end = start + _OBSERVED_AT_ONCE
            batch = replace(session, turns=session.turns[start:end])
            asyncio.run(observer.catch_up(batch))
            session.turns[start:end] = batch.turns

        async def catch_up(kept: int) -> Session:
            for start in range(kept, len(session.turns), _OBSERVED_AT_ONCE):
                await asyncio.to_thread(observe, start)
            self.busy = ""
            return session

        with closing(Observer(config.policy(), config.price_book())) as observer:
            yield await catch_up(0)
            async for _ in _changes(reader.folder):
                events = len(session.events)
                kept = await asyncio.to_thread(reader.refresh)
                if kept < len(session.turns) or events != len(session.events):
                    yield await catch_up(kept)


class CaptureFeed:
    """Shows what cgtui recorded, and whatever a running proxy adds to it."""

    def __init__(self, home: Home, session_id: str) -> None:
        self.busy = "reading"
        self._home, self._id = home, session_id

    async def follow(self, config: Config) -> AsyncIterator[Session | None]:
        from cgtui.store.captures import Captures

        with closing(Captures(self._home)) as captures:
            session = await asyncio.to_thread(captures.load, self._id)
            self.busy = ""
            yield session
            async for _ in _changes(self._home.data_dir):
                held = len(session.turns), len(session.events)
                await asyncio.to_thread(captures.refresh, session)
                if held != (len(session.turns), len(session.events)):
                    yield session


def _changes(folder: Path) -> AsyncIterator[object]:
    from watchfiles import awatch

    # The folder may be as large as a home, so files further down are seen at the timeout.
    return awatch(folder, recursive=False, step=100, rust_timeout=2000, yield_on_timeout=True)
