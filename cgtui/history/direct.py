"""Lays cgtui's decisions over the transcript of a session whose requests did not pass through the proxy."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath

from msgspec import structs

from cgtui.engine.engine import Engine
from cgtui.engine.levers import timing
from cgtui.engine.levers.contract import Situation
from cgtui.engine.policy import Conditions
from cgtui.errors import UserError
from cgtui.model.session.levers import BilledTurn, LeverDecision, ThreadState
from cgtui.model.session.memory import InMemory
from cgtui.model.session.record import Decision, PluginResult, TurnRecord
from cgtui.model.session.session import CompactionEvent, Session, Source, Turn
from cgtui.model.wire.threads import ThreadKind
from cgtui.model.wire.usage import Usage, single_pass
from cgtui.store.launched import LaunchedSession, LaunchedSessions, LoggedRequest

_SAME_MOMENT = 60  # seconds between the plugin's report of a compaction and the transcript's mark


class _LoggedMemory(InMemory):
    """A memory whose only decisions are those in the plugin's log."""

    def __init__(self, log: LaunchedSessions) -> None:
        super().__init__(PurePath())
        self._log = log

    def plugin_results(self, call_ids: Collection[str]) -> dict[str, PluginResult]:
        with suppress(UserError):
            return self._log.results(call_ids)
        return {}


class DirectDecisions:
    """The decisions behind one transcript. It keeps up as the transcript grows."""

    def __init__(self, log: LaunchedSessions) -> None:
        self._log, self._engine = log, Engine(_LoggedMemory(log))
        self._logged: list[LoggedRequest] = []
        self._trims: dict[str, Decision] = {}  # by turn

    def over(self, session: Session) -> Session:
        """A copy of the session with each turn's decisions, or the session itself if cgtui made none."""
        launched = self._log.find(session.id) if session.source is Source.TRANSCRIPT else None
        if not (launched and launched.was_direct):
            return session
        with suppress(UserError):
            self._logged += self._log.requests(session.id, skipping=len(self._logged))
        levers = _Levers(launched, self._logged)
        return replace(
            session, turns=list(self._turns(session, levers)), direct=True, plugin=levers.had_plugin
        )

    def _turns(self, session: Session, levers: "_Levers") -> Iterator[Turn]:
        """The session's turns, and one more for each compaction of ours whose call the transcript lacks."""
        marks = [each for each in session.compactions() if each.trigger == "auto"]
        for turn in session.turns:
            record, now = turn.record, turn.record.started or 0
            own = [each for each in marks if each.thread == record.thread.id]
            decision = self._trimmed(session, turn) if levers.had_plugin else record.decision
            if record.thread.kind is ThreadKind.COMPACTION:  # the newest clients log the call, with its bill
                for mark in [each for each in own if each.call is turn]:
                    marks.remove(mark)
                    decision = structs.replace(decision, levers=levers.behind(mark))
            elif record.thread.kind.advances and record.usage:
                for mark in [each for each in own if each.at <= now]:
                    marks.remove(mark)
                    yield from levers.summarising_call(mark)
                decision = levers.added_to(decision, turn, single_pass(record.usage))
            record = structs.replace(record, decision=decision, subscription=levers.is_on_plan(now))
            yield replace(turn, record=record)
        for mark in marks:
            yield from levers.summarising_call(mark)

    def _trimmed(self, session: Session, turn: Turn) -> Decision:
        """The turn's regions and trails."""
        record = turn.record
        if record.uid not in self._trims:
            conditions = Conditions(
                now=record.started, thread=record.thread, session=session.id, turn=record.uid, wire=False
            )
            plan = self._engine.recorded(turn.request, conditions)
            self._engine.settle(plan, record.usage)
            self._trims[record.uid] = plan.decision
        return self._trims[record.uid]


class _Levers:
    """What the levers did in one session: as the plugin logged it, or else as its launch fixed it."""

    def __init__(self, launched: LaunchedSession, logged: list[LoggedRequest]) -> None:
        self.had_plugin = launched.launch.plugin or any(launch.plugin for _, launch in launched.earlier)
        self._launched = launched
        self._requests = {_key(each.thread, each.usage): each for each in logged if each.usage}
        self._compactions = [each for each in logged if not each.usage]
        self._states: defaultdict[str, ThreadState] = defaultdict(ThreadState)
        self._latest: dict[str, Turn] = {}

    def is_on_plan(self, moment: float) -> bool:
        return (self._launched.launch_at(moment) or self._launched.launch).subscription

    def added_to(self, decision: Decision, turn: Turn, usage: Usage) -> Decision:
        """The decision with its levers. Give it a thread's turns in order."""
        record, thread = turn.record, turn.record.thread.id
        if logged := self._requests.get(_key(thread, usage)):
            decision = structs.replace(
                decision, levers=logged.levers, ran=logged.ran, observing=logged.observing
            )
        elif fixed := self._fixed(turn, record.started or 0, usage.context):
            decision = structs.replace(decision, levers=timing.as_fixed(fixed))
        billed = BilledTurn(usage, record.started, None, turn.request.ttl, stop_reason=record.stop_reason)
        self._states[thread] = self._states[thread].after(billed)
        self._latest[thread] = turn
        return decision

    def behind(self, mark: CompactionEvent) -> tuple[LeverDecision, ...]:
        """The lever that caused a compaction, if one did."""
        near = (each for each in self._compactions if each.thread == mark.thread)
        logged = min(near, key=lambda each: abs(each.at - mark.at), default=None)
        if logged and abs(logged.at - mark.at) < _SAME_MOMENT:
            return logged.levers
        before, state = self._latest.get(mark.thread), self._states[mark.thread]
        fixed = before and self._fixed(before, mark.at, mark.tokens_before or state.context)
        if not (before and fixed):
            return ()
        return timing.credit(fixed, limit=fixed.launch.limit_for(before.record.model, state.usage.context))

    def summarising_call(self, mark: CompactionEvent) -> Iterator[Turn]:
        """The call that the transcript leaves out. It has no usage, so the ledger estimates its cost."""
        if (before := self._latest.get(mark.thread)) and (decisions := self.behind(mark)):
            record = TurnRecord(
                uid=f"compaction-{mark.thread}-{mark.at}",
                thread=structs.replace(before.record.thread, kind=ThreadKind.COMPACTION),
                model=before.record.model,
                started=mark.at,
                decision=Decision(levers=decisions),
            )
            yield Turn(record, before.request)

    def _fixed(self, turn: Turn, now: float, context: int) -> Situation | None:
        """The thread at that time, if it was then running with its levers fixed at launch."""
        thread, launch = turn.record.thread, self._launched.launch_at(now)
        if not (launch and launch.direct) or launch.plugin:
            return None
        state = self._states[thread.id]
        return Situation(
            thread,
            state,
            now,
            None,
            context,
            launch=launch,
            subscription=launch.subscription,
            ttl=turn.request.ttl,
        )


def _key(thread: str, usage: Usage) -> tuple[str, int, int, int]:
    """What tells a request from the others, since the plugin is not told a reply's id."""
    return thread, usage.input, usage.cache_read, usage.cache_write
