"""The lever that has the client compact a smaller context before an idle cache expires."""

from collections.abc import Iterable
from typing import Annotated

from msgspec.structs import replace
from pydantic import PlainValidator

from cgtui.engine.components.contract import Declined, Gate, SwitchGroup
from cgtui.engine.levers.compaction import NO_PLUGIN, Window, parse_window, written
from cgtui.engine.levers.contract import (
    Expiry,
    LaunchOptions,
    Lever,
    Moment,
    SessionOutline,
    Situation,
    UserProfile,
    Variant,
)
from cgtui.model.client import IDLE_TOKENS, LARGEST_WINDOW, LEAST_IDLE_TOKENS, ClientSetup, CompactionSizes
from cgtui.model.money.rates import usd
from cgtui.model.session.levers import Effect
from cgtui.model.text import tokens
from cgtui.model.wire.threads import ThreadKind

NO_IDLE_TIMER = Gate("no_idle_timer", "The client compacts when idle only in a main thread on the 1h cache.")
TOO_SMALL = Gate("too_small", "The context is too small for a summary to repay its price.")
OVER_STAKE = Gate("over_stake", "If you did not come back, the summary would lose more than the stake.")

_SIZES = CompactionSizes()
_CHANCE_OF_RETURN = 0.5  # to a session that has been idle for most of an hour


def _size_or_off(value: object) -> Window | None:
    if value in (None, "off"):
        return None
    if (size := parse_window(value)) != "auto" and size < LEAST_IDLE_TOKENS:
        raise ValueError(f"expected `auto` or a number of tokens, {written(LEAST_IDLE_TOKENS)} or more")
    return size


class IdleCompaction(Lever):
    """Has the client compact a smaller context after 54 idle minutes, while its cache is still warm.

    By itself it does so only from 200k, which a compaction window keeps it from reaching. It needs the
    1h cache: a subscription, or `cache_ttl`.
    """

    name = "idle_compaction"
    title = "Compact before a long pause"
    tradeoff = "You come back from a break to a summary. It is paid for also if you never come back."
    group = SwitchGroup.COMPACT
    gates = (NO_IDLE_TIMER, TOO_SMALL, OVER_STAKE, NO_PLUGIN)
    moment = Moment.REQUEST
    turned_on_by = {("idle_compaction",): "auto"}

    idle_compaction: Annotated[Window | None, PlainValidator(_size_or_off)] = None
    """The least context that the client compacts when idle, 100k or more. `auto` decides on each turn."""

    def launch(self, setup: ClientSetup, options: LaunchOptions) -> ClientSetup:
        """Without the plugin, fix a size for the whole launch."""
        least = self.idle_compaction
        if options.plugin or not isinstance(least, int) or _is_off(setup):
            return setup
        return replace(setup, idle_tokens=least)

    def decide(self, situation: Situation) -> Effect | Declined:
        state, rates, context, launch = situation.state, situation.rates, situation.context, situation.launch
        if situation.thread.kind is not ThreadKind.MAIN or (state.ttl or situation.own_ttl) != "1h":
            return NO_IDLE_TIMER()
        if _is_off(launch.own):
            return NO_IDLE_TIMER("`idleCompaction` is false in the client's settings")
        if not launch.plugin and launch.setup.idle_tokens == launch.own.idle_tokens:
            return NO_PLUGIN()
        least = self.idle_compaction if isinstance(self.idle_compaction, int) else LEAST_IDLE_TOKENS
        if context < least or rates is None:
            return TOO_SMALL(f"{tokens(context)} < {tokens(least)}")
        armed = Effect(idle_tokens=least, note=f"would compact {tokens(context)} in a long pause")
        # Where the client would have compacted a larger context by itself, this one is no bet.
        if self.idle_compaction != "auto" or context + state.dropped >= IDLE_TOKENS:
            return armed
        price = _SIZES.call_cost(context, rates, cold=False)
        after = state.fixed + _SIZES.carried
        on_return = (context - after) * rates.cache_write_1h - _SIZES.lookups * after * rates.cache_read
        if _CHANCE_OF_RETURN * on_return < price:
            return TOO_SMALL(f"{tokens(after)} of {tokens(context)} would stay")
        return armed if state.can_stake(price) else OVER_STAKE(f"${usd(price):.2f}")

    @classmethod
    def remedy(cls, expiry: Expiry) -> tuple[str, str] | None:
        helps = expiry.is_long and expiry.tokens >= LEAST_IDLE_TOKENS and not expiry.of_subagent
        return ("idle_compaction: auto", ", or /compact before a long break.") if helps else None

    def can_act(self, outline: SessionOutline) -> bool:
        return bool(outline.lifetimes) and outline.peak >= LEAST_IDLE_TOKENS

    def variants(self, profile: UserProfile) -> Iterable[Variant]:
        return super().variants(profile) if profile.main_ttl == "1h" else []


def _is_off(client: ClientSetup) -> bool:
    return (client.idle_tokens or 0) > LARGEST_WINDOW
