"""The sessions that the picker lists, and the totals that it fills in."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from cgtui.analysis.ledger import Ledger
from cgtui.engine.session import Source
from cgtui.errors import UserError
from cgtui.importers.files import SessionFiles, find_sessions
from cgtui.importers.locate import Target, history_folder, load
from cgtui.money.prices import PriceBook
from cgtui.money.rates import Money
from cgtui.paths import Home
from cgtui.store.captures import Captures


class Figures(NamedTuple):
    turns: int
    spend: Money | None  # None if no model in it has a price
    net: Money | None  # None if it never passed through cgtui
    misses: int


@dataclass(slots=True, eq=False)
class Listing:
    target: Target
    id: str
    project: str
    first_prompt: str
    date: float
    figures: Figures | None = None
    problem: str = ""  # why it has no figures

    @property
    def recorded(self) -> bool:
        return isinstance(self.target, str)

    @property
    def project_name(self) -> str:
        return PurePath(self.project).name

    def matches(self, query: str) -> bool:
        about = f"{self.project} {self.first_prompt} {self.id}".casefold()
        return all(word in about for word in query.casefold().split())


# What each column sorts by, None going last, and whether the largest come first.
ORDERS: dict[str, tuple[Callable[[Listing], Any], bool]] = {
    "date": (lambda listing: listing.date, True),
    "turns": (lambda listing: listing.figures and listing.figures.turns, True),
    "spend": (lambda listing: listing.figures and listing.figures.spend, True),
    "net": (lambda listing: listing.figures and listing.figures.net, True),
    "misses": (lambda listing: listing.figures and listing.figures.misses, True),
    "project": (lambda listing: listing.project_name.casefold() or None, False),
    "first prompt": (lambda listing: listing.first_prompt.casefold() or None, False),
}


def arranged(listings: list[Listing], query: str, column: str, descending: bool) -> list[Listing]:
    key, _ = ORDERS[column]
    shown = [listing for listing in listings if listing.matches(query)]
    known = sorted((listing for listing in shown if key(listing) is not None), key=key, reverse=descending)
    return known + [listing for listing in shown if key(listing) is None]


def recorded_listings(home: Home) -> list[Listing]:
    with closing(Captures(home)) as captures:
        summaries = captures.sessions()
    return [Listing(each.id, each.id, each.project, each.first_prompt, each.updated) for each in summaries]


def file_listings(folder: Path | None) -> list[Listing]:
    """Of a folder, or else of Claude Code's history, which need not exist."""
    try:
        return [
            _listing(files, in_history=folder is None)
            for files in find_sessions([folder or history_folder()])
        ]
    except UserError:
        return []


def merged(recorded: list[Listing], files: list[Listing]) -> list[Listing]:
    """A session that cgtui recorded is in the client's history too. The recording holds more."""
    ids = {listing.id for listing in recorded}
    return recorded + [listing for listing in files if listing.id not in ids]


def total(listing: Listing, home: Home, prices: PriceBook) -> None:
    try:
        session = load(listing.target, home)
    except UserError as error:
        listing.problem = str(error)
        return
    totals = Ledger(prices, session.turns).totals
    listing.project = listing.project or session.project
    listing.figures = Figures(
        turns=totals.requests,
        spend=None if totals.unpriced and not totals.spend else totals.spend,
        net=totals.overall.net if session.source is Source.RECORDED else None,
        misses=sum(count for label, count in totals.labels.items() if label.is_miss),
    )


def _listing(files: SessionFiles, in_history: bool) -> Listing:
    # A file's own time is its last activity only where the client wrote it; a copy has lost that.
    changed = files.path.stat().st_mtime
    date = changed if in_history else files.started or changed
    return Listing(files.path, files.path.stem, files.project, files.first_prompt, date)
