"""The lever that reads a waiting thread's cache, so that it does not expire."""

from pydantic import Field

from cgtui.engine.components.contract import Declined, Gate, Settings, SwitchGroup
from cgtui.engine.levers.contract import Access, Lever, Moment, Situation
from cgtui.model.money.rates import DOLLAR, Money, Rates, usd
from cgtui.model.session.levers import Effect
from cgtui.model.wire.message import TTL_SECONDS
from cgtui.model.wire.request import Request
from cgtui.model.wire.threads import ThreadKind
from cgtui.model.wire.usage import Usage

NO_API_KEY = Gate("no_api_key", "cgtui makes calls of its own only with an API key.")
NOT_WAITING = Gate("not_waiting", "The thread has ended, or has nothing cached that a ping could read.")
NOT_WORTH_A_PING = Gate("not_worth_a_ping", "The chance of a return does not cover another ping's price.")

# How often a pause that has lasted until a ping ends within the time that the ping buys.
# Of 46 and 32 such pauses in public transcripts, 14 and 3 did.
_CHANCE_OF_RETURN = (0.30, 0.09)
_LEAD_SECONDS = 30
_LEAST_GAIN = DOLLAR // 100


class Pings(Settings):
    enabled: bool = False
    """Read the cache shortly before it expires, when that is expected to pay. Needs an API key."""
    max_pings: int = Field(default=2, ge=1, le=len(_CHANCE_OF_RETURN))
    """The most pings in one pause: 1 or 2."""
    daily_cap_usd: float = Field(default=2.0, ge=0, allow_inf_nan=False)
    """No ping is sent that would take a day's pings above this."""


class KeepAlive(Lever):
    """Repeats a waiting thread's last request 30 s before its cache expires, asking for no output.

    It pings only while a `cgtui claude` is running, and only if the expected gain is a cent or more.
    """

    name = "keep_alive"
    group = SwitchGroup.CACHE
    title = "Keep the cache alive"
    tradeoff = (
        "It needs an API key, and does nothing on a subscription. Every ping is paid for, also when you do"
        " not come back, so a few large wins must cover many small losses."
    )
    gates = (NO_API_KEY, NOT_WAITING, NOT_WORTH_A_PING)
    moment = Moment.PAUSE
    needs = Access.LAUNCH
    turned_on_by = {("keep_alive", "enabled"): True}

    keep_alive: Pings = Field(default_factory=Pings)

    def decide(self, situation: Situation) -> Effect | Declined:
        state, rates, kind, request = (
            situation.state,
            situation.rates,
            situation.thread.kind,
            situation.request,
        )
        if situation.subscription:
            return NO_API_KEY()
        waits = kind is ThreadKind.MAIN or (kind is ThreadKind.SUBAGENT and not state.awaits_prompt)
        if not (waits and rates and state.ttl and request and _can_prewarm(request)):
            return NOT_WAITING()
        if situation.pings >= self.keep_alive.max_pings:
            return NOT_WORTH_A_PING(f"{situation.pings} sent in this pause")
        rewrite = state.usage.cached * (rates.write(state.ttl) - rates.cache_read)
        gain = round(_CHANCE_OF_RETURN[situation.pings] * rewrite) - ping_cost(state.usage, rates)
        if gain < _LEAST_GAIN:
            return NOT_WORTH_A_PING(f"expected gain ${usd(gain):.3f}")
        return Effect(
            ping_after=TTL_SECONDS[state.ttl] - _LEAD_SECONDS, note=f"expected gain ${usd(gain):.2f}"
        )


def ping_cost(usage: Usage, rates: Rates) -> Money:
    """The price of repeating the request that was billed `usage`, with no output."""
    return usage.cached * rates.cache_read + usage.input * rates.input


def _can_prewarm(request: Request) -> bool:
    """The provider refuses `max_tokens: 0` beside these, and without them the prefix is another."""
    match request.params:
        case (
            {"thinking": {"type": "enabled"}}
            | {"output_config": {"format": dict()}}
            | {"tool_choice": {"type": "any" | "tool"}}
        ):
            return False
    return not request.is_delta
