"""A session's tool results as filters see them: what each cost, and which of its words the agent used.

A word counts as used if it looks like a name, if the agent wrote it within a few replies of the result,
and if neither the agent nor the user had written it before. The latest result that showed it gets the credit.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import zstandard
from msgspec import Struct

from cgtui.engine.components.anchors import anchor_in, strings_in
from cgtui.engine.components.extract_llm.acceptance import most_saving
from cgtui.engine.components.extract_llm.gates import FAILURES
from cgtui.engine.components.extract_llm.prompt import input_in, prose_of
from cgtui.engine.components.programs import Programs, family_rule, filter_behind, names_of
from cgtui.engine.components.signals import needed_whole
from cgtui.ledger.anatomy import dissect
from cgtui.ledger.ledger import Entry, Ledger
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money
from cgtui.model.services import ProgramInput
from cgtui.model.session.record import Result
from cgtui.model.session.session import Session
from cgtui.model.wire.history import EMPTY, History
from cgtui.model.wire.jsontext import utf8
from cgtui.model.wire.message import Message, ToolCall, ToolResult
from cgtui.model.wire.request import Request

_REPLIES = 3  # that follow a result, in which a word may be taken from it
_WORD = re.compile(r"\w(?:[\w.-]*\w)?")
_LIKE_A_NAME = re.compile(r"\w[_.]\w|[a-z][A-Z]|[A-Za-z]-?\d|\d[A-Za-z]|\d{5}")
_SHORTEST_NAME = 5
_FLOOR: int = Programs.model_fields["min_tokens"].default


class PastOutput(Struct, eq=False):
    """One tool result of the user's history."""

    key: str
    call: ToolCall
    names: tuple[str, ...]  # that a rule is tried on
    packed: bytes  # its text, compressed, since a whole history's are held at once
    tokens: int
    token_worth: Money  # what one of its tokens cost, over all the turns that held it
    model: str
    project: str
    at: float | None
    said: dict[str, str]  # the last words of the user and of the assistant, by role
    used: list[str] = []  # its words that the agent went on to write

    @property
    def text(self) -> str:
        return zstandard.decompress(self.packed).decode("utf-8", "surrogatepass")

    @property
    def conversation(self) -> History:
        """As much of what came before it as a filter's checks read."""
        history = EMPTY
        for role, words in self.said.items():
            history = history.then(Message.of({"role": role, "content": words}))
        return history

    def as_input(self) -> ProgramInput:
        return input_in(Request(self.model, self.conversation), self.call, self.text)


def past_outputs(prices: PriceBook, session: Session) -> list[PastOutput]:
    entries = Ledger(prices, session.turns).entries
    worths = _token_worths(entries)
    # The hook shortens a result before any request holds it.
    trails = (trail for turn in session.turns for trail in turn.record.decision.trails)
    hooked = {trail.form.key: trail.hook_original for trail in trails}
    threads: dict[str, _WordTracker] = defaultdict(_WordTracker)
    outputs: dict[str, PastOutput] = {}
    for turn in session.turns:
        reader, request = threads[turn.record.thread.id], turn.request
        for call, result in reader.results_in(request.history):
            if result.key not in outputs:
                text = hooked.get(result.key) or result.text
                outputs[result.key] = output = PastOutput(
                    result.key,
                    call,
                    names_of(call),
                    zstandard.compress(utf8(text), 1),
                    result.size.at(request.family),
                    worths.get(result.key, 0),
                    request.model,
                    session.project,
                    turn.record.started,
                    dict(reader.said),
                )
                reader.show(output, text)
        if turn.reply:
            reader.note_words(turn.reply)
    return list(outputs.values())


