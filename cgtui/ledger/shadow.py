"""The shadow bill: what each turn would have cost without the levers, which is how they are credited.

Each lever that acts on a thread adds one shadow of it: the same conversation without that lever and
those that acted before it. A lever's saving is its shadow's bill less that of the shadow before, so the
levers add up to the whole difference. A shadow does the same work as the real agent, except for reading
again what a lever took away, and its client compacts as it would by itself. No shadow has pings: the
ledger credits those, on the real context, and the shadows start from the bill with that credit put back.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile

from cachetools import FIFOCache

from cgtui.engine.levers.clear import Clear, hidden_tokens
from cgtui.engine.levers.runner import combined
from cgtui.ledger.labels import CacheLabel, CacheReading
from cgtui.model.cache.expiry import has_expired
from cgtui.model.client import IDLE_SECONDS, IDLE_TOKENS, LARGEST_WINDOW, CompactionSizes
from cgtui.model.money.rates import Money, Rates
from cgtui.model.session.levers import Effect
from cgtui.model.session.session import Turn
from cgtui.model.wire.history import History
from cgtui.model.wire.message import Ttl
from cgtui.model.wire.threads import ThreadKind
from cgtui.model.wire.tokens import Size
from cgtui.model.wire.usage import TIERS, Usage, single_pass

_SIZES = CompactionSizes()
_THREADS_HELD = 256
_CLOCK_SLACK = 60  # seconds
_LEAST_REREAD_TOKENS = 100  # shorter results repeat by chance


@dataclass(slots=True)
class LeverAccount:
    """What one lever did and saved. Accounts add up over turns and sessions."""

    acted: int = 0  # turns
    net: Money = 0
    gates: Counter[str] = field(default_factory=Counter)  # turns on which it declined

    def add(self, other: "LeverAccount") -> None:
        self.acted += other.acted
        self.net += other.net
        self.gates.update(other.gates)


class ShadowBill:
    """Credits the levers, given one session's turns in order."""

    def __init__(self) -> None:
        self._threads = FIFOCache[str, _ShadowedThread](_THREADS_HELD)

    def credit(
        self, turn: Turn, position: int, cache: CacheReading, rates: Rates | None
    ) -> dict[str, LeverAccount]:
        record = turn.record
        accounts = {
            each.lever: LeverAccount(acted=1) if each.effect else LeverAccount(gates=Counter([each.gate]))
            for each in record.decision.levers
        }
        if rates and record.succeeded and record.thread.kind is not ThreadKind.PING:
            thread = self._threads.get(record.thread.id) or _ShadowedThread()
            self._threads[record.thread.id] = thread
            for lever, saved in thread.savings(turn, position, cache, rates):
                accounts.setdefault(lever, LeverAccount()).net = saved
        return accounts


@dataclass(slots=True)
class _Shadow:
    """One thread as it would stand without some levers. With none left out, it is the real one."""

    without: tuple[str, ...] = ()
    extra: int = 0  # tokens by which its history is longer than the real one
    hidden: int = 0  # and those that the provider would not have left out
    cleared: int = 0  # how many of the oldest results those span
    cached: int = 0  # what its last request left in the cache, but for tools that a lever took out
    ttl: Ttl | None = None
    at: float | None = None
    skipped: int = 0  # the context at which the real thread has just compacted, and this one has not
    waiting_since: float | None = None  # when that began. This one does not wait for it
    window: int = LARGEST_WINDOW  # at which its client compacts
    lost: frozenset[str] = frozenset()  # results that the real agent no longer has, and this one does


@dataclass(frozen=True, slots=True)
class _BilledTurn:
    """What the shadows need to know of a real turn."""

    turn: Turn
    usage: Usage
    cache: CacheReading
    rates: Rates
    restarts: bool  # its history does not go on from the thread's last one

    @property
    def cost(self) -> Money:
        return sum(getattr(self.usage, tier) * getattr(self.rates, tier) for tier in TIERS)

    def effect_of(self, levers: tuple[str, ...]) -> Effect:
        return combined(each for each in self.turn.record.decision.levers if each.lever in levers)

    def clearing(self, levers: tuple[str, ...]) -> tuple[int, int]:
        """The tokens that these levers had the provider leave out, and how many results they span."""
        decisions = self.turn.record.decision.levers if Clear.name in levers else ()
        effect = next((each.effect for each in decisions if each.lever == Clear.name), None)
        return (hidden_tokens(effect, self.usage), effect.memo["through"]) if effect else (0, 0)

    def idle_since(self, at: float | None) -> float | None:
        now = self.turn.record.started
        return None if now is None or at is None else now - at


