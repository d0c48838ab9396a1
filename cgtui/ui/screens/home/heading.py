"""The top of Home: what has been spent, and how full each limit and budget is."""

from collections.abc import Iterator

from rich.text import Text

from cgtui.history.gauges import Gauge
from cgtui.history.spending import Spent
from cgtui.model.money.rates import Money
from cgtui.model.text import dollars, figure, one_line, plain, share, side_by_side
from cgtui.paths import is_staged
from cgtui.report.status import forecast, label, meter
from cgtui.report.usage import amount
from cgtui.report.wrapping import flow
from cgtui.ui.model.home import HomeState
from cgtui.ui.widgets.charts import level

_RECENT_DAYS = 7


def heading(state: HomeState, width: int) -> Iterator[Text]:
    yield side_by_side([plain("Home", "heading"), *_facts(state)], width)
    if gauges := [gauge_line(each, state.now, 12 if width > 100 else 6) for each in state.gauges]:
        yield from flow(gauges, width, gap="    ")


def gauge_line(gauge: Gauge, now: float, bar_width: int) -> Text:
    name = plain(label(gauge), "muted")
    return Text(" ").join([name, meter(gauge, now, bar_width), forecast(gauge, now)])


def _facts(state: HomeState) -> Iterator[Text]:
    if is_staged():
        yield plain("staged", "whatif")
    if state.folder:
        yield one_line(f"in {state.folder.name or state.folder}", "muted")
    if state.progress is not None:
        yield plain(f"reading your sessions… {state.progress:.0%}", "muted")
        return
    week, month = state.current("week"), state.current("month")
    yield figure("today", amount(state.spent_in(state.current("day"))), "bold") + _recent_days(state)
    periods = {"this month": month, "last month": month.before, "this week": week, "last week": week.before}
    for name, period in periods.items():
        spent = state.spent_in(period)
        saved = state.saved_in(period) if period.unit == "month" else 0
        yield figure(name, amount(spent), "bold") + _saving(saved, spent)


def _recent_days(state: HomeState) -> Text:
    days = [state.current("day")]
    while len(days) < _RECENT_DAYS:
        days.insert(0, days[0].before)
    spends = [state.days.get(day.start, Spent()).spend for day in days]
    if not any(spends):
        return Text()
    columns = (level(spend, max(spends), 1, "accent") for spend in spends)
    return Text.assemble(" ", *(column[0] if column else ("▁", "faint") for column in columns))


def _saving(saved: Money, spent: Spent) -> Text:
    if not saved:
        return Text()
    part = f" ({share(saved, spent.spend + saved)})" if saved > 0 else ""
    words, style = (", saved ", "good") if saved > 0 else (", lost ", "bad")
    return Text.assemble((words, "muted"), (dollars(abs(saved)), style), (part, "muted"))
