"""Answers the client when it offers to compact, and says whose doing a compaction was.

A timed launch has the smallest window, so past that the client offers to compact before every request.
Holding a compaction back is safe only while the request will fit. Wherever there is doubt, it goes ahead.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from cgtui.engine.components.contract import Gate
from cgtui.engine.levers.compaction import NOT_DUE, Compaction
from cgtui.engine.levers.contract import Lever, Moment, Situation
from cgtui.engine.levers.idle_compaction import IdleCompaction
from cgtui.engine.levers.runner import ask, combined
from cgtui.model.cache.expiry import has_expired
from cgtui.model.client import IDLE_SECONDS, IDLE_TOKENS, RESERVE_TOKENS, LaunchInfo
from cgtui.model.session.levers import Effect, LeverDecision, ThreadState
from cgtui.model.text import tokens
from cgtui.model.wire.usage import Usage

DUE = Gate("due", "The client compacts before its next request.")

_LARGEST_RESULT = 25_000  # tokens; the client's own cap
_SAFE_SHARE = 0.8  # of the model's limit. Holding back was harmless there, and fatal at 0.965
_EARLY_SECONDS = 240  # before the client's idle timer, for the two clocks to differ by


class CompactionAnswer(NamedTuple):
    """Whether the client may compact now, and why."""

    go_ahead: bool
    why: str


def in_launch(levers: Sequence[Lever], launch: LaunchInfo) -> tuple[Lever, ...]:
    """The config's levers, with the launch's own window in place of the config's."""
    if launch.window is None:
        return tuple(levers)
    others = tuple(each for each in levers if not isinstance(each, Compaction))
    return others if launch.window == "off" else (Compaction(compaction_window=launch.window), *others)


def answer(levers: Sequence[Lever], situation: Situation, *, limit: int, results: int) -> CompactionAnswer:
    """`limit` is the model's context window, and `results` how many tool results the request will add."""
    state, context = situation.state, situation.context
    if not state.turns:
        return CompactionAnswer(True, "the thread's size is unknown")
    whole = context + state.usage.cleared_tokens  # what the provider clears may come back
    if whole + max(results, 1) * _LARGEST_RESULT >= min(limit - RESERVE_TOKENS, limit * _SAFE_SHARE):
        return CompactionAnswer(True, f"{tokens(whole)} is near the model's limit")
    if is_idle_compaction(situation):
        return CompactionAnswer(True, "the idle cache is about to expire")
    decisions = ask(levers, Moment.BEFORE_REQUEST, situation)
    if combined(decisions).compact:
        return CompactionAnswer(True, "it is due")
    own_gates = {gate.name for lever in levers for gate in lever.gates}
    if timing := next((each for each in decisions if each.gate in own_gates), None):
        return CompactionAnswer(False, timing.detail)
    # No lever is timing this thread, so it compacts where the client would have by itself.
    window = situation.launch.own.window
    return CompactionAnswer(bool(window and context >= window), "the client's own window applies")


def failed_to_shrink(compacted: Situation, state: ThreadState) -> str:
    """The lever's check of itself: how the turn after a compaction shows that it was for nothing."""
    before = replace(compacted.state, usage=Usage(compacted.context))
    if not before.turns or state.turns != before.turns + 1 or before.shrinks_to(state.usage.context):
        return ""
    return f"a compaction at {tokens(compacted.context)} left {tokens(state.usage.context)}"


def is_idle_compaction(situation: Situation) -> bool:
    """The client's hook does not tell one from the others. Only the time since the last request does."""
    idle, state = situation.idle or 0, situation.state
    in_time = state.ttl == "1h" and idle >= IDLE_SECONDS - _EARLY_SECONDS and not has_expired(idle, "1h")
    return in_time and state.context >= (situation.launch.setup.idle_tokens or IDLE_TOKENS) * 0.9


def status(levers: Sequence[Lever], situation: Situation) -> tuple[LeverDecision, ...]:
    """What the levers would answer now, for the record of a turn that no compaction preceded."""
    return tuple(
        replace(each, effect=None, gate=DUE.name, detail=f"at {tokens(situation.context)}")
        if each.effect
        else each
        for each in ask(levers, Moment.BEFORE_REQUEST, situation)
    )


def in_words(decision: LeverDecision) -> str:
    """Why a lever declined, for its row."""
    if decision.gate in (NOT_DUE.name, DUE.name):
        return f"{'due ' * (decision.gate == DUE.name)}{decision.detail}"
    return ": ".join(filter(None, (decision.gate, decision.detail)))


def credit(situation: Situation, *, limit: int) -> tuple[LeverDecision, ...]:
    """Which lever caused the automatic compaction that is being made. None did if the client needed it."""
    own, setup, context = situation.launch.own, situation.launch.setup, situation.context
    own_window = own.window or limit - RESERVE_TOKENS
    if is_idle_compaction(situation):
        lever = IdleCompaction.name
        ours = setup.idle_tokens != own.idle_tokens and context < (own.idle_tokens or IDLE_TOKENS)
    else:
        lever = Compaction.name
        ours = setup.window != own.window and context < own_window
    effect = Effect(compact=True, note=f"compacted at {tokens(context)}", memo={"own_window": own_window})
    return (LeverDecision(lever=lever, effect=effect, detail=effect.note),) if ours else ()
