"""Answers the client's PreCompact hook, and lets the inspector steer each session's compactions.

The hook does not say why the client offers to compact, and holding back a compaction that follows
"prompt is too long" ends the prompt. So one is held back only if the thread's last request is known to
have been answered: by the proxy's own record, or else by the transcript.
"""

import asyncio
import time
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from cachetools import FIFOCache
from msgspec.structs import replace

from cgtui.agents.claude.thread_tail import Latest, ThreadTail
from cgtui.engine.config.edit import save_settings
from cgtui.engine.levers import timing
from cgtui.engine.levers.compaction import Compaction, parse_window, written
from cgtui.engine.levers.contract import Lever, Situation
from cgtui.errors import UserError
from cgtui.model.cache.models import SMALL_CONTEXT
from cgtui.model.client import SMALLEST_WINDOW
from cgtui.model.session.levers import ThreadState
from cgtui.model.text import tokens
from cgtui.model.wire.jsontext import dumps
from cgtui.model.wire.threads import MAIN, Thread, ThreadKind
from cgtui.proxy.journal import Journal
from cgtui.proxy.live_config import LiveConfig
from cgtui.proxy.planner import Planner
from cgtui.proxy.running import SessionTiming
from cgtui.store.launched import LaunchedSession
from cgtui.store.launches import Launch

_THREADS_HELD = 256
_WRITE_SECONDS = 0.4  # within which the client has written what came before its hook
_REPLY_SECONDS = 1.5  # that a reply is waited for, before the request is taken to have failed
_LOOK_SECONDS = 0.01
_NOT_TIMED = "this session was not launched with the lever on, by `cgtui claude` with hooks"


class HookEvent(msgspec.Struct):
    """The input of the SessionStart and PreCompact hooks."""

    hook_event_name: str
    session_id: str
    transcript_path: str = ""
    trigger: str = ""
    prompt_id: str | None = None
    agent_id: str | None = None


class Steering(msgspec.Struct):
    """What the inspector asks of one session. With nothing set, it only asks how that stands."""

    session: str
    window: str = ""  # `auto`, or a size
    compact: bool | None = None  # at the next request
    save: bool = False


@dataclass
class _TimedThread:
    """One thread: its transcript, and what the hook last answered."""

    thread: Thread
    tail: ThreadTail
    reading: asyncio.Lock = field(default_factory=asyncio.Lock)
    held: tuple[float, str | None] | None = None  # when, and under which prompt
    compacted: Situation | None = None  # in which it was last due
    ahead: asyncio.Task[None] | None = None

    def read_ahead(self) -> None:
        self.ahead = asyncio.create_task(self.read())

    async def read(self) -> None:
        async with self.reading:
            await asyncio.to_thread(self.tail.refresh)


