"""Asks the levers, and holds the guarantees that apply to all of them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace as replace_fields
from functools import reduce

from msgspec.structs import replace

from cgtui.engine.components.contract import Declined, Gate
from cgtui.engine.components.gates import NEEDS_WIRE
from cgtui.engine.levers.contract import Access, LaunchOptions, Lever, Moment, Situation
from cgtui.model.client import ClientSetup
from cgtui.model.session.levers import BilledTurn, Effect, LeverDecision, ThreadState, fixed_prompt
from cgtui.model.wire.request import Request
from cgtui.model.wire.usage import Usage, single_pass

HELD_OUT = Gate("held_out", "Randomly chosen for the control group (`holdout`), so levers are off.")
OBSERVING = Gate("observing", "`mode: observe` changes no request and makes no paid call.")
STOOD_DOWN = Gate(
    "stood_down", "The provider did not do what the lever expected, so it stopped for this thread."
)
RAISED = Gate("raised", "The lever raised an error, so the request went without it.")
SHARED_GATES = (HELD_OUT, OBSERVING, STOOD_DOWN, RAISED, NEEDS_WIRE)

_NO_EFFECT = Effect()
LONG_CACHE_BETA = "extended-cache-ttl-2025-04-11"


def set_up(levers: Iterable[Lever], own: ClientSetup, options: LaunchOptions) -> ClientSetup:
    """The client's own set-up, with what each lever needs on top."""
    return reduce(lambda setup, lever: lever.launch(setup, options), levers, own)


def ask(levers: Iterable[Lever], moment: Moment, situation: Situation) -> tuple[LeverDecision, ...]:
    """The decision of each lever whose moment this is."""
    return tuple(_decision(lever, situation) for lever in levers if lever.moment is moment)


def combined(decisions: Iterable[LeverDecision]) -> Effect:
    """All that the decisions ask for. Where two ask for the same thing, the later one wins."""
    total = _NO_EFFECT
    for effect in (decision.effect for decision in decisions if decision.effect):
        total = Effect(
            compact=total.compact or effect.compact,
            ttl=effect.ttl or total.ttl,
            idle_tokens=effect.idle_tokens or total.idle_tokens,
            params=total.params | effect.params,
            betas=total.betas + effect.betas + ((LONG_CACHE_BETA,) if effect.ttl == "1h" else ()),
            hidden_tokens=total.hidden_tokens + effect.hidden_tokens,
            head_tokens=total.head_tokens + effect.head_tokens,
            split=effect.split or total.split,
            ping=effect.ping or total.ping,
        )
    return total


def advance(
    levers: Iterable[Lever],
    situation: Situation,
    decisions: Sequence[LeverDecision],
    usage: Usage | None,
    stop_reason: str = "",
) -> ThreadState:
    """The thread's state once the request in `situation` has been billed, and each lever has checked it."""
    state, usage = situation.state, usage and single_pass(usage)
    effects = {decision.lever: decision.effect for decision in decisions if decision.effect}
    stood_down = state.stood_down | {
        each.lever: each.detail for each in decisions if each.gate == STOOD_DOWN.name
    }
    if usage:
        for lever in (lever for lever in levers if lever.name in effects):
            if surprise := _surprise(lever, effects[lever.name], situation, usage):
                stood_down[lever.name] = surprise
        state = state.after(_billed(situation, combined(decisions), usage, stop_reason))
    return replace(state, effects=effects, stood_down=stood_down)


def refused(decision: LeverDecision) -> LeverDecision:
    """The decision in place of one whose effect drew a 400."""
    detail = "the provider answered 400, and took the request without it"
    return LeverDecision(lever=decision.lever, gate=STOOD_DOWN.name, detail=detail)


def with_ttl(request: Request, effect: Effect) -> Request:
    """The request with the lifetime that `effect` gives it, for pricing. Its marks are not touched."""
    if not (request.ttl and effect.ttl) or effect.ttl == request.ttl:
        return request
    mark = {"type": "ephemeral", "ttl": effect.ttl}
    return replace_fields(request, params=request.params | {"cache_control": mark})


def _billed(situation: Situation, effect: Effect, usage: Usage, stop_reason: str) -> BilledTurn:
    request, asked = situation.request, situation.ttl
    ttl, own_ttl = asked and (effect.ttl or asked), effect.own_ttl or asked
    sizes = (request.tokens, 0 if situation.state.fixed else fixed_prompt(request)) if request else (0, 0)
    return BilledTurn(usage, situation.now, situation.rates, ttl, own_ttl, stop_reason, *sizes)


def _decision(lever: Lever, situation: Situation) -> LeverDecision:
    try:
        verdict = _shared_gate(lever, situation) or lever.decide(situation)
    except Exception as error:  # whatever a lever does, the request goes on
        verdict = RAISED(f"{type(error).__name__}: {error}"[:300])
    if isinstance(verdict, Declined):
        return LeverDecision(lever=lever.name, gate=verdict.gate.name, detail=verdict.detail)
    return LeverDecision(lever=lever.name, effect=verdict, detail=verdict.note)


def _shared_gate(lever: Lever, situation: Situation) -> Declined | None:
    if situation.state.held_out:
        return HELD_OUT()
    if why := situation.state.stood_down.get(lever.name):
        return STOOD_DOWN(why)
    if lever.lingers and lever.name in situation.state.effects:
        return None
    if lever.needs > situation.access:
        return NEEDS_WIRE("run cgtui claude" + " --no-hook" * (lever.needs is Access.WIRE))
    return OBSERVING() if situation.observing else None


def _surprise(lever: Lever, effect: Effect, situation: Situation, usage: Usage) -> str:
    try:
        return lever.check(effect, situation, usage)
    except Exception as error:
        return f"its check raised {type(error).__name__}"
