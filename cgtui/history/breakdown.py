"""The spend of a period, narrowed step by step: to a project or a model, a session, a cause of misses."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from typing import NamedTuple

from cgtui.history.listings import Listing, Period
from cgtui.history.reviews import MissFacts
from cgtui.history.spending import Part, Selection, Spending, day_of, quarter_of

TABS = ("project", "model", "session", "prompt", "miss")
_LEADS_TO = {"project": "session", "model": "session", "session": "prompt", "miss": "miss"}


class Level(NamedTuple):
    """One step of the way down."""

    unit: str
    period: Period | None  # None for all time
    tab: str = TABS[0]
    keys: tuple[tuple[str, str], ...] = ()  # what it is narrowed to, as in `Selection`
    cause: str = ""  # of the misses that are listed one by one

    def into(self, key: str) -> "Level":
        """The level below one of its rows."""
        if self.tab == "miss":
            return self._replace(cause=key)
        return self._replace(tab=_LEADS_TO[self.tab], keys=tuple((dict(self.keys) | {self.tab: key}).items()))

    @property
    def stacked_by(self) -> str:
        return (
            "model" if self.tab == "model" or {"project", "session"} & dict(self.keys).keys() else "project"
        )

    @property
    def selection(self) -> Selection:
        since, until = (self.period.start, self.period.end) if self.period else (None, None)
        return Selection(since, until, keys=self.keys)


class ListedMiss(NamedTuple):
    """A cache miss, with its session and its prompt."""

    part: Part
    facts: MissFacts


def spending(listings: Iterable[Listing], by: list[str], selection: Selection) -> Spending:
    return Spending((each.session for each in within(listings, selection)), by, selection)


def within(listings: Iterable[Listing], selection: Selection) -> Iterator[Listing]:
    """The sessions that have a request on the selected days."""
    return (each for each in listings if any(map(selection.has_day, each.days)))


def stacks(
    listings: Iterable[Listing], level: Level, unit: str, since: date, until: date
) -> defaultdict[Period, Counter[str]]:
    """The spend of each day, week or month in a range, by project or by model."""
    found = defaultdict[Period, Counter[str]](Counter)
    selection = Selection(since, until, keys=level.keys)
    for row in spending(listings, [unit, level.stacked_by], selection).rows:
        assert row.first.day
        found[Period.of(unit, row.first.day)][row.keys[1]] += row.spent.spend
    return found


def misses(listings: Iterable[Listing], selection: Selection) -> Iterator[ListedMiss]:
    """Those of the sessions that have been reviewed."""
    for listing in listings:
        if listing.review and listing.review.misses:
            prompts = {at: prompt for at, prompt, _ in listing.session.spend.charges}
            for miss in listing.review.misses:
                day, prompt = day_of(quarter_of(miss.at)), prompts.get(miss.at or 0, 0)
                part = Part(listing.session, day, miss.model, prompt)
                if selection.has_day(day) and selection.has_part(part):
                    yield ListedMiss(part, miss)
