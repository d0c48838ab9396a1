"""A session made ready to be billed again: each request, its real bill, and what that bill shows.

Estimates and the cache model only ever give differences. Whatever they do not explain, such as
the prompt that a transcript leaves out or a miss with no visible cause, stays as it was billed.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

from msgspec import structs

from cgtui.cache.passes import single_pass
from cgtui.cache.prompt_cache import PromptCache
from cgtui.engine.session import Session, Turn
from cgtui.engine.view import SessionForms
from cgtui.money.listed import plain_name
from cgtui.money.prices import PriceBook
from cgtui.money.rates import Money, Rates
from cgtui.replay.forwarding import Forwarder
from cgtui.wire.jsontext import dumps
from cgtui.wire.message import TTL_SECONDS, Block, Message, Ttl
from cgtui.wire.request import Request
from cgtui.wire.threads import Kind
from cgtui.wire.tokens import Size, family_of
from cgtui.wire.usage import TIERS, Usage

_SLACK = 1.1  # how far an estimate of the tools and system may fall short of their bill


@dataclass(slots=True, eq=False, repr=False)  # a repr would follow every link, at exponential cost
class Step:
    """One billed request of the client's."""

    position: int  # in its session
    turn: Turn
    request: Request  # with a stand-in for tools and system that were not recorded
    usage: Usage
    now: float
    priced_at: float | None
    rates: Rates | None
    cost: Money
    warm: bool = False  # by the clock alone
    restored: int = 0  # tokens that cgtui removed when it was recorded
    head: int = 0  # what can still be read once the messages have changed
    smallest: int = 0  # the thread's smallest prompt
    follows: "Step | None" = None  # the one whose conversation it continues
    modelled: "Step | None" = None  # the one that it reads its messages from, if nothing expires
    source: "Step | None" = None  # the same, mended where the bill shows a read that the model does not
    untouched_source: "Step | None" = None  # the same, had cgtui changed nothing

    @property
    def untouched(self) -> int:
        """The context as the client sent it."""
        return self.usage.context + self.restored

    @property
    def split_gain(self) -> int:
        """How many more tokens it read because `cachesplit` was on when it was recorded."""
        decision = self.turn.record.decision
        gain = max(decision.split_gain - max(decision.split_gain_ends - self.usage.cache_read, 0), 0)
        return gain - min(decision.split_loss, self.usage.cache_write)


class Sources:
    """Asks the cache model which earlier request each one reads its messages from.

    Its clock stands still. Expiry is applied afterwards, where the real bill can have the last word.
    """

    def __init__(self) -> None:
        self._cache = PromptCache()
        self._steps: dict[str | None, Step] = {}

    def modelled(self, step: Step, request: Request) -> Step | None:
        name = str(step.position)
        self._steps[name] = step
        usage, read_from = self._cache.bill(request, now=0, name=name)
        return self._steps[read_from] if usage.cache_read > request.head_size.at(request.family) else None

    def of(self, step: Step, request: Request, rewritten: bool = False) -> Step | None:
        """For `request` sent in place of the step's own. Where the model sees no change, there is none."""
        modelled = self.modelled(step, request)
        return step.source if modelled is step.modelled and not (modelled is None and rewritten) else modelled


