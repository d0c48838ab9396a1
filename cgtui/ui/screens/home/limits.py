"""Whether a plan's limit or a budget will last, and which prompts and sessions used it."""

from collections import Counter
from collections.abc import Iterator

from rich.text import Text
from textual import work
from textual.content import Content

from cgtui.history import breakdown
from cgtui.history.gauges import Gauge, PromptKey
from cgtui.history.listings import Listing
from cgtui.history.spending import Selection
from cgtui.model.text import clock, plain, spread
from cgtui.paths import is_staged
from cgtui.report.breakdown import Ranking, gauge_ranking
from cgtui.report.status import label, long_name
from cgtui.ui.background import in_background
from cgtui.ui.model.home import HomeState
from cgtui.ui.screens.home.breakdown import BreakdownScreen, Opener
from cgtui.ui.screens.home.chart import gauge_lines
from cgtui.ui.screens.home.heading import gauge_line
from cgtui.ui.screens.page import Hints

_TABS = {"prompt": "prompts", "session": "sessions"}
_NONE = "No limit has been read. On a plan, run `cgtui install`; or set budget.day_usd."


class LimitsScreen(BreakdownScreen):
    """One window at a time. It opens on the latest of the first limit."""

    def __init__(self, state: HomeState, opener: Opener) -> None:
        super().__init__(state, opener)
        self._tab, self._kind = "prompt", 0
        self._windows_back = 0

    @property
    def _kinds(self) -> list[str]:
        return list(dict.fromkeys(map(label, [*self.state.gauges, *self.state.windows])))

    def _windows(self, kind: int) -> list[Gauge]:
        """The latest first."""
        kinds = self._kinds
        return [each for each in self.state.windows[::-1] if label(each) == kinds[kind % len(kinds)]]

    @property
    def _gauge(self) -> Gauge | None:
        windows = self._windows(self._kind)
        return windows[min(self._windows_back, len(windows) - 1)] if windows else None

    def chart_lines(self, width: int, height: int) -> Iterator[Text]:
        return gauge_lines(gauge, self.state.now, width, height) if (gauge := self._gauge) else iter(())

    def wanted(self) -> list[Listing]:
        names = {name for name, _ in gauge.costs} if (gauge := self._gauge) else set()
        return [each for each in self.state.listings if each.name in names]

    def redraw(self) -> None:
        state, gauge, listings = self.state, self._gauge, self.wanted()
        self.show_tabs(_TABS, self._tab)
        self.chart.redraw()
        if gauge is None:
            self.set_heading("Limits")
            self.show_ranking(Ranking(), _NONE)
            return
        staged = plain("staged" * is_staged(), "whatif")
        self.heading.show(lambda width: [spread(gauge_line(gauge, state.now, width // 8), staged, width)])
        since = clock(gauge.start, "%a %b %d %H:%M")
        self.chart.border_title = Content(f"Your {long_name(gauge)}, from {since}")
        self._split(gauge, listings)

    @work(group="limits", exclusive=True)
    async def _split(self, gauge: Gauge, listings: list[Listing]) -> None:
        ranking = await in_background(self._rank, gauge, listings)
        note = "" if gauge.budget else "the total is the provider's; its split is an estimate"
        self.show_ranking(ranking, "Nothing yet." if self.state.progress is None else "Reading…", note)

    def _rank(self, gauge: Gauge, listings: list[Listing]) -> Ranking:
        missed = Counter[PromptKey]()
        for part, miss in breakdown.misses(listings, Selection()):
            if gauge.start <= (miss.at or 0) <= gauge.points[-1].at:
                missed[part.session.place.name, part.prompt] += miss.cost(self.state.prices)
        return gauge_ranking(gauge, self._tab, {each.name: each.session for each in listings}, missed)

    def leading_hints(self) -> Hints:
        hints = {"list.choose": "open"} if self.lead.session else {}
        if len(self._kinds) > 1:
            hints["breakdown.unit"] = long_name(self._windows(self._kind + 1)[0])
        return hints | {"breakdown.earlier": "window"}

    async def on_line_list_chosen(self) -> None:
        await self.ranked()
        self.open_lead()

    def _start_again(self) -> None:
        self.table.rows.place(0)
        self.redraw()

    def action_tab(self, direction: int) -> None:
        self._tab = "session" if self._tab == "prompt" else "prompt"
        self._start_again()

    def action_costliest(self) -> None:
        self._tab = "prompt"
        self._start_again()

    def action_period(self, direction: int) -> None:
        self._windows_back = max(min(self._windows_back - direction, len(self._windows(self._kind)) - 1), 0)
        self._start_again()

    def action_unit(self) -> None:
        self._kind, self._windows_back = self._kind + 1, 0
        self._start_again()
