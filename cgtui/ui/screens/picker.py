"""The picker: a list of cgtui's captures and Claude Code's history, or of a folder."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import Input

from cgtui.analysis.ledger import Ledger
from cgtui.errors import UserError
from cgtui.importers.files import SessionFiles, find_sessions
from cgtui.importers.locate import Target, history_folder, load
from cgtui.money.prices import PriceBook
from cgtui.money.rates import Money
from cgtui.paths import Home
from cgtui.report.text import clock, counted, dollars, fit, net, one_line, plain
from cgtui.session.session import Source
from cgtui.store.captures import Captures
from cgtui.ui.actions import bindings
from cgtui.ui.background import in_background
from cgtui.ui.model.config import ConfigSource
from cgtui.ui.screens.dialogs import ConfirmDialog
from cgtui.ui.screens.page import Hints, Page, Pane
from cgtui.ui.widgets.lines import LineList, StaticLines

_FIGURES = {"turns": 6, "spend": 9, "net": 8, "misses": 8}  # widths of the columns
_DATE = 13
_ACTIVE_SECONDS, _HALF_A_YEAR = 120, 182 * 86_400


class ListingTotals(NamedTuple):
    """The figures in a session's row."""

    turns: int
    spend: Money | None  # None if no model in it has a price
    net: Money | None  # None if it never passed through cgtui
    misses: int


@dataclass(slots=True, eq=False)
class Listing:
    """A session in the picker's list."""

    target: Target
    id: str
    project: str
    first_prompt: str
    date: float
    figures: ListingTotals | None = None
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
    """The sessions of a folder, or else of Claude Code's history, which need not exist."""
    try:
        return [
            _listing(files, in_history=folder is None)
            for files in find_sessions([folder or history_folder()])
        ]
    except UserError:
        return []


