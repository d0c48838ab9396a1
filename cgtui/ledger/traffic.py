"""A trace made ready for the simulator: each step with its price, and with what its bill shows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from cachetools import FIFOCache
from msgspec.structs import replace

from cgtui.model.cache.expiry import has_expired
from cgtui.model.cache.models import left_cached
from cgtui.model.client import IDLE_SECONDS, CompactionSizes, has_shrunk
from cgtui.model.money.prices import PriceBook, plain_name
from cgtui.model.money.rates import Money, Rates
from cgtui.model.trace import Step, Trace
from cgtui.model.wire.message import Ttl
from cgtui.model.wire.threads import UNLOGGED, ThreadKind
from cgtui.model.wire.tokens import Family, family_of
from cgtui.model.wire.usage import TIERS, Usage, single_pass

_USUAL = CompactionSizes()
_USUAL_COUNTS_AS = 4  # compactions, beside those that a session's client made by itself
REREADING_STEPS = 40  # after a compaction
_DRIFT = 1.1  # growth up to this many times the usual is not taken for re-reading
_LARGEST_HEAD = 60_000  # tokens; a first request that reads more has resumed a warm conversation
_CLOCK_SLACK = 240  # seconds by which the client's idle timer may seem early
_TOKENS_PER_CLASSIC_TOKEN = {Family.CLASSIC: 1.0, Family.MODERN: 1.3}
_THREADS_HELD = 256

CacheClock = tuple[float, Ttl | None]  # when a thread's cache was last used, and its lifetime


@dataclass(slots=True, eq=False)
class PricedStep:
    """A step with its real bill. Token counts are those of the model that it is priced for."""

    index: int
    step: Step
    model: str
    usage: Usage
    now: float
    priced_at: float | None
    rates: Rates | None  # None for an unpriced model
    cost: Money
    tiered: bool  # its rates depend on the size of its prompt
    prompt: int
    cached: int
    # What cgtui took out of it.
    hidden: int
    head_tokens: int
    removed: int
    own_ttl: Ttl | None  # what the client asked for
    own_window: int = 0  # where the client compacts by itself; 0 if unknown
    follows: int | None = None
    clock: CacheClock | None = None
    warm: bool = True  # its cache had not expired
    intact: bool = False  # the client changed neither the model, the tools nor the system prompt
    rewritten: bool = False  # cgtui changed the history that it follows
    fixed: int = 0  # tokens of its thread's fixed prompt
    head: int = 0  # tokens that can still be read once the messages have changed
    shared: int = 0  # tokens that can still be read after an expiry, as other sessions keep them warm
    reread: int = 0  # tokens by which it grew only because history was lost
    lookups: float = 0  # requests that it stands for which were made only for that reason
    is_idle_call: bool = False  # a summarising call that the client's idle timer set off
    before_our_call: bool = False  # a lever had the client compact right after it
    overestimate: float = 0  # of the client's totals: the share of the estimates before it that they disprove

    @property
    def is_our_call(self) -> bool:
        return any(action.compacted for action in self.step.actions)


@dataclass(slots=True)
class RecordedCompaction:
    """The sizes of a compaction that really happened, as far as the steps so far show them."""

    ours: bool
    summary: int | None  # None if the call was not logged
    kept: int
    usual_growth: float  # of its thread's context per request, until then
    steps: int = 0
    recognised: int = 0  # tokens of results that were seen to be read again
    lookups: int = 0  # requests that did nothing else
    excess: float = 0  # growth beyond the usual, besides those results
    unrecognised: int = 0  # the part of `excess` that counts as re-reading


@dataclass(slots=True)
class _RecordedThread:
    last: PricedStep | None = None
    call: PricedStep | None = None  # a summarising call since then
    clock: CacheClock | None = None
    fixed: int = 0
    head: int = 0
    shared: int = 0
    own_window: int = 0
    growth: int = 0  # over `growing_steps`, which leave out those that follow a compaction
    growing_steps: int = 0
    compaction: RecordedCompaction | None = None


class Traffic:
    """Prices one session's steps, in order. `as_model` stands in for the models that led it."""

    def __init__(self, prices: PriceBook, as_model: str | None = None, memory: int | None = None) -> None:
        self.prices = prices
        self.steps: dict[int, PricedStep] = {}  # by index: all of them, or the last `memory`
        self.compactions: list[RecordedCompaction] = []
        self.recorded: Money = 0  # what was really paid, on the models that were really used
        self.unpriced: set[str] = set()
        self._as_model, self._memory, self._count, self._now = as_model, memory, 0, 0.0
        self._leading: set[str] = set()
        self._estimates = Counter[str]()  # of unlogged summarising calls since the client's totals, by model
        self._threads = FIFOCache[str, _RecordedThread](_THREADS_HELD)
        self._rates: dict[tuple[object, ...], tuple[Rates | None, bool]] = {}

    @classmethod
    def of(cls, trace: Trace, prices: PriceBook, as_model: str | None = None) -> "Traffic":
        traffic = cls(prices, as_model)
        traffic._leading = {step.model for step in trace.steps if step.thread.kind is ThreadKind.MAIN}
        for step in trace.steps:
            traffic.add(step)
        return traffic

    @property
    def sizes(self) -> CompactionSizes:
        """What a further compaction of this session is taken to cost.

        Where levers have compacted it, that is the mean of those, so that moving one compares like with
        like. Otherwise it is the measured means, with the client's own compactions counted in.
        """
        ours = [each for each in self.compactions if each.ours]
        own = ours or self.compactions
        settled = ours or [each for each in own if each.steps >= REREADING_STEPS]

        def mean(usual: float, measured: Iterable[float]) -> float:
            return fmean([*measured, *([] if ours else [usual] * _USUAL_COUNTS_AS)] or [usual])

        return CompactionSizes(
            round(mean(_USUAL.summary, (each.summary for each in own if each.summary is not None))),
            round(mean(_USUAL.kept, (each.kept for each in own))),
            round(mean(_USUAL.reread, (each.recognised + each.unrecognised for each in settled))),
            mean(_USUAL.lookups, (each.lookups + _lookups_for(each.unrecognised) for each in settled)),
        )

    def add(self, step: Step) -> PricedStep:
        thread = self._threads.get(step.thread.id)
        if thread is None:
            thread = self._threads[step.thread.id] = _RecordedThread()
        self._now = step.at or self._now
        priced = self.steps[self._count] = self._priced(step, thread)
        if self._memory:
            self.steps.pop(self._count - self._memory, None)
        self._count += 1
        self._link(priced, thread)
        self._settle_estimates(priced)
        if step.thread.kind.advances:
            self._learn_prompt(priced, thread)
            self._learn_rereading(priced, thread)
            thread.last, thread.call = priced, None
        elif step.thread.kind is ThreadKind.COMPACTION:
            thread.call = priced
            if last := thread.last:
                idle = priced.now - last.now
                priced.is_idle_call = (
                    last.step.ttl == "1h" and priced.warm and idle >= IDLE_SECONDS - _CLOCK_SLACK
                )
                last.before_our_call = priced.is_our_call and not priced.is_idle_call
        priced.fixed, priced.shared = thread.fixed, thread.shared
        priced.head = thread.head or min(step.head or thread.fixed, thread.fixed or step.head)
        if priced.cached:
            thread.clock = renewed(None if step.thread.kind.advances else thread.clock, priced.now, step.ttl)
        return priced

    def cost(self, step: PricedStep, usage: Usage) -> Money:
        """What a step costs with other counts of prompt tokens."""
        real, rates = step.usage, step.rates
        if rates is None:
            return step.cost
        if step.tiered:
            return self.prices.cost(step.model, usage, step.priced_at) or 0
        return (
            step.cost
            + (usage.input - real.input) * rates.input
            + (usage.cache_read - real.cache_read) * rates.cache_read
            + (usage.cache_write_5m - real.cache_write_5m) * rates.cache_write_5m
            + (usage.cache_write_1h - real.cache_write_1h) * rates.cache_write_1h
        )

    def _priced(self, step: Step, thread: _RecordedThread) -> PricedStep:
        model, at, scale = step.model, step.at, 1.0
        usage = single_pass(step.usage) if step.usage else self._unlogged_call(thread)
        rates, tiered, cost = self._price(model, usage, at)
        if step.usage and not step.copied:
            self.recorded += cost
        if self._as_model and model in self._leading and model != self._as_model:
            scale = token_scale(model, self._as_model)
            model, at, usage = self._as_model, None, scaled_usage(usage, scale) if step.usage else usage
            rates, tiered, cost = self._price(model, usage, at)
        if rates is None:
            self.unpriced.add(model)
        hidden = head_tokens = 0
        own_ttl = step.own_ttl if step.actions else step.ttl
        for action in step.actions:
            hidden += round(action.hidden_tokens * scale)
            head_tokens += round(action.head_tokens * scale)
            thread.own_window = action.own_window or thread.own_window
        cached, removed = left_cached(model, usage), round(step.removed * scale)
        return PricedStep(
            *(
                self._count,
                step,
                model,
                usage,
                self._now,
                at,
                rates,
                cost,
                tiered,
                usage.prompt,
                cached,
            ),
            *(hidden, head_tokens, removed, own_ttl, thread.own_window),
            reread=round(step.reread * scale),
        )

    def _price(self, model: str, usage: Usage, at: float | None) -> tuple[Rates | None, bool, Money]:
        """The rates, whether they depend on the prompt's size, and the cost."""
        key = model, at and at // 86_400, usage.fast, usage.us_only, usage.batch, usage.free
        if key not in self._rates:
            small, large = (
                self.prices.rates(model, at, replace(usage, last_step_prompt=n)) for n in (1, 10**9)
            )
            self._rates[key] = small, small != large
        rates, tiered = self._rates[key]
        if rates and not (tiered or usage.extra_steps or usage.web_searches):
            return rates, tiered, rates.cost(usage)
        return self.prices.rates(model, at, usage), tiered, self.prices.cost(model, usage, at) or 0

    def _unlogged_call(self, thread: _RecordedThread) -> Usage:
        last = thread.last.usage if thread.last else Usage()
        expired = thread.clock and has_expired(self._now - thread.clock[0], thread.clock[1])
        read = thread.shared if expired else last.cached
        return Usage(0, read, max(last.context + last.output - read, 0), output=_USUAL.summary)

    def _settle_estimates(self, priced: PricedStep) -> None:
        """The client's totals hold the real bill of the calls that were estimated, which must count once."""
        if priced.step.usage is None:
            self._estimates[plain_name(priced.model)] += priced.cost
        elif priced.step.thread == UNLOGGED and (
            estimates := self._estimates.pop(plain_name(priced.model), 0)
        ):
            priced.overestimate = max(1 - priced.cost / estimates, 0)
            priced.cost -= estimates

    def _link(self, priced: PricedStep, thread: _RecordedThread) -> None:
        step, last = priced.step, thread.last
        before = None if step.follows is None else self.steps.get(step.follows)
        # Where a capture leaves the text out, a prompt that has not shrunk is the thread's next.
        goes_on = last and (step.usage is None or (priced.prompt >= last.prompt and not thread.call))
        if before is None and goes_on:
            before = last
        priced.clock = thread.clock
        if before:
            priced.follows = before.index
            priced.intact = before.step.model == step.model and not step.head_changed
            priced.rewritten = step.swept or priced.hidden != before.hidden
        if thread.clock and has_expired(priced.now - thread.clock[0], thread.clock[1]):
            priced.warm = bool(before and priced.usage.cache_read > max(before.cached * 0.9, thread.fixed))

    def _learn_prompt(self, priced: PricedStep, thread: _RecordedThread) -> None:
        """Learn from a thread's bills how large its fixed prompt is, and what a miss still reads of it."""
        step, read = priced.step, priced.usage.cache_read
        thread.fixed = min(thread.fixed or step.fixed or priced.prompt, priced.prompt)
        if read > min(step.head * 1.1 or _LARGEST_HEAD, thread.fixed):
            return
        if thread.last is None or not priced.warm:
            thread.shared = read
        if priced.follows is None or read < self.steps.get(priced.follows, priced).cached:
            thread.head = max(thread.head, read)

    def _learn_rereading(self, priced: PricedStep, thread: _RecordedThread) -> None:
        """Only about half of what an agent reads again can be recognised. The rest shows as faster growth."""
        last, call, compaction = thread.last, thread.call, thread.compaction
        if last is None:
            return
        if priced.follows is None:
            thread.compaction = None
            if call or has_shrunk(last.prompt, priced.prompt, thread.fixed):
                thread.compaction = RecordedCompaction(
                    ours=bool(call and call.is_our_call),
                    summary=call.usage.output if call and call.step.usage else None,
                    kept=priced.prompt - thread.fixed,
                    usual_growth=thread.growth / max(thread.growing_steps, 1),
                )
                self.compactions.append(thread.compaction)
            return
        growth = max(priced.prompt + priced.hidden - last.prompt - last.hidden, 0)
        if priced.step.only_reread:
            priced.reread = growth
        if compaction is None or compaction.steps >= REREADING_STEPS:
            thread.growth, thread.growing_steps = thread.growth + growth, thread.growing_steps + 1
            return
        compaction.steps += 1
        compaction.recognised += priced.reread
        if priced.step.only_reread:
            compaction.lookups += 1
            return
        compaction.excess += growth - priced.reread - compaction.usual_growth * _DRIFT
        # The excess is noisy. Limits that lie as far above the usual as below it keep its mean true.
        unrecognised = round(max(min(compaction.excess, 2 * _USUAL.reread - compaction.recognised), 0))
        more, compaction.unrecognised = unrecognised - compaction.unrecognised, unrecognised
        if compaction.ours:
            priced.reread, priced.lookups = priced.reread + more, _lookups_for(more)


def renewed(clock: CacheClock | None, now: float, ttl: Ttl | None) -> CacheClock:
    """The clock after a request. One with a shorter mark does not shorten an entry that is still live."""
    is_long = clock and clock[1] == "1h" and not has_expired(now - clock[0], "1h")
    return now, "1h" if is_long else ttl


def _lookups_for(tokens: int) -> float:
    return _USUAL.lookups * tokens / _USUAL.reread


def token_scale(model: str, other: str) -> float:
    """How many of `other`'s tokens one of `model`'s comes to."""
    return _TOKENS_PER_CLASSIC_TOKEN[family_of(other)] / _TOKENS_PER_CLASSIC_TOKEN[family_of(model)]


def scaled_usage(usage: Usage, scale: float) -> Usage:
    """The usage under another tokenizer. An extra step on a model of its own keeps its counts."""
    if scale == 1:
        return usage
    counts = {name: round(getattr(usage, name) * scale) for name in (*TIERS, "last_step_prompt")}
    steps = tuple(step if step.model else scaled_usage(step, scale) for step in usage.extra_steps)
    return replace(usage, extra_steps=steps, **counts)