class CompactionTimer:
    """Times the compactions of every launch that asks first, whether its requests pass through or not."""

    def __init__(self, live_config: LiveConfig, planner: Planner, journal: Journal) -> None:
        self._live_config, self._planner, self._journal = live_config, planner, journal
        self._sessions = planner.launched
        self._watched = FIFOCache[tuple[str, str], _TimedThread](_THREADS_HELD)

    async def answer(self, event: HookEvent, launch: Launch) -> bytes:
        """The hook's output. If this raises, the hook prints nothing, and the client compacts."""
        session = self._sessions.join(event.session_id, event.transcript_path, launch.levers, launch.pid)
        if event.hook_event_name != "PreCompact":
            if session.launch.setup.asks_first:  # a long transcript could take more time than a hook has
                self._watch(session, MAIN).read_ahead()
            return b""
        if event.trigger == "auto" and session.launch.setup.asks_first:
            watched = self._watch(session, event.agent_id or MAIN)
            answer = await self._decide(session, watched, event.prompt_id)
            watched.held = None if answer.go_ahead else (time.time(), event.prompt_id)
            if not answer.go_ahead:
                return dumps({"decision": "block", "reason": f"cgtui: {answer.why}"})
        if session.compact_next and not event.agent_id:
            session.compact_next = False
            self._sessions.save(session)
        wanted = Compaction.of(self._live_config.config).compaction_instructions
        # With words in front, the client cannot take the user's text for JSON.
        return f"For the summary: {wanted}".encode() if wanted and not session.launch.held_out else b""

    async def steer(self, steering: Steering) -> SessionTiming:
        """Raises `UserError` for a change that cannot be made."""
        session = self._sessions.find(steering.session)
        timed = session and session.running and session.launch.setup.asks_first
        if not (session and timed) or session.launch.held_out:
            why = "`holdout` left this session alone" if session and session.launch.held_out else _NOT_TIMED
            if steering != Steering(steering.session):
                raise UserError("its client has exited" if session and not session.running else why)
            return SessionTiming()
        watched = self._watch(session, MAIN)
        await watched.read()
        if steering != Steering(steering.session):
            self._change(session, steering, (await self._situation(session, watched)).context)
        return self._timing(session, await self._situation(session, watched))

    def flipped(self, on: bool) -> None:
        """A flip of the lever also reaches the sessions that have a window of their own."""
        for session in self._sessions.running():
            if session.launch.window and on == (session.launch.window == "off"):
                session.launch = replace(session.launch, window=None if on else "off")
                self._sessions.save(session)

    async def _decide(
        self, session: LaunchedSession, watched: _TimedThread, prompt: str | None
    ) -> timing.CompactionAnswer:
        await watched.read()
        if await self._has_failed(session, watched, prompt):
            session.needed.append(time.time())
            self._sessions.save(session)
            return timing.CompactionAnswer(True, "the last request failed")
        if session.compact_next and watched.thread.id == MAIN:
            return timing.CompactionAnswer(True, "the user asked for it")
        situation, latest = await self._situation(session, watched), self._latest(session, watched)
        if watched.compacted and (why := timing.failed_to_shrink(watched.compacted, situation.state)):
            session.stood_down[watched.thread.id] = why
            self._sessions.save(session)
            situation = await self._situation(session, watched)
        limit = session.launch.limit_for(latest.model, situation.state.usage.context)
        limit = SMALL_CONTEXT if watched.tail.switched_model else limit
        answer = timing.answer(self._levers(session), situation, limit=limit, results=latest.calls)
        watched.compacted = situation if answer.go_ahead else None
        return answer

    async def _has_failed(self, session: LaunchedSession, watched: _TimedThread, prompt: str | None) -> bool:
        tail = watched.tail
        if relayed := self._relayed(session, watched):
            return relayed.failed
        if watched.held is None:
            await asyncio.sleep(_WRITE_SECONDS)
            await watched.read()
            return tail.unanswered or tail.latest.failed
        held_at, held_prompt = watched.held
        if prompt != held_prompt and watched.thread.id == MAIN:  # after an interrupt, no reply will come
            return tail.latest.failed
        deadline = time.monotonic() + _REPLY_SECONDS
        while tail.latest.replied < held_at and time.monotonic() < deadline:
            await asyncio.sleep(_LOOK_SECONDS)
            await watched.read()
        return tail.latest.replied < held_at or tail.latest.failed

    def _change(self, session: LaunchedSession, steering: Steering, context: int) -> None:
        if steering.compact and context < SMALLEST_WINDOW:
            raise UserError(
                f"the client offers to compact only from {tokens(SMALLEST_WINDOW)}, and this session"
                f" is at {tokens(context)}; type /compact there"
            )
        if steering.compact is not None:
            session.compact_next = steering.compact
        if steering.window:
            session.launch = replace(session.launch, window=parse_window(steering.window))
        if steering.save and (window := session.launch.window):
            save_settings(self._live_config.file, {("compaction_window",): written(window)})
            self._live_config.unflip(Compaction.name)
            if Compaction.of(self._live_config.config).compaction_window == window:
                session.launch = replace(session.launch, window=None)
        self._sessions.save(session)

    def _timing(self, session: LaunchedSession, situation: Situation) -> SessionTiming:
        lever = next((each for each in self._levers(session) if isinstance(each, Compaction)), None)
        decisions = timing.status([lever], situation) if lever else ()
        said = next((timing.in_words(each) for each in decisions), "off")
        return SessionTiming(
            timed=True,
            on=lever is not None,
            state="at the next request" if session.compact_next else said,
            window=lever.window(situation) if lever else 0,
            own_window=session.launch.window not in (None, "off"),
            compact_next=session.compact_next,
        )

    def _levers(self, session: LaunchedSession) -> tuple[Lever, ...]:
        return self._live_config.policy_for(session.launch).levers

    async def _situation(self, session: LaunchedSession, watched: _TimedThread) -> Situation:
        """The proxy's own state of the thread knows more, unless the thread has gone on without it."""
        thread, tail, launch = watched.thread, watched.tail, session.launch_of(watched.thread.id)
        state = ThreadState()
        if not launch.direct:
            state = await self._planner.lanes.run(
                (session.id, thread.id), self._planner.thread_state(session.id, thread.id)
            )
        in_step = state.usage.context == tail.state.usage.context
        if tail.state.turns and not (in_step or self._relayed(session, watched)):
            state, in_step = replace(tail.state, held_out=state.held_out), True
        state = replace(state, held_out=state.held_out or launch.held_out)
        now = self._journal.now()
        rates = self._live_config.prices.rates(self._latest(session, watched).model, now)
        context = state.context + tail.added_tokens * in_step
        return Situation(thread, state, now, rates, context, launch=launch)

    def _relayed(self, session: LaunchedSession, watched: _TimedThread) -> Latest | None:
        """The thread's latest request, if this launch sent it through the proxy."""
        return self._journal.latest.get((session.pid, session.id, watched.thread.id))

    def _latest(self, session: LaunchedSession, watched: _TimedThread) -> Latest:
        return self._relayed(session, watched) or watched.tail.latest

    def _watch(self, session: LaunchedSession, name: str) -> _TimedThread:
        key = f"{session.pid}:{session.transcript}:{session.id}", name
        thread = Thread() if name == MAIN else Thread(name, ThreadKind.SUBAGENT, MAIN)
        watched = self._watched.get(key) or _TimedThread(
            thread, ThreadTail(Path(session.transcript), name, self._live_config.prices)
        )
        self._watched[key] = watched
        return watched
