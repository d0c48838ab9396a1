"""The sessions in Home's list, with what each cost and saved on each day."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial
from typing import Any, NamedTuple

from cgtui.history.corpus import Corpus
from cgtui.history.index import Index
from cgtui.history.load import Captured, Mapped
from cgtui.history.locate import Target
from cgtui.history.spending import BilledSession, Spent, day_of, monday_of, quarter_of
from cgtui.ledger.ledger import Ledger
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money
from cgtui.model.session.session import Session
from cgtui.model.text import project_name
from cgtui.paths import Home
from cgtui.store.launched import LaunchedSessions

UNITS = ("day", "week", "month")
_Quarters = list[tuple[int | None, Money, int]]  # the net saving and the misses in each quarter of an hour


class Period(NamedTuple):
    """A day, a week or a month."""

    unit: str
    start: date

    @classmethod
    def of(cls, unit: str, day: date) -> "Period":
        return cls(unit, {"day": day, "week": monday_of(day), "month": day.replace(day=1)}[unit])

    @property
    def before(self) -> "Period":
        return self.of(self.unit, self.start - timedelta(1))

    def holds(self, day: date | None) -> bool:
        return day is not None and self.of(self.unit, day) == self


class Review(NamedTuple):
    """What only a session's ledger can tell, by day. That takes a whole reading, so it comes later."""

    net: Counter[date | None]
    misses: Counter[date | None]
    latest: float | None  # of the bills that it is as new as


@dataclass(slots=True, eq=False)
class Listing:
    """A session in Home's list."""

    session: BilledSession
    days: dict[date | None, Spent]
    steered: bool  # it was recorded or launched by cgtui, and so can have saved something
    review: Review | None = None

    @classmethod
    def of(cls, session: BilledSession, launches: LaunchedSessions) -> "Listing":
        days: defaultdict[date | None, Spent] = defaultdict(Spent)
        for quarter, _, spent in session.bills.parts:
            days[day_of(quarter)].add(spent)
        return cls(
            session, dict(days), isinstance(session.stored, Captured) or bool(launches.find(session.id))
        )

    @property
    def target(self) -> Target:
        stored = self.session.stored
        return stored.id if isinstance(stored, Captured) else stored.path

    @property
    def date(self) -> float | None:
        return self.session.bills.latest or self.session.stored.started

    def matches(self, query: str) -> bool:
        about = f"{self.session.project} {self.session.stored.first_prompt} {self.session.id}".casefold()
        return all(word in about for word in query.casefold().split())


class ListingRow(NamedTuple):
    """A session's figures, for the whole of it or for one period. None is not known, or not yet."""

    listing: Listing
    spent: Spent
    net: Money | None
    misses: int | None

    @classmethod
    def of(cls, listing: Listing, period: Period | None) -> "ListingRow":
        days = [day for day in listing.days if period is None or period.holds(day)]
        spent, review = Spent.sum(listing.days[day] for day in days), listing.review
        if review is None:
            return cls(listing, spent, None, None)
        net = sum(net for day, net in review.net.items() if period is None or period.holds(day))
        return cls(listing, spent, net if listing.steered else None, sum(review.misses[day] for day in days))


# What each column sorts by, None going last, and whether the largest come first.
ORDERS: dict[str, tuple[Callable[[ListingRow], Any], bool]] = {
    "date": (lambda row: row.listing.date, True),
    "turns": (lambda row: row.spent.requests, True),
    "spend": (lambda row: row.spent.cost, True),
    "net": (lambda row: row.net, True),
    "misses": (lambda row: row.misses, True),
    "context": (lambda row: row.listing.session.bills.largest_context, True),
    "project": (lambda row: project_name(row.listing.session.project).casefold() or None, False),
    "first prompt": (lambda row: row.listing.session.stored.first_prompt.casefold() or None, False),
}


def arranged(rows: Iterable[ListingRow], column: str, descending: bool) -> list[ListingRow]:
    keyed = [(ORDERS[column][0](row), row) for row in rows]
    known = sorted(
        (pair for pair in keyed if pair[0] is not None), key=lambda pair: pair[0], reverse=descending
    )
    return [row for _, row in known] + [row for key, row in keyed if key is None]


def reviewed(listing: Listing, home: Home, prices: PriceBook) -> Review:
    """The session's savings and misses as the inspector counts them. Raises `UserError`."""
    stored = listing.session.stored
    corpus = Corpus(home, [replace(stored, transcript=None) if isinstance(stored, Captured) else stored])
    index = Index(home, "review", Mapped[_Quarters], repr(prices))
    review = Review(Counter(), Counter(), listing.session.bills.latest)
    for quarters in corpus.map(partial(_quarters, prices), workers=1, index=index):
        for quarter, net, misses in quarters:
            review.net[day_of(quarter)] += net
            review.misses[day_of(quarter)] += misses
    return review


def _quarters(prices: PriceBook, session: Session) -> _Quarters:
    net, misses = Counter[int | None](), Counter[int | None]()
    for entry in Ledger(prices, session.turns).entries:
        quarter = quarter_of(entry.turn.record.started)
        net[quarter] += entry.total_net
        misses[quarter] += bool(entry.turn.record.usage) and entry.label.is_miss
    return [(quarter, net[quarter], misses[quarter]) for quarter in net]
