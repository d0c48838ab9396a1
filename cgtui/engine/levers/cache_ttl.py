"""The lever that chooses how long the provider caches a conversation."""

from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace
from pydantic import Field

from cgtui.engine.components.contract import Declined, Gate, Settings, SwitchGroup
from cgtui.engine.levers.contract import (
    Changes,
    Expiry,
    LaunchOptions,
    Lever,
    Moment,
    SessionOutline,
    Situation,
    UserProfile,
    Variant,
)
from cgtui.model.cache.expiry import needs_long_cache
from cgtui.model.client import ClientSetup
from cgtui.model.money.rates import usd
from cgtui.model.session.levers import Effect
from cgtui.model.wire.message import Ttl
from cgtui.model.wire.threads import ThreadKind
from cgtui.model.wire.usage import Usage

ALREADY_SO = Gate("already_so", "The client asks for that lifetime by itself, or for no caching at all.")
NO_PAUSE_PAYS = Gate(
    "no_pause_pays", "This thread's pauses have cost too little to pay for the 1h cache's higher write price."
)
TOO_MUCH_AT_STAKE = Gate(
    "too_much_at_stake", "If the thread ended now, the 1h cache would have lost more than the stake."
)
PINGS_INSTEAD = Gate("pings_instead", "Pings keep the 5m cache warm, which risks less than the 1h cache.")
STILL_WARM = Gate("still_warm", "The provider might not lengthen a warm 5m entry, so it waits for a miss.")

_TRADEOFFS = {
    "5m": "Writing costs 1.25 times the input rate instead of 2, but five idle minutes lose the cache.",
    "1h": "The cache outlives an hour's pause, but writing costs 2 times the input rate instead of 1.25.",
}
_PAUSES_COVER = 0.5  # of the 1h cache's premium. A thread that has paused is likely to pause again


class Lifetimes(Settings):
    main: Ttl | Literal["auto"] | None = None
    """The main thread's cache lifetime: `5m`, `1h`, or `auto`, which takes 1h where pauses pay for it."""
    subagent: Ttl | Literal["auto"] | None = None
    """The same for subagents."""


class CacheTtl(Lever):
    """Keeps the cache for an hour instead of five minutes, so that a pause does not cost a rewrite.

    It changes no content. An API key gets the 5m cache by default, and a subscription has the 1h one already.
    """

    name = "cache_ttl"
    group = SwitchGroup.CACHE
    title = "1h cache where pauses pay for it"
    tradeoff = _TRADEOFFS["1h"]
    gates = (ALREADY_SO, NO_PAUSE_PAYS, TOO_MUCH_AT_STAKE, PINGS_INSTEAD, STILL_WARM)
    moment = Moment.REQUEST
    turned_on_by = {("cache_ttl", "main"): "auto"}

    cache_ttl: Lifetimes = Field(default_factory=Lifetimes.model_construct)

    @property
    def on(self) -> bool:
        return bool(self.cache_ttl.main or self.cache_ttl.subagent)

    def launch(self, setup: ClientSetup, options: LaunchOptions) -> ClientSetup:
        main, subagent = self.cache_ttl.main, self.cache_ttl.subagent
        if main == "auto":  # with nothing to switch it in mid-thread, the user's history must choose
            is_live = options.plugin or options.proxied
            main = "1h" if not is_live and options.profile().long_cache_pays else None
        subagent = None if subagent == "auto" else subagent
        return replace(setup, main_ttl=main or setup.main_ttl, subagent_ttl=subagent or setup.subagent_ttl)

    def decide(self, situation: Situation) -> Effect | Declined:
        wanted = self.cache_ttl.subagent if situation.thread.is_subagent else self.cache_ttl.main
        own = situation.own_ttl
        if None in (wanted, own) or own == ("1h" if wanted == "auto" else wanted):
            return ALREADY_SO(own or "")
        if situation.thread.kind is ThreadKind.COMPACTION and wanted != "5m":
            return NO_PAUSE_PAYS("nothing will read what a summarising call writes")
        if wanted == "auto" and (declined := _why_not_longer(situation)):
            return declined
        ttl: Ttl = "5m" if wanted == "5m" else "1h"
        return Effect(ttl=ttl, note=f"{ttl} in place of {own}")

    def check(self, effect: Effect, situation: Situation, usage: Usage) -> str:
        if effect.ttl != "1h":
            return ""
        if usage.cache_write and not usage.cache_write_1h:
            return "the provider wrote the cache for 5m, where 1h was asked for"
        state, idle = situation.state, situation.idle
        should_hit = state.ttl == "1h" and needs_long_cache(idle)
        if should_hit and usage.context >= state.usage.context and not usage.cache_read:
            return f"the 1h cache was gone after {(idle or 0) / 60:.0f} minutes"
        return ""

    @classmethod
    def remedy(cls, expiry: Expiry) -> tuple[str, str] | None:
        setting = f"cache_ttl.{'subagent' if expiry.of_subagent else 'main'}: auto"
        return None if expiry.is_long else (setting, ": the 1h cache outlasts such a pause.")

    def can_act(self, outline: SessionOutline) -> bool:
        return bool(outline.lifetimes)

    def variants(self, profile: UserProfile) -> Iterable[Variant]:
        if profile.main_ttl == "5m":
            yield Variant("ttl_main_auto", self.title, self.turned_on_by)
        for kind, now in (("main", profile.main_ttl), ("subagent", profile.subagent_ttl)):
            if now:
                ttl = "5m" if now == "1h" else "1h"
                title = f"{ttl} cache for {'the main thread' if kind == 'main' else 'subagents'}"
                settings: Changes = {("cache_ttl", kind): ttl}
                yield Variant(f"ttl_{kind}_{ttl}", title, settings, _TRADEOFFS[ttl], recommendable=False)


def _why_not_longer(situation: Situation) -> Declined | None:
    """The rule of `auto`. It switches to 1h only on a turn that writes the cache anew anyway."""
    state, rates = situation.state, situation.rates
    if rates is None:
        return NO_PAUSE_PAYS("the model is unpriced")
    if situation.can_ping and state.ttl != "1h":
        return PINGS_INSTEAD()
    rewrites = situation.cold or state.shrinks_to(situation.context)
    stake = rewrites * situation.context * (rates.cache_write_1h - rates.cache_write_5m)
    pauses, premium = (
        state.pause_cost + state.cost_of_pause(situation.idle, rates),
        state.write_premium + stake,
    )
    if not pauses or pauses < _PAUSES_COVER * premium:
        return NO_PAUSE_PAYS(f"pauses cost ${usd(pauses):.2f}, and 1h writes ${usd(premium):.2f} more")
    if state.ttl == "1h":
        return None if state.can_stake(0) else TOO_MUCH_AT_STAKE(f"${usd(-state.balance):.2f} lost so far")
    if not state.can_stake(stake):
        return TOO_MUCH_AT_STAKE(f"${usd(stake):.2f} more, after ${usd(state.spent):.2f} spent")
    return None if rewrites else STILL_WARM()