def day_of(moment: float) -> int:
    """For the daily caps. It is in UTC, so that a replay gives the same figures anywhere."""
    return int(moment // 86_400)


class Clock:
    """When each thread's cache was last used."""

    def __init__(self) -> None:
        self._expiry: dict[str, float] = {}

    def is_warm(self, thread: str, now: float) -> bool:
        return now < self._expiry.get(thread, now + 1)

    def use(self, thread: str, now: float, ttl: Ttl | None) -> None:
        if ttl:
            self._expiry[thread] = now + TTL_SECONDS[ttl]


class Traffic:
    def __init__(self, session: Session, prices: PriceBook, as_model: str | None = None) -> None:
        self.session, self.prices = session, prices
        self.steps: list[Step] = []
        self.recorded: Money = 0
        self.unpriced: set[str] = set()
        self._read(as_model)
        threads = defaultdict(list)
        for step in self.steps:
            threads[step.turn.record.thread.id].append(step)
        for steps in threads.values():
            _stand_in_for_head(steps)
        self._link()
        for steps in threads.values():
            _calibrate(steps)
        untouched = Sources() if any(step.turn.record.decision.sweeps for step in self.steps) else None
        for step in self.steps:
            step.untouched_source = untouched.of(step, step.request) if untouched else step.source

    def cost(self, step: Step, usage: Usage) -> Money:
        if usage == step.usage:
            return step.cost
        return self.prices.cost(step.turn.record.model, usage, step.priced_at) or 0

    def _read(self, as_model: str | None) -> None:
        clock, now = Clock(), 0.0
        scales = _scales(self.session, as_model) if as_model else {}
        for position, turn in enumerate(self.session.turns):
            record, request = turn.record, turn.request
            if record.usage is None:
                continue
            usage, now, at = single_pass(record.usage), record.started or now, record.started
            cost = self.prices.cost(record.model, usage, at) or 0
            self.recorded += cost
            if as_model and record.model in scales:
                usage, at = _scaled(usage, scales[record.model]), None
                request = replace(request, model=as_model)
                turn = Turn(structs.replace(record, model=as_model, usage=usage), request, turn.reply)
                cost = self.prices.cost(as_model, usage) or 0
            if (rates := self.prices.rates(turn.record.model, at, usage)) is None:
                self.unpriced.add(turn.record.model)
            if record.thread.kind is not Kind.PING:
                warm = clock.is_warm(record.thread.id, now)
                self.steps.append(Step(position, turn, request, usage, now, at, rates, cost, warm))
            clock.use(record.thread.id, now, request.ttl)

    def _link(self) -> None:
        sources, forms = Sources(), SessionForms(self.session)
        forwarders: dict[str, Forwarder] = defaultdict(Forwarder)
        ends: dict[str, Step] = {}
        for step in self.steps:
            request, thread = step.request, step.turn.record.thread
            sent = forwarders[thread.id].forward(request, forms.edits(step.turn))
            step.restored = request.tokens - sent.tokens
            step.modelled = sources.modelled(step, sent)
            lineages = (prefix.lineage for prefix in request.history.prefixes())
            step.follows = next(filter(None, map(ends.get, lineages)), None)
            if thread.kind.advances:
                ends[request.history.lineage] = step


def _scales(session: Session, model: str) -> dict[str, float]:
    """By how much `model` would change the token counts of each model that led the session."""
    sizes: dict[str, Size] = defaultdict(Size)
    for turn in session.turns:
        if turn.record.thread.kind is Kind.MAIN and plain_name(turn.record.model) != plain_name(model):
            sizes[turn.record.model] += turn.request.history.size
    return {
        name: max(size.at(family_of(model)), 1) / max(size.at(family_of(name)), 1)
        for name, size in sizes.items()
    }


def _scaled(usage: Usage, scale: float) -> Usage:
    """An extra step on a model of its own is not repriced, so it keeps its counts."""
    counts = {name: round(getattr(usage, name) * scale) for name in (*TIERS, "last_step_prompt")}
    steps = tuple(step if step.model else _scaled(step, scale) for step in usage.extra_steps)
    return structs.replace(usage, extra_steps=steps, **counts)


def _stand_in_for_head(steps: list[Step]) -> None:
    """A transcript's tools and system are whatever its smallest bill holds beyond its messages."""
    least = min(steps, key=lambda step: step.usage.context)
    tokens = max(least.usage.context - least.request.tokens, 0)
    text = f"The tools and system prompt of {least.turn.record.thread.id}."
    system = Message("system", dumps(text), (Block("text", text, Size(tokens, tokens), "1h"),))
    for step in steps:
        step.smallest = least.usage.context
        if not (step.request.tools.blocks or step.request.system.blocks) and step.request.ttl:
            step.request = replace(step.request, system=system)


def _calibrate(steps: list[Step]) -> None:
    """Learn from one thread's real misses how much they still read, and mend the model's blind spots."""
    seen = 0
    for step in steps:
        step.head = step.request.head_size.at(step.request.family)
        step.source = step.modelled
        read = step.usage.cache_read
        if read <= step.head * _SLACK and (step.source is None or read < step.source.usage.cached):
            seen = max(seen, read)
    previous = None
    for step in steps:
        if step.source is None and step.usage.cache_read > step.head * _SLACK:
            step.source = step.follows or previous
        step.head = seen or step.head
        previous = step
