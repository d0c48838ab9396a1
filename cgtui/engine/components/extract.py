"""The `extract` component, which removes colours, redrawn progress and exact repeats."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, pairwise
from typing import NamedTuple

from pydantic import Field

from cgtui.engine.components.anchors import SkipsFileReads, is_search
from cgtui.engine.components.contract import Candidate, Gate, Line, Offer, Repeat, Verdict, floor
from cgtui.engine.components.json_values import opens_as_json
from cgtui.engine.components.lines import as_displayed, for_a_terminal, repeat_marker, states_of
from cgtui.engine.components.signals import LITTLE_TO_GAIN, protection, trim

NO_NOISE = Gate("no_obvious_noise", "The result has no colours, redrawn progress or repeats to remove.")

# Erasing to the end of the line, hiding the cursor and setting the window's title show nothing.
_INVISIBLE = re.compile(r"\x1b\[(?:[02]?K|\?25[hl])|\x1b\][012];[^\x07\x1b]*\x07")
# Emphasis and the basic text colours. Other escapes can carry meaning: a highlight marks a difference,
# a link has an address, and a move of the cursor separates words.
_STYLE = r"(?:0?[0-4]|2[2-4]|[39][0-7]|[34]9)?"
_DECORATION = re.compile(rf"\x1b\[{_STYLE}(?:;{_STYLE})*m")
_RED = re.compile(r"\x1b\[(?:\d+;)*[39]1[;m]")
_OPENING = 2  # lines of a repeated block that stay, so that a reader can find its first copy
_SHORTEST_REPEAT = 3  # lines
_LONGEST_STATE = 300  # characters; it also bounds the time that the patterns take
_SIZE = r"[\d.]+ ?[kKMGT]?i?B"
_POSITION = re.compile(r"(?<![\w./,-])(\d+(?:\.\d+)?)(?: ?%|/(\d+)(?![\w/.-]))")
# The parts of a progress line that carry no other news: rate, time left, bytes so far and the bar.
_GAUGES = re.compile(
    rf"[\d.?]+ ?(?:[A-Za-z]*/s|s/it)\b|[\d:]+<[\d:?]+|(?i:eta):? [\d:hms-]+|{_SIZE}(?= ?[|/])"
    r"|[#=>█-▏░-▓━╸╺⠀-⣿|,]|-{2,}|\.{2,}|\bdone\.?\s*$"
)
_DISPLAY = re.compile(r"%|[#=█━]{3}|/s\b")  # without one of these, 3/12 could be a date


class Extract(SkipsFileReads):
    """Removes colours, the earlier states of a progress bar that was redrawn in place, and exact repeats.

    The marker for a repeat names the lines that it repeats. Rows that differ in any way all stay, and so
    do repeats in search hits and in JSON. Highlights stay, and so does red on a line that reports no error.
    """

    name = "extract"
    gates = (NO_NOISE, LITTLE_TO_GAIN)
    lossy = True
    needs_lines = True

    min_tokens: int = floor(200)
    min_block_lines: int = Field(10, ge=_OPENING + 2)
    """The shortest block that is dropped when it repeats further down."""

    def judge(self, candidate: Candidate, offer: Offer) -> Verdict:
        if declined := self.decline_possible_file(candidate):
            return declined
        offered = candidate.lines or ()
        lines = [_cleaned(line) for line in offered] if for_a_terminal(candidate.text) else list(offered)
        is_data = is_search(candidate.call) or opens_as_json(candidate.text)
        repeats = [] if is_data else list(self._repeats(lines))
        dropped = {number for repeat in repeats for number in range(repeat.first, repeat.last + 1)}
        cleaned = sum(new is not old for new, old in zip(lines, offered, strict=True))
        counts = {"cleaned": cleaned, "repeated": len(dropped)}
        if not any(counts.values()):
            return NO_NOISE()
        note = "lines: " + ", ".join(f"{n:,} {kind}" for kind, n in counts.items() if n)
        return trim([line for line in lines if line.number not in dropped], offered, note, repeats)

    def _repeats(self, lines: Sequence[Line]) -> Iterator[Repeat]:
        """Each run of lines that repeats earlier ones. Its last line is left out, so that it stays."""
        texts = [line.text for line in lines]
        if len(set(texts)) == len(texts):
            return
        openings = list(pairwise(texts))
        # If the same two lines have several continuations, the third line stays to tell the blocks apart.
        ways_on = Counter(opening for opening, _ in set(zip(openings, texts[_OPENING:], strict=False)))
        first_at: dict[tuple[str, str], int] = {}
        latest_at: dict[tuple[str, str], int] = {}
        at = 0
        while at < len(openings):
            opening = openings[at]
            first, previous = first_at.setdefault(opening, at), latest_at.get(opening, at)
            latest_at[opening] = at
            # A short block that repeats back to back needs no opening lines.
            length = _shared(lines, previous, at) if 0 < at - previous < self.min_block_lines else 0
            if length >= max(at - previous, _SHORTEST_REPEAT):
                yield from _worth_marking(lines[at : at + length - 1], lines[previous])
                at += length
                continue
            length = 0
            while length < at - first and _continues(lines, first, at, length):
                if length >= _OPENING and ways_on[openings[at + length - _OPENING]] > 1:
                    break
                length += 1
            if length >= self.min_block_lines:
                yield from _worth_marking(lines[at + _OPENING : at + length - 1], lines[first + _OPENING])
                at += length
            else:
                at += 1


def _worth_marking(copy: Sequence[Line], source: Line) -> Iterator[Repeat]:
    repeat = Repeat(copy[0].number, copy[-1].number, source.number)
    if sum(len(line.text) + 1 for line in copy) > len(repeat_marker(repeat)):
        yield repeat


def _shared(lines: Sequence[Line], earlier: int, later: int) -> int:
    """The length of the run of equal lines that starts at both positions."""
    return next(length for length in count() if not _continues(lines, earlier, later, length))


def _continues(lines: Sequence[Line], earlier: int, later: int, length: int) -> bool:
    """Whether the next line after both runs is the same, with no lines already dropped before it."""
    if later + length == len(lines):
        return False
    one, other = lines[earlier + length], lines[later + length]
    unbroken = one.number - lines[earlier].number == other.number - lines[later].number == length
    return unbroken and one.text == other.text


def _cleaned(line: Line) -> Line:
    """The line without invisible escapes, colours and the earlier states of a progress bar."""
    text = _INVISIBLE.sub("", line.text)
    plain = _DECORATION.sub("", text)
    if "\x1b" not in plain and (not _RED.search(text) or protection(plain)):
        shown = as_displayed(plain)
        text = shown if shown.strip() and is_finished_progress(plain) else plain
    return line if text == line.text else Line(line.number, text)


class _State(NamedTuple):
    label: list[str]  # the words that must not change
    shares: list[float]  # each measure of progress on the line, from 0 to 1


def is_finished_progress(line: str) -> bool:
    """Whether the earlier states of a redrawn line differ from its last one only in progress."""
    texts = states_of(line)
    if len(texts) < 2 or max(map(len, texts)) > _LONGEST_STATE:
        return False
    first, last = _state(texts[0]), _state(texts[-1])
    finished = set(last.shares) == {1} and first.shares != last.shares and bool(_DISPLAY.search(texts[-1]))
    return finished and all(_advances(*pair) for pair in pairwise(map(_state, texts)))


def _state(text: str) -> _State:
    shares = [float(done) / (int(total or 100) or 1) for done, total in _POSITION.findall(text)]
    label = _GAUGES.sub(" ", _POSITION.sub(r" of:\2 ", text))
    return _State(label.split(), shares)


def _advances(earlier: _State, later: _State) -> bool:
    return earlier.label == later.label and all(map(float.__le__, earlier.shares, later.shares))
