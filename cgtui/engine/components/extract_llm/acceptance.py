"""Decides whether a program's output may be sent, and builds the form from it.

The form is rebuilt from the input, so no text written by a program reaches the agent. Protected lines that
the program dropped are put back, and so is one mention of each identifier that the conversation uses.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from msgspec import Struct

from cgtui.engine.components.contract import Candidate, Gate, Line, Replace, Trim
from cgtui.engine.components.extract_llm.gates import (
    EMPTY,
    FAULTS,
    INVENTED,
    LOST_ERROR,
    LOST_IDENTIFIER,
    NO_SAVING,
)
from cgtui.engine.components.lines import (
    as_displayed,
    close_small_gaps,
    gap_marker,
    numbered,
    with_footer,
    with_gaps,
)
from cgtui.engine.components.signals import lost_lines, protection
from cgtui.model.services import Fault, ProgramInput, Run
from cgtui.model.wire.jsontext import dumps, item_spans, loads, member_spans, utf8
from cgtui.model.wire.tokens import size_of

_LABELS = {
    EMPTY: "is not empty",
    INVENTED: "is drawn from the input",
    NO_SAVING: "saves tokens with its markers",
    LOST_ERROR: "keeps protected lines",
    LOST_IDENTIFIER: "keeps the identifiers in play",
}
# The footer counts against a saving, and its path is not known until the original is stored.
_USUAL_ORIGINAL = "/home/someone/.local/share/cgtui/originals/0f1e2d3c4b5a69788796a5b4c3d2e1f0.txt"
_STRING = re.compile(r'"([^"\\]*(?:\\.[^"\\]*)*)"')
_BLANK_MEMBER = re.compile(r'"\w+"\s*:\s*(?:null|false|0|""|\[\]|\{\})(?=\s*(?:[,}]|$))')


class Invented(ValueError):
    """Raised when a program's output holds something that its input does not."""


class Restored(NamedTuple):
    """A line, record or key that a program dropped and that was put back."""

    text: str
    identifier: str = ""  # the identifier that it was put back for; empty if it is protected
    number: int = 0  # the line number, if it is a line


class Selection(Struct, frozen=True):
    """The part of an input that is sent in its place."""

    form: str  # with its gaps marked
    dropped: tuple[str, ...]  # lines, records or keys with their values
    restored: tuple[Restored, ...] = ()
    lines: tuple[Line, ...] | None = None  # the kept lines; None for JSON


class Check(NamedTuple):
    """One line of the workbench's checklist."""

    label: str
    passed: bool | None  # None if an earlier failure left nothing to check
    detail: str = ""


class Assessment(Struct, frozen=True):
    """The verdict on one run of a program."""

    failures: dict[Gate, str]  # with their details; the first one decides
    tokens: int  # the size of the input, which the output must be under
    selection: Selection | None = None
    tokens_after: int = 0  # of the selection, with its markers

    @property
    def accepted(self) -> bool:
        return not self.failures

    @property
    def gate(self) -> Gate | None:
        return next(iter(self.failures), None)

    @property
    def reason(self) -> str:
        return self.gate.name if self.gate else ""

    @property
    def detail(self) -> str:
        return next(iter(self.failures.values()), "")

    @property
    def saved_tokens(self) -> int:
        return self.tokens - self.tokens_after if self.accepted else 0

    @property
    def restored(self) -> tuple[Restored, ...]:
        return self.selection.restored if self.selection else ()

    @property
    def checks(self) -> list[Check]:
        ran = self.gate not in FAULTS.values()
        checks = [Check("runs and sets OUTPUT to a string", ran, "" if ran else self.detail)]
        put_back = _by_gate(self.restored)
        for gate, label in _LABELS.items():
            if gate in self.failures:
                checks.append(Check(label, False, self.failures[gate]))
            else:
                passed = True if self.selection or checks[-1].passed else None
                checks.append(Check(label, passed, put_back.get(gate, "")))
        return checks


def assess(run: Run, given: ProgramInput) -> Assessment:
    tokens = tokens_to_beat(given)
    if run.fault:
        return Assessment({FAULTS[run.fault]: describe(run)}, tokens)
    if run.output.strip() in ("", "{}"):
        return Assessment({EMPTY: "OUTPUT is empty"}, tokens)
    try:
        selection = select(given.text, run.output, given.identifiers)
    except Invented as invention:
        return Assessment({INVENTED: str(invention)}, tokens)
    after = _tokens_sent(selection.form, given)
    if after < tokens:
        return Assessment({}, tokens, selection, after)
    sizes = f"{after:,} tokens with its markers, against {tokens:,}"
    without = after - size_of("\n".join(each.text for each in selection.restored)).at(given.family)
    causes = _by_gate(selection.restored) if without < tokens else {}
    failures = {gate: f"{detail}; then it saves nothing" for gate, detail in causes.items()}
    return Assessment(failures | {NO_SAVING: sizes}, tokens, selection, after)


