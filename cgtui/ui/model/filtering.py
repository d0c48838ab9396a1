"""The language that filters turns: `tool:bash|grep !thread:main cost>0.10`."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence

from cgtui.engine.config.settings import PIPELINE
from cgtui.errors import UserError, unknown
from cgtui.ledger.ledger import Entry
from cgtui.model.money.rates import usd
from cgtui.model.text import model_name, safe
from cgtui.report.gates import gate_meanings
from cgtui.ui.model.finding import decided_by, misses, prompts, reductions, rejections
from cgtui.ui.model.parts import message_parts, new_parts

Test = Callable[[Entry], object]

GUIDE = """\
miss  reduced  rejected  failed  sweep  prompt
thread:explore  tool:bash|grep  model:haiku  text:"no such file"
component:toon  gate:no_filter_match  cost>0.10  ctx<50k

Every term must hold, and ! negates one. tab completes a word.
An empty line shows all turns."""


def _threads(entry: Entry) -> list[str]:
    thread = entry.turn.record.thread
    return [thread.kind, thread.agent_type, thread.id]


def _tools(entry: Entry) -> list[str]:
    return [call.name for part in new_parts(entry.turn) if (call := part.call)]


def _models(entry: Entry) -> list[str]:
    return [entry.turn.record.model]


def _texts(entry: Entry) -> list[str]:
    """What is new in the turn, and its reply."""
    parts = message_parts(entry.turn, entry.turn.request.history.answered.depth)
    return [f"{call.subject if (call := part.call) else ''}\n{part.text}" for part in parts]


_FLAGS: dict[str, Test] = {
    "miss": misses,
    "reduced": reductions,
    "rejected": rejections,
    "failed": lambda entry: not entry.turn.record.succeeded or entry.turn.record.refused_first,
    "sweep": lambda entry: entry.turn.record.decision.made_sweep,
    "prompt": prompts,
}
_FIELDS = {"thread": _threads, "tool": _tools, "model": _models, "text": _texts}
_FIGURES: dict[str, Callable[[Entry], float | None]] = {
    "cost": lambda entry: None if entry.spend is None else usd(entry.spend),
    "ctx": lambda entry: usage.context if (usage := entry.turn.record.usage) else None,
}
_STARTS = (*_FLAGS, *(f"{name}:" for name in (*_FIELDS, "component", "gate")), "cost>", "ctx>")
_COMPARISON = re.compile(r"(cost|ctx)([<>])\$?(\d+\.?\d*|\.\d+)([km]?)")
_UNITS = {"": 1, "k": 1000, "m": 1_000_000}


class TurnFilter:
    """A parsed query. Making one raises `UserError` if it cannot be read."""

    def __init__(self, query: str) -> None:
        self.query = query
        try:
            terms = shlex.split(query.lower())
        except ValueError as error:
            raise UserError(str(error).lower()) from None
        # Beside a gate, a component says whose gate it is. Alone, it asks where that component acted.
        owners = [term for term in terms if term.startswith("component:")]
        self._owners = [""]
        if owners and any(term.startswith("gate:") for term in terms):
            self._owners = _known("component", owners[0].partition(":")[2].split("|"), PIPELINE)
            terms.remove(owners[0])
        self._tests = [self._test(term) for term in terms]

    def matches(self, entry: Entry) -> bool:
        return all(test(entry) for test in self._tests)

    def _test(self, term: str) -> Test:
        if term.startswith("!"):
            negated = self._test(term[1:])
            return lambda entry: not negated(entry)
        tests = self._alternatives(term)
        return lambda entry: any(test(entry) for test in tests)

    def _alternatives(self, term: str) -> Sequence[Test]:
        name, _, given = term.partition(":")
        values = [value for value in given.split("|") if value]
        if values and name == "component":
            return [decided_by(component) for component in _known(name, values, PIPELINE)]
        if values and name == "gate":
            gates = _known(name, values, gate_meanings())
            return [decided_by(owner, gate) for owner in self._owners for gate in gates]
        if values and name in _FIELDS:
            held = _FIELDS[name]
            return [lambda entry: any(value in text.lower() for text in held(entry) for value in values)]
        return [_flag_or_comparison(word) for word in term.split("|")]


def _flag_or_comparison(word: str) -> Test:
    if word in _FLAGS:
        return _FLAGS[word]
    if word in _STARTS:
        raise UserError(f"`{word}` needs a value after it")
    if not (comparison := _COMPARISON.fullmatch(word)):
        raise UserError(unknown("term", word, _STARTS))
    name, sign, number, unit = comparison.groups()
    figure, bound = _FIGURES[name], float(number) * _UNITS[unit]
    return lambda entry: (it := figure(entry)) is not None and (it > bound if sign == ">" else it < bound)


def _known(kind: str, values: list[str], names: Iterable[str]) -> list[str]:
    for value in values:
        if value not in names:
            raise UserError(unknown(kind, value, names))
    return values


def vocabulary(entries: Sequence[Entry]) -> list[str]:
    """What a term can start with, then the terms that this session has turns for."""
    terms = {f"component:{name}" for name in PIPELINE}
    for entry in entries:
        record = entry.turn.record
        terms |= {f"model:{model_name(record.model)}", f"thread:{record.thread.kind}"}
        terms.add(f"thread:{record.thread.agent_type or record.thread.kind}")
        terms.update(f"tool:{trail.tool}" for trail in record.decision.trails)
        terms.update(f"gate:{gate}" for account in entry.components.values() for gate in account.gates)
    return [*_STARTS, *sorted(safe(term.lower()) for term in terms)]
