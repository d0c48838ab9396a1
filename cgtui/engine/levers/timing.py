"""Says how the compaction lever stands in a thread, and which lever caused a compaction."""

from collections.abc import Sequence

from msgspec.structs import replace

from cgtui.engine.components.contract import Gate
from cgtui.engine.levers.cache_ttl import CacheTtl, Lifetimes
from cgtui.engine.levers.compaction import NOT_DUE, Compaction
from cgtui.engine.levers.contract import Lever, Moment, Situation
from cgtui.engine.levers.idle_compaction import IdleCompaction
from cgtui.engine.levers.runner import HELD_OUT, ask
from cgtui.model.cache.expiry import has_expired
from cgtui.model.client import IDLE_SECONDS, IDLE_TOKENS, RESERVE_TOKENS, LaunchInfo
from cgtui.model.session.levers import Effect, LeverDecision
from cgtui.model.text import tokens

DUE = Gate("due", "The client compacts before its next request.")

_EARLY_SECONDS = 240  # before the client's idle timer, for the two clocks to differ by


def in_launch(levers: Sequence[Lever], launch: LaunchInfo) -> tuple[Lever, ...]:
    """The config's levers, with the launch's own window in place of the config's."""
    if launch.window is None:
        return tuple(levers)
    others = tuple(each for each in levers if not isinstance(each, Compaction))
    return others if launch.window == "off" else (Compaction(compaction_window=launch.window), *others)


def is_idle_compaction(situation: Situation) -> bool:
    """Whether an automatic compaction is the client's idle one, which only its timing shows."""
    idle, state = situation.idle or 0, situation.state
    in_time = state.ttl == "1h" and idle >= IDLE_SECONDS - _EARLY_SECONDS and not has_expired(idle, "1h")
    least = state.idle_tokens or situation.launch.setup.idle_tokens or IDLE_TOKENS
    return in_time and state.context >= least * 0.9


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
        is_lowered = bool(situation.state.idle_tokens) or setup.idle_tokens != own.idle_tokens
        ours = is_lowered and context < (own.idle_tokens or IDLE_TOKENS)
    else:
        lever = Compaction.name
        ours = setup.window != own.window and context < own_window
    return caused_by(lever, context, own_window) if ours else ()


def caused_by(lever: str, context: int, own_window: int) -> tuple[LeverDecision, ...]:
    """The record of a compaction that a lever caused. By itself the client would wait for `own_window`."""
    effect = Effect(compact=True, note=f"compacted at {tokens(context)}", own_window=own_window)
    return (LeverDecision(lever=lever, effect=effect, detail=effect.note),)


def as_fixed(situation: Situation) -> tuple[LeverDecision, ...]:
    """What the settings that were fixed at launch meant for a turn that cgtui did not see."""
    launch, of_subagent = situation.launch, situation.thread.is_subagent
    decisions = [LeverDecision(lever=name, gate=HELD_OUT.name) for name in launch.withheld]
    if launch.setup.window != launch.own.window and not launch.held_out:
        detail = f"at {tokens(situation.context)}"
        decisions.append(LeverDecision(lever=Compaction.name, gate=NOT_DUE.name, detail=detail))
    if (ttl := launch.setup.ttl(of_subagent)) != launch.own.ttl(of_subagent):
        decisions += ask([CacheTtl(cache_ttl=Lifetimes(main=ttl, subagent=ttl))], Moment.REQUEST, situation)
    return tuple(decisions)
