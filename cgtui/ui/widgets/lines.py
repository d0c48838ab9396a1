"""Lists and texts on the Line API, which draw only the rows that are on screen."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events, on
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from cgtui.report.wrapping import WrappedRow, marked, pieces
from cgtui.ui.actions import bindings

Layout = Callable[[int], Iterable[Text]]  # the lines, given the width
_ROWS_AHEAD = 8
_ROWS_AHEAD_OF_A_READER = 600  # so that the scrollbar is true of most texts


class LineWidget(Widget):
    """A widget that turns texts into the strips that `render_line` returns."""

    _base = Style()
    _paint_width = 0

    def render_lines(self, crop: Region) -> list[Strip]:
        # Textual works these out anew at each asking, which costs as much as drawing a row.
        self._base, self._paint_width = self.rich_style, self.row_width
        return super().render_lines(crop)

    @property
    def row_width(self) -> int:
        return self.scrollable_content_region.width

    def paint(self, text: Text, wash: str = "") -> Strip:
        console, width = self.app.console, self._paint_width
        base = self._base + console.get_style(wash) if wash else self._base
        segments = Segment.apply_style(Text.assemble(text, end="").render(console), base)
        return Strip(Segment.adjust_line_length(list(segments), width, base), width)

    def paint_row(self, text: Text, under_cursor: bool) -> Strip:
        """A row of a list, after a cell for the cursor."""
        if not under_cursor:
            return self.paint(Text.assemble(" ", text))
        mark, wash = (("▌", "accent"), "cursor") if self.has_focus else (("▏", "muted"), "resting")
        return self.paint(Text.assemble(mark, text), wash)


class StaticLines(LineWidget):
    """A few lines that neither scroll nor take the focus. It is as tall as they are."""

    DEFAULT_CSS = "StaticLines { height: 1; }"
    _layout_lines: Layout = staticmethod(lambda width: ())
    _rows: tuple[Text, ...] = ()

    def show(self, layout: Layout) -> None:
        self._layout_lines = layout
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        rows = tuple(self._layout_lines(self.size.width or self.app.size.width))
        if len(rows) != len(self._rows):
            self.styles.height = len(rows) + self.styles.gutter.height
        for y, (row, before) in enumerate(zip_longest(rows, self._rows)):
            if row != before:
                self.refresh(Region(0, y, self.size.width, 1))
        self._rows = rows

    def render_line(self, y: int) -> Strip:
        return self.paint(self._rows[y] if y < len(self._rows) else Text())


class SteppedLines(LineWidget, can_focus=True):
    """Lines that the keys for moving go through."""

    def step(self, rows: int) -> None:
        raise NotImplementedError

    def action_step(self, rows: int) -> None:
        self.step(rows)

    def action_page(self, direction: int) -> None:
        self.step(direction * max(self.size.height - 1, 1))

    def action_end(self, direction: int) -> None:
        self.step(direction * 2**31)


class _Lines(ScrollView, SteppedLines, can_focus=True, inherit_bindings=False):
    BINDINGS = bindings("lines")
    DEFAULT_CSS = "_Lines { overflow-x: hidden; overflow-y: scroll; }"

    def set_height(self, rows: int) -> None:
        # Assigning the reactive would lay the whole screen out again at every step.
        before = self.virtual_size.height
        self.set_reactive(ScrollView.virtual_size, Size(0, rows))
        if rows != before and max(rows, before) > self.size.height:  # a scrollbar is slow to redraw
            self._scroll_update(self.virtual_size)
        self.refresh()


class LineList(_Lines):
    """Rows of one line each, with a cursor. A row is drawn when it comes into view."""

    BINDINGS = bindings("list")

    @dataclass
    class _AtRow(Message):
        source: "LineList"
        index: int

        @property
        def control(self) -> "LineList":
            return self.source

    class Moved(_AtRow):
        """The user moved the cursor."""

    class Chosen(_AtRow):
        """The user pressed enter on a row, or clicked it twice."""

    count = 0
    cursor = 0
    _draw: Callable[[int, int], Text]
    _empty = Text()

    def show(self, count: int, draw: Callable[[int, int], Text], *, empty: str = "") -> None:
        """Show `count` rows, each given by `draw(index, width)`. The cursor stays where it is, if it can."""
        self.count, self._draw, self._empty = count, draw, Text(f" {empty}", "muted")
        self.cursor = max(min(self.cursor, count - 1), 0)
        self.set_height(count)

    def place(self, index: int) -> None:
        """Put the cursor on a row and bring it into view, without a `Moved`."""
        was, self.cursor = self.cursor, max(min(index, self.count - 1), 0)
        margin = min(2, (self.size.height - 1) // 2)
        if self.size.height:
            around = Region(0, self.cursor - margin, 1, 2 * margin + 1)
            self.scroll_to_region(around, animate=False, immediate=True, force=True, x_axis=False)
        self.refresh_line(was)
        self.refresh_line(self.cursor)

    def step(self, rows: int) -> None:
        target, direction = max(min(self.cursor + rows, self.count - 1), 0), 1 if rows > 0 else -1
        onwards = range(target, self.count if rows > 0 else -1, direction)
        back = range(target, self.cursor - direction, -direction)
        if self.count:
            self.place(next(filter(self.stops_at, chain(onwards, back)), self.cursor))
            self.moved()

    def moved(self) -> None:
        self.post_message(self.Moved(self, self.cursor))

    def stops_at(self, index: int) -> bool:
        """Whether the cursor may rest on a row."""
        return True

    def action_choose(self) -> None:
        if self.count:
            self.post_message(self.Chosen(self, self.cursor))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and (index := offset.y + self.scroll_offset.y) < self.count:
            self.step(index - self.cursor)
            if event.chain == 2:
                self.action_choose()

    def on_resize(self) -> None:
        self.place(self.cursor)

    def render_line(self, y: int) -> Strip:
        index, width = y + self.scroll_offset.y, self._paint_width
        if index >= self.count:
            return self.paint(Text() if index else self._empty)
        return self.paint_row(self._draw(index, width - 1), index == self.cursor)


class TextView(_Lines):
    """A text of any length, wrapped. It is laid out only as far as the user has scrolled."""

    _layout_lines: Layout = staticmethod(lambda width: ())
    _rows: list[WrappedRow]
    _pending: Iterator[WrappedRow] | None = None
    _found: re.Pattern[str] | None = None
    _width = 0
    _at_match = False  # until the user scrolls, the first match stays in view however it is laid out

    def show(self, layout: Layout, *, found: re.Pattern[str] | None = None, stay: bool = False) -> None:
        """Start at the top, or at the first match of `found`, or `stay` at the same row."""
        self._layout_lines, self._found, self._width = layout, found, self.row_width
        lines = layout(self._width) if self._width else ()
        self._rows = []
        self._pending = (piece for line in lines for piece in pieces(marked(line, found), self._width))
        self._at_match = found is not None and (self._at_match or not stay)
        self.go_to(max(self._first_match() - 2, 0) if self._at_match else self.scroll_offset.y * stay)

    def go_to(self, row: int) -> None:
        self._pull(row + self.size.height + _ROWS_AHEAD)
        self.set_height(len(self._rows))
        self.scroll_to(y=row, animate=False, immediate=True, force=True)

    def step(self, rows: int) -> None:
        self._at_match &= not rows
        if self._pending:
            row = max(self.scroll_offset.y + rows, 0)
            self._pull(row + _ROWS_AHEAD_OF_A_READER * self.has_focus)
            self.go_to(row)

    def on_focus(self) -> None:
        self.step(0)

    @on(events.MouseScrollUp)
    @on(events.MouseScrollDown)
    def _leave_match(self) -> None:
        self._at_match = False

    def _first_match(self) -> int:
        for piece in self._pending or ():
            self._rows.append(piece)
            if piece.holds_match:
                return len(self._rows) - 1
        return 0

    def _pull(self, rows: int) -> None:
        self._rows += islice(self._pending or (), max(rows - len(self._rows), 0))

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if self._pending:
            self._pull(round(new_value) + self.size.height + _ROWS_AHEAD)
            self.set_height(len(self._rows))

    def on_resize(self) -> None:
        if self.row_width != self._width or self._at_match:
            self.show(self._layout_lines, found=self._found, stay=bool(self._width))
        else:
            self.step(0)

    def render_line(self, y: int) -> Strip:
        index = y + self.scroll_offset.y
        return self.paint(self._rows[index].text if self._pending and index < len(self._rows) else Text())
