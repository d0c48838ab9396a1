"""Finds which whole lines, or whole JSON records, of its input a program kept."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from cgtui.components.contract import Line
from cgtui.components.lines import as_displayed, close_small_gaps, gap_marker, numbered, with_gaps
from cgtui.wire.jsontext import dumps, item_spans, loads, member_spans, utf8


class Invented(ValueError):
    """The output holds something that the input does not."""


@dataclass(frozen=True, slots=True)
class Selection:
    """It is rebuilt from the input, so that no byte of a program's own reaches the agent."""

    form: str  # with its gaps marked
    dropped: tuple[str, ...]  # lines or records
    lines: tuple[Line, ...] | None = None  # that were kept; None if records were


def select(text: str, output: str) -> Selection:
    """Raises `Invented`."""
    try:
        loads(text)
        dropped: list[str] = []
        form = _prune(utf8(text.strip()), loads(output), dropped)
        return Selection(_text(form), tuple(dropped))
    except (ValueError, RecursionError):
        return _select_lines(text, output)


def _select_lines(text: str, output: str) -> Selection:
    lines = numbered(text)
    kept = close_small_gaps([lines[at] for at in _positions(lines, output)], lines)
    numbers = {line.number for line in kept}
    dropped = tuple(line.text for line in lines if line.number not in numbers)
    return Selection(with_gaps(kept, len(lines)), dropped, kept)


def _positions(lines: tuple[Line, ...], output: str) -> list[int]:
    """Where each line of `output` stands in `lines`, whatever its indentation, colour and order."""
    shown = [as_displayed(line.text).strip() for line in lines]
    places = defaultdict(list)
    for at, text in enumerate(shown):
        places[text].append(at)
    found: list[int] = []
    for number, line in numbered(output):
        said = as_displayed(line).strip()
        options = places.get(said, [])
        later = bisect_right(options, found[-1] if found else -1)
        if later < len(options):
            found.append(options[later])
        elif said and options:
            found.append(options[0])
        elif said:
            raise Invented(f"output line {number} is not a whole line of the input: {said[:80]}")
    # A line that occurs twice belongs with the block that follows it.
    for index in range(len(found) - 2, -1, -1):
        above = found[index + 1] - 1
        if found[index] < above and shown[found[index]] == shown[above]:
            found[index] = above
    return sorted(set(found))


def _prune(raw: bytes, wanted: Any, dropped: list[str]) -> bytes:
    """The JSON `raw` less the array items that `wanted` lacks. Values stay as they were written."""
    value = loads(raw)
    if value == wanted:
        return raw
    if isinstance(value, list) and isinstance(wanted, list):
        return _prune_items(raw, wanted, dropped)
    if isinstance(value, str):  # an envelope's `stdout`
        inner = loads(wanted) if isinstance(wanted, str) else wanted
        return dumps(_text(_prune(utf8(value.strip()), inner, dropped)))
    if not isinstance(value, dict):
        raise Invented
    members = {name: raw[start:end] for name, (start, end) in member_spans(raw).items()}
    if isinstance(wanted, dict) and wanted.keys() == members.keys():
        members = {name: _prune(member, wanted[name], dropped) for name, member in members.items()}
    else:
        members |= _prune_one(members, wanted, dropped)
    return b"{" + b",".join(dumps(name) + b":" + member for name, member in members.items()) + b"}"


def _prune_one(members: dict[str, bytes], wanted: Any, dropped: list[str]) -> dict[str, bytes]:
    """Programs often return the records without their wrapper. It is put back."""
    for name, member in members.items():
        gone: list[str] = []
        try:
            pruned = _prune(member, wanted, gone)
        except ValueError:
            continue
        if gone:
            dropped += gone
            return {name: pruned}
    raise Invented


def _prune_items(raw: bytes, wanted: list[Any], dropped: list[str]) -> bytes:
    items = [raw[start:end] for start, end in item_spans(raw)]
    missing, shown, expected = wanted[::-1], [], 1
    for number, item in enumerate(items, 1):
        if missing and loads(item) == missing[-1]:
            missing.pop()
            shown += [*_gap(expected, number - 1), item]
            expected = number + 1
        else:
            dropped.append(_text(item))
    if missing:
        raise Invented
    return b"[" + b",".join([*shown, *_gap(expected, len(items))]) + b"]"


def _gap(first: int, last: int) -> list[bytes]:
    return [dumps(gap_marker(first, last, "record"))] if first <= last else []


def _text(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogatepass")
