"""What the screens of spend and of limits share: a chart, over tabs of rows that lead to their sessions."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.content import Content
from textual.worker import WorkerCancelled

from cgtui.history.listings import Listing
from cgtui.history.spending import BilledSession
from cgtui.model.text import fit, one_line
from cgtui.report.breakdown import Lead, Ranking
from cgtui.ui.actions import bindings
from cgtui.ui.model.home import HomeState
from cgtui.ui.screens.page import Page
from cgtui.ui.widgets.charts import Chart
from cgtui.ui.widgets.lines import LineList, StaticLines
from cgtui.ui.widgets.tables import TableList

Opener = Callable[[BilledSession, float | None], None]  # a session, on the turn of that time


class BreakdownScreen(Page[None]):
    """A screen on Home's state, which goes on keeping up with the history."""

    BINDINGS = bindings("breakdown")
    AUTO_FOCUS = "LineList"
    DEFAULT_CSS = """
    BreakdownScreen {
        #chart { height: 35%; min-height: 9; max-height: 16; }
        TableList { height: 1fr; }
        #about { padding: 0 1; }
    }
    """

    def __init__(self, state: HomeState, opener: Opener) -> None:
        super().__init__()
        self.state, self._open = state, opener
        self.chart, self.table = Chart(self.chart_lines, "chart"), TableList()
        self._about, self._ranking = StaticLines(id="about"), Ranking()
        self._rows_shown: object = None

    def compose_body(self) -> ComposeResult:
        yield from (self.chart, self.table, self._about)

    def chart_lines(self, width: int, height: int) -> Iterator[Text]:
        raise NotImplementedError

    def redraw(self) -> None:
        raise NotImplementedError

    def wanted(self) -> Iterable[Listing]:
        """The sessions whose misses it shows."""
        raise NotImplementedError

    def on_mount(self) -> None:
        self._catch_up()
        self.set_interval(1, self._catch_up)

    def _catch_up(self) -> None:
        if self.state.rows is not self._rows_shown and (self.is_active or self._rows_shown is None):
            self._rows_shown = self.state.rows
            self.redraw()

    def on_screen_resume(self) -> None:
        self.state.come_into_sight(self.wanted)

    def on_screen_suspend(self) -> None:
        self.state.leave_sight(self.wanted)

    def show_tabs(self, tabs: Mapping[str, str], chosen: str) -> None:
        styles = {True: "bold reverse", False: "not bold $foreground 64%"}
        self.table.border_title = Content.assemble(
            *((f" {name} ", styles[tab == chosen]) for tab, name in tabs.items())
        )

    def show_ranking(self, ranking: Ranking, empty: str, note: str = "") -> None:
        self._ranking, self.table.border_subtitle = ranking, Content(note)
        self.table.show(ranking.table, empty=empty)
        self.state.look_for_reviews()
        self._describe()
        self.key_hints.redraw()

    @property
    def lead(self) -> Lead:
        return self._ranking.leads[self.table.rows.cursor] if self._ranking.leads else Lead()

    @on(LineList.Moved)
    def _describe(self) -> None:
        self._about.show(lambda width: [fit(one_line(self.lead.about), width)])

    async def ranked(self) -> None:
        """Wait for the rows that are being worked out, since a key may have been typed ahead of them."""
        for worker in [each for each in self.workers if each.node is self]:
            with suppress(WorkerCancelled):
                await worker.wait()

    def open_lead(self) -> None:
        if self.lead.session:
            self._open(self.lead.session, self.lead.at)
