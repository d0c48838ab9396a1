"""What Home says of spend: the totals at its top, and the chart."""

from collections.abc import Iterator, Mapping

from rich.text import Text

from cgtui.history.listings import Period
from cgtui.history.spending import Spent
from cgtui.model.money.rates import DOLLAR, Money
from cgtui.model.text import clock, dollars, figure, one_line, plain, share
from cgtui.ui.model.home import HomeState
from cgtui.ui.widgets.charts import AXIS, Chart, level, plot

_NAMES = {"day": "%a %b %d %Y", "week": "the week of %b %d %Y", "month": "%B %Y"}
_TICKS = {"day": "%b %d", "week": "%b %d", "month": "%b %Y"}
_FRESH_SECONDS = 600


def name_of(period: Period) -> str:
    return period.start.strftime(_NAMES[period.unit])


def amount(spent: Spent) -> str:
    return dollars(spent.cost) + " + unpriced" * bool(spent.cost and spent.unpriced)


def totals(state: HomeState, width: int) -> list[Text]:
    """The heading's rows. A figure that does not fit starts another."""
    rows = [plain("Home", "heading")]
    for fact in _facts(state):
        if rows[-1].cell_len + 2 + fact.cell_len <= width:
            rows[-1] = Text.assemble(rows[-1], "  ", fact)
        else:
            rows.append(Text.assemble("      ", fact))
    return rows


def _facts(state: HomeState) -> Iterator[Text]:
    if state.progress is not None:
        yield plain(f"reading your sessions… {state.progress:.0%}", "muted")
        return
    week = state.current("week")
    for name, period in ("today", state.current("day")), ("this week", week), ("last week", week.before):
        fact = figure(name, amount(spent := state.spent_in(period)), "bold")
        yield fact + saving(state.saved_in(period), spent) if name != "today" else fact
    if limit := state.five_hour_limit:
        at, used = limit
        when = f" at {clock(at, '%H:%M')}" if state.now - at > _FRESH_SECONDS else ""
        yield figure("5h limit", share(used, 1), "bad" if used >= 0.9 else "bold") + plain(when, "muted")
    if state.folder:
        yield one_line(f"in {state.folder}", "muted")


def saving(saved: Money, spent: Spent) -> Text:
    if not saved:
        return Text()
    part = f" ({share(saved, spent.spend + saved)})" if saved > 0 else ""
    words, style = (", saved ", "good") if saved > 0 else (", lost ", "bad")
    return Text.assemble((words, "muted"), (dollars(abs(saved)), style), (part, "muted"))


class SpendChart(Chart):
    """A bar for each day, week or month. Choosing one narrows the list of sessions to it."""

    def __init__(self, state: HomeState) -> None:
        super().__init__(self._lines, id="spend")
        self._state = state
        self._periods: list[Period] = []
        self._wide = 1

    def on_chart_clicked(self, event: Chart.Clicked) -> None:
        if (bar := event.cell // self._wide) < len(self._periods):
            self._state.narrow(None if self._periods[bar] == self._state.period else self._periods[bar])

    def _lines(self, width: int, height: int) -> Iterator[Text]:
        state, bars = self._state, self._state.bars
        self._wide = wide = 5 if state.unit == "month" else 2 if width < 100 else 3
        self._periods = periods = self._window(bars, max((width - AXIS) // wide, 1))
        top = max(DOLLAR // 100, *(bars.get(each, 0) for each in periods))
        columns = [level(bars.get(each, 0), top, height - 1, "accent") for each in periods]
        cursor = periods.index(state.period) if state.period in periods else -1
        yield from plot(columns, height - 1, lambda part: _rounded(round(top * part)), cursor, wide)
        yield plain(_axis(periods, wide), "muted")

    def _window(self, bars: Mapping[Period, Money], count: int) -> list[Period]:
        """The page of periods that holds the chosen one, or else the latest spend."""
        end = self._state.current(self._state.unit)
        sought = self._state.period or max(bars, default=end)
        while True:
            page = [end]
            while len(page) < count:
                page.insert(0, page[0].before)
            if page[0] <= sought:
                return page
            end = max((each for each in bars if sought <= each < page[0]), default=sought)


def _rounded(money: Money) -> str:
    return f"${money / DOLLAR:,.0f}" if money >= 10 * DOLLAR else dollars(money)


def _axis(periods: list[Period], wide: int) -> str:
    """Dates under the bars, each beginning at its own. Days are named on Mondays."""
    axis = " " * AXIS
    for at, period in enumerate(periods):
        label, left = f"▏{period.start.strftime(_TICKS[period.unit])}", AXIS + at * wide
        fits = left + len(label) <= AXIS + len(periods) * wide and (not at or left > len(axis) + 1)
        if fits and (period.unit != "day" or not period.start.weekday()):
            axis = axis.ljust(left) + label
    return axis
