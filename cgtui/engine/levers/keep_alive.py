"""The lever that reads a waiting thread's cache, so that it does not expire."""

from collections.abc import Iterable

from pydantic import Field

from cgtui.engine.components.contract import Declined, Gate, Settings, SwitchGroup
from cgtui.engine.levers.contract import (
    Access,
    Lever,
    Moment,
    SessionOutline,
    Situation,
    UserProfile,
    Variant,
)
from cgtui.model.money.rates import DOLLAR, usd
from cgtui.model.session.levers import Effect, PlannedPing
from cgtui.model.wire.message import TTL_SECONDS
from cgtui.model.wire.splice import can_prewarm
from cgtui.model.wire.threads import ThreadKind

NO_API_KEY = Gate("no_api_key", "cgtui makes calls of its own only with an API key.")
NOT_WAITING = Gate("not_waiting", "The thread has ended, or has nothing cached that a ping could read.")
NOT_WORTH_A_PING = Gate("not_worth_a_ping", "The chance of a return does not cover another ping's price.")
LOSS_CAPPED = Gate("loss_capped", "With another ping, the thread could lose more than 2% of its bill.")

LONG_PING = "long_ping"  # the check of `cgtui probe` that a ping with a 1h mark extends a 5m entry

# How often a pause that has lasted until each ping ends within the time that the ping buys, by ten authors.
_RETURNS_TO_A_PROMPT = (0.21, 0.14, 0.09, 0.06)
_RETURNS_FROM_A_TOOL = (0.40, 0.30, 0.12, 0.19, *[0.10] * 8)
_MOST_LOST = 0.02  # of the thread's bill so far
_LEAD_SECONDS = 30


class Pings(Settings):
    enabled: bool = False
    """Read the cache shortly before it expires, when that is expected to pay. Needs an API key."""
    max_pings: int = Field(default=len(_RETURNS_FROM_A_TOOL), ge=1, le=len(_RETURNS_FROM_A_TOOL))
    """The most pings in one pause. While the agent waits for you, there are never more than 4."""
    daily_cap_usd: float = Field(default=2.0, ge=0, allow_inf_nan=False)
    """No ping is sent that would take a day's pings above this."""


class KeepAlive(Lever):
    """Repeats a waiting thread's last request 30 s before its cache expires, asking for no output.

    It pings only while a `cgtui claude` is running, and only while the thread's pings, less the rewrites that
    they saved, stay within 2% of its bill.
    """

    name = "keep_alive"
    group = SwitchGroup.CACHE
    title = "Keep the cache alive"
    tradeoff = (
        "Pings need an API key and `cgtui claude`. Each is paid for, also when you do not come back,"
        " so a few large wins must cover many small losses."
    )
    gates = (NO_API_KEY, NOT_WAITING, NOT_WORTH_A_PING, LOSS_CAPPED)
    moment = Moment.PAUSE
    needs = Access.LAUNCH
    turned_on_by = {("keep_alive", "enabled"): True}

    keep_alive: Pings = Field(default_factory=Pings.model_construct)

    def decide(self, situation: Situation) -> Effect | Declined:
        state, rates, kind = situation.state, situation.rates, situation.thread.kind
        if situation.subscription:
            return NO_API_KEY()
        waits = kind is ThreadKind.MAIN or (kind is ThreadKind.SUBAGENT and not state.awaits_prompt)
        if not (waits and rates and state.ttl) or (situation.request and not can_prewarm(situation.request)):
            return NOT_WAITING()
        chances = _RETURNS_TO_A_PROMPT if state.awaits_prompt else _RETURNS_FROM_A_TOOL
        if state.pings >= min(len(chances), self.keep_alive.max_pings):
            return NOT_WORTH_A_PING(f"{state.pings} sent in this pause")
        cost = state.usage.cached * rates.cache_read + state.usage.input * rates.input
        rewrite = (state.usage.cached - state.shared) * (rates.write(state.ttl) - rates.cache_read)
        if (gain := round(chances[state.pings] * rewrite) - cost) <= 0:
            return NOT_WORTH_A_PING(f"expected loss ${usd(-gain):.3f}")
        at_risk = cost - max(state.ping_balance, state.balance)
        if at_risk > _MOST_LOST * state.spent or not state.can_stake(cost):
            return LOSS_CAPPED(f"${usd(cost):.3f} more, after ${usd(state.spent):.2f} spent")
        ping = PlannedPing(
            after=TTL_SECONDS[state.ttl] - _LEAD_SECONDS,
            ttl="1h" if LONG_PING in situation.probed else state.ttl,
            cost=cost,
            daily_cap=round(self.keep_alive.daily_cap_usd * DOLLAR),
        )
        return Effect(ping=ping, note=f"expected gain ${usd(gain):.2f}")

    def can_act(self, outline: SessionOutline) -> bool:
        return bool(outline.lifetimes) and not outline.subscription

    def variants(self, profile: UserProfile) -> Iterable[Variant]:
        return super().variants(profile) if profile.main_ttl == "5m" or self.on else []
