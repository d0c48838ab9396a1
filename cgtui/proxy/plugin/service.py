"""Answers the plugin's reports, and the inspector's questions about the same sessions."""

import asyncio
import os
import secrets
import sys
import time
from pathlib import Path

from msgspec import structs

from cgtui import posix
from cgtui.agents.claude.layout import variables_to_find
from cgtui.agents.claude.settings import own_setup
from cgtui.agents.claude.status_line import LIMIT_WINDOWS
from cgtui.engine.levers.compaction import Compaction
from cgtui.model.client import LaunchInfo, is_held_out
from cgtui.model.limits import LimitReading, thinned
from cgtui.model.session.memory import Unavailable
from cgtui.model.wire.message import Message
from cgtui.model.wire.threads import MAIN
from cgtui.model.wire.usage import Usage, read_usage
from cgtui.paths import Home
from cgtui.proxy.journal import Journal
from cgtui.proxy.live_config import InForce, LiveConfig
from cgtui.proxy.live_session import LiveSession, LiveThread
from cgtui.proxy.planner import Planner
from cgtui.proxy.plugin import events, steering
from cgtui.proxy.plugin.budgets import BudgetAlerts
from cgtui.proxy.plugin.display import Display
from cgtui.proxy.plugin.events import Answer
from cgtui.proxy.plugin.trimming import trim
from cgtui.proxy.running import opened_log
from cgtui.store.launched import SILENT_SECONDS, LaunchedSession, LoggedRequest
from cgtui.store.launches import Launches

_PROMPT_SECONDS = 1  # within which every report is answered, if only with a ticket
_REMEASURE_SECONDS = 5
_FORGOTTEN_SECONDS = 3600  # of silence, which a sleeping laptop's session returns from