class _ShadowedThread:
    """The real thread and its shadows."""

    def __init__(self) -> None:
        self._real = _Shadow()
        self._shadows: list[_Shadow] = []
        self._last = Usage()
        self._fixed = 0  # its smallest context
        self._restarted = 0  # the position of the turn that last began a new history

    def savings(
        self, turn: Turn, position: int, cache: CacheReading, rates: Rates
    ) -> Iterator[tuple[str, Money]]:
        record = turn.record
        usage = single_pass(record.usage) if record.usage else self._unrecorded_call(turn)
        if usage is None:
            return
        for lever in (each.lever for each in record.decision.levers if each.effect):
            outermost = self._shadows[-1] if self._shadows else self._real
            if lever not in outermost.without:
                self._shadows.append(replace(outermost, without=(*outermost.without, lever)))
        advances, source = record.thread.kind.advances, cache.source
        restarts = advances and bool(usage.cached) and (source is None or source.position < self._restarted)
        billed = _BilledTurn(turn, usage, cache, rates, restarts)
        before = billed.cost + cache.kept_alive * (rates.write(cache.ttl) - rates.cache_read)
        for shadow in self._shadows:
            cost = self._cost(shadow, billed)
            yield shadow.without[-1], cost - before
            before = cost
        self._real.at = record.started
        if advances:
            self._real.cached, self._real.ttl, self._last = usage.cached, cache.ttl, usage
            self._fixed = min(self._fixed or usage.context, usage.context)
            self._restarted = position if restarts and source is None else self._restarted

    def _unrecorded_call(self, turn: Turn) -> Usage | None:
        """A transcript does not hold the bill of a summarising call, so it is estimated."""
        if turn.record.thread.kind is not ThreadKind.COMPACTION:
            return None
        idle = (turn.record.started or 0) - (self._real.at or 0)
        read = 0 if has_expired(idle, self._real.ttl) else self._last.cached
        return Usage(self._last.context + self._last.output - read, read, output=_SIZES.summary)

    def _cost(self, shadow: _Shadow, billed: _BilledTurn) -> Money:
        """What the turn costs in the shadow, which it brings up to date."""
        request, kind = billed.turn.request, billed.turn.record.thread.kind
        undone, now = billed.effect_of(shadow.without), billed.turn.record.started
        if shadow.at and (waited := billed.idle_since(shadow.waiting_since)):
            shadow.at += waited
        shadow.waiting_since = None
        if kind is ThreadKind.COMPACTION and _would_not_compact(shadow, billed, undone, self._real.ttl):
            instructions = (
                _instruction_size(request.history).at(request.family) if billed.turn.record.usage else 0
            )
            shadow.skipped = billed.usage.context - instructions + billed.clearing(shadow.without)[0]
            shadow.lost = _result_names(request.history)
            shadow.waiting_since = None if _is_idling(shadow, billed) else now
            shadow.window = _own_window(billed.turn) or shadow.window
            return 0
        if not kind.advances:
            cost = self._request_cost(replace(shadow), billed, undone)
            shadow.at = now
            return cost
        if billed.restarts and shadow.skipped:
            shadow.extra += shadow.skipped - billed.usage.context
        elif billed.restarts:  # the client's own compaction, or a rewind past ours
            shadow.extra, shadow.lost = 0, frozenset()
        elif self._is_only_rereading(shadow, billed):
            shadow.at = now
            return (billed.usage.output - self._last.output) * billed.rates.output
        return self._own_compaction(shadow, billed) + self._request_cost(shadow, billed, undone)

    def _is_only_rereading(self, shadow: _Shadow, billed: _BilledTurn) -> bool:
        """Take what was read again out of the shadow. If that is all, the shadow has no such turn."""
        request = billed.turn.request
        results = list(_named_results(request.history, newest=True)) if shadow.lost else []
        again = {name: size for name, size in results if name in shadow.lost}
        shadow.lost -= again.keys()
        if again and len(again) == len(results):
            hidden = billed.clearing(shadow.without)[0] - shadow.hidden
            shadow.extra -= billed.usage.context + hidden - self._last.context
            shadow.hidden += hidden
            return True
        shadow.extra -= sum(again.values(), Size()).at(request.family)
        return False

    def _own_compaction(self, shadow: _Shadow, billed: _BilledTurn) -> Money:
        """The summarising call that the shadow's client would have made before this turn, if any."""
        rates, idle = billed.rates, billed.idle_since(shadow.at) or 0
        hidden = billed.clearing(shadow.without)[0]
        context = billed.usage.context + shadow.extra + hidden
        shadow.window = _own_window(billed.turn) or shadow.window
        is_main = billed.turn.record.thread.kind is ThreadKind.MAIN
        own_ttl = _other(billed.effect_of(self._shadows[-1].without).ttl) or billed.cache.ttl
        idled = (
            is_main
            and own_ttl == shadow.ttl == "1h"
            and idle >= IDLE_SECONDS
            and shadow.cached >= IDLE_TOKENS
        )
        if context <= billed.usage.context or not (idled or context >= shadow.window):
            return 0
        warm = idled or not has_expired(idle, shadow.ttl)
        cost = (
            context * (rates.cache_read if warm else rates.write(shadow.ttl)) + _SIZES.summary * rates.output
        )
        shadow.extra = self._fixed + _SIZES.carried - billed.usage.context - hidden
        shadow.cached, shadow.skipped, shadow.lost = self._fixed, context, frozenset()
        shadow.cleared = billed.clearing(shadow.without)[1]
        shadow.at = (shadow.at or 0) + (IDLE_SECONDS if idled else idle)
        return cost

    def _request_cost(self, shadow: _Shadow, billed: _BilledTurn, undone: Effect) -> Money:
        usage, rates, real_ttl = billed.usage, billed.rates, billed.cache.ttl
        hidden, cleared = billed.clearing(shadow.without)
        if cleared > shadow.cleared:
            shadow.lost |= _result_names(billed.turn.request.history, cleared)
        shadow.cleared = cleared
        if not usage.cached:
            shadow.hidden, shadow.skipped = hidden, 0
            return billed.cost + (shadow.extra + hidden + undone.head_tokens) * rates.input
        ttl, cached = _other(undone.ttl) or real_ttl, max(usage.cached + shadow.extra + hidden, 0)
        read = max(min(self._read(shadow, billed, hidden), cached), 0)
        shadow.hidden, shadow.cached, shadow.ttl, shadow.skipped = hidden, cached, ttl, 0
        shadow.at = billed.turn.record.started
        # Tools come first, so whatever reads anything reads them.
        tools = undone.head_tokens * (rates.cache_read if read else rates.write(ttl))
        writes = (cached - read) * rates.write(ttl) - usage.cache_write * rates.write(real_ttl)
        return billed.cost + (read - usage.cache_read) * rates.cache_read + writes + tools

    def _read(self, shadow: _Shadow, billed: _BilledTurn, hidden: int) -> int:
        """The tokens that the shadow reads from its cache. A real miss that no lever explains is its too."""
        real, cache, read = self._real, billed.cache, billed.usage.cache_read
        hit = cache.label is CacheLabel.HIT
        if shadow.at is None and not shadow.cached:  # a resumed or forked thread has its set from before
            return read + hidden * hit
        really_expired = not hit and has_expired(billed.idle_since(real.at), real.ttl)
        outlived = hit and not cache.kept_alive and (shadow.ttl, shadow.at) == (real.ttl, real.at)
        if has_expired(billed.idle_since(shadow.at), shadow.ttl) and not outlived:
            return read if really_expired else min(cache.shared, read)
        if billed.restarts and not shadow.skipped:
            return read
        if hit and not shadow.skipped:
            return read + shadow.cached - real.cached + hidden - shadow.hidden
        return shadow.cached if shadow.skipped or really_expired or hidden != shadow.hidden else read


