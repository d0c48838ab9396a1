"""What levers do to a thread, and what they remember of it. These are stored: never rename a field."""

import msgspec
from msgspec.structs import replace

from cgtui.model.cache.expiry import needs_long_cache
from cgtui.model.client import CompactionSizes
from cgtui.model.money.rates import Money, Rates
from cgtui.model.wire.jsontext import Json
from cgtui.model.wire.message import Ttl
from cgtui.model.wire.request import Request
from cgtui.model.wire.splice import SystemSplit
from cgtui.model.wire.usage import TIERS, Usage

_SHRUNK = 0.7  # a context that falls below this share of the one before was compacted or cleared


class Effect(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What a lever asks for. The proxy carries it out, and replay prices it."""

    note: str = ""  # for the user, in a few words
    compact: bool = False  # the client compacts before this request
    ttl: Ttl | None = None  # of the request's cache marks
    params: Json = {}  # top-level fields to set in the request
    betas: tuple[str, ...] = ()  # that those need in the `anthropic-beta` header
    hidden_tokens: int = 0  # of the request, which the provider will then leave out
    head_tokens: int = 0  # of tools, which the client has left out
    split: SystemSplit | None = None
    ping_after: float | None = None  # seconds from the cache's last use to the next ping
    memo: dict[str, int] = {}  # for the lever to find in `ThreadState.effects` on the next turn


class LeverDecision(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """One lever's answer on one turn."""

    lever: str
    effect: Effect | None = None  # None if it declined
    gate: str = ""
    detail: str = ""  # the gate's numbers, or the effect's note


class ThreadState(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A thread after its latest successful turn."""

    turns: int = 0
    at: float | None = None  # when its cache was last used
    ttl: Ttl | None = None  # as forwarded
    usage: Usage = Usage()
    estimate: int = 0  # of that request's tokens, as the client sent it
    stop_reason: str = ""
    fixed: int = 0  # tokens of its fixed prompt: the tools, the system prompt and the opening message
    spent: Money = 0
    compactions: int = 0
    restarted: int = 0  # its context right after the latest compaction
    restarted_turn: int = 0  # and the number of that turn
    carrying_cost: Money = 0  # paid since then to carry what a compaction would remove
    # The 1h cache against the 5m one, over all its turns, whichever it really had.
    pause_cost: Money = 0  # what the pauses that only the 1h cache outlives cost on the 5m one
    write_premium: Money = 0  # what writes cost more on the 1h cache
    effects: dict[str, Effect] = {}  # of the latest turn, by lever
    stood_down: dict[str, str] = {}  # by lever: why
    held_out: bool = False

    @property
    def context(self) -> int:
        """The least that the next request will hold."""
        return self.usage.context + self.usage.output

    @property
    def compacted_context(self) -> int:
        """What a compaction would leave."""
        return max(self.fixed + CompactionSizes().carried, self.restarted)

    @property
    def awaits_prompt(self) -> bool:
        return self.stop_reason != "tool_use"

    def shrinks_to(self, context: int) -> bool:
        return context < self.usage.context * _SHRUNK

    def cost_of_pause(self, idle: float | None, rates: Rates) -> Money:
        """What a pause after this turn costs on the 5m cache beyond the 1h one."""
        return needs_long_cache(idle) * self.usage.cached * (rates.cache_write_5m - rates.cache_read)

    def context_of(self, request: Request) -> int:
        """The tokens of a later request: the last bill, and an estimate of just what is new."""
        if self.turns and request.tokens >= self.estimate:
            return self.usage.context + request.tokens - self.estimate
        return request.tokens

    def after(
        self, request: Request, usage: Usage, now: float | None, rates: Rates | None, stop_reason: str
    ) -> "ThreadState":
        """The state after one more turn. `request.ttl` is the lifetime that was forwarded."""
        state = replace(
            self,
            turns=self.turns + 1,
            at=now,
            ttl=request.ttl,
            usage=usage,
            estimate=request.tokens,
            stop_reason=stop_reason,
            fixed=min(self.fixed or fixed_prompt(request) or usage.context, usage.context),
        )
        if rates:
            state = self._priced(state, rates)
        if self.shrinks_to(usage.context) and usage.cleared_tokens <= self.usage.cleared_tokens:
            state = replace(state, compactions=self.compactions + 1, carrying_cost=0)
            state = replace(state, restarted=usage.context, restarted_turn=state.turns)
        return state

    def _priced(self, state: "ThreadState", rates: Rates) -> "ThreadState":
        usage, before = state.usage, min(self.usage.cached, state.usage.cached)
        idle = None if self.at is None or state.at is None else state.at - self.at
        paused = needs_long_cache(idle)
        removable = max(before - state.compacted_context, 0)
        rate = rates.cache_read if usage.cache_read > before / 2 else rates.write(state.ttl)
        written = usage.cached - max(before, usage.cache_read) if paused else usage.cache_write
        return replace(
            state,
            spent=self.spent + sum(getattr(usage, tier) * getattr(rates, tier) for tier in TIERS),
            carrying_cost=self.carrying_cost + removable * rate,
            pause_cost=self.pause_cost + self.cost_of_pause(idle, rates),
            write_premium=self.write_premium + written * (rates.cache_write_1h - rates.cache_write_5m),
        )


def fixed_prompt(request: Request) -> int:
    """An estimate for a thread that is first seen in mid-conversation; 0 if its bill tells better."""
    for prefix in request.history.since(0) if request.head_size.modern else ():
        if prefix.message.role == "assistant":
            return (request.head_size + prefix.parent.size).at(request.family)
    return 0
