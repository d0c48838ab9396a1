"""Which lines of an original its form kept, dropped or changed."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from cgtui.components.lines import as_displayed, gap_marker

_GAP_END = re.compile(r"(\d+)\]$")
_MOST_TO_MATCH = 600  # lines; difflib is quadratic


class Hunk(NamedTuple):
    number: int  # of its first line in the original, from 1
    before: list[str]
    after: list[str]

    @property
    def kept(self) -> bool:
        return self.before == self.after


def hunks(original: str, form: str) -> Iterator[Hunk]:
    """A trim says in its markers which lines went, so it is followed exactly. The rest is matched."""
    before, after = original.split("\n"), form.split("\n")
    read = written = 0
    for line in after:
        end = _GAP_END.search(line[-20:])
        if read < len(before) and line in (before[read], as_displayed(before[read])):
            last = read + 1
        elif end and line == gap_marker(read + 1, int(end[1])):
            last = int(end[1])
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
