"""Credits the levers on the transcript of a direct launch, whose requests cgtui never saw."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from cgtui.engine.levers import timing
from cgtui.engine.levers.cache_ttl import CacheTtl, Lifetimes
from cgtui.engine.levers.compaction import NOT_DUE, Compaction
from cgtui.engine.levers.contract import Moment, Situation
from cgtui.engine.levers.runner import HELD_OUT, ask
from cgtui.model.session.levers import LeverDecision, ThreadState
from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Event, Session, Source, Turn
from cgtui.model.text import tokens
from cgtui.model.wire.threads import ThreadKind
from cgtui.model.wire.usage import single_pass
from cgtui.store.launched import LaunchedSession, LaunchedSessions


def with_levers(session: Session, launches: LaunchedSessions, earlier: Sequence[Turn] = ()) -> Session:
    """A copy with the levers' decisions, if this is the transcript of a direct launch. Else the session.

    Turns that are as they were in an `earlier` copy are the same objects, so that they need no new pricing.
    """
    launched = launches.find(session.id) if session.source is Source.TRANSCRIPT else None
    if not (launched and launched.was_direct):
        return session
    turns = list(_credited(session, launched))
    for at, (old, new) in enumerate(zip(earlier, turns, strict=False)):
        if old.request is new.request and old.reply is new.reply and old.record == new.record:
            turns[at] = old
    return replace(session, turns=turns, direct=True)


def _credited(session: Session, launched: LaunchedSession) -> Iterator[Turn]:
    """The session's turns with the levers' decisions, and a turn for each compaction that they caused."""
    states: defaultdict[str, ThreadState] = defaultdict(ThreadState)
    latest: dict[str, Turn] = {}
    waiting = [each for each in session.events if each.kind == "compaction" and each.text.startswith("auto ")]

    def situation(turn: Turn, now: float, context: int) -> Situation | None:
        """None at a time when it was not running as a direct launch."""
        thread, launch = turn.record.thread, launched.launch_at(now)
        if not (launch and launch.direct):
            return None
        state = states[thread.id]
        return Situation(thread, state, now, None, context, launch=launch, subscription=launch.subscription)

    def credit(event: Event) -> tuple[LeverDecision, ...]:
        waiting.remove(event)
        before, state = latest.get(event.thread), states[event.thread]
        here = before and situation(before, event.at, event.tokens_before or state.context)
        was_needed = any((state.at or 0) <= at <= event.at for at in launched.needed)
        if not (before and here) or event.at < (state.at or 0) or was_needed:
            return ()
        return timing.credit(here, limit=here.launch.limit_for(before.record.model, state.usage.context))

    def unlogged(events: list[Event]) -> Iterator[Turn]:
        return (_summarising(latest[each.thread], each, made) for each in events if (made := credit(each)))

    for turn in session.turns:
        record, now = turn.record, turn.record.started or 0
        own = [each for each in waiting if each.thread == record.thread.id]
        if record.thread.kind is ThreadKind.COMPACTION:  # the newest clients log the call, with its bill
            event = next((each for each in own if now <= each.at <= now + record.seconds + 60), None)
            yield _with(turn, credit(event) if event else ())
        elif record.thread.kind.advances and record.usage:
            yield from unlogged([each for each in own if each.at <= now])
            usage = single_pass(record.usage)
            here = situation(turn, now, usage.context)
            yield _with(turn, tuple(_decisions(here)) if here else ())
            name = record.thread.id
            states[name] = states[name].after(turn.request, usage, now, None, record.stop_reason)
            latest[name] = turn
        else:
            yield turn
    yield from unlogged(list(waiting))


def _decisions(situation: Situation) -> Iterator[LeverDecision]:
    """What the launch's set-up meant for a turn. The hook's own answers are not kept."""
    launch, of_subagent = situation.launch, situation.thread.is_subagent
    yield from (LeverDecision(lever=name, gate=HELD_OUT.name) for name in launch.withheld)
    if launch.setup.window != launch.own.window and not launch.held_out:
        yield LeverDecision(
            lever=Compaction.name, gate=NOT_DUE.name, detail=f"at {tokens(situation.context)}"
        )
    if (ttl := launch.setup.ttl(of_subagent)) != launch.own.ttl(of_subagent):
        yield from ask([CacheTtl(cache_ttl=Lifetimes(main=ttl, subagent=ttl))], Moment.REQUEST, situation)


def _summarising(before: Turn, event: Event, decisions: tuple[LeverDecision, ...]) -> Turn:
    """The call that the transcript leaves out. It has no usage, so the shadow bill estimates its cost."""
    record = TurnRecord(
        uid=f"compaction-{event.thread}-{event.at}",
        thread=structs.replace(before.record.thread, kind=ThreadKind.COMPACTION),
        model=before.record.model,
        started=event.at,
    )
    return _with(Turn(record, before.request), decisions)


def _with(turn: Turn, decisions: tuple[LeverDecision, ...]) -> Turn:
    decision = structs.replace(turn.record.decision, levers=decisions)
    return replace(turn, record=structs.replace(turn.record, decision=decision))
