"""What sessions cost, worked out from their facts, and grouped by time, project, model, agent or prompt."""

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, timedelta
from functools import lru_cache, partial
from operator import add
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from cgtui.history.catalog import Known
from cgtui.history.copies import Inherited
from cgtui.history.corpus import Corpus
from cgtui.history.places import Place
from cgtui.model.limits import LimitReading
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money
from cgtui.model.wire.usage import TIERS, Usage
from cgtui.paths import is_project
from cgtui.progress import OnProgress, no_progress

if TYPE_CHECKING:
    from cgtui.history.facts import SessionFacts

UNKNOWN = "unknown"
_CHARGE = struct.Struct("dId")
_QUARTER_HOUR = 900  # every time zone's days begin on one, so the index serves them all
_EARLIEST, _LATEST = 1.6e9, 1e11  # a clock that counts from the start of its capture tells no date


class Spent(Struct, array_like=True, gc=False):
    """Some requests, added up."""

    requests: int = 0
    spend: Money = 0
    tokens: tuple[int, ...] = (0,) * len(TIERS)
    unpriced: frozenset[str] = frozenset()  # models that `spend` leaves out
    incomplete: int = 0  # requests whose output is a lower bound

    @classmethod
    def of(cls, prices: PriceBook, model: str, usage: Usage | None, at: float | None) -> "Spent":
        """One request."""
        if usage is None:
            return cls(1)
        spend, unpriced = prices.charge(model, usage, at)
        return cls(1, spend, usage.totals, unpriced, int(usage.incomplete))

    @classmethod
    def sum(cls, parts: Iterable["Spent"]) -> "Spent":
        total = cls()
        for part in parts:
            total.add(part)
        return total

    def add(self, other: "Spent") -> None:
        self.requests += other.requests
        self.spend += other.spend
        self.tokens = tuple(map(add, self.tokens, other.tokens))
        self.incomplete += other.incomplete
        if other.unpriced:
            self.unpriced |= other.unpriced

    @property
    def cost(self) -> Money | None:
        """The spend, or None if it has nothing but unpriced models."""
        return None if self.unpriced and not self.spend else self.spend


class SessionSpend(NamedTuple):
    """A session's facts at some prices, without the requests that it copied."""

    title: str
    folder: str
    project: str
    parts: list[tuple[int | None, str, int, Spent]]  # by quarter of an hour, model, and prompt number
    prompts: dict[int, str]  # by number, from 1; their text goes with the transcript
    latest: float | None  # when its last reply ended
    largest_context: int  # these two are of the main thread
    compactions: int
    limits: list[LimitReading]
    subscription: bool  # a request is known to have been on a plan
    timeline: bytes  # `charges`, packed, since few sessions' are ever asked for
    skipped_lines: int
    first_skipped: str
    copied: int  # turns that a resume or a fork took from an earlier session, and that are counted there

    @property
    def total(self) -> Spent:
        return Spent.sum(part[-1] for part in self.parts)

    @property
    def charges(self) -> Iterator[tuple[float, int, float]]:
        """The time, the prompt's number and the spend of each request that has a time."""
        return _CHARGE.iter_unpack(self.timeline)

    def time_of(self, prompt: int) -> float | None:
        """When a prompt's first request was sent."""
        return min((at for at, number, _ in self.charges if number == prompt), default=None)


class BilledSession(NamedTuple):
    """A session, and what it cost."""

    known: Known
    spend: SessionSpend

    @property
    def place(self) -> Place:
        return self.known.place

    @property
    def id(self) -> str:
        return self.known.place.id


def billed_sessions(
    corpus: Corpus, prices: PriceBook, on_progress: OnProgress = no_progress, workers: int | None = None
) -> Iterator[BilledSession]:
    """What each session cost, with each request once."""
    corpus.known(on_progress, workers)
    return (
        BilledSession(*pair) for pair in corpus.map_facts(partial(spend_of, prices), "spend", repr(prices))
    )


def spend_of(prices: PriceBook, facts: "SessionFacts", inherited: Inherited) -> SessionSpend:
    requests = facts.billed(inherited)
    own = [each for each in requests if not each.step.copied]
    numbers = {prompt: number for number, prompt in enumerate(sorted({each.prompt for each in own}), 1)}
    parts: dict[tuple[int | None, str, int], Spent] = {}
    timeline = bytearray()
    for request in own:
        step = request.step
        spent = Spent.of(prices, step.model, step.usage, step.at)
        key = quarter_of(step.at), step.model, numbers[request.prompt]
        if key[0] is not None:
            timeline += _CHARGE.pack(step.at, key[-1], spent.spend)
        if key in parts:
            parts[key].add(spent)
        else:
            parts[key] = spent
    ends = (each.step.at + each.seconds for each in own if each.step.at and quarter_of(each.step.at))
    main = (each.step.usage for each in own if each.step.thread.kind == "main")
    copied_until = max((each.step.at or 0 for each in requests if each.step.copied), default=-1)
    return SessionSpend(
        facts.title,
        facts.folder,
        facts.project,
        [(*key, spent) for key, spent in parts.items()],
        {number: facts.prompts[prompt] for prompt, number in numbers.items() if prompt < len(facts.prompts)},
        latest=max(ends, default=None),
        largest_context=max((usage.context for usage in main if usage), default=0),
        compactions=sum(at > copied_until for at in facts.compactions),
        limits=facts.limits,
        subscription=any(each.step.subscription for each in own),
        timeline=bytes(timeline),
        skipped_lines=facts.skipped_lines if facts.first_skipped else 0,
        first_skipped=facts.first_skipped,
        copied=len(requests) - len(own),
    )


