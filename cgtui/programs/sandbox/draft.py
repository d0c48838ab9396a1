"""Edits a program's text, and tracks where each character stood in the original."""

import ast
import warnings
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple


class Span(NamedTuple):
    """A range of characters in a program."""

    start: int
    end: int


# New text, or a piece of the draft that is carried over.
Part = str | Span | ast.AST


class Edit(NamedTuple):
    """A replacement of one range."""

    span: Span
    parts: Sequence[Part]


class SourceEdits:
    """A program's text, with the place that each character had as it was written."""

    def __init__(self, text: str, origins: Sequence[int] | None = None, written: "SourceEdits | None" = None):
        self.text = text
        self.origins = origins or range(len(text) + 1)
        self.written = written or self
        self.lines = text.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self.lines)]

    @cached_property
    def tree(self) -> ast.Module:
        """The parsed text. Raises `SyntaxError`."""
        with warnings.catch_warnings(action="ignore"):  # it warns of escapes such as "\d"
            return ast.parse(self.text)

    def offset(self, line: int, column: int) -> int:
        """The offset in the text of a line and column, both counted from 1."""
        line = min(max(line, 1), len(self.lines))
        return self._starts[line - 1] + min(max(column - 1, 0), len(self.lines[line - 1]))

    def as_written(self, offset: int) -> tuple[int, int]:
        """The line and column, from 1, that the character at `offset` came from."""
        origin, starts = self.origins[offset], self.written._starts
        line = bisect_right(starts, origin)
        return line, origin - starts[line - 1] + 1

    def span(self, node: ast.AST | Span) -> Span:
        if isinstance(node, Span):
            return node
        at = vars(node)
        return Span(
            self._at(at["lineno"], at["col_offset"]), self._at(at["end_lineno"], at["end_col_offset"])
        )

    def source(self, *parts: Part) -> str:
        return "".join(
            part if isinstance(part, str) else self.text[slice(*self.span(part))] for part in parts
        )

    def lead(self, node: ast.stmt) -> str:
        """The text before a statement on its line, which is usually its indentation."""
        return self.text[self._starts[node.lineno - 1] : self.span(node).start]

    def before(self, node: ast.stmt, *statement: Part) -> Edit:
        """An edit that inserts a simple statement before `node`."""
        start, lead = self.span(node).start, self.lead(node)
        return Edit(Span(start, start), [*statement, "; " if lead.strip() else f"\n{lead}"])

    def around(self, node: ast.AST, prefix: str, suffix: str) -> tuple[Edit, Edit]:
        start, end = self.span(node)
        return Edit(Span(start, start), [prefix]), Edit(Span(end, end), [suffix])

    def edited(self, edits: Iterable[Edit]) -> "SourceEdits":
        """A copy with the edits made. They must not overlap, and insertions at one place keep their order."""
        pieces: list[str] = []
        origins: list[int] = []
        done = 0
        for span, parts in [*sorted(edits, key=lambda edit: edit.span), Edit(self._end, [])]:
            for part in (Span(done, span.start), *parts):
                pieces.append(self.source(part))
                if isinstance(part, str):
                    origins += [self.origins[span.start]] * len(part)
                else:
                    origins += self.origins[slice(*self.span(part))]
            done = span.end
        return SourceEdits("".join(pieces), [*origins, self.origins[-1]], self.written)

    @property
    def _end(self) -> Span:
        return Span(len(self.text), len(self.text))

    def _at(self, line: int, utf8_column: int) -> int:
        return self._starts[line - 1] + len(self.lines[line - 1].encode()[:utf8_column].decode())
