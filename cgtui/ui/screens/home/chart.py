"""Two charts: spend in bars stacked by project or model, and how a limit filled."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta

from rich.text import Text

from cgtui.history import breakdown
from cgtui.history.breakdown import Level
from cgtui.history.gauges import Gauge
from cgtui.history.listings import Listing, Period
from cgtui.model.money.rates import DOLLAR, Money
from cgtui.model.text import clock, dollars, model_name, one_line, plain, side_by_side
from cgtui.report.status import ink_of
from cgtui.report.usage import short_names
from cgtui.ui.widgets.charts import AXIS, Column, Glyph, level, plot, stacked

_TICKS = {"day": "%b %d", "week": "%b %d", "month": "%b %Y"}
_BARS = {"day": 31, "week": 16, "month": 12}
_FEWEST_DAYS, _MOST_DAYS = 35, 70  # that are drawn if no period is chosen
_SERIES = (Glyph("█", "accent"), Glyph("▓", "good"), Glyph("▒", "warn"), Glyph("▚", "whatif"))
_OTHERS = Glyph("░", "muted")


class SpendBars:
    """The days of a month, or else the page of days, weeks or months that holds the level's period."""

    def __init__(self, listings: Sequence[Listing], shown: Level, latest: Period) -> None:
        self._chosen, self._by = shown.period, shown.stacked_by
        self._periods = periods = _page(shown.period, latest)
        self._stacks = breakdown.stacks(listings, shown, periods[0].unit, periods[0].start, periods[-1].end)
        self._totals = sum(self._stacks.values(), Counter[str]())
        self._drawn, self._wide = periods, 1

    @property
    def title(self) -> str:
        return f"Spend by {self._periods[0].unit} and {self._by}"

    def period_at(self, cell: int) -> Period | None:
        return next(iter(self._drawn[cell // self._wide :]), None)

    def lines(self, width: int, height: int) -> Iterator[Text]:
        if not self._totals:
            return
        cells, height = width - AXIS, max(height - 2, 1)
        self._wide = wide = min(max(cells // min(len(self._periods), _FEWEST_DAYS), 1), 8)
        self._drawn = periods = self._periods[-(cells // wide) :]
        glyphs = dict(zip((key for key, _ in self._totals.most_common()), _SERIES, strict=False))
        top = max([DOLLAR // 100, *(self._stacks[each].total() for each in periods)])
        columns = []
        for period in periods:
            stack = self._stacks[period]
            parts = [(stack[key], glyph) for key, glyph in glyphs.items()]
            others = stack.total() - sum(spend for spend, _ in parts)
            columns.append(stacked([*parts, (others, _OTHERS)], top, height))
        cursor = periods.index(self._chosen) if self._chosen in periods else -1
        yield from plot(columns, height, lambda part: _rounded(round(top * part)), cursor, wide)
        days = [(at, each.start) for at, each in enumerate(periods)]
        named = [(at, day) for at, day in days if periods[0].unit != "day" or not day.weekday()]
        yield _axis([(at * wide, day.strftime(_TICKS[periods[0].unit])) for at, day in named], width)
        yield Text(" " * AXIS) + side_by_side(self._legend(glyphs), width - AXIS)

    def _legend(self, glyphs: dict[str, Glyph]) -> Iterator[Text]:
        names = short_names(self._by, glyphs) if self._by == "project" else {}
        for key, glyph in glyphs.items():
            name = one_line(names.get(key) or model_name(key))
            name.truncate(16, overflow="ellipsis")
            yield Text.assemble(glyph, " ", name)
        if len(self._totals) > len(glyphs):
            yield Text.assemble(_OTHERS, " others")


def _page(chosen: Period | None, latest: Period) -> list[Period]:
    if chosen and chosen.unit == "month":
        return [Period("day", chosen.start + timedelta(day)) for day in range(chosen.end.day)]
    page, count = [latest], _MOST_DAYS if latest.unit == "day" and not chosen else _BARS[latest.unit]
    while len(page) < count or (chosen and chosen < page[0]):
        page = [page[0].before, *page] if len(page) < count else [page[0].before]
    return page


def gauge_lines(gauge: Gauge, now: float, width: int, height: int) -> Iterator[Text]:
    """The readings across the window, and after them the forecast."""
    cells, height, top = width - AXIS, max(height - 1, 1), round(100 * max(gauge.used, 100))
    length = (gauge.resets_at or now) - gauge.start
    pace = gauge.pace(now) or 0
    columns: list[Column] = []
    for cell in range(cells):
        at = gauge.start + length * (cell + 1) / cells
        if at - length / cells > now:
            expected = level(min(round(100 * (gauge.used + pace * (at - now))), top), top, height, "")
            columns.append([Glyph("░", "faint")] * len(expected))
        else:
            known = bisect_right(gauge.points, at, key=lambda each: each.at)
            used = gauge.points[known - 1].percent if known else 0
            columns.append(level(round(100 * used), top, height, ink_of(gauge, now)))
    yield from plot(columns, height, lambda part: f"{top * part / 100:.0f}%", -1, 1)
    pattern = "%H:%M" if length < 2 * 86_400 else "%a %d"
    marks = 5 if gauge.name == "5h" else 7 if length > 2 * 86_400 else 6
    times = ((cells * at // marks, gauge.start + length * at / marks) for at in range(marks))
    yield _axis([(cell, clock(at, pattern)) for cell, at in times], width)


def _rounded(money: Money) -> str:
    return f"${money / DOLLAR:,.0f}" if money >= 10 * DOLLAR else dollars(money)


def _axis(labels: list[tuple[int, str]], width: int) -> Text:
    """Labels under the bars, each beginning at its own cell, if there is room."""
    axis = ""
    for cell, label in labels:
        if len(axis) < AXIS + cell < width - len(label):
            axis = f"{axis.ljust(AXIS + cell)}▏{label}"
    return plain(axis, "muted")