class _WordTracker:
    """Follows one thread message by message, and credits the agent's new words to the results before them."""

    def __init__(self) -> None:
        self.said: dict[str, str] = {}
        self._read = {EMPTY.key}
        self._written: set[str] = set()
        self._calls: dict[str, ToolCall] = {}
        self._shown: deque[list[tuple[PastOutput, str]]] = deque([[]], _REPLIES)  # by reply, the latest first

    def results_in(self, history: History) -> Iterator[tuple[ToolCall, ToolResult]]:
        """The results of the messages that it has not read yet."""
        unread = []
        while history.key not in self._read:
            self._read.add(history.key)
            unread.append(history.message)
            history = history.parent
        for message in reversed(unread):
            self.note_words(message)
            if message.role == "assistant":
                self._shown.appendleft([])
            if prose := prose_of(message):
                self.said[message.role] = prose
            for block in message.blocks:
                if block.call:
                    self._calls[block.call.id] = block.call
                elif block.result and (call := self._calls.get(block.result.call_id)) and not call.by_code:
                    yield call, block.result

    def show(self, output: PastOutput, text: str) -> None:
        self._shown[0].insert(0, (output, text))

    def note_words(self, message: Message) -> None:
        arguments = strings_in([block.call.input for block in message.blocks if block.call])
        new = set(_WORD.findall("\n".join([prose_of(message), *arguments]))) - self._written
        self._written |= new
        if message.role != "assistant":
            return
        for word in sorted(new):
            if len(word) >= _SHORTEST_NAME and _LIKE_A_NAME.search(word):
                sources = (output for reply in self._shown for output, text in reply if word in text)
                if source := next(sources, None):
                    source.used.append(word)


def _token_worths(entries: Sequence[Entry]) -> dict[str, Money]:
    lives = dissect(entries).lives
    return {each.block.result.key: each.cost // max(each.tokens, 1) for each in lives if each.block.result}


def removable_tokens(call: ToolCall, text: str) -> int:
    """The most that any program could remove from a result; none from a file, a message or prose."""
    return 0 if anchor_in(call, text) or needed_whole(call, text) else most_saving(ProgramInput(text))


@dataclass(slots=True)
class CommandCost:
    """What the outputs of one family of commands cost, over all the turns that held them."""

    outputs: int = 0
    sessions: int = 1
    tokens: int = 0
    cost: Money = 0
    most_saving: Money = 0  # the part of that which no protected line accounts for


def command_costs(entries: Sequence[Entry]) -> dict[str, CommandCost]:
    """The cost of a session's outputs that a filter could shorten, by the rule that would fit them."""
    costs: dict[str, CommandCost] = defaultdict(CommandCost)
    for each in dissect(entries).lives:
        if not (each.call and each.block.result and each.tokens >= _FLOOR):
            continue
        result, rule = each.block.result, family_rule(each.call)
        if rule and (removable := removable_tokens(each.call, result.text)):
            costs[rule].outputs += 1
            costs[rule].tokens += each.tokens
            costs[rule].cost += each.cost
            costs[rule].most_saving += each.cost * removable // result.size.modern
    return dict(costs)


@dataclass(slots=True)
class FilterUse:
    """What one saved filter did in the proxy."""

    uses: int = 0
    saved: Money = 0
    failures: list[str] = field(default_factory=list)  # the reason for each, the oldest first


def filter_uses(prices: PriceBook, session: Session) -> dict[str, FilterUse]:
    """The record of each filter that ran in a capture, by its name."""
    steps = [
        (name, trail.form.key, step)
        for turn in session.turns
        if not turn.record.decision.observing
        for trail in turn.record.decision.trails
        for step in trail.steps
        if step.component == Programs.name and (name := filter_behind(step.detail))
    ]
    worths = _token_worths(Ledger(prices, session.turns).entries) if steps else {}
    uses: dict[str, FilterUse] = defaultdict(FilterUse)
    for name, key, step in steps:
        if step.result is Result.ACTED:
            uses[name].uses += 1
            uses[name].saved += step.removed * worths.get(key, 0)
        elif step.gate in FAILURES:
            uses[name].failures.append(step.detail.partition(": ")[2])
    return dict(uses)
