"""A session made ready to be billed again: each request, its real bill, and what that bill shows.

Estimates only ever give differences. Whatever they do not explain, such as
the prompt that a transcript leaves out or a miss with no visible cause, stays as it was billed.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from msgspec import structs

from cgtui.engine.levers.clear import hidden_tokens
from cgtui.engine.levers.runner import combined, with_ttl
from cgtui.model.cache.expiry import has_expired
from cgtui.model.money.prices import PriceBook, plain_name
from cgtui.model.money.rates import Money, Rates
from cgtui.model.session.earlier import EarlierTurns, head_key
from cgtui.model.session.forms import SessionForms
from cgtui.model.session.session import Session, Turn
from cgtui.model.wire.jsontext import dumps
from cgtui.model.wire.message import Block, Message, Ttl
from cgtui.model.wire.request import Request
from cgtui.model.wire.threads import Thread, ThreadKind
from cgtui.model.wire.tokens import Size, family_of
from cgtui.model.wire.usage import TIERS, Usage, single_pass

_SLACK = 1.1  # how far an estimate of the tools and system may fall short of their bill


@dataclass(slots=True, eq=False, repr=False)  # a repr would follow every link, at exponential cost
class BilledRequest:
    """One billed request of the client's."""

    position: int | None  # in its session; None if another session is billed for it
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
    follows: "BilledRequest | None" = None  # the one whose conversation it continues
    source: "BilledRequest | None" = None  # the one that it reads its messages from, if nothing expires
    untouched_source: "BilledRequest | None" = None  # the same, had cgtui changed nothing
    thread: Thread = field(init=False)

    def __post_init__(self) -> None:
        self.thread = self.turn.record.thread

    @property
    def copied(self) -> bool:
        return self.position is None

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


def day_of(moment: float) -> int:
    """The day that a daily cap counts by. It is in UTC, so that a replay gives the same figures anywhere."""
    return int(moment // 86_400)


class CacheClock:
    """When each thread's cache was last used, and for how long."""

    def __init__(self) -> None:
        self._used: dict[str, tuple[float, Ttl]] = {}

    def idle(self, thread: str, now: float) -> float | None:
        return now - self._used[thread][0] if thread in self._used else None

    def is_warm(self, thread: str, now: float) -> bool:
        return thread not in self._used or not has_expired(self.idle(thread, now), self._used[thread][1])

    def use(self, thread: str, now: float, ttl: Ttl | None) -> None:
        if ttl:
            self._used[thread] = now, ttl


class Traffic:
    """One session's billed requests, led by those that it copied from the session that it resumes."""

    def __init__(self, session: Session, prices: PriceBook, as_model: str | None = None) -> None:
        self.session, self.prices = session, prices
        self.steps: list[BilledRequest] = []
        self.recorded: Money = 0
        self.unpriced: set[str] = set()
        self._read(as_model)
        threads = defaultdict(list)
        for step in self.steps:
            threads[step.thread.id].append(step)
        for steps in threads.values():
            _stand_in_for_head(steps)
        self._link()
        for steps in threads.values():
            _calibrate(steps)
        self.peak = max((step.untouched + step.usage.output for step in self.steps), default=0)

    def cost(self, step: BilledRequest, usage: Usage) -> Money:
        if usage == step.usage:
            return step.cost
        return self.prices.cost(step.turn.record.model, usage, step.priced_at) or 0

    def _read(self, as_model: str | None) -> None:
        clock, now = CacheClock(), 0.0
        scales = _scales(self.session, as_model) if as_model else {}
        copied = ((None, turn) for turn in self.session.copied)
        for position, turn in [*copied, *enumerate(self.session.turns)]:
            record, request = turn.record, with_ttl(turn.request, combined(turn.record.decision.levers))
            if record.usage is None:
                continue
            usage, now, at = single_pass(record.usage), record.started or now, record.started
            cost = self.prices.cost(record.model, usage, at) or 0
            self.recorded += 0 if position is None else cost
            if as_model and record.model in scales:
                usage, at = scaled_usage(usage, scales[record.model]), None
                request = replace(request, model=as_model)
                turn = Turn(structs.replace(record, model=as_model, usage=usage), request, turn.reply)
                cost = self.prices.cost(as_model, usage) or 0
            if (rates := self.prices.rates(turn.record.model, at, usage)) is None:
                self.unpriced.add(turn.record.model)
            if record.thread.kind is not ThreadKind.PING:
                warm = clock.is_warm(record.thread.id, now)
                self.steps.append(BilledRequest(position, turn, request, usage, now, at, rates, cost, warm))
            clock.use(record.thread.id, now, request.ttl)

    def _link(self) -> None:
        earlier, forms = EarlierTurns[BilledRequest](), SessionForms(self.session)
        for step in self.steps:
            step.restored = forms.tokens_removed(step.turn) + _cleared_by_us(step)
            before = step.follows = earlier.continued_by(step.turn)
            earlier.add(step.turn, step)
            if before and before.usage.cached and head_key(before.request) == head_key(step.request):
                step.untouched_source = before
                swept = before.turn.record.decision.sweeps != step.turn.record.decision.sweeps
                step.source = None if swept or _cleared_by_us(before) != _cleared_by_us(step) else before


def _cleared_by_us(step: BilledRequest) -> int:
    decisions = step.turn.record.decision.levers
    return sum(
        hidden_tokens(each.effect, step.usage)
        for each in decisions
        if each.effect and each.effect.hidden_tokens
    )


def _scales(session: Session, model: str) -> dict[str, float]:
    """By how much `model` would change the token counts of each model that led the session."""
    sizes: dict[str, Size] = defaultdict(Size)
    for turn in (*session.copied, *session.turns):
        if turn.record.thread.kind is ThreadKind.MAIN and plain_name(turn.record.model) != plain_name(model):
            sizes[turn.record.model] += turn.request.history.size
    return {
        name: max(size.at(family_of(model)), 1) / max(size.at(family_of(name)), 1)
        for name, size in sizes.items()
    }


def scaled_usage(usage: Usage, scale: float) -> Usage:
    """The usage under another tokenizer. An extra step on a model of its own keeps its counts."""
    counts = {name: round(getattr(usage, name) * scale) for name in (*TIERS, "last_step_prompt")}
    steps = tuple(step if step.model else scaled_usage(step, scale) for step in usage.extra_steps)
    return structs.replace(usage, extra_steps=steps, **counts)


def _stand_in_for_head(steps: list[BilledRequest]) -> None:
    """A transcript's tools and system are whatever its smallest bill holds beyond its messages."""
    least = min(steps, key=lambda step: step.usage.context)
    tokens = max(least.usage.context - least.request.tokens, 0)
    text = f"The tools and system prompt of {least.turn.record.thread.id}."
    system = Message("system", dumps(text), (Block("text", text, Size(tokens, tokens), "1h"),))
    for step in steps:
        step.smallest = least.usage.context
        if not (step.request.tools.blocks or step.request.system.blocks) and step.request.ttl:
            step.request = replace(step.request, system=system)


def _calibrate(steps: list[BilledRequest]) -> None:
    """Learn from one thread's bills what a miss still reads, and which reads its text does not explain."""
    seen = 0
    for step in steps:
        step.head = step.request.head_size.at(step.request.family)
        read = step.usage.cache_read
        if read <= step.head * _SLACK and (step.source is None or read < step.source.usage.cached):
            seen = max(seen, read)
    previous = None
    for step in steps:
        if step.source is None and step.usage.cache_read > step.head * _SLACK:
            step.source = step.untouched_source = step.follows or previous
        step.head = seen or step.head
        previous = step
