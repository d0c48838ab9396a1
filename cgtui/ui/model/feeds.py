"""Where the inspector's sessions come from: a file, a capture, or the running proxy."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from cgtui.agents.registry import AGENTS
from cgtui.engine.config.settings import Config
from cgtui.errors import UserError
from cgtui.history.active import RECENT_SECONDS
from cgtui.history.places import Target
from cgtui.model.session.session import Session, Source, Turn
from cgtui.model.wire.jsontext import Json
from cgtui.paths import Home
from cgtui.proxy.running import ProxyStatus, SessionTiming
from cgtui.store.captures import Captures
from cgtui.store.launched import LaunchedSessions
from cgtui.store.launches import Launches
from cgtui.ui.background import in_background

if TYPE_CHECKING:
    from cgtui.advice.observe import Observer
    from cgtui.history.follow import Follower
    from cgtui.proxy.client import ControlClient

_OBSERVED_AT_ONCE = 50  # turns; a thread cannot be cancelled, so each is given little
_RECENT_SESSIONS = 5  # the most that are shown on attaching
_LOOK_SECONDS = 1
_TAIL = 4000  # characters of a reply that is streaming


class Feed(Protocol):
    """A source of sessions that may grow."""

    busy: str  # what it is working on, if anything

    def follow(self, config: Config) -> AsyncIterator[Session | None]:
        """Yield a session each time it changes, and None when only the feed's own state has."""


class SessionFeed:
    """One session: given at once, then with what each component would have decided, then as it grows."""

    def __init__(self, home: Home, target: Target) -> None:
        self.busy = "reading"
        self._home, self._target = home, target
        self._shown = False

    async def follow(self, config: Config) -> AsyncIterator[Session | None]:
        from cgtui.history.follow import Follower
        from cgtui.model.session.session import unchanged

        read, observed = list[Turn](), list[Turn]()  # the same turns, before and after the components ran
        with ExitStack() as stack:
            follower = stack.enter_context(closing(await in_background(Follower, self._home, self._target)))
            await in_background(follower.refresh)
            observer = cache(lambda: stack.enter_context(closing(_observer(config))))

            async def latest() -> Session:
                session = follower.session
                if not _is_observed(session):
                    return session
                del observed[unchanged(read, session.turns) :]
                read[:] = session.turns
                for start in range(len(observed), len(read), _OBSERVED_AT_ONCE):
                    batch = replace(session, turns=read[start : start + _OBSERVED_AT_ONCE])
                    await asyncio.to_thread(lambda each: asyncio.run(observer().catch_up(each)), batch)
                    observed.extend(batch.turns)
                return replace(session, turns=list(observed))

            if _is_observed(follower.session):
                self.busy = "running the components"
                yield None if self._shown else follower.session
            self._shown, session = True, await latest()
            self.busy = ""
            yield session
            async for _ in _changes(follower.folder):
                if await asyncio.to_thread(follower.refresh):
                    yield await latest()


def _is_observed(session: Session) -> bool:
    """Whether components could have acted on the session, and left no record."""
    return session.source is not Source.RECORDED and AGENTS[session.agent].has_levers


def _observer(config: Config) -> "Observer":
    from cgtui.advice.observe import Observer  # slow to import, and a capture needs none

    return Observer(config.policy(), config.price_book())


def _changes(folder: Path) -> AsyncIterator[object]:
    from watchfiles import awatch

    # The folder may be as large as a home, so files further down are seen at the timeout.
    return awatch(folder, recursive=False, step=100, rust_timeout=2000, yield_on_timeout=True)


class StreamingReply(Struct):
    """The end of a reply that is still arriving."""

    session: str
    text: str = ""


class _Merged:
    """Several feeds as one. Each waits until what it gave has been taken, since it changes that in place."""

    def __init__(self) -> None:
        self._given = asyncio.Queue[Session | Exception | None]()
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def add(self, name: str, source: AsyncIterator[Session | None]) -> None:
        """Start following a feed, unless one of that name is still running."""
        if name not in self._tasks or self._tasks[name].done():
            self._tasks[name] = asyncio.create_task(self._pump(source))

    async def sessions(self) -> AsyncIterator[Session | None]:
        while not isinstance(given := await self._given.get(), Exception):
            yield given
            self._given.task_done()
        raise given

    def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    async def _pump(self, source: AsyncIterator[Session | None]) -> None:
        try:
            async for session in source:
                self._given.put_nowait(session)
                await self._given.join()
        except Exception as error:  # it is raised where the feed is followed
            self._given.put_nowait(error)


async def _transcript(home: Home, path: Path, config: Config, since: float) -> AsyncIterator[Session | None]:
    with suppress(UserError, OSError):  # the client writes none before the first prompt
        if path.stat().st_mtime < since:
            return
        async for session in SessionFeed(home, path).follow(config):
            yield session if session and session.turns else None


