"""The sessions in Home's list, with what each cost and saved on each day."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

from cgtui.history.catalog import resumed_chains
from cgtui.history.places import Target
from cgtui.history.reviews import Review
from cgtui.history.spending import BilledSession, Spent, day_of, monday_of
from cgtui.model.money.rates import Money
from cgtui.model.text import project_name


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

    @property
    def end(self) -> date:
        """Its last day."""
        later = self.start + timedelta({"day": 1, "week": 7, "month": 31}[self.unit])
        return self.of(self.unit, later).start - timedelta(1)

    def holds(self, day: date | None) -> bool:
        return day is not None and self.of(self.unit, day) == self


@dataclass(slots=True, eq=False)
class Listing:
    """A session in Home's list."""

    session: BilledSession
    steered: bool = False  # it was recorded or launched by cgtui, and so can have saved something
    kept: bool = False  # its transcript has gone, but cgtui has a copy
    review: Review | None = None  # which takes a whole reading, and so comes later
    reviewed: str = ""  # the version of the session that the review is of
    reviewed_at: float = 0
    _days: tuple[object, dict[date | None, Spent]] = (None, {})  # a bill, and its cached daily totals

    @property
    def days(self) -> dict[date | None, Spent]:
        if self._days[0] is not (spend := self.session.spend):
            days: defaultdict[date | None, Spent] = defaultdict(Spent)
            for quarter, _, _, spent in spend.parts:
                days[day_of(quarter)].add(spent)
            self._days = spend, dict(days)
        return self._days[1]

    @property
    def name(self) -> str:
        return self.session.place.name

    @property
    def target(self) -> Target | None:
        return self.session.place.target

    @property
    def date(self) -> float | None:
        return self.session.spend.latest or self.session.place.header.started

    def matches(self, query: str) -> bool:
        spend = self.session.spend
        about = f"{spend.folder} {spend.title} {spend.prompts.get(1, '')} {self.session.id}".casefold()
        return all(word in about for word in query.casefold().split())

    def saved_in(self, period: Period | None = None) -> Money:
        quarters = self.review.net if self.review else ()
        return sum(net for quarter, net in quarters if period is None or period.holds(day_of(quarter)))


def chains(listings: Iterable[Listing]) -> list[list[Listing]]:
    """The listings, given oldest first, grouped as their sessions were resumed."""
    named = {listing.name: listing for listing in listings}
    found = resumed_chains(listing.session.known for listing in named.values())
    return [[named[known.place.name] for known in chain] for chain in found]


class ListingRow(NamedTuple):
    """The figures of a chain of sessions. None is not known, or not yet."""

    listing: Listing  # the latest, which the row is named after and opens
    spent: Spent
    saved: Money | None
    misses: int | None
    chain: list[Listing]

    @classmethod
    def of(cls, chain: list[Listing]) -> "ListingRow":
        spent = Spent.sum(spent for listing in chain for spent in listing.days.values())
        reviews = [listing.review for listing in chain if listing.review]
        if len(reviews) < len(chain):
            return cls(chain[-1], spent, None, None, chain)
        saved = sum(each.saved_in() for each in chain) if any(each.steered for each in chain) else None
        return cls(chain[-1], spent, saved, sum(len(each.misses) for each in reviews), chain)


# What each column sorts by, None going last, and whether the largest come first.
ORDERS: dict[str, tuple[Callable[[ListingRow], Any], bool]] = {
    "date": (lambda row: row.listing.date, True),
    "turns": (lambda row: row.spent.requests, True),
    "spend": (lambda row: row.spent.cost, True),
    "saved": (lambda row: row.saved, True),
    "misses": (lambda row: row.misses, True),
    "context": (lambda row: row.listing.session.spend.largest_context, True),
    "project": (lambda row: project_name(row.listing.session.spend.project).casefold() or None, False),
    "title": (lambda row: row.listing.session.spend.title.casefold() or None, False),
}


def arranged(rows: Iterable[ListingRow], column: str, descending: bool) -> list[ListingRow]:
    keyed = [(ORDERS[column][0](row), row) for row in rows]
    known = sorted(
        (pair for pair in keyed if pair[0] is not None), key=lambda pair: pair[0], reverse=descending
    )
    return [row for _, row in known] + [row for key, row in keyed if key is None]
