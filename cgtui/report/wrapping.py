"""Breaking lines into rows, in time that grows with the rows asked for and not with the line."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from rich.cells import chop_cells
from rich.text import Text

MATCH = "match"  # the style of what a search found
_MOST_MARKED = 200  # matches in one line


class WrappedRow(NamedTuple):
    """One row's worth of a line."""

    line: Text
    start: int
    end: int

    @property
    def text(self) -> Text:
        # Rich's own slicing copies the rest of the line, which is quadratic on an enormous one.
        line, start, end = self
        text = Text(line.plain[start:end], line.style)
        for span in line.spans:
            if span.start < end and span.end > start:
                text.stylize(span.style, max(span.start - start, 0), span.end - start)
        return text

    @property
    def holds_match(self) -> bool:
        return any(span.style == MATCH and self.start <= span.start < self.end for span in self.line.spans)


def pieces(line: Text, width: int) -> Iterator[WrappedRow]:
    """The rows of a line, broken between words where it can be."""
    room, text, start = max(width, 2), line.plain, 0
    while True:
        row = text[start : start + room]
        end = start + len(row if row.isascii() else chop_cells(row, room)[0])
        if end < len(text) and (space := text.rfind(" ", start + room // 2, end)) > 0:
            end = space + 1
        yield WrappedRow(line, start, end)
        if (start := end) >= len(text):
            return


def wrap(line: Text, width: int, gutter: Text | None = None) -> Iterator[Text]:
    """The rows of one line, hanging after `gutter`."""
    gutter = gutter or Text()
    indent = Text(" " * gutter.cell_len)
    for piece in pieces(line, width - gutter.cell_len):
        yield Text.assemble(indent if piece.start else gutter, piece.text)


def flow(facts: Iterable[Text], width: int, gap: str = "  ") -> Iterator[Text]:
    """Rows that hold as many whole facts as fit. One that is too long for any row is wrapped."""
    row = Text()
    for fact in filter(None, facts):
        if row and row.cell_len + len(gap) + fact.cell_len <= width:
            row = Text.assemble(row, (gap, "faint"), fact)
            continue
        yield from [row] if row else ()
        *full, row = wrap(fact, width)
        yield from full
    yield row


def marked(line: Text, found: re.Pattern[str] | None) -> Text:
    """Highlight the matches in a line. Do so before wrapping, since a match may run over the end of a row."""
    for match in islice(found.finditer(line.plain), _MOST_MARKED) if found else ():
        line.stylize(MATCH, *match.span())
    return line
