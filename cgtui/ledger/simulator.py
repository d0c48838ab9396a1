"""The simulator: what a recorded session would have cost had the levers done otherwise.

It plays the client and the provider, step by step, and carries out each effect on the bill. A subclass
says which effects there are. Each request is billed as a difference from its real bill, so whatever the
effects do not explain, such as a miss with no visible cause, stays as it was. The agent is taken to do
the same work, apart from reading again what it has lost.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple, Self

from msgspec.structs import replace

from cgtui.ledger.traffic import CacheClock, PricedStep, Traffic, renewed
from cgtui.model.cache.expiry import has_expired
from cgtui.model.cache.models import caches_by_itself, left_cached
from cgtui.model.client import IDLE_SECONDS, IDLE_TOKENS, LARGEST_WINDOW, ClientSetup, CompactionSizes
from cgtui.model.money.prices import plain_name
from cgtui.model.money.rates import Money
from cgtui.model.session.levers import ThreadState
from cgtui.model.wire.message import Ttl
from cgtui.model.wire.threads import UNLOGGED, ThreadKind
from cgtui.model.wire.usage import Usage

# What hiding old results is assumed to cost: a share of them is read again, in a few more requests.
HIDDEN_REREAD_SHARE, _HIDDEN_LOOKUPS = 0.15, 2
_NEW_THREAD = ThreadState()


class Sent(NamedTuple):
    """The effects on one request. Token counts are of the whole request, and not only of what is new."""

    ttl: Ttl | None
    hidden: int = 0  # left out by the provider
    head_tokens: int = 0  # of tools that the client left out
    removed: int = 0  # by components and sweeps
    swept: bool = False  # a sweep changed the history that it follows
    split: bool = True  # its system prompt is split, if it was when recorded
    idle_tokens: int | None = None  # the least context that the client compacts in a pause after it
    calls: Money = 0  # what cgtui's own model calls for it cost


class Ping(NamedTuple):
    """A request that only renews the cache."""

    at: float
    ttl: Ttl | None
    cost: Money


@dataclass(slots=True)
class Simulated:
    """A step as it was sent and billed in the simulation."""

    step: PricedStep
    sent: Sent
    usage: Usage
    cached: int
    extra: int  # tokens by which the client's history is longer than the recorded one
    spared: bool  # it did not lose the history that the recorded agent lost
    state: ThreadState = _NEW_THREAD  # what the levers remember afterwards, where they are asked


@dataclass(slots=True)
class SimulatedThread:
    """One thread of the simulation, between two steps."""

    last: Simulated | None = None
    clock: CacheClock | None = None
    waiting: bool = False  # the pause since `last` has yet to be billed
    summarised: bool = False  # the simulated client has compacted since `last`
    skipped: int = 0  # the context at which only the recorded client has compacted since `last`
    skipped_at: float | None = None  # when the recorded agent began to wait for that

    def is_cold(self, now: float, margin: float = 0) -> bool:
        return self.clock is not None and has_expired(now - self.clock[0], self.clock[1], margin)


class Simulator(ABC):
    """Bills one session's steps, in order. `client` has the settings that differ from the recording."""

    def __init__(self, traffic: Traffic, client: ClientSetup, sizes: CompactionSizes) -> None:
        self.traffic, self.client, self.sizes = traffic, client, sizes
        self.threads: dict[str, SimulatedThread] = {}
        self.simulated: dict[int, Simulated] = {}  # by index
        self.compactions = self.pings = 0
        self._spared = Counter[str]()  # the part of `Traffic`'s open estimates that is of calls not made here

    @abstractmethod
    def compacts(self, step: PricedStep, before: Simulated, context: int) -> bool:
        """Whether a lever has the client compact before this request, or make this summarising call."""

    @abstractmethod
    def send(self, step: PricedStep, before: Simulated | None, context: int, compacted: bool) -> Sent:
        """The effects on a request. `compacted` says that the simulation has just added a compaction."""

    @abstractmethod
    def pings_in(self, last: Simulated, until: float) -> Iterator[Ping]:
        """The pings of the pause after a step, besides any recorded ones."""

    def repeats_pings(self) -> bool:
        """Whether the recorded pings are sent too."""
        return False

    def billed(self, simulated: Simulated) -> None:  # noqa: B027
        """Called with the outcome of each request that `send` was asked about."""

    def fork(self) -> Self:
        """A simulation that goes on independently from here."""
        fork = copy(self)
        fork.threads = {name: copy(thread) for name, thread in self.threads.items()}
        fork.simulated, fork._spared = dict(self.simulated), self._spared.copy()
        return fork

    def bill(self, step: PricedStep) -> Money:
        """What a step costs, with the pause and the compaction before it."""
        name, kind = step.step.thread.id, step.step.thread.kind
        thread = self.threads.get(name) or self.threads.setdefault(name, SimulatedThread())
        if kind is ThreadKind.MAIN or kind is ThreadKind.SUBAGENT:
            return self.pause(thread, step.now, step.step.copied) + self._turn(step, thread)
        if kind is ThreadKind.COMPACTION:
            return self._recorded_call(step, thread)
        if kind is ThreadKind.PING and not self.repeats_pings():
            return 0
        if step.step.thread == UNLOGGED:
            return step.cost + round(step.overestimate * self._spared.pop(plain_name(step.model), 0))
        return self._aside(step, thread)

    def pause(self, thread: SimulatedThread, until: float, copied: bool, may_idle: bool = True) -> Money:
        """What happens while a thread waits: the client's idle compaction, or else pings."""
        last, waiting, thread.waiting = thread.last, thread.waiting, False
        if not (waiting and last and (rates := last.step.rates)) or until - last.step.now < 60:
            return 0
        cost, counts = 0, not (copied or last.step.step.copied)
        if may_idle and until - last.step.now >= IDLE_SECONDS and self._idles(last):
            new = last.usage.input + last.usage.output
            cost = (
                last.cached * rates.cache_read
                + new * rates.cache_write_5m
                + self.sizes.summary * rates.output
            )
            thread.clock, thread.summarised = (last.step.now + IDLE_SECONDS, "1h"), True
            self.compactions += counts
        else:
            for ping in self.pings_in(last, until):
                thread.clock, cost = (ping.at, ping.ttl), cost + ping.cost
                self.pings += counts
        return cost if counts else 0  # the session that a step was copied from pays for the pause after it

    def _idles(self, last: Simulated) -> bool:
        step = last.step
        if last.sent.ttl != "1h" or step.step.tool_open or step.step.thread.kind is not ThreadKind.MAIN:
            return False
        least = last.sent.idle_tokens or self.client.idle_tokens
        if least is None and step.step.ttl == "1h" and step.prompt >= IDLE_TOKENS:
            return False  # the recorded client had its chance, and did not
        return last.usage.prompt + last.usage.output >= (least or IDLE_TOKENS)

    def _turn(self, step: PricedStep, thread: SimulatedThread) -> Money:
        before, skipped = self._followed(step), thread.skipped if step.follows is None else 0
        if thread.clock and thread.skipped_at is not None:
            thread.clock = thread.clock[0] + step.now - thread.skipped_at, thread.clock[1]
        compacted, thread.summarised, thread.skipped, thread.skipped_at = thread.summarised, False, 0, None
        if skipped:
            before, extra, spared, cost = thread.last, skipped + step.step.unsummarised - step.prompt, True, 0
        elif before:
            spared = before.spared or before.sent.hidden < before.step.hidden
            extra, cost = _inherited(before, step) - (step.reread if spared else 0), 0
            if spared and step.step.only_reread and not compacted:
                return self._left_out(step, thread, before, extra)
        else:
            extra, spared, cost, compacted = 0, False, 0, False
        context = step.prompt + extra + (_undone(before.step, before.sent) if before and not skipped else 0)
        if (
            before
            and not compacted
            and (self.compacts(step, before, context) or self._is_full(step, context))
        ):
            cost, compacted = self._added_call(step, thread, before, context), True
        if compacted:
            context = min(step.fixed + self.sizes.carried, context)
        sent = self.send(step, before, context, compacted)
        rate = step.rates.cache_read if step.rates else 0
        if compacted:
            extra = context - step.prompt - _undone(step, sent)
            cost += round(self.sizes.lookups * context * rate)
        elif before and sent.hidden > before.sent.hidden and not step.rewritten:
            reread = min(round((sent.hidden - before.sent.hidden) * HIDDEN_REREAD_SHARE), self.sizes.reread)
            extra += reread
            cost += _HIDDEN_LOOKUPS * (context - sent.hidden + before.sent.hidden) * rate if reread else 0
        if spared and step.lookups:
            cost -= round(step.lookups * context * rate)
        prompt = step.prompt + extra + _undone(step, sent)
        usage = _metered(step, thread, before, sent, prompt, restarted=compacted, skipped=bool(skipped))
        cached = left_cached(step.model, usage)
        thread.last = self.simulated[step.index] = Simulated(step, sent, usage, cached, extra, spared)
        thread.waiting = True
        if step.cached:
            thread.clock = step.now, sent.ttl
        self.billed(thread.last)
        return cost + self.traffic.cost(step, usage) + sent.calls

    def _followed(self, step: PricedStep) -> Simulated | None:
        return None if step.follows is None else self.simulated.get(step.follows)

    def _is_full(self, step: PricedStep, context: int) -> bool:
        """Whether the client compacts by itself. The recorded one did not, at the size that it had."""
        if self.client.window:
            return context >= max(self.client.window, step.fixed + 2 * self.sizes.carried)
        return context > step.prompt and context >= (step.own_window or LARGEST_WINDOW)

    def _left_out(self, step: PricedStep, thread: SimulatedThread, before: Simulated, extra: int) -> Money:
        """A request that only read again is not made. Its reply stands in for the one that asked for it."""
        thread.last = self.simulated[step.index] = Simulated(
            step, before.sent, before.usage, before.cached, extra, True, before.state
        )
        thread.clock, thread.waiting = (step.now, before.sent.ttl), True
        return (step.usage.output - before.step.usage.output) * (step.rates.output if step.rates else 0)

    def _added_call(
        self, step: PricedStep, thread: SimulatedThread, before: Simulated, context: int
    ) -> Money:
        """The cost of a summarising call. The client marks it for the 5m cache, whatever the thread's."""
        usage = _metered(step, thread, before, before.sent._replace(swept=False), context)
        call = replace(usage, cache_write_5m=usage.cache_write, cache_write_1h=0, output=self.sizes.summary)
        thread.clock = step.now, before.sent.ttl
        self.compactions += not step.step.copied
        return step.rates.cost(call) if step.rates else 0

    def _recorded_call(self, step: PricedStep, thread: SimulatedThread) -> Money:
        before = self._followed(step) or thread.last
        cost = 0 if step.is_idle_call else self.pause(thread, step.now, step.step.copied)
        if before is None:
            return cost + step.cost
        context = step.prompt + before.extra + _undone(before.step, before.sent)
        if thread.summarised or not self._is_repeated(step, before, context):
            thread.skipped = context - step.step.instructions
            thread.skipped_at = None if step.is_idle_call else step.now
            self._spared[plain_name(step.model)] += 0 if step.step.usage else step.cost
            return cost
        thread.waiting = False
        self.compactions += not step.step.copied
        return cost + self._aside(step, thread)

    def _is_repeated(self, step: PricedStep, before: Simulated, context: int) -> bool:
        """Whether the simulated client makes a recorded summarising call too."""
        ours = step.is_our_call
        if step.is_idle_call:
            is_large = context >= (self.client.idle_tokens or IDLE_TOKENS)
            is_due = self.compacts(step, before, context) if ours else context >= step.prompt
            return before.sent.ttl == "1h" and (is_large or is_due)
        if ours:
            return self.compacts(step, before, context) or self._is_full(step, context)
        return not (step.own_window and context < step.own_window <= step.prompt)

    def _aside(self, step: PricedStep, thread: SimulatedThread) -> Money:
        """The cost of a request that reads its thread's history, but from which the thread does not go on."""
        before = self._followed(step)
        if before is None:
            return step.cost
        # It has the effects of the step that it follows, but a lifetime of its own stays as it was.
        ttl = before.sent.ttl if step.step.ttl == before.step.step.ttl and step.step.usage else step.step.ttl
        prompt = step.prompt + before.extra + _undone(before.step, before.sent)
        usage = _metered(step, thread, before, before.sent._replace(ttl=ttl, swept=False), prompt)
        if step.cached:
            thread.clock = renewed(thread.clock, step.now, ttl)
        return self.traffic.cost(step, usage)


