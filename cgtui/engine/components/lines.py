"""Splits a result into numbered lines, and writes the markers that show which were dropped."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence

from cgtui.engine.components.contract import Line, Repeat

GAP = re.compile(r"^\[… \d+ lines? omitted: (\d+)(?:-(\d+))?", re.MULTILINE)  # as `gap_marker` writes it
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[()][0-9A-B]|[78=>M])")


def numbered(text: str) -> tuple[Line, ...]:
    # Builds a `Line` several times faster than its constructor, which matters for long results.
    return tuple(map(tuple.__new__, itertools.repeat(Line), enumerate(text.split("\n"), 1)))


def for_a_terminal(text: str) -> bool:
    """Whether the text has terminal escapes or carriage returns."""
    return "\x1b" in text or "\r" in text


def without_escapes(line: str) -> str:
    return _ESCAPE.sub("", line) if "\x1b" in line else line


def as_displayed(line: str) -> str:
    """A line without its terminal escapes, and with only the last of its redraws."""
    return without_escapes(line).rstrip("\r").rpartition("\r")[2]


def states_of(line: str) -> list[str]:
    """The pieces of text between a line's carriage returns, less escapes and blank pieces."""
    return [state for state in without_escapes(line).split("\r") if state.strip()]


def gap_marker(first: int, last: int, unit: str = "line") -> str:
    if first == last:
        return f"[… 1 {unit} omitted: {first}]"
    return f"[… {last - first + 1} {unit}s omitted: {first}-{last}]"


def repeat_marker(repeat: Repeat) -> str:
    """A gap marker that also names the earlier lines which the gap repeats."""
    first, last, source = repeat
    copied_to = source + last - first
    if (end := min(copied_to, first - 1)) == source:
        named = f"line {source}"
    else:
        named = f"lines {source}-{end}{' repeated' if end < copied_to else ''}"
    return f"{gap_marker(first, last).removesuffix(']')}, the same as {named}]"


def with_gaps(
    kept: Iterable[Line], total: int, repeats: Iterable[Repeat] = (), redrawn: Mapping[int, int] | None = None
) -> str:
    """The kept lines of an original that had `total`, with a marker in each gap.

    `redrawn` gives, by line number, how many earlier states a kept line has lost.
    """
    named = {(repeat.first, repeat.last): repeat_marker(repeat) for repeat in repeats}
    shown, expected = [], 1
    for line in kept:
        if line.number > expected:
            shown.append(named.get((expected, line.number - 1)) or gap_marker(expected, line.number - 1))
        if redrawn and (states := redrawn.get(line.number)):
            shown.append(f"[… {states} earlier state{'s' if states > 1 else ''} of the next line omitted]")
        shown.append(line.text)
        expected = line.number + 1
    if expected <= total:
        shown.append(named.get((expected, total)) or gap_marker(expected, total))
    return "\n".join(shown)


def close_small_gaps(kept: Sequence[Line], offered: Sequence[Line]) -> tuple[Line, ...]:
    """`kept`, plus each run of dropped lines that is shorter than its marker would be."""
    keeping = {line.number: line for line in kept}
    result: list[Line] = []
    dropped: list[Line] = []

    def settle(next_number: int) -> None:
        first = result[-1].number + 1 if result else 1
        whole_gap = len(dropped) == next_number - first
        if whole_gap and sum(len(line.text) + 1 for line in dropped) <= len(gap_marker(first, next_number)):
            result.extend(dropped)
        dropped.clear()

    for line in offered:
        if line.number in keeping:
            if dropped:
                settle(line.number)
            result.append(keeping[line.number])
        else:
            dropped.append(line)
    if dropped:
        settle(dropped[-1].number + 1)
    return tuple(result)


def with_footer(text: str, original_path: str) -> str:
    """The text with a last line that names the file which holds the original."""
    return f"{text}\n[cgtui: full output in {original_path}]"