class PluginService:
    """Every session that reports to this server. Call it on the event loop."""

    def __init__(
        self, home: Home, live_config: LiveConfig, planner: Planner, journal: Journal, launches: Launches
    ) -> None:
        self.sessions: dict[str, LiveSession] = planner.plugin_sessions
        self._home, self._live_config, self._launches = home, live_config, launches
        self._planner, self._journal, self._log = planner, journal, planner.memory.launched
        self._display = Display(home, planner.lanes, journal.now)
        self._budgets = BudgetAlerts(live_config)
        self._tickets: dict[str, asyncio.Task[Answer]] = {}
        self._limits: dict[str, LimitReading] = {}  # the last that was kept of each window

    @property
    def has_clients(self) -> bool:
        return any(each.record.running for each in self.sessions.values())

    async def answer(self, report: events.Report) -> Answer:
        event = report.event
        if isinstance(event, events.Start):
            self.sessions[report.session] = await self._started(report.session, event)
        if (session := self.sessions.get(report.session)) is None:
            return Answer(unknown=True)
        session.record.seen = time.time()
        if isinstance(event, events.Wait):
            task = self._tickets.pop(event.ticket, None)
        else:
            task = asyncio.create_task(self._handle(session, event))
        if task and not (await asyncio.wait([task], timeout=_PROMPT_SECONDS))[0]:
            self._tickets[ticket := secrets.token_hex(8)] = task
            return Answer(pending=ticket)
        answer = task.result() if task else Answer()
        answer.at, answer.variables = time.monotonic(), session.variables(self.in_force(session))
        return answer

    def in_force(self, session: LiveSession) -> InForce:
        return self._live_config.for_launch(session.launch)

    def save(self, session: LiveSession) -> None:
        record = structs.replace(session.record)
        self._journal.write(lambda: self._log.save(record))

    def forget_silent(self) -> None:
        """Let go of the sessions whose client was killed."""
        for name, session in list(self.sessions.items()):
            if (silent := time.time() - session.record.seen) > SILENT_SECONDS:
                self._display.forget(name)
            if silent > _FORGOTTEN_SECONDS:
                del self.sessions[name]

    async def _started(self, name: str, event: events.Start) -> LiveSession:
        launch = self._launches.find(event.launch)
        known = launch.levers if launch else LaunchInfo(direct=True)
        config = self._live_config.for_launch(launch).config
        own = own_setup(event.variables, event.settings)
        info = structs.replace(
            known,
            own=own,
            setup=structs.replace(own, denied_tools=known.setup.denied_tools),
            plugin=True,
            model=event.model.lower(),
            limit=event.usage.context.window or known.limit,
            held_out=known.window is None and is_held_out(config.holdout, name),
        )
        if event.again and (before := await asyncio.to_thread(self._log.find, name)):
            info = structs.replace(info, window=before.launch.window)  # which the inspector may have set
        pid = launch.pid if launch else 0
        record = await asyncio.to_thread(self._log.join, name, event.transcript, info, pid)
        record.pane = f"{event.tmux} {event.pane}".strip()
        session = LiveSession(record, launch, own, event.interactive, event.folder)
        if any(each.kind in LIMIT_WINDOWS for each in event.usage.rate_limits):  # which may be hours old
            session.change(subscription=True)
        return session

    async def _handle(self, session: LiveSession, event: events.Event) -> Answer:
        """The answer to one event. A fault of ours leaves the event as it was."""
        try:
            thread, in_force = session.thread(event.agent), self.in_force(session)
            return (
                await self._for_the_user(session, event, in_force)
                or await self._in_a_turn(session, thread, event, in_force)
                or self._between_turns(session, thread, event, in_force)
                or Answer()
            )
        except Exception as error:
            cause = error if isinstance(error, Unavailable) else f"{type(error).__name__}: {error}"
            self._journal.incident(f"The plugin got no decision, so the client went on by itself: {cause}")
            return Answer()

    async def _for_the_user(
        self, session: LiveSession, event: events.Event, in_force: InForce
    ) -> Answer | None:
        """The events that only show something."""
        match event:
            case events.Start() if session.interactive:
                self._display.prepare(session, in_force)
            case events.Tick():
                self.save(session)
                answer = await self._display.status(session, in_force)
                answer.notice = self._budgets.take(session)
                return answer
            case events.Prompt():
                return await self._display.before_prompt(session, in_force)
            case events.Choice():
                return self._display.chosen(session, event.choice)
            case events.Bill():
                return await self._display.bill(session, in_force)
            case events.ContextShown():
                window = steering.window(session, in_force, self._journal.now())
                is_alone = session.threads.keys() == {MAIN}
                session.shown_window = window if event.shown and is_alone else 0
        return None

    async def _in_a_turn(
        self, session: LiveSession, thread: LiveThread, event: events.Event, in_force: InForce
    ) -> Answer | None:
        now, answer = self._journal.now(), Answer()
        match event:
            case events.Begin():
                self._begin(session, thread, event)
                session.before_check(thread, in_force, now, late=event.late)
            case events.Request():
                has_switched, thread.model = event.model != thread.model, event.model
                session.on_request(thread, in_force, now)
                answer.remeasure = thread is session.main and (has_switched or not session.measured)
            case events.Streaming():
                thread.ttl = None
            case events.Billed():
                self._billed(session, thread, event, in_force)
                if event.stop == "tool_use" and not event.open:
                    session.before_check(thread, in_force, now)
            case events.Result():
                try:
                    answer = await trim(self._planner, session, thread, event, in_force, now)
                finally:
                    if not (event.open or thread.streaming):
                        session.before_check(thread, in_force, now)
            case _:
                return None
        return answer

    def _between_turns(
        self, session: LiveSession, thread: LiveThread, event: events.Event, in_force: InForce
    ) -> Answer | None:
        match event:
            case events.Measured():
                return self._measured(session, event, in_force)
            case events.Compacting():
                session.on_compacting(thread, event.trigger == "auto", in_force, self._journal.now())
                wanted = Compaction.of(in_force.config).compaction_instructions
                return Answer(instructions="" if session.record.launch.held_out else wanted)
            case events.Compacted(done=True):
                session.on_compacted(thread)
                self._keep(session, thread, None, in_force)
            case events.Compacted():
                session.on_blocked(thread)
            case events.Complete():
                session.on_complete(thread)
            case events.State():
                session.record.status, session.record.waiting_for = event.status, event.waiting_for
                self.save(session)
            case events.End():
                self._end(session)
        return None

    def _begin(self, session: LiveSession, thread: LiveThread, event: events.Begin) -> None:
        thread.prompt, session.folder = event.text, event.folder or session.folder
        if thread is session.main:
            # The client's count is the one to trust, since the session may have gone on without us.
            known = event.usage.context.tokens
            thread.known = known + thread.state.usage.output if known else 0
            session.change(limit=event.usage.context.window or session.record.launch.limit)
            if time.time() - session.measured > _REMEASURE_SECONDS:  # the user may have changed a setting
                session.measured = 0
            self.save(session)
        thread.added = Message.of({"role": "user", "content": event.text}).size.modern

    def _billed(
        self, session: LiveSession, thread: LiveThread, event: events.Billed, in_force: InForce
    ) -> None:
        thread.streaming, thread.ttl = False, None
        self._note_limits(session, event.rate_limits)
        self._budgets.note_bill(session)
        if (
            event.usage
            and (usage := read_usage(event.usage | {"cache_creation": event.usage, "model": ""})).context
        ):
            session.on_bill(thread, usage, event.stop or "", in_force)
            self._keep(session, thread, usage, in_force)

    def _measured(self, session: LiveSession, event: events.Measured, in_force: InForce) -> Answer:
        session.measured, session.compacts = time.time(), event.threshold is not None
        session.configured = structs.replace(session.configured, window=event.threshold)
        session.change(limit=event.limit or session.record.launch.limit)
        is_readable = event.reading.decision == "allow"
        session.unreadable = "" if is_readable else event.reading.reason or "a permission rule forbids it"
        fixed = sum(
            each.tokens for each in event.categories if each.kind == "used" and each.name != "Messages"
        )
        state = session.main.state
        if fixed and not 0 < state.fixed < fixed:  # a resumed thread's first bill would overstate it
            session.main.state = structs.replace(state, fixed=fixed)
        return Answer(notice=session.once(steering.conflict(session, in_force)))

    def _keep(self, session: LiveSession, thread: LiveThread, usage: Usage | None, in_force: InForce) -> None:
        """Log a request, or with no usage a compaction."""
        policy, name = in_force.policy, session.record.id
        logged = LoggedRequest(
            thread=thread.thread.id,
            at=self._journal.now(),
            usage=usage,
            levers=thread.decisions,
            ran=tuple(each.name for each in policy.components),
            observing=policy.observe,
        )
        self._journal.write(lambda: self._log.keep_request(name, logged))
        if thread is session.main:
            self.save(session)

    def _note_limits(self, session: LiveSession, limits: list[events.RateLimit]) -> None:
        readings = []
        for limit in limits:
            if window := LIMIT_WINDOWS.get(limit.kind):
                session.change(subscription=True)
                resets_at = limit.resets_at.timestamp() if limit.resets_at else None
                reading = LimitReading(time.time(), window, limit.percent_used, resets_at, session.record.id)
                if window not in self._limits or reading in thinned([self._limits[window], reading]):
                    self._limits[window] = reading
                    readings.append(reading)
        if readings:
            self._journal.write(lambda: self._log.keep_limits(readings))

    def _end(self, session: LiveSession) -> None:
        session.record.seen, session.record.status = 0, ""
        self.save(session)
        if session.main.state.turns:
            self._journal.write(lambda: self._archive(session.record))
        self._display.forget(session.record.id)
        self.sessions.pop(session.record.id, None)

    def _archive(self, ended: LaunchedSession) -> None:
        """In a process of its own, which slows no request and outlives this server."""
        if variables := variables_to_find(Path(ended.transcript)):
            command = [sys.executable, "-P", "-m", "cgtui", "archive", "--", ended.id]
            with opened_log(self._home) as log:
                posix.start_detached(command, None, log, os.environ | variables)