def _undone(step: PricedStep, sent: Sent) -> int:
    """The tokens that cgtui took out of the recorded request, less those that it takes out of this one."""
    return step.hidden + step.head_tokens + step.removed - sent.hidden - sent.head_tokens - sent.removed


def _inherited(before: Simulated, step: PricedStep) -> int:
    """Where the recorded context shrank, part of what went had already been summarised in the simulation."""
    if before.extra >= 0 or step.prompt >= before.step.prompt or step.rewritten:
        return before.extra
    return max(before.extra * step.prompt // before.step.prompt, step.fixed - step.prompt)


def _metered(
    step: PricedStep,
    thread: SimulatedThread,
    before: Simulated | None,
    sent: Sent,
    prompt: int,
    restarted: bool = False,
    skipped: bool = False,
) -> Usage:
    """The provider's bill for a step that is sent with `prompt` tokens."""
    real, prompt = step.usage, max(prompt, 0)
    if not step.cached:
        return replace(real, input=prompt)
    read = _read(step, thread, before, sent, restarted, skipped) - (0 if sent.split else step.step.split_gain)
    read = max(min(read, prompt), 0)
    # What changes is in the messages, which are plain input unless they are written to the cache.
    writes = sent.ttl or (real.cache_write and caches_by_itself(step.model))
    plain = min(real.input, prompt - read) if writes else max(prompt - read - real.cache_write, 0)
    write = prompt - read - plain
    if sent.ttl != step.step.ttl:
        long = write if sent.ttl == "1h" else 0
    else:
        long = max(write - real.cache_write_5m, 0) if sent.ttl == "1h" else min(real.cache_write_1h, write)
    return replace(real, input=plain, cache_read=read, cache_write_5m=write - long, cache_write_1h=long)


def _read(
    step: PricedStep,
    thread: SimulatedThread,
    before: Simulated | None,
    sent: Sent,
    restarted: bool,
    skipped: bool,
) -> int:
    """The tokens that a step reads from the cache."""
    real, tools = step.usage.cache_read, step.head_tokens - sent.head_tokens
    warm = step.warm if thread.clock == step.clock else not thread.is_cold(step.now)
    if not warm:
        real = min(real, step.shared) if step.warm else real
    elif before is None:
        if real > step.head and thread.last is None:
            return real + _undone(step, sent)  # it resumes a warm conversation, which had the same effects
        real = real if step.warm else max(real, step.head)
    elif skipped and not restarted:
        return before.cached
    elif restarted or sent.swept or sent.hidden != before.sent.hidden:
        if restarted or not (step.rewritten and step.warm):
            real = min(real, step.head) if step.warm else step.head
    elif step.intact and (step.rewritten or not step.warm):
        return before.cached  # the recorded miss had a cause that the simulation does not have
    elif real > step.head or real >= before.step.cached:
        # It reads the same share of its messages as it really did: all, or a part.
        messages = before.step.cached - step.head
        share = min((real - step.head) / messages, 1) if messages > 0 else 1
        return real + tools + round(share * (before.cached - before.step.cached - tools))
    return real and real + tools  # tools come first, so whatever reads anything reads them