def quarter_of(at: float | None) -> int | None:
    return int(at // _QUARTER_HOUR) if at is not None and _EARLIEST < at < _LATEST else None


def day_of(quarter: int | None) -> date | None:
    """The local day of a quarter of an hour."""
    return None if quarter is None else date.fromtimestamp(quarter * _QUARTER_HOUR)


@lru_cache(maxsize=1024)
def monday_of(day: date) -> date:
    return day - timedelta(day.weekday())


class Part(NamedTuple):
    """The requests of one session that share a day, a model and a prompt."""

    session: BilledSession
    day: date | None
    model: str
    prompt: int

    def key(self, by: str) -> str:
        return str(GROUPINGS[by](self) or UNKNOWN)


GROUPINGS: dict[str, Callable[[Part], object]] = {
    "day": lambda part: part.day,
    "week": lambda part: part.day and monday_of(part.day),
    "month": lambda part: part.day and part.day.isoformat()[:7],
    "project": lambda part: part.session.spend.project,
    "model": lambda part: part.model,
    "agent": lambda part: part.session.place.agent,
    "session": lambda part: part.session.id,
    "prompt": lambda part: f"{part.session.id}#{part.prompt}",
}
BY_TIME = ("day", "week", "month")


class Selection(NamedTuple):
    """The requests to count. Both ends of the range of days are in it, and an empty field selects all."""

    since: date | None = None
    until: date | None = None
    project: str = ""  # its folder, or the last parts of that, in any case
    agent: str = ""
    keys: tuple[tuple[str, str], ...] = ()  # some of `GROUPINGS`, each with the one key that it must give

    def has(self, session: BilledSession) -> bool:
        return self.agent in ("", session.place.agent) and (
            not self.project or is_project(session.spend.project, self.project)
        )

    def has_day(self, day: date | None) -> bool:
        return (self.since or day) <= day <= (self.until or day) if day else not (self.since or self.until)

    def has_part(self, part: Part) -> bool:
        return all(part.key(by) == key for by, key in self.keys)


class SpendRow(NamedTuple):
    """One group of requests."""

    keys: tuple[str, ...]  # one for each grouping
    first: Part
    spent: Spent
    models: set[str]


class Spending:
    """Spend grouped by some of `GROUPINGS`. To drill into a row, group again with a narrower `selection`."""

    def __init__(
        self, sessions: Iterable[BilledSession], by: Sequence[str], selection: Selection | None = None
    ) -> None:
        self.by, self.selection = by, selection or Selection()
        self.total = Spent()
        self.sessions = self.skipped_lines = 0
        self.first_skipped = ""
        self.undated = 0  # requests that the range leaves out only because they have no time
        self._rows: dict[tuple[str, ...], SpendRow] = {}
        for session in sessions:
            self.sessions += 1
            if self.selection.has(session):
                self._add(session)

    def _add(self, session: BilledSession) -> None:
        self.skipped_lines += session.spend.skipped_lines
        self.first_skipped = self.first_skipped or session.spend.first_skipped
        for quarter, model, prompt, spent in session.spend.parts:
            part = Part(session, day := day_of(quarter), model, prompt)
            if not self.selection.has_day(day):
                self.undated += 0 if day else spent.requests
            elif not self.selection.keys or self.selection.has_part(part):
                keys = tuple(map(part.key, self.by))
                row = self._rows.get(keys) or self._rows.setdefault(
                    keys, SpendRow(keys, part, Spent(), set())
                )
                row.spent.add(spent)
                row.models.add(model)
                self.total.add(spent)

    @property
    def rows(self) -> list[SpendRow]:
        """Times in their order, and other keys with the most expensive first."""
        first_totals: dict[str, Money] = {}
        for row in self._rows.values():
            first_totals[row.keys[0]] = first_totals.get(row.keys[0], 0) + row.spent.spend

        def order(row: SpendRow) -> list[tuple[Money, str]]:
            costs = [first_totals[row.keys[0]], *[row.spent.spend] * (len(self.by) - 1)]
            return [
                (0 if by in BY_TIME else -cost, key)
                for by, cost, key in zip(self.by, costs, row.keys, strict=True)
            ]

        return sorted(self._rows.values(), key=order)
