"""What many sessions cost, by time, project, model or session. It reads only their bills."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import date, timedelta
from functools import lru_cache, partial
from operator import add
from typing import NamedTuple

from msgspec import Struct

from cgtui.history.corpus import Corpus
from cgtui.history.files import SessionFiles
from cgtui.history.index import Index
from cgtui.history.load import Captured, Mapped
from cgtui.history.skim import Skimmer
from cgtui.model.money.prices import PriceBook, SizeTiers
from cgtui.model.money.rates import Money
from cgtui.model.session.session import Session
from cgtui.model.wire.threads import MAIN, Thread, ThreadKind
from cgtui.model.wire.usage import TIERS
from cgtui.progress import OnProgress, no_progress

UNKNOWN = "unknown"
_QUARTER_HOUR = 900  # every time zone's days begin on one, so the index serves them all
_EARLIEST, _LATEST = 1.6e9, 1e11  # a clock that counts from the start of its capture tells no date


class Spent(Struct, array_like=True, gc=False):
    """Some requests, added up."""

    requests: int = 0
    spend: Money = 0
    tokens: tuple[int, ...] = (0,) * len(TIERS)
    unpriced: frozenset[str] = frozenset()  # models that `spend` leaves out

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
        if other.unpriced:
            self.unpriced |= other.unpriced

    @property
    def cost(self) -> Money | None:
        """The spend, or None if it has nothing but unpriced models."""
        return None if self.unpriced and not self.spend else self.spend


class SessionBills(Struct):
    """What the index keeps of a session's bills."""

    parts: list[tuple[int | None, str, Spent]]  # by quarter of an hour, and model
    project: str
    latest: float | None  # when its last reply ended
    largest_context: int  # these two are of the main thread
    compactions: int
    limit: tuple[float, float] | None  # when a subscription's 5h limit was last reported, and the share used
    skipped_lines: int
    first_skipped: str
    copied: int  # turns that a resume or a fork took from an earlier session, and that are counted there


class BilledSession(NamedTuple):
    """A session's bills, and where it is kept."""

    stored: SessionFiles | Captured
    bills: SessionBills

    @property
    def id(self) -> str:
        return self.stored.id

    @property
    def project(self) -> str:
        return self.stored.project or self.bills.project


def billed_sessions(
    corpus: Corpus, prices: PriceBook, on_progress: OnProgress = no_progress, workers: int | None = None
) -> Iterator[BilledSession]:
    """The bills of each session, with each request once."""
    index = Index(corpus.home, "bills", Mapped[SessionBills], repr(prices))
    # The price tables take longer to import than one session does to read.
    listed = Index(corpus.home, "prices", dict[tuple[str, int], SizeTiers]).entry([], "list prices")
    prices.looked_up |= listed.value or {}
    for pair in corpus.pairs(partial(bills_of, prices), on_progress, workers, index, Skimmer(corpus.home)):
        yield BilledSession(*pair)
    if prices.looked_up != (listed.value or {}):
        listed.keep(dict(prices.looked_up))


def bills_of(prices: PriceBook, session: Session) -> SessionBills:
    records = [turn.record for turn in session.turns]
    parts: defaultdict[tuple[int | None, str], Spent] = defaultdict(Spent)
    for record in records:
        spent = Spent(requests=1)
        if usage := record.usage:
            spent.spend = sum(prices.itemise(record.model, usage, record.started).values())
            spent.tokens = tuple(map(usage.total, TIERS))
            spent.unpriced = frozenset(prices.unpriced(record.model, usage))
        parts[quarter_of(record.started), record.model].add(spent)
    main = (record.usage for record in records if record.thread.kind is ThreadKind.MAIN)
    # A capture holds the summarising call, and a transcript a mark.
    calls = sum(
        record.succeeded and record.thread == Thread(MAIN, ThreadKind.COMPACTION) for record in records
    )
    marks = sum((event.kind, event.thread) == ("compaction", MAIN) for event in session.events)
    ends = (
        record.started + record.seconds for record in records if record.started and quarter_of(record.started)
    )
    limits = ((each.started or 0, each.utilisation["5h"]) for each in records if "5h" in each.utilisation)
    return SessionBills(
        [(*key, spent) for key, spent in parts.items()],
        session.project,
        latest=max(ends, default=None),
        largest_context=max((usage.context for usage in main if usage), default=0),
        compactions=max(calls, marks),
        limit=max(limits, default=None),
        skipped_lines=session.skipped_lines,
        first_skipped=session.first_skipped,
        copied=len(session.copied),
    )


def quarter_of(at: float | None) -> int | None:
    return int(at // _QUARTER_HOUR) if at is not None and _EARLIEST < at < _LATEST else None


def day_of(quarter: int | None) -> date | None:
    """The local day of a part of a session's bills."""
    return None if quarter is None else date.fromtimestamp(quarter * _QUARTER_HOUR)


@lru_cache(maxsize=1024)
def monday_of(day: date) -> date:
    return day - timedelta(day.weekday())


# The key of a row, given a session, a day and a model.
GROUPINGS: dict[str, Callable[[BilledSession, date | None, str], object]] = {
    "day": lambda session, day, model: day,
    "week": lambda session, day, model: day and monday_of(day),
    "month": lambda session, day, model: day and f"{day:%Y-%m}",
    "project": lambda session, day, model: session.project,
    "model": lambda session, day, model: model,
    "session": lambda session, day, model: session.id,
}
BY_TIME = ("day", "week", "month")


class SpendRow(Struct):
    """One group of requests."""

    spent: Spent
    session: BilledSession  # the first that has a part in it
    models: set[str]


class Spending:
    """Sessions' bills, grouped by one of `GROUPINGS`. Both ends of the range of days are in it."""

    def __init__(self, by: str, since: date | None = None, until: date | None = None) -> None:
        self.by, self.since, self.until = by, since, until
        self.total = Spent()
        self.sessions = self.skipped_lines = 0
        self.first_skipped = ""
        self.undated = 0  # requests that the range leaves out only because they have no time
        self._rows: dict[str, SpendRow] = {}

    def add(self, sessions: Iterable[BilledSession]) -> None:
        for session in sessions:
            self.sessions += 1
            self.skipped_lines += session.bills.skipped_lines
            self.first_skipped = self.first_skipped or session.bills.first_skipped
            for quarter, model, spent in session.bills.parts:
                self._add(session, day_of(quarter), model, spent)

    def _add(self, session: BilledSession, day: date | None, model: str, spent: Spent) -> None:
        if day is None and (self.since or self.until):
            self.undated += spent.requests
        elif day is None or (self.since or day) <= day <= (self.until or day):
            key = str(GROUPINGS[self.by](session, day, model) or UNKNOWN)
            row = self._rows.get(key) or self._rows.setdefault(key, SpendRow(Spent(), session, set()))
            row.spent.add(spent)
            row.models.add(model)
            self.total.add(spent)

    @property
    def rows(self) -> list[tuple[str, SpendRow]]:
        """In the order of time, or else the dearest first."""
        return sorted(
            self._rows.items(), key=lambda row: (self.by not in BY_TIME and -row[1].spent.spend, row[0])
        )