def _would_not_compact(shadow: _Shadow, billed: _BilledTurn, undone: Effect, ttl: Ttl | None) -> bool:
    """Whether a summarising call is the levers' doing, directly or not."""
    armed = (
        (ttl, shadow.ttl) == ("1h", "5m")
        and _is_idling(shadow, billed)
        and billed.usage.context >= IDLE_TOKENS
    )
    already_has = shadow.extra + shadow.hidden < 0 and billed.usage.context >= shadow.window
    return undone.compact or armed or already_has


def _is_idling(shadow: _Shadow, billed: _BilledTurn) -> bool:
    """Whether a summarising call is the client's idle one, which only the 1h cache brings."""
    idle = billed.idle_since(shadow.at) or 0
    return idle >= IDLE_SECONDS - _CLOCK_SLACK and not has_expired(idle, "1h")


def _other(ttl: Ttl | None) -> Ttl | None:
    """The client's own lifetime, on a turn where a lever gave it `ttl`."""
    return ttl and ("5m" if ttl == "1h" else "1h")


def _own_window(turn: Turn) -> int:
    effects = (each.effect for each in turn.record.decision.levers if each.effect)
    return max((effect.memo.get("own_window", 0) for effect in effects), default=0)


def _instruction_size(history: History) -> Size:
    """The size of the text with which a summarising call ends."""
    last = next((prefix.message for prefix in history.prefixes() if prefix.message.role == "user"), None)
    return last.blocks[-1].size if last and last.blocks and last.blocks[-1].type == "text" else Size()


def _result_names(history: History, oldest: int | None = None) -> frozenset[str]:
    """The results that are lost if the `oldest` go, or all of them."""
    names = [name for name, _ in _named_results(history)]
    return frozenset(names[:oldest]).difference([""], names[oldest:] if oldest else ())


def _named_results(history: History, *, newest: bool = False) -> Iterator[tuple[str, Size]]:
    """Tool results, each by the file that it read or else by its content. `newest` follow the last reply."""
    new = sum(1 for _ in takewhile(lambda prefix: prefix.message.role != "assistant", history.prefixes()))
    files: dict[str, str] = {}
    for prefix in history.since(history.depth - new - 1 if newest else 0):
        for block in prefix.message.blocks:
            if block.call and block.call.name == "Read":
                files[block.call.id] = block.call.subject
            elif result := block.result:
                is_large = result.size.modern >= _LEAST_REREAD_TOKENS
                yield files.get(result.call_id, result.digest if is_large else ""), block.size