def tokens_to_beat(given: ProgramInput) -> int:
    return given.recoded_tokens or size_of(given.text).at(given.family)


def most_saving(given: ProgramInput) -> int:
    """An upper bound on the tokens that any acceptable program could remove."""
    values = _container(given.text)
    pieces = [*_leaves(values)] if values else [line for line in given.text.split("\n") if line.strip()]
    needed = [piece for piece in dict.fromkeys(pieces) if _is_protected(piece)]
    least = "\n".join(needed) or min(pieces, key=len, default="")
    return max(tokens_to_beat(given) - _tokens_sent(least, given), 0)


def describe(run: Run) -> str:
    """A fault in one line, such as `program rejected: extract.star:4:7: ...`."""
    assert run.fault is not None
    opening = {
        Fault.SYNTAX: "program rejected",
        Fault.RUNTIME: "run-time error",
        Fault.BUDGET: "budget exceeded",
        Fault.NOT_A_STRING: "OUTPUT not a string",
    }[run.fault]
    place = f"extract.star:{run.line}:{run.column or 1}: " if run.line else ""
    return f"{opening}: {place}{run.message}"


def proposal(candidate: Candidate, selection: Selection, note: str) -> Trim | Replace:
    """The runner's proposal for a selection that was accepted."""
    note = "; ".join([note, *_by_gate(selection.restored).values()])
    if selection.lines is None or candidate.lines is None:
        return Replace(selection.form, note)
    return Trim([candidate.lines[line.number - 1] for line in selection.lines], note)


def select(text: str, output: str, identifiers: Sequence[str] = ()) -> Selection:
    """The lines or JSON of `text` that `output` keeps, with those that must stay. Raises `Invented`."""
    try:
        loads(text)
        raw, wanted = utf8(text.strip()), loads(output)
        selection = _JsonPruner().select(raw, wanted)
        unmentioned = [name for name in identifiers if name not in selection.form]
        return _JsonPruner(unmentioned).select(raw, wanted) if unmentioned else selection
    except (ValueError, RecursionError):
        return _select_lines(text, output, identifiers)


def _tokens_sent(form: str, given: ProgramInput) -> int:
    return size_of(with_footer(form, _USUAL_ORIGINAL)).at(given.family)


def _by_gate(restored: Sequence[Restored]) -> dict[Gate, str]:
    """A description of what was put back, by the gate that applies if nothing is then saved."""
    said = {}
    if protected := [each.text.strip() for each in restored if not each.identifier]:
        said[LOST_ERROR] = f"put back {len(protected):,} protected, the first: {protected[0][:120]}"
    if names := [each.identifier for each in restored if each.identifier]:
        said[LOST_IDENTIFIER] = f"put back a mention of {', '.join(names)}"
    return said


# Lines


def _select_lines(text: str, output: str, identifiers: Sequence[str]) -> Selection:
    lines = numbered(text)
    chosen = [lines[at] for at in _positions(lines, output)]
    restored = [Restored(line.text, "", line.number) for line in lost_lines(chosen, lines)]
    chosen += [lines[each.number - 1] for each in restored]
    for name in identifiers:
        if not any(name in line.text for line in chosen):
            for line in [line for line in lines if name in line.text][:1]:
                chosen.append(line)
                restored.append(Restored(line.text, name, line.number))
    kept = close_small_gaps(chosen, lines)
    numbers = {line.number for line in kept}
    dropped = tuple(line.text for line in lines if line.number not in numbers)
    return Selection(with_gaps(kept, len(lines)), dropped, tuple(restored), kept)


def _positions(lines: tuple[Line, ...], output: str) -> list[int]:
    """The position in `lines` of each line of `output`, ignoring indentation, colour and order."""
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


# JSON


