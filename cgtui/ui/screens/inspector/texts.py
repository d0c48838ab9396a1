"""A block's text, its diff and the raw request, as lines that are made as they are scrolled to."""

import re
from collections.abc import Iterator
from itertools import chain, islice, zip_longest

from rich.text import Text

from cgtui.ui.highlight import highlighted
from cgtui.ui.model.diff import Hunk, hunks
from cgtui.ui.model.parts import pretty
from cgtui.ui.text import counted, fit, plain
from cgtui.ui.widgets.lines import wrap
from cgtui.wire.jsontext import loads
from cgtui.wire.request import Request

_GUTTER = re.compile(r"^ *(\d+)(?:\t|→)", re.MULTILINE)
_SIDE_BY_SIDE = 120  # cells
_RUN_SHOWN = 3  # lines of a long run of dropped ones


def text_lines(text: str, language: str, width: int) -> Iterator[Text]:
    """A file that was read keeps its line numbers, apart from the code."""
    if not (language and _GUTTER.match(text)):
        yield from highlighted(text, language)
        return
    numbers = (_GUTTER.match(line) for line in text.split("\n"))
    for number, line in zip(numbers, highlighted(_GUTTER.sub("", text), language), strict=False):
        yield from wrap(line, width, plain(f"{number[1] if number else '':>4} ", "faint"))


def diff_lines(original: str, form: str, width: int, *, whole: bool) -> Iterator[Text]:
    """Unless `whole`, a long run of dropped lines is cut short, so that the kept ones stay in sight."""
    half = (width - 3) // 2
    for hunk in hunks(original, form):
        if width < _SIDE_BY_SIDE:
            yield from _before(hunk, width, None if whole else _RUN_SHOWN)
            yield from () if hunk.kept else _after(hunk, width)
            continue
        before = _before(hunk, half, None if whole else max(len(hunk.after), _RUN_SHOWN))
        for left, right in zip_longest(before, _after(hunk, half), fillvalue=Text()):
            yield Text.assemble(fit(left, half), (" │ ", "faint"), right)


def _before(hunk: Hunk, width: int, most: int | None) -> Iterator[Text]:
    sign, style = (" ", "") if hunk.kept else ("−", "dropped")
    rows = chain.from_iterable(
        wrap(plain(line, style), width, Text.assemble((f"{number:>4} ", "faint"), (f"{sign} ", style)))
        for number, line in enumerate(hunk.before, hunk.number)
    )
    if most is None or hunk.kept or len(hunk.before) <= most + 2 * _RUN_SHOWN:
        yield from rows
        return
    yield from islice(rows, most)
    yield plain(f"     − ⋯ {counted(len(hunk.before), 'line')} in all; zoom to see them", "muted")


def _after(hunk: Hunk, width: int) -> Iterator[Text]:
    sign, style = ("  ", "") if hunk.kept else ("+ ", "good")
    for line in hunk.after:
        yield from wrap(plain(line, style), width, plain(f"     {sign}", style))


def raw_lines(request: Request, start: int, *, head: bool) -> Iterator[Text]:
    """The request's JSON, with the same folds as the transcript."""
    yield plain("{")
    yield from _members({"model": request.model, **request.params})
    for section in (request.tools, request.system):
        if section.blocks and head:
            yield from _members({section.role: loads(section.raw)})
        elif section.blocks:
            yield plain(
                f'  "{section.role}": [ ⋯ {counted(len(section.blocks), "block")}, folded ],', "muted"
            )
    yield Text.assemble(('  "messages"', "accent"), ": [")
    if start:
        yield plain(f"    ⋯ {counted(start, 'earlier message')}, folded", "muted")
    for prefix in request.history.since(start):
        text = pretty(loads(prefix.message.raw)) + "," * (prefix.depth < request.history.depth)
        yield from (Text("    ") + line for line in highlighted(text, "json"))
    yield from (plain("  ]"), plain("}"))


def _members(members: dict[str, object]) -> Iterator[Text]:
    inside = pretty(members)[2:-2] + ","
    return islice(highlighted(f"{{\n{inside}", "json"), 1, None)
