"""The Home screen: it lays out the panes, and turns keys into changes of their state."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from cgtui.history.breakdown import Level
from cgtui.history.listings import ORDERS, Listing, ListingRow
from cgtui.history.live import LiveSession
from cgtui.history.locate import target_of
from cgtui.history.spending import BilledSession, Spent
from cgtui.model.text import counted, fit, one_line, plain, spread
from cgtui.paths import is_staged
from cgtui.report.usage import amount
from cgtui.report.wrapping import wrap
from cgtui.ui.actions import bindings
from cgtui.ui.background import in_background
from cgtui.ui.model.config import ConfigSource
from cgtui.ui.model.feeds import Feed, LiveFeed, SessionFeed
from cgtui.ui.model.finding import Sought
from cgtui.ui.model.home import HomeState
from cgtui.ui.screens.dialogs import ConfirmDialog
from cgtui.ui.screens.home import rows
from cgtui.ui.screens.home.chart import SpendBars
from cgtui.ui.screens.home.heading import heading
from cgtui.ui.screens.home.limits import LimitsScreen
from cgtui.ui.screens.home.spend import SpendScreen
from cgtui.ui.screens.keeping import ask_and_keep, offer_once
from cgtui.ui.screens.page import Hints, Page, Pane, errors_shown
from cgtui.ui.tmux import go_to_pane
from cgtui.ui.widgets.charts import Chart
from cgtui.ui.widgets.lines import LineList, StaticLines

_DELETING = (
    "This deletes cgtui's recording, totals, saved copy and search entries. The agent's own transcript is"
    " not deleted, and while it exists the session stays listed and counted."
)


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
        #spend { height: 11; }
        #history-pane, #history { height: 1fr; }
        Input { margin: 0 1; }
        #about { padding: 0 1; }
        &.-short {
            #live { max-height: 7; }
            #spend { display: none; }
        }
    }
    """

    def __init__(
        self,
        inspector: Callable[[Feed, ConfigSource, float | Sought | None], Screen[None]],
        source: ConfigSource,
        folder: Path | None = None,
        *,
        at_start: Sequence[ActiveSession] | None = None,
    ) -> None:
        """`at_start` are the sessions that were live when the app began.

        A single one opens at once. If there was none, the first launch does, unless a key comes first.
        """
        super().__init__()
        self.state = HomeState(source, folder, self._alert)
        self._inspector, self._at_start = inspector, at_start or ()
        self._awaits_launch = at_start is not None and not at_start
        self._untouched = True
        self._live, self._history = SessionList(id="live"), SessionList(id="history")
        self._live.below, self._history.above = self._history, self._live
        self._live_pane, self._history_pane = Pane(id="live-pane"), Pane(id="history-pane")
        self._live_headings, self._headings = StaticLines(), StaticLines()
        self._chart, self._about = Chart(self._chart_lines, "spend"), StaticLines(id="about")
        self._bars: SpendBars | None = None
        self._search = Input(placeholder="Filter by project, title or id", compact=True)
        self._live_rows: list[LiveSession] = []
        self._countdowns: list[str] = []  # of those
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
        state.watch(self._show_live, lambda: (state.live, state.windows, state.proxy, state.down))
        state.watch(self._count_down)
        state.watch(self._show_history, lambda: (state.rows, self._live_ids, state.progress))
        state.watch(self._show_heading, lambda: (state.rows, state.windows, state.progress, state.now // 60))
        state.watch(self._show_chart, lambda: (state.days, self.has_class("-tall")))
        state.watch(
            self._describe,
            lambda: (self._selected, state.troubles, state.down, state.advice, state.now // 10),
        )
        state.watch(state.look_for_reviews, lambda: (self._history.scroll_offset.y, self._history.size))
        state.watch(self.refresh_bindings, lambda: bool(state.live))
        state.watch(self.key_hints.redraw, self.leading_hints)
        state.watch(self._offer_to_keep, lambda: (bool(state.listings), self.is_active))
        state.watch(self._open_launch, lambda: state.live)
        if len(self._at_start) == 1:
            self._open_live(self._at_start[0])
        state.publish()
        self.set_interval(1, self._publish_if_shown)
        self.run_worker(state.follow_history())
        self.run_worker(state.follow_totals())
        self.run_worker(state.follow_reviews())
        self.run_worker(state.follow_advice())
        if not state.folder:
            self.run_worker(state.follow_live())
            self.run_worker(self._follow_proxy())

    def _publish_if_shown(self) -> None:
        if self.is_active:
            self.state.publish()

    async def _follow_proxy(self) -> None:
        try:
            if self.shell.connect:
                with suppress(TimeoutError):  # loading the proxy's client would hold up the figures
                    await asyncio.wait_for(self.state.is_filled.wait(), 1)
                await self.state.follow_proxy(await self.shell.connect())
        except UserError as error:
            self.shell.fail(error)

    def on_screen_resume(self) -> None:
        if self.is_active:
            self.state.come_into_sight(self._misses_in_view)
            self.state.publish()

    def on_screen_suspend(self) -> None:
        self.state.leave_sight(self._misses_in_view)

    def _alert(self, message: str) -> None:
        with suppress(UserError):  # the app has said what is wrong with the config
            self.shell.alert(message, self.shell.config.latest().alert)

    # Drawing

    def _count_down(self) -> None:
        """Redraw just the rows whose time has changed."""
        before = self._countdowns
        self._countdowns = [rows.countdown(each, self.state.now).plain for each in self._live_rows]
        for at, (text, was) in enumerate(zip(self._countdowns, before, strict=False)):
            if text != was:
                self._live.refresh_line(at)

    @property
    def _live_ids(self) -> set[str]:
        return {each.source.id for each in self.state.live or ()}

    @property
    def _selected(self) -> LiveSession | ListingRow | None:
        if self.focused is self._live and self._live_rows:
            return self._live_rows[self._live.cursor]
        return self._rows[self._history.cursor] if self._rows else None

    def _show_live(self) -> None:
        """The cursor stays on its session, unless it is at the top, where the most urgent one comes."""
        state, before = self.state, [each.source.id for each in self._live_rows]
        selected = before[self._live.cursor] if self._live.cursor else None
        live, gauges = state.live or [], state.gauges
        self._live_rows = live

        def row(at: int, width: int) -> Text:
            cells = rows.live_cells(live[at], gauges, state.now, width)
            return rows.line(cells, rows.live_columns(width, gauges), width)

        how = "`cgtui claude`" + ", and it opens here" * self._awaits_launch
        self._live.show(len(live), row, empty="…" if state.live is None else f"None. Start one with {how}.")
        self._live.styles.height, self._live.can_focus = max(len(live), 1), bool(live)
        self._live_headings.show(
            lambda width: [_headings(rows.live_columns(width - 2, gauges), width)] * bool(live)
        )
        if selected in (ids := [each.source.id for each in live]):
            self._live.place(ids.index(selected))
        going = sum(each.activity is not Activity.ENDED for each in live)
        waiting = sum(each.needs_user for each in live)
        title = counted(going, "live session") if going else "Live sessions"
        self._live_pane.border_title = title + f" · {waiting} waiting for you" * bool(waiting)
        self._live_pane.border_subtitle = (
            f"proxy at http://127.0.0.1:{state.proxy.port}" if state.proxy else ""
        )
        if (self._untouched and live and not before) or (self.focused is self._live and not live):
            self.set_focus(self._live if live else self._history)

    def _show_history(self) -> None:
        """The cursor stays on its session, unless it is at the top or the user has rearranged the list."""
        state, cursor = self.state, self._history.cursor
        order = (state.query, state.column, state.descending)
        selected = self._rows[cursor].listing.name if cursor and order == self._order else None
        above = self._live_ids if order == ("", "date", True) else ()
        shown = self._rows = [row for row in state.rows if row.listing.session.id not in above]

        def row(at: int, width: int) -> Text:
            cells = rows.listing_cells(shown[at], state.now, width)
            return rows.line(cells, rows.listing_columns(width, state.column), width)

        self._history.show(len(shown), row, empty=self._why_empty())
        found = (at for at, row in enumerate(shown) if row.listing.name == selected)
        if (at := next(found, cursor if order == self._order else 0)) != self._history.cursor:
            self._history.place(at)
        self._order, sorted_by = order, {state.column: "▾" if state.descending else "▴"}
        self._headings.show(
            lambda width: [_headings(rows.listing_columns(width - 2, state.column), width, sorted_by)]
        )
        self._history_pane.border_title = "History"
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
        folders = ", ".join(map(str, history_folders()))
        return f"No sessions yet. Run `cgtui claude` or `cgtui demo`. Looked in {folders}"

    def _show_heading(self) -> None:
        self.heading.show(lambda width: heading(self.state, width))

    @work(group="chart", exclusive=True)
    async def _show_chart(self) -> None:
        state = self.state
        if self.has_class("-tall"):
            latest = max(state.periods("day"), default=state.current("day"))
            self._bars = await in_background(SpendBars, state.listings, Level("day", None), latest)
            self._chart.border_title = self._bars.title
            self._chart.redraw()

    def _chart_lines(self, width: int, height: int) -> Iterator[Text]:
        return self._bars.lines(width, height) if self._bars else iter(())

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
        how = Text.assemble((self.shell.key_for("picker.advice"), "heading"), (" shows how", "muted"))

        def draw(width: int) -> Iterator[Text]:
            yield from (fit(line, width) for line in lines[: 2 if self.has_class("-tall") else 1])
            yield from (part for line in alarm for part in wrap(line, width))
            if state.advice:
                yield spread(one_line(state.advice, "good"), how, width)

        self._about.show(draw)

    def on_descendant_focus(self) -> None:
        self._describe()

    def _misses_in_view(self) -> list[Listing]:
        top, size = self._history.scroll_offset.y, self._history.size
        shown = self._rows[top : top + size.height] if size.width > rows.WIDE else []
        return [
            each for row in (self._rows if self.state.column == "misses" else shown) for each in row.chain
        ]

    def leading_hints(self) -> Hints:
        return {"list.choose": "open"} if self._selected else {}

    # Opening

    def on_key(self) -> None:
        self._untouched = self._awaits_launch = False

    def _open_launch(self) -> None:
        going = [each for each in self.state.live or () if each.activity is not Activity.ENDED]
        # A client's first request may only ask for its quota.
        has_begun = len(going) == 1 and going[0].source.is_steered and going[0].standing.context
        if self._awaits_launch and self.is_active and has_begun:
            self._awaits_launch = False
            self.action_switches()

    def on_line_list_chosen(self) -> None:
        match self._selected:
            case LiveSession(source):
                self._open_live(source)
            case ListingRow(listing) as row:
                self._open(listing.session)
                if listing.target and (words := rows.about_chain(row)):
                    self.app.notify(words, title="A resumed session", timeout=12, markup=False)

    def _open(self, session: BilledSession, at: float | None = None) -> None:
        with errors_shown(self, "Cannot open it"):
            self._inspect(SessionFeed(self.shell.home, target_of(self.shell.home, session.place)), at)

    def _open_live(self, source: ActiveSession) -> None:
        if source.is_steered and self.shell.connect:
            self._inspect(LiveFeed(self.shell.home, self.shell.connect, source.id))
        else:
            self._inspect(SessionFeed(self.shell.home, source.target))

    def _inspect(self, feed: Feed, at: float | Sought | None = None) -> None:
        self.app.push_screen(self._inspector(feed, self.shell.config, at))

    @work(group="jump")
    async def action_jump(self) -> None:
        """From the history, it goes to the most urgent session."""
        if is_staged():
            self.notify("This session is staged, so it has no pane.")
            return
        source = self._live_rows[self._live.cursor if self.focused is self._live else 0].source
        try:
            if left_to_do := await in_background(go_to_pane, source.pid, source.tmux):
                self.notify(left_to_do, timeout=15)
        except UserError as error:
            self.notify(str(error), severity="warning")

    def action_bill(self, unit: str = "month", tab: str = "project") -> None:
        self.app.push_screen(SpendScreen(self.state, self._open, unit, tab))

    def on_chart_clicked(self, event: Chart.Clicked) -> None:
        if self._bars and (day := self._bars.period_at(event.cell)):
            self.app.push_screen(SpendScreen(self.state, self._open, "day", "session", day))

    def action_limits(self) -> None:
        self.app.push_screen(LimitsScreen(self.state, self._open))

    def action_switches(self) -> None:
        if self.shell.connect:
            self._inspect(LiveFeed(self.shell.home, self.shell.connect))

    def action_advice(self) -> None:
        from cgtui.ui.screens.advice import AdviceScreen

        self.app.push_screen(AdviceScreen(self.shell.config))

    # Narrowing and sorting

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "back":  # one `esc` too many, on the way out of a session, must not end the app
            is_narrowed = self._search.display or self.maximized
            return bool(is_narrowed) or not self.shell.is_first(self)
        needs = {"switches": self.shell.connect, "jump": self._live_rows, "limits": not self.state.folder}
        return bool(needs.get(action, True))

    def action_back(self) -> None:
        if self._search.display:
            self._search.value, self._search.display = "", False
            self._history.focus()
        else:
            super().action_back()

    def action_search(self) -> None:
        from cgtui.ui.screens.search import SearchScreen

        home = self.shell.home
        if self.state.folder:  # which is not indexed
            self.action_filter()
        else:
            self.app.push_screen(SearchScreen(home, lambda it, at: self._inspect(SessionFeed(home, it), at)))

    def action_filter(self) -> None:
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

    # Resuming, keeping and deleting

    @property
    def _selected_id_and_title(self) -> tuple[str, str] | None:
        match self._selected:
            case LiveSession(source, _, standing):
                return source.id, standing.spend.title
            case ListingRow(listing):
                return listing.session.id, listing.session.spend.title
        return None

    @work(group="resume", exclusive=True)
    async def action_resume(self) -> None:
        from cgtui.ui.screens.resuming import ask_and_resume

        if selected := self._selected_id_and_title:
            await ask_and_resume(self, selected[0])

    def _offer_to_keep(self) -> None:
        if self.state.listings and self.is_active and not (self.state.folder or is_staged()):
            offer_once(self)

    @work(group="keep")
    async def action_keep(self) -> None:
        await ask_and_keep(self)

    @work(group="delete")
    async def action_delete(self) -> None:
        if self.state.folder:
            self.notify("cgtui deletes only what it recorded, never your own files.", severity="warning")
        elif selected := self._selected_id_and_title:
            question = f"{selected[1] or selected[0]}\n\n{_DELETING}"
            if await self.app.push_screen_wait(ConfirmDialog("Delete this session?", question)):
                with errors_shown(self, "Not deleted"):
                    await self.state.delete(selected[0])


def _headings(columns: rows.Columns, width: int, sorted_by: Mapping[str, str] | None = None) -> Text:
    titles = {name: plain(name, "muted") for name in columns}
    titles |= {name: plain(name + arrow, "heading") for name, arrow in (sorted_by or {}).items()}
    return Text.assemble(" ", rows.line(titles, columns, width - 2))
