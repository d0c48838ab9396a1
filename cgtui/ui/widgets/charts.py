"""Charts drawn in text. Each series has a glyph of its own, so none depends on colour."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct
from rich.text import Text
from textual import events
from textual.message import Message
from textual.strip import Strip

from cgtui.ui.widgets.lines import LineWidget

AXIS = 8  # cells for the scale at the left
_LEVELS = "▁▂▃▄▅▆▇█"
_WIDEST_BAR = 5


class Glyph(NamedTuple):
    """A character and its style."""

    glyph: str
    style: str = ""


BLANK = Glyph(" ")
Column = Sequence[Glyph]  # from the bottom up


class BarLayout(Struct, frozen=True):
    """How `count` turns fall on the cells of a chart: several to a bar, or several cells to each."""

    count: int
    width: int

    @property
    def bars(self) -> int:
        return min(self.count, max(self.width, 1))

    @property
    def bar_width(self) -> int:
        return min(max(self.width // max(self.count, 1), 1), _WIDEST_BAR)

    def bar_of(self, turn: int) -> int:
        return ((turn + 1) * self.bars - 1) // self.count

    def turns_of(self, bar: int) -> range:
        return range(bar * self.count // self.bars, (bar + 1) * self.count // self.bars)


def stacked(parts: Sequence[tuple[int, Glyph]], top: int, height: int) -> Column:
    """Parts on top of each other. The largest takes up the rounding, so a sliver never fills a cell."""
    total = sum(amount for amount, _ in parts)
    cells = [round(height * amount / top) for amount, _ in parts]
    cells[parts.index(max(parts))] += max(round(height * total / top), bool(total)) - sum(cells)
    return [ink for count, (_, ink) in zip(cells, parts, strict=True) for _ in range(count)]


def level(value: int, top: int, height: int, style: str) -> list[Glyph]:
    """One value, to an eighth of a cell."""
    full, rest = divmod(max(round(8 * height * value / top), bool(value)), 8)
    return [Glyph("█", style)] * full + ([Glyph(_LEVELS[rest - 1], style)] if rest else [])


def plot(
    bars: Sequence[Column], height: int, scale: Callable[[float], str], cursor: int, wide: int
) -> Iterator[Text]:
    """The rows from the top down. `scale` names a fraction of the height."""
    for row in reversed(range(height)):
        named = row == height - 1 or (height >= 6 and row == height // 2 - 1)
        label = scale((row + 1) / height) if named else ""
        yield strip(
            (bar[row] if row < len(bar) else BLANK for bar in bars), cursor, wide, label + "│┤"[named]
        )


def strip(cells: Iterable[Glyph], cursor: int, wide: int, label: str = "") -> Text:
    """One row of bars, `wide` cells each, with the cursor running through the empty ones."""
    row = Text.assemble((f"{label:>{AXIS}}", "muted"))
    solid = max(wide - 1, 1)
    mark = Glyph("┊".center(solid), "accent")
    marked = (mark if bar == cursor and cell == BLANK else cell for bar, cell in enumerate(cells))
    for (glyph, style), run in groupby(marked):  # a span for each cell would be slow to draw
        row.append((glyph * solid)[:solid].ljust(wide) * len(list(run)), style)
    if cursor >= 0:
        row.stylize("cursor", AXIS + cursor * wide, AXIS + cursor * wide + solid)
    return row


class Chart(LineWidget):
    """A widget that shows the rows that `draw(width, height)` gives, and says which cell was clicked."""

    @dataclass
    class Clicked(Message):
        cell: int  # counted from the axis

    def __init__(self, draw: Callable[[int, int], Iterable[Text]], id: str) -> None:
        super().__init__(id=id, classes="pane")
        self._draw = draw
        self._rows: list[Text] = []

    def redraw(self) -> None:
        self._rows = list(self._draw(*self.size)) if self.size.width > AXIS and self.size.height else []
        self.refresh()

    def on_resize(self) -> None:
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and offset.x >= AXIS:
            self.post_message(self.Clicked(offset.x - AXIS))

    def render_line(self, y: int) -> Strip:
        return self.paint(self._rows[y] if y < len(self._rows) else Text())