class _JsonPruner(Struct):
    """One pass that drops from a JSON text the records and keys that a program dropped.

    Values stay as they were written. Keys that records lost are named once, at the end of the outermost
    array, since a marker in each record would cost what was saved.
    """

    unmentioned: list[str] = []  # identifiers that no kept part mentions yet
    dropped: list[str] = []
    restored: list[Restored] = []

    def select(self, raw: bytes, wanted: Any) -> Selection:
        return Selection(_text(self._prune(raw, wanted)), tuple(self.dropped), tuple(self.restored))

    def _prune(self, raw: bytes, wanted: Any, keys: dict[str, None] | None = None, path: str = "") -> bytes:
        """The JSON `raw` cut down to `wanted`. Inside an array, `keys` collects the dropped keys."""
        value = loads(raw)
        if value == wanted:
            return raw
        if isinstance(value, list) and isinstance(wanted, list):
            return self._array(raw, wanted, keys, path)
        if isinstance(value, str) and (inner := _container(value)):  # an envelope's `stdout`
            wanted = loads(wanted) if isinstance(wanted, str) else wanted
            return raw if inner == wanted else dumps(_text(self._prune(utf8(value.strip()), wanted)))
        if not isinstance(value, dict):
            raise Invented
        if not _is_part(wanted, value):
            # Programs often return the records without their wrapper, which is put back.
            holder = next((name for name, member in value.items() if _holds(member, wanted)), None)
            if holder is None:
                raise Invented
            wanted = value | {holder: wanted}
        return self._object(raw, wanted, keys, path)

    def _object(self, raw: bytes, wanted: dict[str, Any], keys: dict[str, None] | None, path: str) -> bytes:
        shown, gone = [], {} if keys is None else keys
        for name, (start, end) in member_spans(raw).items():
            label, member = dumps(name) + b":", raw[start:end]
            if name in wanted:
                shown.append(label + self._prune(member, wanted[name], keys, f"{path}{name}."))
            elif self._must_stay(_text(label + member)):
                shown.append(label + member)
            else:
                gone[name if keys is None else path + name] = None
        if keys is None and gone:
            shown.append(dumps("…") + b":" + dumps(f"[… keys omitted: {', '.join(gone)}]"))
        return b"{" + b",".join(shown) + b"}"

    def _array(self, raw: bytes, wanted: list[Any], keys: dict[str, None] | None, path: str) -> bytes:
        items = [raw[start:end] for start, end in item_spans(raw)]
        gone, path = ({}, "") if keys is None else (keys, path)
        places = _places(list(map(loads, items)), wanted)
        seen, shown, expected = {items[at] for at in places}, [], 1
        for at, item in enumerate(items):
            if at in places:
                item = self._prune(item, places[at], gone, path)
            elif item in seen:  # of identical records, one is enough
                self.dropped.append(_text(item))
                continue
            elif self._must_stay(_text(item)):
                seen.add(item)
            else:
                continue
            shown += [*_gap(expected, at), item]
            expected = at + 2
        shown += _gap(expected, len(items))
        if keys is None and gone:
            shown.append(dumps(f"[… keys omitted from records above: {', '.join(gone)}]"))
        return b"[" + b",".join(shown) + b"]"

    def _must_stay(self, piece: str) -> bool:
        """Whether a dropped record or key must be put back. It is noted as restored or as dropped."""
        names = [name for name in self.unmentioned if name in piece]
        self.unmentioned = [name for name in self.unmentioned if name not in names]
        if _is_protected(piece):
            self.restored.append(Restored(piece))
        elif names:
            self.restored.append(Restored(piece, ", ".join(names)))
        else:
            self.dropped.append(piece)
            return False
        return True


def _places(items: list[Any], wanted: list[Any]) -> dict[int, Any]:
    """The wanted records, by the index of the item that each comes from. Raises `Invented`."""
    for fits in (lambda part, item: part == item, _is_part):
        remaining = enumerate(items)
        found = [next((at for at, item in remaining if fits(part, item)), -1) for part in wanted]
        if -1 not in found:
            return dict(zip(found, wanted, strict=True))
    raise Invented


def _is_part(part: Any, whole: Any) -> bool:
    """Whether dropping records and keys from `whole` can give `part`."""
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(name in whole and _is_part(value, whole[name]) for name, value in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        remaining = iter(whole)
        return all(any(_is_part(each, item) for item in remaining) for each in part)
    if part != whole and isinstance(whole, str) and (inner := _container(whole)):
        return _is_part(_container(part) if isinstance(part, str) else part, inner)
    return bool(part == whole)


def _holds(value: Any, part: Any) -> bool:
    """Whether `part` is an array or object drawn from `value`, or from a member of it at any depth."""
    if not isinstance(part, list | dict):
        return False
    value = _container(value) if isinstance(value, str) else value
    members = value.values() if isinstance(value, dict) else ()
    return _is_part(part, value) or any(_holds(member, part) for member in members)


def _container(text: str) -> list[Any] | dict[str, Any] | None:
    """The array or object that a text is the JSON of, if it is."""
    try:
        return loads(text) if text.lstrip()[:1] in ("[", "{") else None
    except (ValueError, RecursionError):
        return None


def _leaves(value: Any) -> Iterator[str]:
    """Each scalar of a JSON value as text, after its key if it has one."""
    pending = [("", value)]
    while pending:
        label, value = pending.pop()
        value = (isinstance(value, str) and _container(value)) or value
        if isinstance(value, dict):
            pending += [(f'"{name}":', member) for name, member in value.items()]
        elif isinstance(value, list):
            pending += [("", item) for item in value]
        else:
            yield label + _text(dumps(value))


def _is_protected(piece: str) -> bool:
    """Whether a line or a piece of JSON must stay. A key such as `"error": null` reports nothing."""
    printed = (text.replace("\\t", "\t") for text in _STRING.findall(piece) if "\\n" in text)
    lines = (line for text in printed for line in text.split("\\n"))
    return any(map(protection, chain([_BLANK_MEMBER.sub("", piece)], lines)))


def _gap(first: int, last: int) -> list[bytes]:
    return [dumps(gap_marker(first, last, "record"))] if first <= last else []


def _text(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogatepass")
