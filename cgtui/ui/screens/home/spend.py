"""Where the money went: from a period down to its projects, models, sessions, prompts and cache misses."""

from collections.abc import Iterator
from typing import NamedTuple

from rich.text import Text
from textual import work
from textual.content import Content

from cgtui.history import breakdown
from cgtui.history.breakdown import TABS, Level
from cgtui.history.listings import Listing, Period
from cgtui.history.spending import BY_TIME, Spending
from cgtui.model.text import counted, model_name, plain, project_name
from cgtui.paths import is_staged
from cgtui.report.breakdown import Ranking, cause_name, cause_ranking, miss_ranking, spend_ranking
from cgtui.report.usage import amount
from cgtui.ui.background import in_background
from cgtui.ui.model.home import HomeState
from cgtui.ui.screens.home.breakdown import BreakdownScreen, Opener
from cgtui.ui.screens.home.chart import SpendBars
from cgtui.ui.screens.page import Hints
from cgtui.ui.widgets.charts import Chart

_NAMES = {"day": "on %a %b %d %Y", "week": "in the week of %b %d %Y", "month": "in %B %Y"}
_TABS = {tab: f"{tab}s" for tab in TABS} | {"miss": "cache misses"}


class _Above(NamedTuple):
    """A level that `esc` goes back to."""

    level: Level
    cursor: int


class SpendScreen(BreakdownScreen):
    """Unless it is given a period, it opens on the latest day, week or month that has any spend."""

    def __init__(
        self, state: HomeState, opener: Opener, unit: str, tab: str, period: Period | None = None
    ) -> None:
        super().__init__(state, opener)
        self._level = Level(unit, period or max(self.state.periods(unit), default=state.current(unit)), tab)
        self._above: list[_Above] = []
        self._bars: SpendBars | None = None
        self._sessions: list[Listing] = []  # that the level holds
        self._cursor: int | None = None  # for the rows that are being added up

    def chart_lines(self, width: int, height: int) -> Iterator[Text]:
        return self._bars.lines(width, height) if self._bars else iter(())

    def wanted(self) -> list[Listing]:
        return self._sessions if self._level.tab == "miss" else []

    def redraw(self) -> None:
        self.show_tabs(_TABS, self._level.tab)
        self._add_up(self._level)

    @work(group="spend", exclusive=True)
    async def _add_up(self, level: Level) -> None:
        state, listings = self.state, self.state.listings
        latest = state.current(level.unit)
        spending, sessions, ranking = await in_background(self._rank, listings, level)
        self._sessions = sessions
        when = level.period.start.strftime(_NAMES[level.unit]) if level.period else "in all"
        self.set_heading(f"{amount(spending.total)} {when}", " › ".join(self._path(level)), self._marks)
        read = sum(bool(each.review) for each in self.wanted())
        is_reading = read < len(self.wanted()) or state.progress is not None
        note = f"reading {read + 1} of {counted(len(sessions), 'session')}…" * (read < len(self.wanted()))
        self.show_ranking(ranking, "Reading…" if is_reading else "None in this period.", note)
        if self._cursor is not None:
            self.table.rows.place(self._cursor)
            self.table.rows.moved()
            self._cursor = None
        self._bars = await in_background(SpendBars, listings, level, latest)
        self.chart.border_title = Content(self._bars.title)
        self.chart.redraw()

    def _rank(self, listings: list[Listing], level: Level) -> tuple[Spending, list[Listing], Ranking]:
        by = "session" if level.tab == "miss" else level.tab
        spending, prices = breakdown.spending(listings, [by], level.selection), self.state.prices
        if level.tab != "miss":
            return spending, [], spend_ranking(spending)
        by_name = {each.name: each for each in listings}
        sessions = [by_name[row.first.session.place.name] for row in spending.rows]
        misses = breakdown.misses(sessions, level.selection)
        if not level.cause:
            return spending, sessions, cause_ranking(misses, prices)
        return spending, sessions, miss_ranking((m for m in misses if m.facts.cause == level.cause), prices)

    @property
    def _marks(self) -> Text:
        return plain("staged" if is_staged() else "", "whatif")

    def _path(self, level: Level) -> Iterator[str]:
        titles = {each.session.id: each.session.spend.title for each in self.state.listings}
        for by, key in level.keys:
            yield {"project": project_name(key), "model": model_name(key)}.get(by) or titles.get(key) or key
        if level.cause:
            yield cause_name(level.cause)

    def leading_hints(self) -> Hints:
        opens = {"list.choose": "look inside" if self.lead.key else "open"}
        unit = {"breakdown.unit": f"by {self._next_unit}"}
        return (opens if self.lead.key or self.lead.session else {}) | {"breakdown.earlier": "period"} | unit

    def _go(self, level: Level, cursor: int = 0) -> None:
        self._level, self._cursor = level, cursor
        self.redraw()

    async def on_line_list_chosen(self) -> None:
        await self.ranked()
        if key := self.lead.key:
            self._above.append(_Above(self._level, self.table.rows.cursor))
            self._go(self._level.into(key))
        else:
            self.open_lead()

    def on_chart_clicked(self, event: Chart.Clicked) -> None:
        if self._bars and (period := self._bars.period_at(event.cell)):
            self._above.append(_Above(self._level, self.table.rows.cursor))
            self._go(self._level._replace(unit=period.unit, period=period))

    def action_back(self) -> None:
        if self._above and not self.maximized:
            self._go(*self._above.pop())
        else:
            super().action_back()

    def action_tab(self, direction: int) -> None:
        tab = TABS[(TABS.index(self._level.tab) + direction) % len(TABS)]
        self._go(self._level._replace(tab=tab, cause=""))

    def action_costliest(self) -> None:
        self._go(self._level._replace(tab="prompt", cause=""))

    def action_period(self, direction: int) -> None:
        """Go to the next period that has any spend. After the latest comes all time."""
        periods, shown = self.state.periods(self._level.unit), self._level.period
        if direction < 0:
            period = max((each for each in periods if not shown or each < shown), default=shown)
        else:
            period = min((each for each in periods if shown and each > shown), default=None)
        self._go(self._level._replace(period=period))

    @property
    def _next_unit(self) -> str:
        return BY_TIME[(BY_TIME.index(self._level.unit) + 1) % len(BY_TIME)]

    def action_unit(self) -> None:
        unit, shown = self._next_unit, self._level.period
        days = [day for day in self.state.days if day and shown and shown.holds(day)]
        period = Period.of(unit, max(days, default=shown.start)) if shown else None
        self._go(self._level._replace(unit=unit, period=period))