def merged(recorded: list[Listing], files: list[Listing]) -> list[Listing]:
    """Both lists as one. A session that is in both is listed as its recording, which holds more."""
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
    listing.figures = ListingTotals(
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


class PickerScreen(Page[None]):
    """The list of sessions. One opens on top of it, so going back finds the list as it was."""

    BINDINGS = bindings("picker")
    CSS = """
    PickerScreen {
        .pane, LineList { height: 1fr; }
        Input { margin: 0 1; }
        #about { padding: 0 1; }
    }
    """
    AUTO_FOCUS = "LineList"

    def __init__(
        self, inspect: Callable[[Target, ConfigSource], Screen[None]], folder: Path | None = None
    ) -> None:
        super().__init__()
        self._inspect, self._folder = inspect, folder
        self._recorded: list[Listing] = []
        self._files: list[Listing] | None = None  # until they are found
        self._shown: list[Listing] = []
        self._in_sight = asyncio.Event()
        self._column, self._descending = "date", True
        self._list, self._headings, self._about = LineList(), StaticLines(), StaticLines(id="about")
        self._search = Input(placeholder="Search by project, prompt or id", compact=True)

    def compose_body(self) -> ComposeResult:
        self._search.display = False
        with Pane() as pane:
            pane.border_title = (
                one_line(str(self._folder)) if self._folder else "● recorded by cgtui  ○ history"
            )
            yield from (self._search, self._headings, self._list)
        yield self._about

    def on_mount(self) -> None:
        self._arrange()
        self._gather()

    @work(group="picker")
    async def _gather(self) -> None:
        """Find the sessions, then total them from the top of the list down."""
        try:
            self._recorded = [] if self._folder else await in_background(recorded_listings, self.shell.home)
        except UserError as error:
            self.notify(str(error), severity="error")
        self._progressed()
        self._files = await in_background(file_listings, self._folder)
        self._progressed()
        prices = self._prices()
        while await self._in_sight.wait() and (waiting := _untotalled([*self._shown, *self._all])):
            await in_background(total, waiting[0], self.shell.home, prices)
            self._progressed()

    def on_screen_resume(self) -> None:
        self._in_sight.set()

    def on_screen_suspend(self) -> None:
        self._in_sight.clear()  # totalling would slow down the session that was opened

    def leading_hints(self) -> Hints:
        return {"list.choose": "open"} if self._shown else {}

    def _prices(self) -> PriceBook:
        try:
            return self.shell.config.read().price_book()
        except UserError as error:
            self.notify(str(error), title="Using list prices", severity="warning")
            return PriceBook({})

    @property
    def _all(self) -> list[Listing]:
        return merged(self._recorded, self._files or [])

    @property
    def _selected(self) -> Listing | None:
        return self._shown[self._list.cursor] if self._shown else None

    def _progressed(self) -> None:
        """List anew, with the cursor on its session, or at the top if the user has not moved it."""
        self._arrange(self._selected if self._list.cursor else None)

    def on_input_changed(self) -> None:
        self._arrange()

    def on_input_submitted(self) -> None:
        self._list.focus()

    def on_line_list_chosen(self, event: LineList.Chosen) -> None:
        listing = self._shown[event.index]
        if listing.problem:
            self.notify(listing.problem, severity="error")
        else:
            self.app.push_screen(self._inspect(listing.target, self.shell.config))

    def action_search(self) -> None:
        self._search.display = True
        self._search.focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        # One `esc` too many, on the way out of a session, must not end the app.
        return action != "back" or self._search.display or not self.shell.is_first(self)

    def action_back(self) -> None:
        if self._search.display:
            self._search.value, self._search.display = "", False
            self._list.focus()
        else:
            super().action_back()

    def action_sort(self) -> None:
        columns = list(ORDERS)
        self._column = columns[(columns.index(self._column) + 1) % len(columns)]
        _, self._descending = ORDERS[self._column]
        self._arrange()

    def action_reverse(self) -> None:
        self._descending = not self._descending
        self._arrange()

    @work(group="delete")
    async def action_delete(self) -> None:
        if (listing := self._selected) is None:
            return
        if not listing.recorded:
            self.notify("cgtui deletes only what it recorded, never your own files.", severity="warning")
            return
        question = f"{listing.first_prompt[:200] or listing.id}\n\nClaude Code can still resume it."
        if await self.app.push_screen_wait(ConfirmDialog("Delete this recording?", question)):
            try:
                with closing(Captures(self.shell.home)) as captures:
                    captures.delete(listing.id)
            except UserError as error:
                self.notify(str(error), title="Not deleted", severity="error")
                return
            self._recorded = [each for each in self._recorded if each is not listing]
            row = self._list.cursor
            self._arrange()
            self._list.step(row)

    def _arrange(self, selected: Listing | None = None) -> None:
        listings = self._all
        self._shown = arranged(listings, self._search.value, self._column, self._descending)
        self._list.show(len(self._shown), self._row, empty=self._why_empty())
        if (row := self._shown.index(selected) if selected in self._shown else 0) != self._list.cursor:
            self._list.place(row)
        self._headings.show(lambda width: [Text.assemble(" ", _line(self._titles(), width - 2))])
        count = counted(len(listings), "session")
        about = f"{len(self._shown)} of {count}" if self._search.value else count
        self.set_heading("Sessions", about, self._progress())
        self._describe()
        self.key_hints.redraw()

    def _progress(self) -> Text:
        if self._files is None:
            return plain("looking…", "muted")
        if waiting := _untotalled(self._shown):
            return plain(f"totalling {len(waiting):,} more…", "muted")
        spend = sum(listing.figures.spend or 0 for listing in self._shown if listing.figures)
        return plain(f"spent {dollars(spend)}")

    def _why_empty(self) -> str:
        if self._files is None:
            return "Looking for sessions…"
        if self._search.value:
            return "No session matches."
        return f"No sessions yet. Run `cgtui claude` or `cgtui demo`. Looked in {history_folder()}"

    @on(LineList.Moved)
    def _describe(self) -> None:
        listing, lines = self._selected, [Text(), Text()]
        if listing:
            about = one_line(listing.problem, "bad") or one_line(listing.first_prompt)
            lines = [about, one_line(f"{listing.id}  {listing.project}", "muted")]
        self._about.show(lambda width: [fit(line, width) for line in lines])

    def _titles(self) -> dict[str, Text]:
        titles = {name: plain(name, "muted") for name in ORDERS}
        return titles | {self._column: plain(self._column + ("▾" if self._descending else "▴"), "heading")}

    def _row(self, at: int, width: int) -> Text:
        listing = self._shown[at]
        cells = {
            "mark": plain("●", "accent") if listing.recorded else plain("○", "faint"),
            "date": _date(listing.date),
            "project": one_line(listing.project_name, "accent"),
            "first prompt": one_line(listing.first_prompt) or one_line(listing.id, "muted"),
        }
        if figures := listing.figures:
            cells["turns"] = plain(f"{figures.turns:,}")
            cells["spend"] = plain(dollars(figures.spend))
            cells["net"] = plain("–", "faint") if figures.net is None else net(figures.net)
            cells["misses"] = plain(str(figures.misses), "warn" if figures.misses else "faint")
        else:
            cells["spend"] = plain("damaged", "bad") if listing.problem else plain("…", "faint")
        return _line(cells, width)


def _date(at: float) -> Text:
    age = time.time() - at
    if age < _ACTIVE_SECONDS:
        return plain("just now", "good")
    return plain(clock(at, "%b %d %H:%M" if age < _HALF_A_YEAR else "%b %d %Y"), "muted")


def _line(cells: dict[str, Text], width: int) -> Text:
    words = width - 2 - _DATE - sum(_FIGURES.values())
    project = min(max(words // 3, 8), 24)
    widths = {"mark": 1, "date": _DATE - 1, "project": project, "first prompt": words - project - 1}
    line = Text(" ").join(fit(cells.get(name, Text()), room) for name, room in widths.items())
    for name, room in _FIGURES.items():
        cell = cells.get(name, Text())
        line = Text.assemble(line, " " * (room - cell.cell_len), cell)
    return line


def _untotalled(listings: Iterable[Listing]) -> list[Listing]:
    return [listing for listing in listings if not (listing.figures or listing.problem)]