class LiveFeed:
    """The running proxy: its sessions, its status, and the replies that are still arriving.

    The session of a direct launch is followed by its transcript. `chosen` is the session to show first.
    """

    def __init__(
        self, home: Home, connect: Callable[[], Awaitable["ControlClient"]], chosen: str = ""
    ) -> None:
        self.busy = "starting the proxy"
        self._chosen, self._opened = chosen, time.time()
        self.control: ControlClient | None = None
        self.status = ProxyStatus()
        self.down = ""  # why the proxy does not answer
        self.arriving: dict[str, StreamingReply] = {}  # by turn
        self.timings: dict[str, SessionTiming] = {}  # by session
        self.exited: set[str] = set()  # the sessions whose client has
        self._home, self._connect, self._launches = home, connect, Launches(home)
        self._detached: set[str] = set()  # the sessions whose client has outlived its launcher
        self._is_running: dict[str, bool] = {}  # of each session that was ever logged as running
        self._followed: dict[str, Follower] = {}
        self._clock_lead = 0.0
        self._dismissed = ""

    @property
    def incident(self) -> str:
        """The newest incident, until the user dismisses it."""
        newest = self.status.incidents[-1] if self.status.incidents else ""
        return "" if newest == self._dismissed else newest

    def dismiss_incident(self) -> None:
        self._dismissed = self.incident or self._dismissed

    @property
    def now(self) -> float:
        """The time by the proxy's clock, which the demo sets."""
        return time.time() + self._clock_lead

    def comes_forward(self, session: Session) -> bool:
        """Whether to show a new session: it is the chosen one, or it began after the app opened."""
        began = session.turns[0].record.started if session.turns else None
        return self._chosen in ("", session.id) or (began or 0) - self._clock_lead > self._opened

    async def follow(self, config: Config) -> AsyncIterator[Session | None]:
        control = self.control = await self._connect()
        with closing(_Merged()) as sources:
            sources.add("proxy", self._relayed(control))
            sources.add("launches", self._launched(control, sources, config))
            async for session in sources.sessions():
                yield session

    async def _launched(
        self, control: "ControlClient", sources: "_Merged", config: Config
    ) -> AsyncIterator[None]:
        """Follow the sessions that bypass the proxy, and each session's compaction settings."""
        launches = LaunchedSessions(self._home)
        while True:
            running, timings = await asyncio.to_thread(launches.running), {}
            self._is_running = dict.fromkeys(self._is_running, False) | {each.id: True for each in running}
            for each in running:
                if each.launch.direct:
                    since = 0 if each.id == self._chosen else time.time() - RECENT_SECONDS
                    sources.add(
                        each.transcript, _transcript(self._home, Path(each.transcript), config, since)
                    )
                if each.launch.plugin:
                    with suppress(UserError):  # the proxy's own events say if it is down
                        timings[each.id] = await control.timing(each.id)
            if timings != self.timings:
                self.timings = timings
                yield None
            await asyncio.sleep(_LOOK_SECONDS)

    async def _relayed(self, control: "ControlClient") -> AsyncIterator[Session | None]:
        with ExitStack() as stack:
            async for event in control.events():
                self._note(event)
                try:
                    for session_id in await self._stale_after(event, control):
                        session = await asyncio.to_thread(self._read, session_id, stack)
                        for turn in session.turns if self.arriving else ():
                            self.arriving.pop(turn.record.uid, None)
                        self.busy = ""
                        yield session
                except UserError as error:
                    self.down = str(error)
                self.busy = ""  # only now is it known whether there is any session
                yield None

    def check_client(self, session: Session) -> None:
        """Note whether a session's client has exited. The log says so, or else its project's launches."""
        if (is_running := self._is_running.get(session.id)) is None:
            known = (self._launches.find(path.stem) for path in self._home.data_dir.glob("launches/*.json"))
            own = [launch for launch in known if launch and launch.pid and launch.project == session.project]
            is_running = not own or any(launch.running for launch in own)
        if is_running or session.id in self._detached:
            self.exited.discard(session.id)
        else:
            self.exited.add(session.id)

    def _note(self, event: Json) -> None:
        match event:
            case {"type": "started", "session": session, "uid": uid}:
                self.arriving[uid] = StreamingReply(session)
                if session in self.exited and not self._launches.any_running():
                    self._detached.add(session)
            case {"type": "delta", "session": session, "uid": uid, "text": text}:
                reply = self.arriving.setdefault(uid, StreamingReply(session))
                reply.text = (reply.text + text)[-_TAIL:]
            case {"type": "down", "text": text}:
                self.down = text

    async def _stale_after(self, event: Json, control: "ControlClient") -> list[str]:
        """Bring the status up to date, and name the sessions that may have changed."""
        if event["type"] not in ("status", "turn"):
            return []
        self.status, self.down = await control.status(), ""
        self._clock_lead = self.status.now - time.time()
        if not self.status.active:
            self.arriving.clear()
        if event["type"] == "turn":
            return [event["session"]]
        return list(dict.fromkeys([*self._followed, *await asyncio.to_thread(self._recent)]))

    def _recent(self) -> list[str]:
        with closing(Captures(self._home)) as captures:
            stored = captures.sessions()
        newest = (each for each in stored[:_RECENT_SESSIONS] if each.updated > self.now - RECENT_SECONDS)
        return [each.id for each in stored if each.id == self._chosen] + [each.id for each in newest][::-1]

    def _read(self, session_id: str, stack: ExitStack) -> Session:
        from cgtui.history.follow import Follower

        if session_id not in self._followed:
            self._followed[session_id] = stack.enter_context(closing(Follower(self._home, session_id)))
        self._followed[session_id].refresh(transcript=False)
        return self._followed[session_id].session
