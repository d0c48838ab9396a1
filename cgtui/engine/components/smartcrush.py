"""The `smartcrush` component, which samples a long JSON array."""

import re
from collections import Counter
from collections.abc import Iterator
from statistics import median
from typing import Any

import msgspec
from pydantic import Field

from cgtui.engine.components.anchors import SkipsFileReads
from cgtui.engine.components.contract import Candidate, Declined, Gate, Offer, Replace, Verdict, floor
from cgtui.engine.components.json_values import NOT_JSON, compact, content
from cgtui.engine.components.lines import gap_marker
from cgtui.engine.components.signals import protection

NO_LONG_ARRAY = Gate("no_long_array", "The JSON has no array with `min_items` items.")
MOSTLY_NOTABLE = Gate("mostly_notable", "Over half of the items are odd or failing, so all of them stay.")

_RARE = 0.1  # of the items
_FAR = 10  # median absolute deviations
_GOOD_IF_TRUE = re.compile(r"(?i)ok|success|succeeded|passed|healthy|ready|valid")
_BAD_IF_SET = re.compile(r"(?i)err|fail|warn|exception|exit_?code|return_?code")


class SmartCrush(SkipsFileReads):
    """Keeps the first, the last, and the odd or failing items of the longest array in a JSON result.

    An item is odd if it has a rare field, a rare value in a field that mostly repeats, or a number
    far from the others. Items are kept or dropped whole.
    """

    name = "smartcrush"
    gates = (NOT_JSON, NO_LONG_ARRAY, MOSTLY_NOTABLE)
    lossy = True

    min_tokens: int = floor(1000)
    min_items: int = Field(20, ge=2)
    """Leave shorter arrays alone."""
    keep_first: int = Field(3, ge=0)
    """Items to keep from the start."""
    keep_last: int = Field(2, ge=0)
    """Items to keep from the end."""

    def judge(self, candidate: Candidate, offer: Offer) -> Verdict:
        value = content(candidate.original)
        if isinstance(value, Declined):
            return value
        if declined := self.decline_possible_file(candidate):
            return declined
        items = max(_arrays(value), key=len, default=[])
        total = len(items)
        if total < self.min_items:
            return NO_LONG_ARRAY(f"{total} < {self.min_items} items")
        kept = _notable(items) | {
            at for at in range(total) if at < self.keep_first or at >= total - self.keep_last
        }
        if len(kept) > total / 2:
            return MOSTLY_NOTABLE(f"{len(kept):,} of {total:,} items")
        shortened = _replaced(value, items, list(_with_gaps(items, kept)))
        return Replace(compact(shortened), f"{total - len(kept):,} of {total:,} items omitted")


def _replaced(value: Any, old: list[Any], new: list[Any]) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(child, old, new) for key, child in value.items()}
    if isinstance(value, list):
        return new if value is old else [_replaced(child, old, new) for child in value]
    return value


def _arrays(value: Any) -> Iterator[list[Any]]:
    if isinstance(value, list):
        yield value
    if isinstance(value, list | dict):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _arrays(child)


def _leaves(value: Any, path: tuple[str, ...] = ("",)) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _leaves(child, (*path, key))
    elif isinstance(value, list):
        for child in value:
            yield from _leaves(child, path)
    else:
        yield path, value


def _notable(items: list[Any]) -> set[int]:
    columns: dict[tuple[str, ...], list[tuple[int, Any]]] = {}
    for at, item in enumerate(items):
        for path, leaf in _leaves(item):
            columns.setdefault(path, []).append((at, leaf))
    notable: set[int] = set()
    for path, column in columns.items():
        notable.update(at for at, leaf in column if _fails(path, leaf))
        notable.update(_odd(column, len(items)))
    return notable


def _fails(path: tuple[str, ...], leaf: Any) -> bool:
    if leaf is False:
        return bool(_GOOD_IF_TRUE.fullmatch(path[-1]))
    if leaf in (None, "", msgspec.Raw("0")):
        return False
    return any(map(_BAD_IF_SET.search, path)) or (isinstance(leaf, str) and bool(protection(leaf)))


def _odd(column: list[tuple[int, Any]], total: int) -> Iterator[int]:
    present = {at for at, _ in column}
    if len(present) <= _RARE * total:
        yield from present
    elif total - len(present) <= _RARE * total:
        yield from set(range(total)) - present
    spelled = [compact(leaf) for _, leaf in column]
    counts = Counter(spelled)
    rare = {text for text, count in counts.items() if count <= _RARE * len(column)}
    if sum(counts[text] for text in rare) <= 2 * _RARE * len(column):
        yield from (at for (at, _), text in zip(column, spelled, strict=True) if text in rare)
    elif numbers := [(at, float(bytes(leaf))) for at, leaf in column if isinstance(leaf, msgspec.Raw)]:
        middle = median(number for _, number in numbers)
        spread = median(abs(number - middle) for _, number in numbers)
        yield from (at for at, number in numbers if abs(number - middle) > _FAR * spread)


def _with_gaps(items: list[Any], kept: set[int]) -> Iterator[Any]:
    expected = 0
    for at in [*sorted(kept), len(items)]:
        if at > expected:
            yield gap_marker(expected + 1, at, "item")
        yield from items[at : at + 1]
        expected = at + 1
