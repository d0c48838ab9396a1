"""Removes what only a terminal would care for, and what is said twice."""

import re
from collections.abc import Iterator
from itertools import pairwise

from pydantic import Field

from cgtui.components.anchors import SparesAnchors
from cgtui.components.contract import Candidate, Gate, Line, Offer, Verdict, floor
from cgtui.components.json_values import opens_as_json
from cgtui.components.lines import as_displayed, for_a_terminal, without_escapes
from cgtui.components.shell import is_search
from cgtui.components.signals import LITTLE_TO_GAIN, is_signal, trim

NO_NOISE = Gate("no_obvious_noise", "The result has no escapes, progress or repeats.")

_PROGRESS = re.compile(r"\d ?%|\d/\d|\d ?[kKMG]i?B\b|[#=█━]{3}|[⠀-⣿]|\.\.\.|…|^\s*$")
_PROGRESS_LINE = re.compile(
    r"(?i)[#=█━]{3}>?[ .-]*[\]|]|\b(?:progress|(?:down|up)?loading|receiving|extracting|fetching)\b"
)
_CHANGING = re.compile(r"[\d#=>█━▏▎▍▌▋▊▉ .-]+")
_WINDOW = 3  # lines by which a repeat is found


class Extract(SparesAnchors):
    """Removes terminal escapes, all but the last state of a progress display, and repeated lines and blocks.

    A repeat keeps its last line, and a block that repeats further down keeps its first two as well,
    so that it can be told which block it was. Repeats in search hits and in JSON are data, and stay.
    """

    name = "extract"
    gates = (NO_NOISE, LITTLE_TO_GAIN)
    lossy = True
    needs_lines = True

    min_tokens: int = floor(200)
    min_block_lines: int = Field(10, ge=_WINDOW + 1)
    """The shortest block that is dropped when it repeats further down, not straight after itself."""

    def judge(self, candidate: Candidate, offer: Offer) -> Verdict:
        if declined := self.spared(candidate):
            return declined
        offered = candidate.lines or ()
        lines = [_cleaned(line) for line in offered] if for_a_terminal(candidate.text) else list(offered)
        texts = [line.text for line in lines]
        is_data = is_search(candidate.call) or opens_as_json(candidate.text)
        repeats = set() if is_data or len(set(texts)) == len(texts) else set(self._repeats(texts))
        stale = set(_stale_progress(texts)) if "%" in candidate.text else set()
        cleaned = sum(new is not old for new, old in zip(lines, offered, strict=True))
        counts = {"cleaned": cleaned, "repeated": len(repeats), "of progress": len(stale)}
        if not any(counts.values()):
            return NO_NOISE()
        kept = [line for at, line in enumerate(lines) if at not in repeats and at not in stale]
        return trim(kept, offered, "lines: " + ", ".join(f"{n:,} {kind}" for kind, n in counts.items() if n))

    def _repeats(self, texts: list[str]) -> Iterator[int]:
        last_seen: dict[tuple[str, ...], int] = {}
        at = 0
        while at <= len(texts) - _WINDOW:
            window = tuple(texts[at : at + _WINDOW])
            earlier, last_seen[window] = last_seen.get(window), at
            length = 0
            while (
                earlier is not None
                and at + length < len(texts)
                and texts[earlier + length] == texts[at + length]
            ):
                length += 1
            if earlier is not None and earlier + length >= at:
                yield from range(at, at + length - 1)
            elif length >= self.min_block_lines:
                yield from range(at + 2, at + length - 1)
            else:
                length = 1
            at += length


def _cleaned(line: Line) -> Line:
    """The line as a terminal shows it, unless its redraws hide something other than progress."""
    shown = as_displayed(line.text)
    if shown == line.text.removesuffix("\r"):
        return line
    hidden = without_escapes(line.text).rstrip("\r").split("\r")[:-1]
    if all(_PROGRESS.search(text) and not is_signal(text) for text in hidden):
        return Line(line.number, shown)
    return line


def _stale_progress(texts: list[str]) -> Iterator[int]:
    for at, (text, following) in enumerate(pairwise(texts)):
        if "%" in text and _PROGRESS_LINE.search(text) and _label(text) == _label(following):
            yield at


def _label(progress: str) -> tuple[str, str]:
    """What stays the same while a progress line advances. Digits in a name before it count."""
    name = re.match(r"(?:\s*[^\s\d\[|#=█━]\S*)*", progress)
    return (name[0] if name else ""), _CHANGING.sub("", progress)
