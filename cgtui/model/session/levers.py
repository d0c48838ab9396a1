"""What levers do to a thread, and what they remember of it. These are stored: never rename a field."""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from cgtui.model.cache.expiry import has_expired, needs_long_cache
from cgtui.model.client import IDLE_SECONDS, IDLE_TOKENS, CompactionSizes, has_shrunk
from cgtui.model.money.rates import Money, Rates
from cgtui.model.wire.jsontext import Json
from cgtui.model.wire.message import Ttl
from cgtui.model.wire.request import Request
from cgtui.model.wire.splice import SystemSplit
from cgtui.model.wire.usage import Usage

STAKE = 0.08  # the share of its bill that a thread may lose on all its bets together
_SIZES = CompactionSizes()


class PlannedPing(msgspec.Struct, frozen=True):
    """A request that only renews the cache."""

    after: float  # seconds from the cache's last use
    ttl: Ttl  # of its marks
    cost: Money
    daily_cap: Money  # it is not sent if it would take the day's pings above this


class Effect(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What a lever asks for. The proxy, the plugin and the simulator each carry out every field once."""

    note: str = ""  # for the user, in a few words
    compact: bool = False  # the client compacts before this request
    ttl: Ttl | None = None  # of the request's cache marks
    idle_tokens: int | None = None  # the least context that the client compacts in a pause after it
    params: Json = {}  # top-level fields to set in the request
    betas: tuple[str, ...] = ()  # that those need in the `anthropic-beta` header
    hidden_tokens: int = 0  # of the request, which the provider will then leave out
    head_tokens: int = 0  # of tools, which the client has left out
    split: SystemSplit | None = None
    ping: PlannedPing | None = None
    own_window: int = 0  # the context at which the client would have compacted by itself; 0 if unknown
    memo: dict[str, int] = {}  # for the lever to find in `ThreadState.effects` on the next turn

    @property
    def own_ttl(self) -> Ttl | None:
        """The lifetime that `ttl` replaces. There are two, and a lever asks only for a change."""
        return self.ttl and ("5m" if self.ttl == "1h" else "1h")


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
    # The levers' bets share one stake, so each must know how the others stand.
    balance: Money = 0  # an estimate of what they have saved so far, net of their costs
    ping_balance: Money = 0  # the pings' part of that
    dropped: int = 0  # tokens that its compactions have taken out
    shared: int = 0  # tokens of its fixed prompt that other sessions keep warm
    pings: int = 0  # since its latest turn
    unpinged: tuple[float, Ttl] | None = None  # `at` and `ttl` before those pings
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
        return max(self.fixed + _SIZES.carried, self.restarted)

    @property
    def awaits_prompt(self) -> bool:
        return self.stop_reason != "tool_use"

    @property
    def idle_tokens(self) -> int | None:
        """The least context that a lever has the client compact in the pause after its latest turn."""
        return next((each.idle_tokens for each in self.effects.values() if each.idle_tokens), None)

    @property
    def would_idle_alone(self) -> bool:
        """Whether the client would compact it in a long pause, had no lever made it smaller."""
        return self.ttl == "1h" and self.context + self.dropped >= IDLE_TOKENS

    def shrinks_to(self, context: int) -> bool:
        return has_shrunk(self.usage.context, context, self.fixed)

    def cost_of_pause(self, idle: float | None, rates: Rates) -> Money:
        """What a pause after this turn costs on the 5m cache beyond the 1h one."""
        return needs_long_cache(idle) * self.usage.cached * (rates.cache_write_5m - rates.cache_read)

    def context_of(self, request: Request) -> int:
        """The tokens of a later request: the last bill, and an estimate of just what is new."""
        if self.turns and request.tokens >= self.estimate:
            return self.usage.context + request.tokens - self.estimate
        return request.tokens

    def can_stake(self, cost: Money) -> bool:
        """Whether the thread's loss would be within the stake if it ended right after this outlay."""
        return cost - self.balance <= STAKE * (self.spent + self.balance)

    def pinged(self, ping: PlannedPing, now: float) -> "ThreadState":
        """The state after a ping."""
        return replace(
            self,
            at=now,
            ttl=ping.ttl,
            spent=self.spent + ping.cost,
            balance=self.balance - ping.cost,
            ping_balance=self.ping_balance - ping.cost,
            pings=self.pings + 1,
            unpinged=self.unpinged or (self.at or now, self.ttl or "5m"),
        )

    def after(self, turn: "BilledTurn") -> "ThreadState":
        """The state after one more turn."""
        usage, context = turn.usage, turn.usage.context
        fixed = min(self.fixed or turn.fixed or context, context)
        compacted = self.shrinks_to(context) and usage.cleared_tokens <= self.usage.cleared_tokens
        state = replace(
            self._priced(turn, turn.rates, compacted) if turn.rates else self,
            turns=self.turns + 1,
            at=turn.now,
            ttl=turn.ttl,
            usage=usage,
            estimate=turn.estimate,
            stop_reason=turn.stop_reason,
            fixed=fixed,
            shared=self.shared if self.turns else min(usage.cache_read, fixed),
            pings=0,
            unpinged=None,
        )
        if not compacted:
            return state
        return replace(
            state,
            compactions=self.compactions + 1,
            restarted=context,
            restarted_turn=state.turns,
            carrying_cost=0,
        )

    def _priced(self, turn: "BilledTurn", rates: Rates, compacted: bool) -> "ThreadState":
        usage, cached = turn.usage, turn.usage.cached
        before, write = min(self.usage.cached, cached), rates.write(turn.ttl)
        idle = None if self.at is None or turn.now is None else turn.now - self.at
        hit, paused = usage.cache_read > before / 2, needs_long_cache(idle)
        rate = rates.cache_read if hit else write
        written = cached - max(before, usage.cache_read) if paused else usage.cache_write
        pause_cost = self.cost_of_pause(idle, rates) if paused else 0
        premium = written * (rates.cache_write_1h - rates.cache_write_5m)
        by_pings = 0
        if hit and self.unpinged and has_expired((turn.now or 0) - self.unpinged[0], self.unpinged[1]):
            by_pings = max(usage.cache_read - self.shared, 0) * (write - rates.cache_read)
        spent, gain, dropped = rates.cost(usage), by_pings, self.dropped
        if turn.ttl != turn.own_ttl and turn.ttl == "1h":
            # The turn that switches to it has outlived no pause, and writes everything at the higher price.
            switch = usage.cache_write * (rates.cache_write_1h - rates.cache_write_5m)
            gain += pause_cost - premium if self.ttl == "1h" else -switch
        if self.would_idle_alone and (idle or 0) >= IDLE_SECONDS:
            # Without cgtui the client would have compacted in this pause, so the bets start again from there.
            gain += _SIZES.call_cost(self.context + dropped, rates, cold=False)
            gain += (self.compacted_context - usage.context) * write
            gain -= _SIZES.call_cost(self.context, rates, cold=False) if compacted else 0
            dropped = 0
        elif compacted:
            cold = has_expired(idle, self.ttl)
            spent += _SIZES.call_cost(self.context, rates, cold)
            gain -= _SIZES.cost(self.context, self.fixed, rates, turn.ttl, cold)
            dropped += max(self.context - usage.context, 0)
        else:
            gain += dropped * (write if by_pings else rate)
        return replace(
            self,
            spent=self.spent + spent,
            carrying_cost=self.carrying_cost + max(before - self.compacted_context, 0) * rate,
            pause_cost=self.pause_cost + pause_cost,
            write_premium=self.write_premium + premium,
            balance=self.balance + gain,
            ping_balance=self.ping_balance + by_pings,
            dropped=dropped,
        )


class BilledTurn(NamedTuple):
    """What a thread's state takes from one turn."""

    usage: Usage
    now: float | None
    rates: Rates | None
    ttl: Ttl | None  # as forwarded
    own_ttl: Ttl | None = None  # as the client would have had it
    stop_reason: str = ""
    estimate: int = 0  # of the request's tokens
    fixed: int = 0  # an estimate of the fixed prompt; 0 if the bill tells better


def fixed_prompt(request: Request) -> int:
    """An estimate for a thread that is first seen in mid-conversation; 0 if its bill tells better."""
    for prefix in request.history.since(0) if request.head_size.modern else ():
        if prefix.message.role == "assistant":
            return (request.head_size + prefix.parent.size).at(request.family)
    return 0
