"""A table that is built once, and shown alike by a command and by a screen. It needs no Textual."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from rich.console import Console
from rich.text import Text
from rich.theme import Theme

from cgtui.model.text import fit, flush_right, one_line, plain, rule
from cgtui.report.wrapping import wrap

_GAP = "  "
_RANKS_PRINTED = 10
_WIDEST_NOTE = 100  # cells
_EIGHTHS = " ▏▎▍▌▋▊▉"
# The app's styles, in the terminal's own colours.
_ANSI = {"heading": "bold", "muted": "dim", "faint": "dim", "accent": "cyan", "whatif": "magenta"}
_ANSI |= {"good": "green", "bad": "red", "warn": "yellow"}


class Row(NamedTuple):
    """One row of a table."""

    cells: tuple[Text, ...]
    turn: int | None  # the position of the turn that it is about


@dataclass
class Table:
    """Rows under headings. "<" before a heading aligns it left. In a narrow space the last columns go."""

    title: str
    headings: Sequence[str]
    note: str = ""  # what its figures mean
    rows: list[Row] = field(default_factory=list)
    ranked: bool = False  # its first rows matter most, so a command prints only those
    narrowest: int = 14  # cells that a column of words is squeezed to, before columns are left out

    def add(self, *cells: str | int | Text, turn: int | None = None) -> None:
        self.rows.append(Row(tuple(map(_cell, cells)), turn))

    def lines(self, width: int) -> list[Text]:
        """The headings, then one line for each row."""
        widths = self._widths(width)
        return [_line(cells, widths, self._words) for cells in self._grid]

    def note_lines(self, width: int) -> list[Text]:
        return list(wrap(plain(self.note, "muted"), min(width, _WIDEST_NOTE))) if self.note else []

    def with_note(self, width: int) -> list[Text]:
        return [*self.lines(width), Text(), *self.note_lines(width)]

    @property
    def _grid(self) -> list[tuple[Text, ...]]:
        headings = tuple(plain(heading.lstrip("<"), "muted") for heading in self.headings)
        return [headings, *(row.cells for row in self.rows)]

    @property
    def _words(self) -> list[bool]:
        return [heading.startswith("<") for heading in self.headings]

    def _widths(self, room: int) -> list[int]:
        natural = [max(cell.cell_len for cell in column) for column in zip(*self._grid, strict=True)]
        return _fitted(natural, self._words, room, self.narrowest)


def sections(tables: Iterable[Table], width: int) -> Iterator[Text]:
    """The tables that have rows, each between its title and its note."""
    for table in tables:
        if table.rows:
            yield rule(plain(table.title, "heading"), width)
            yield from (*table.lines(width), *table.note_lines(width), Text())


def bar(part: float, whole: float, width: int = 12) -> Text:
    full, rest = divmod(round(8 * width * max(part, 0) / whole) if whole > 0 else 0, 8)
    return plain(("█" * full + _EIGHTHS[rest]).rstrip(), "accent")


def print_tables(tables: Iterable[Table]) -> None:
    """To standard output, leaving out those with no rows."""
    console = Console(theme=Theme(_ANSI), highlight=False)
    if not console.is_terminal and "COLUMNS" not in os.environ:
        console.width = max(console.width, 120)
    lines = [line for table in tables if table.rows for line in _printed(table, console)]
    for line in lines:
        line.rstrip()
    console.print(Text().join(line + "\n" for line in lines), end="", soft_wrap=True)


def _printed(table: Table, console: Console) -> Iterator[Text]:
    yield plain(table.title, "heading")
    rows = table.rows[:_RANKS_PRINTED] if table.ranked else table.rows
    lines = replace(table, rows=rows).lines(console.width)
    yield from lines if lines[0].plain.strip() else lines[1:]
    if more := len(table.rows) - len(rows):
        yield plain(f"and {more:,} more, which --json lists", "muted")
    yield from table.note_lines(console.width)
    yield Text()


def _cell(value: str | int | Text) -> Text:
    if isinstance(value, Text):
        return value
    return plain(f"{value:,}", "" if value else "faint") if isinstance(value, int) else one_line(value)


def _fitted(natural: list[int], left: list[bool], room: int, narrowest: int) -> list[int]:
    least = [min(width, narrowest) if words else width for width, words in zip(natural, left, strict=True)]
    while len(least) > 1 and sum(least) + len(_GAP) * (len(least) - 1) > room:
        least.pop()
    spare = max(room - sum(least) - len(_GAP) * (len(least) - 1), 0)
    while spare and (short := [at for at, width in enumerate(least) if width < natural[at]]):
        least[min(short, key=least.__getitem__)] += 1
        spare -= 1
    return least


def _line(cells: tuple[Text, ...], widths: list[int], left: list[bool]) -> Text:
    return Text(_GAP).join(
        fit(cell, width) if words else flush_right(cell, width)
        for cell, width, words in zip(cells, widths, left, strict=False)
    )
