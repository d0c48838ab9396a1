"""The running proxy as a feed: its sessions, its status, and the replies that are still arriving."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass

from cgtui.config.settings import Config
from cgtui.engine.session import Session
from cgtui.errors import UserError
from cgtui.paths import Home
from cgtui.proxy.client import ControlClient
from cgtui.proxy.status import Status
from cgtui.store.captures import Captures
from cgtui.wire.jsontext import Json

_RECENT_SECONDS, _RECENT_SESSIONS = 3600, 5  # what is shown on attaching
_TAIL = 4000  # characters of a reply that is streaming


@dataclass(slots=True)
class Arriving:
    session: str
    text: str = ""


class LiveFeed:
    def __init__(self, home: Home, connect: Callable[[], Awaitable[ControlClient]]) -> None:
        self.busy = "starting the proxy"
        self.control: ControlClient | None = None
        self.status = Status()
        self.down = ""  # why the proxy does not answer
        self.arriving: dict[str, Arriving] = {}  # by turn
        self._home, self._connect = home, connect
        self._followed: dict[str, tuple[Captures, Session]] = {}
        self._clock_lead = 0.0
        self._dismissed = ""

    @property
    def incident(self) -> str:
        """The newest, until the user dismisses it."""
        newest = self.status.incidents[-1] if self.status.incidents else ""
        return "" if newest == self._dismissed else newest

    def dismiss_incident(self) -> None:
        self._dismissed = self.incident or self._dismissed

    @property
    def now(self) -> float:
        """By the proxy's clock, which the demo sets."""
        return time.time() + self._clock_lead

    async def follow(self, config: Config) -> AsyncIterator[Session | None]:
        control = self.control = await self._connect()
        self.busy = ""
        with ExitStack() as stack:
            async for event in control.events():
                self._note(event)
                try:
                    for session_id in await self._stale_after(event, control):
                        session = await asyncio.to_thread(self._read, session_id, stack)
                        for turn in session.turns if self.arriving else ():
                            self.arriving.pop(turn.record.uid, None)
                        yield session
                except UserError as error:
                    self.down = str(error)
                yield None

    def _note(self, event: Json) -> None:
        match event:
            case {"type": "started", "session": session, "uid": uid}:
                self.arriving[uid] = Arriving(session)
            case {"type": "delta", "session": session, "uid": uid, "text": text}:
                reply = self.arriving.setdefault(uid, Arriving(session))
                reply.text = (reply.text + text)[-_TAIL:]
            case {"type": "down", "text": text}:
                self.down = text

    async def _stale_after(self, event: Json, control: ControlClient) -> list[str]:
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
            newest = captures.sessions()[:_RECENT_SESSIONS]
        return [each.id for each in reversed(newest) if each.updated > self.now - _RECENT_SECONDS]

    def _read(self, session_id: str, stack: ExitStack) -> Session:
        if session_id not in self._followed:
            captures = stack.enter_context(closing(Captures(self._home)))
            self._followed[session_id] = captures, captures.load(session_id)
        captures, session = self._followed[session_id]
        captures.refresh(session)
        return session
