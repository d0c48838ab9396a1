"""Recognises a progress display that was redrawn in place with carriage returns.

Carriage returns also separate records, so a line counts as progress only with proof: all its states
say the same but for a percentage or a count, which never falls and which reaches its end.
"""

import re
from itertools import pairwise
from typing import NamedTuple

from cgtui.components.lines import states_of

_LONGEST_STATE = 300  # characters; it also bounds the time that the patterns take
_SIZE = r"[\d.]+ ?[kKMGT]?i?B"
_POSITION = re.compile(r"(?<![\w./,-])(\d+(?:\.\d+)?)(?: ?%|/(\d+)(?![\w/.-]))")
# What changes with progress and says nothing else: the rate, the time left, the bytes so far and the bar.
_GAUGES = re.compile(
    rf"[\d.?]+ ?(?:[A-Za-z]*/s|s/it)\b|[\d:]+<[\d:?]+|(?i:eta):? [\d:hms-]+|{_SIZE}(?= ?[|/])"
    r"|[#=>█-▏░-▓━╸╺⠀-⣿|,]|-{2,}|\.{2,}|\bdone\.?\s*$"
)
_DISPLAY = re.compile(r"%|[#=█━]{3}|/s\b")  # without one of these, 3/12 could be a date


class _State(NamedTuple):
    label: list[str]  # the words that must not change
    shares: list[float]  # how far it has got, from 0 to 1, by each measure that it gives


def is_finished_progress(line: str) -> bool:
    """Whether each earlier state of a redrawn line is provably its last state at an earlier moment."""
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
