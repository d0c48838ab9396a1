"""The Home screen: it lays out the panes, and turns keys into changes of their state."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Input

from cgtui.agents.agent import Activity
from cgtui.agents.registry import history_folders
from cgtui.errors import UserError
from cgtui.history.active import ActiveSession
from cgtui.history.listings import ORDERS, UNITS, ListingRow
from cgtui.history.live import LiveSession
from cgtui.history.spending import Spent
from cgtui.model.text import counted, fit, one_line, plain
from cgtui.report.wrapping import wrap
from cgtui.ui.actions import bindings
from cgtui.ui.model.config import ConfigSource
from cgtui.ui.model.feeds import Feed, LiveFeed, SessionFeed
from cgtui.ui.model.home import HomeState
from cgtui.ui.screens.dialogs import ConfirmDialog
from cgtui.ui.screens.home import rows
from cgtui.ui.screens.home.spend import SpendChart, amount, name_of, saving, totals
from cgtui.ui.screens.page import Hints, Page, Pane
from cgtui.ui.widgets.lines import LineList, StaticLines


class SessionList(LineList):
    """One of two lists. The cursor goes on from the upper's last row to the lower's first, and back."""

    above: "SessionList | None" = None
    below: "SessionList | None" = None

    def action_step(self, rows: int) -> None:
        beside = self.above if rows < 0 else self.below
        if beside and beside.count and not 0 <= self.cursor + rows < self.count:
            beside.place(0 if rows > 0 else beside.count)
            self.screen.set_focus(beside)
        else:
            self.step(rows)


class HomeScreen(Page[None]):
    """The live sessions, the spend and the history. A session opens on top of it."""

    BINDINGS = bindings("picker")
    AUTO_FOCUS = "#history"
    CSS = """
    HomeScreen {
        #live-pane { height: auto; }
        #live { height: 1; max-height: 10; }
        #spend { height: 12; }
        #history-pane, #history { height: 1fr; }
        Input { margin: 0 1; }
        #about { padding: 0 1; }
        &.-short {
            #live { max-height: 4; }
            #spend { height: 6; }
        }
    }
    """

    def __init__(
        self,
        inspector: Callable[[Feed, ConfigSource], Screen[None]],
        source: ConfigSource,
        folder: Path | None = None,
        *,
        at_start: Sequence[ActiveSession] | None = None,
    ) -> None:
        """`at_start` are the sessions that were live when the app began.

        A single one opens at once. If there was none, the first launch does, unless a key comes first.
        """
        super().__init__()
        state = self.state = HomeState(source, folder)
        self._inspector, self._at_start = inspector, at_start or ()
        self._awaits_launch = at_start is not None and not at_start
        self._untouched = True
        self._live, self._history = SessionList(id="live"), SessionList(id="history")
        self._live.below, self._history.above = self._history, self._live
        self._live_pane, self._history_pane = Pane(id="live-pane"), Pane(id="history-pane")
        self._live_headings, self._headings = StaticLines(), StaticLines()
        self._chart, self._about = SpendChart(state), StaticLines(id="about")
        self._search = Input(placeholder="Search by project, title or id", compact=True)
        self._live_rows: list[LiveSession] = []
        self._rows: list[ListingRow] = []
        self._order: object = None  # of `_rows`

    def compose_body(self) -> ComposeResult:
        self._search.display, self._live_pane.display = False, not self.state.folder
        with self._live_pane:
            yield from (self._live_headings, self._live)
        yield self._chart
        with self._history_pane:
            yield from (self._search, self._headings, self._history)
        yield self._about

    def on_mount(self) -> None:
        state = self.state
        state.watch(self._show_live, lambda: (state.live, state.proxy, state.down, self._countdown))
        state.watch(self._show_history, lambda: (state.rows, self._live_ids, state.progress, state.period))
        state.watch(
            self._show_spend, lambda: (state.rows, state.period, state.progress, state.unit, state.now // 60)
        )
        state.watch(self._describe, lambda: (self._selected, state.troubles, state.down, self._countdown))
        state.watch(self.key_hints.redraw, self.leading_hints)
        state.watch(self._open_launch, lambda: state.live)
        if len(self._at_start) == 1:
            self._open_live(self._at_start[0])
        state.publish()
        self.set_interval(1, self._publish_if_shown)
        self.run_worker(state.follow_totals())
        self.run_worker(state.follow_reviews(self._misses_in_view))
        if not state.folder:
            self.run_worker(state.follow_live())
            self.run_worker(self._follow_proxy())

    def _publish_if_shown(self) -> None:
        if self.is_active:
            self.state.publish()

    async def _follow_proxy(self) -> None:
        try:
            if self.shell.connect:
                await self.state.follow_proxy(await self.shell.connect())
        except UserError as error:
            self.shell.fail(error)

    def on_screen_resume(self) -> None:
        if self.is_active:
            with suppress(UserError):  # the app has said what is wrong with the config
                self.state.resume()
            self.state.publish()

    def on_screen_suspend(self) -> None:
        self.state.in_sight.clear()

    # Drawing

    @property
    def _countdown(self) -> int:
        """A value that changes each second, while any cache is warm."""
        outlooks = filter(None, (each.standing.outlook for each in self.state.live or ()))
        return int(min(self.state.now, max((each.expires_at or 0 for each in outlooks), default=0) + 1))

    @property
    def _live_ids(self) -> set[str]:
        return {each.source.id for each in self.state.live or ()}

    @property
    def _selected(self) -> LiveSession | ListingRow | None:
        if self.focused is self._live and self._live_rows:
            return self._live_rows[self._live.cursor]
        return self._rows[self._history.cursor] if self._rows else None

    def _show_live(self) -> None:
        state, before = self.state, [each.source.id for each in self._live_rows]
        selected = before[self._live.cursor] if before else None
        live = self._live_rows = state.live or []

        def row(at: int, width: int) -> Text:
            return rows.line(rows.live_cells(live[at], state.now, width), rows.live_columns(width), width)

        how = "`cgtui claude`" + ", and it opens here" * self._awaits_launch
        self._live.show(len(live), row, empty="…" if state.live is None else f"None. Start one with {how}.")
        self._live.styles.height, self._live.can_focus = max(len(live), 1), bool(live)
        self._live_headings.show(lambda width: [_headings(rows.live_columns(width - 2), width)] * bool(live))
        if selected in (ids := [each.source.id for each in live]):
            self._live.place(ids.index(selected))
        self._live_pane.border_title = counted(len(live), "live session") if live else "Live sessions"
        self._live_pane.border_subtitle = (
            f"proxy at http://127.0.0.1:{state.proxy.port}" if state.proxy else ""
        )
        if (self._untouched and live and not before) or (self.focused is self._live and not live):
            self.set_focus(self._live if live else self._history)

    def _show_history(self) -> None:
        """The cursor stays on its session, unless it is at the top or the user has rearranged the list."""
        state, cursor = self.state, self._history.cursor
        order = (state.query, state.period, state.column, state.descending)
        selected = self._rows[cursor].listing.name if cursor and order == self._order else None
        above = self._live_ids if order == ("", None, "date", True) else ()
        shown = self._rows = [row for row in state.rows if row.listing.session.id not in above]

        def row(at: int, width: int) -> Text:
            cells = rows.listing_cells(shown[at], state.now, width)
            return rows.line(cells, rows.listing_columns(width, state.column), width)

        self._history.show(len(shown), row, empty=self._why_empty())
        at = next((at for at, row in enumerate(shown) if row.listing.name == selected), None)
        if (at := at or (cursor if order == self._order else 0)) != self._history.cursor:
            self._history.place(at)
        self._order, sorted_by = order, {state.column: "▾" if state.descending else "▴"}
        self._headings.show(
            lambda width: [_headings(rows.listing_columns(width - 2, state.column), width, sorted_by)]
        )
        self._history_pane.border_title = (
            f"Sessions of {name_of(state.period)}" if state.period else "History"
        )
        listed = sum(len(row.chain) for row in state.rows)
        count = f"{listed} of " if listed < len(state.listings) else ""
        count += counted(len(state.listings), "session")
        spent = f"{count} · spent {amount(Spent.sum(row.spent for row in state.rows))}"
        self._history_pane.border_subtitle = Content(spent if state.listings else "")

    def _why_empty(self) -> str:
        if self.state.progress is not None:
            return "Reading…"
        if self.state.listings:
            return "No other session." if self.state.rows else "No session matches."
        return f"No sessions yet. Run `cgtui claude` or `cgtui demo`. Looked in {history_folders()[0]}"

    def _show_spend(self) -> None:
        state, key = self.state, self.shell.key_for
        self.heading.show(lambda width: totals(state, width))
        title = f"Spend by {state.unit}"
        if period := state.period:
            spent = state.spent_in(period)
            title = f"{amount(spent)} {'on' if period.unit == 'day' else 'in'} {name_of(period)}"
            title += saving(state.saved_in(period), spent).plain
        others = " or ".join(unit for unit in UNITS if unit != state.unit)
        keys = (
            f"{key('picker.earlier')} earlier  {key('picker.later')} later  {key('picker.unit')} by {others}"
        )
        self._chart.border_title, self._chart.border_subtitle = Content(title), Content(keys)
        self._chart.redraw()

    @on(LineList.Moved)
    def _describe(self) -> None:
        selected, state, lines = self._selected, self.state, [Text(), Text()]
        if isinstance(selected, LiveSession):
            lines = list(rows.about_live(selected, state.now))
        elif selected:
            lines = list(rows.about_listing(selected))
        troubles = [*filter(None, [state.down]), *state.troubles]
        more = f"(1 of {len(troubles)}) " * (len(troubles) > 1)
        alarm = [one_line(f"✗ {more}{trouble}", "bad") for trouble in troubles[:1]]
        self._about.show(
            lambda width: (
                [fit(line, width) for line in lines[: 2 if self.has_class("-tall") else 1]]
                + [part for line in alarm for part in wrap(line, width)]
            )
        )

    def on_descendant_focus(self) -> None:
        self._describe()

    def _misses_in_view(self) -> Sequence[ListingRow]:
        top, size = self._history.scroll_offset.y, self._history.size
        return self._rows[top : top + size.height] if size.width > rows.WIDE else ()

    def leading_hints(self) -> Hints:
        return {"list.choose": "open"} if self._selected else {}

    # Opening

    def on_key(self) -> None:
        self._untouched = self._awaits_launch = False

    def _open_launch(self) -> None:
        going = [each for each in self.state.live or () if each.activity is not Activity.ENDED]
        if self._awaits_launch and self.is_active and len(going) == 1 and going[0].source.is_steered:
            self._awaits_launch = False
            self.action_switches()

    def on_line_list_chosen(self) -> None:
        match self._selected:
            case LiveSession(source):
                self._open_live(source)
            case ListingRow(listing) as row if listing.target:
                self._inspect(SessionFeed(self.shell.home, listing.target))
                if words := rows.about_chain(row):
                    self.app.notify(words, title="A resumed session", timeout=12, markup=False)
            case ListingRow():
                self.notify("The client has deleted its transcript, so only its figures are left.")

    def _open_live(self, source: ActiveSession) -> None:
        if source.is_steered and self.shell.connect:
            self._inspect(LiveFeed(self.shell.home, self.shell.connect, source.id))
        else:
            self._inspect(SessionFeed(self.shell.home, source.target))

    def _inspect(self, feed: Feed) -> None:
        self.app.push_screen(self._inspector(feed, self.shell.config))

    def action_switches(self) -> None:
        if self.shell.connect:
            self._inspect(LiveFeed(self.shell.home, self.shell.connect))

    def action_advice(self) -> None:
        from cgtui.ui.screens.advice import AdviceScreen

        self.app.push_screen(AdviceScreen(self.shell.config))

    # Narrowing and sorting

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "back":  # one `esc` too many, on the way out of a session, must not end the app
            is_narrowed = self._search.display or self.state.period or self.maximized
            return bool(is_narrowed) or not self.shell.is_first(self)
        return action != "switches" or self.shell.connect is not None

    def action_back(self) -> None:
        if self._search.display:
            self._search.value, self._search.display = "", False
            self._history.focus()
        elif self.state.period and not self.maximized:
            self.state.narrow(None)
        else:
            super().action_back()

    def action_search(self) -> None:
        self._search.display = True
        self._search.focus()

    def on_input_changed(self) -> None:
        self.state.search(self._search.value)

    def on_input_submitted(self) -> None:
        self._history.focus()

    def action_sort(self) -> None:
        columns = list(ORDERS)
        self._sort(columns[(columns.index(self.state.column) + 1) % len(columns)])

    def action_reverse(self) -> None:
        self._sort(self.state.column, not self.state.descending)

    def action_dearest(self) -> None:
        self._sort("date" if (self.state.column, self.state.descending) == ("spend", True) else "spend")

    def _sort(self, column: str, descending: bool | None = None) -> None:
        self.set_focus(self._history)
        self.state.sort(column, descending)

    def action_period(self, direction: int) -> None:
        self.set_focus(self._history)
        self.state.step(direction)

    def action_unit(self) -> None:
        self.state.next_unit()

    @work(group="delete")
    async def action_delete(self) -> None:
        target: Path | str | None
        match self._selected:
            case LiveSession(source, _, standing):
                id, target, title = source.id, source.target, standing.title
            case ListingRow(listing):
                id, target, title = listing.session.id, listing.target, listing.session.spend.title
            case _:
                return
        if isinstance(target, Path):
            self.notify("cgtui deletes only what it recorded, never your own files.", severity="warning")
            return
        what, after = (
            ("this recording", "Claude Code can still resume it.")
            if target
            else ("its figures", "Your totals will fall.")
        )
        if await self.app.push_screen_wait(ConfirmDialog(f"Delete {what}?", f"{title or id}\n\n{after}")):
            try:
                self.state.delete(id)
            except UserError as error:
                self.notify(str(error), title="Not deleted", severity="error")


def _headings(columns: rows.Columns, width: int, sorted_by: Mapping[str, str] | None = None) -> Text:
    titles = {name: plain(name, "muted") for name in columns}
    titles |= {name: plain(name + arrow, "heading") for name, arrow in (sorted_by or {}).items()}
    return Text.assemble(" ", rows.line(titles, columns, width - 2))
