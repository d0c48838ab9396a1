"""A block's text, its diff and the raw request, as lines that are made as they are scrolled to."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import chain, islice, starmap, zip_longest
from typing import NamedTuple

from rich.text import Text

from cgtui.engine.components.lines import GAP, as_displayed
from cgtui.model.text import counted, fit, lines, plain, rule
from cgtui.model.wire.jsontext import loads, pretty
from cgtui.model.wire.request import Request
from cgtui.report.wrapping import marked, wrap
from cgtui.ui.highlight import highlighted

SearchPattern = re.Pattern[str] | None  # what a search is for

_GUTTER = re.compile(r"^ *(\d+)(?:\t|→)", re.MULTILINE)
_SIDE_BY_SIDE = 120  # cells
_RUN_SHOWN = 3  # lines of a long run of dropped ones
_REDRAWS = re.compile(r"\[… [\d,]+ earlier states? of the next line omitted\]")
_MOST_TO_MATCH = 600  # lines; difflib is quadratic


class Hunk(NamedTuple):
    """Some lines of an original, and what its form has in their place."""

    number: int  # of its first line in the original, from 1
    before: list[str]
    after: list[str]

    @property
    def kept(self) -> bool:
        return self.before == self.after


def hunks(original: str, form: str) -> Iterator[Hunk]:
    """The hunks of a form. A trim's markers say which lines went, and the rest is matched."""
    before, after = original.split("\n"), form.split("\n")
    read = written = 0
    for line in after:
        gap = GAP.match(line)
        if read < len(before) and line in (before[read], as_displayed(before[read])):
            last = read + 1
        elif gap and int(gap[1]) == read + 1:
            last = int(gap[2] or gap[1])
        elif _REDRAWS.fullmatch(line):
            last = read
        else:
            break
        yield Hunk(read + 1, before[read:last], [line])
        read, written = last, written + 1
    yield from _matched(read + 1, before[read:], after[written:])


def _matched(number: int, before: list[str], after: list[str]) -> Iterator[Hunk]:
    if max(len(before), len(after)) > _MOST_TO_MATCH:
        yield Hunk(number, before, after)
        return
    for _, start, end, form_start, form_end in SequenceMatcher(None, before, after).get_opcodes():
        yield Hunk(number + start, before[start:end], after[form_start:form_end])


def text_lines(text: str, language: str, width: int, found: SearchPattern = None) -> Iterator[Text]:
    """A text, highlighted. A file that was read keeps its line numbers, apart from the code."""
    if not (language and _GUTTER.match(text)):
        yield from highlighted(text, language)
        return
    numbers = (_GUTTER.match(line) for line in text.split("\n"))
    for number, line in zip(numbers, highlighted(_GUTTER.sub("", text), language), strict=False):
        yield from wrap(marked(line, found), width, plain(f"{number[1] if number else '':>4} ", "faint"))


def diff_lines(original: str, form: str, width: int, found: SearchPattern, *, whole: bool) -> Iterator[Text]:
    """A form's diff. Unless `whole`, it opens near the first change and shortens long dropped runs."""
    half, changes = (width - 3) // 2, list(hunks(original, form))
    first = next((at for at, hunk in enumerate(changes) if not hunk.kept), 0)
    if not whole and first > _RUN_SHOWN:
        changes = changes[first - 1 :]
        yield plain(f"       ⋯ {counted(changes[0].number - 1, 'line')} kept", "muted")
    for hunk in changes:
        if width < _SIDE_BY_SIDE:
            yield from _before(hunk, width, found, None if whole else _RUN_SHOWN)
            yield from () if hunk.kept else _after(hunk, width, found)
            continue
        before = _before(hunk, half, found, None if whole else max(len(hunk.after), _RUN_SHOWN))
        for left, right in zip_longest(before, _after(hunk, half, found), fillvalue=Text()):
            yield Text.assemble(fit(left, half), (" │ ", "faint"), right)


def _before(hunk: Hunk, width: int, found: SearchPattern, most: int | None) -> Iterator[Text]:
    sign, style = (" ", "") if hunk.kept else ("−", "dropped")

    def numbered(number: int, line: str) -> Iterator[Text]:
        gutter = Text.assemble((f"{number:>4} ", "faint"), (f"{sign} ", style))
        return wrap(marked(plain(line, style), found), width, gutter)

    rows = chain.from_iterable(starmap(numbered, enumerate(hunk.before, hunk.number)))
    if most is None or hunk.kept:
        yield from rows
        return
    start = list(islice(rows, most + 2 * _RUN_SHOWN + 1))
    if len(start) <= most + 2 * _RUN_SHOWN:
        yield from start
        return
    yield from start[:most]
    yield plain(f"     − ⋯ {counted(len(hunk.before), 'line')} in all; zoom to see them", "muted")


def _after(hunk: Hunk, width: int, found: SearchPattern) -> Iterator[Text]:
    sign, style = ("  ", "") if hunk.kept else ("+ ", "good")
    for line in hunk.after:
        yield from wrap(marked(plain(line, style), found), width, plain(f"     {sign}", style))


def raw_lines(request: Request, start: int, *, head: bool) -> Iterator[Text]:
    """The request's JSON, from the message `start` on. Its tools and system are folded unless `head`."""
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
        text = pretty(loads(prefix.message.raw)) + ("," if prefix.depth < request.history.depth else "")
        yield from (Text("    ") + line for line in highlighted(text, "json"))
    yield from (plain("  ]"), plain("}"))


def _members(members: dict[str, object]) -> Iterator[Text]:
    inside = pretty(members)[2:-2] + ","
    return islice(highlighted(f"{{\n{inside}", "json"), 1, None)


def arriving_lines(replies: Sequence[str], width: int, most: int) -> list[Text]:
    """A title, and the last rows of the newest reply that is still streaming."""
    if not replies:
        return []
    rows = [row for line in lines(replies[-1][-width * most :]) for row in wrap(line, width)]
    title = "the next reply is arriving" if len(replies) == 1 else f"{len(replies)} replies are arriving"
    return [rule(plain(title, "good"), width), *rows[-most:]]
