"""What a history carries: its tool results, and the forms and sweeps that apply to them."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cgtui.model.session.record import Form, Origin, SweepRecord
from cgtui.model.wire.history import History
from cgtui.model.wire.message import LocatedResult, ToolCall
from cgtui.model.wire.splice import MessageEdit
from cgtui.model.wire.tokens import Size


class ThinkingBlock(NamedTuple):
    """Where a thinking block stands."""

    message: int
    position: int
    signature: str
    size: Size


@dataclass(slots=True)
class HistoryState:
    """A history's tool results, with the forms and sweeps that apply to them.

    It is built up one message at a time, so that a turn can go on from where the last one ended.
    """

    depth: int = 0
    size: Size = field(default_factory=Size)
    opening: str = ""  # the first lineage, which every branch of the conversation shares
    answered: int = 0  # how many messages there are up to the last assistant one
    replies: int = 0
    calls: dict[str, ToolCall] = field(default_factory=dict)  # those that await their result
    results: list[LocatedResult] = field(default_factory=list)
    arrivals: list[int] = field(default_factory=list)  # how many replies came before each result
    numbers: dict[str, int] = field(default_factory=dict)  # each key's place in `results`
    summarised: int = 0  # how many results the provider's own compaction hides from the model
    thoughts: list[ThinkingBlock] = field(default_factory=list)  # those that no sweep dropped

    forms: dict[str, Form] = field(default_factory=dict)  # the latest of each, unless left alone
    targets: set[str] = field(default_factory=set)  # keys that a pointer leans on
    edits: dict[int, MessageEdit] = field(default_factory=dict)
    removed: dict[str, Size] = field(default_factory=dict)
    would_remove: dict[str, Size] = field(default_factory=dict)
    read_back: dict[str, Size] = field(default_factory=dict)
    reductions: int = 0
    sweeps: tuple[str, ...] = ()
    dropped_thinking: int = 0
    thinking_removed: Size = field(default_factory=Size)
    split: Form | None = None  # the system prompt's form

    def copy(self) -> "HistoryState":
        return HistoryState(*(_shallow(getattr(self, name)) for name in self.__slots__))

    def with_forms(self, forms: Iterable[Form], sweep: SweepRecord | None = None) -> "HistoryState":
        """The state with these changes on top. It is a copy, unless they change nothing."""
        changes = [form for form in forms if form.removed or form.read_back]
        state = self.copy() if changes or sweep else self
        for form in changes:
            state.apply(form)
        if sweep:
            state.apply_sweep(sweep)
        return state

    def located(self, key: str) -> LocatedResult:
        return self.results[self.numbers[key]]

    @property
    def tokens_removed(self) -> Size:
        """The tokens that are removed on the wire. The plugin's forms are left out: the client holds them."""
        forms = (form for form in self.forms.values() if form.origin is Origin.PLUGIN)
        by_hook = sum((size for form in forms for size in form.removed.values()), Size())
        return sum(self.removed.values(), self.thinking_removed) - by_hook

    def extend(self, history: History) -> list[str]:
        """Take in the messages beyond `depth`, and return their lineages."""
        lineages: list[str] = []
        for prefix in history.since(self.depth):
            lineages += prefix.lineages
            self._take(prefix)
        self.depth, self.size = history.depth, history.size
        self.opening = self.opening or (lineages[0] if lineages else "")
        return lineages

    def _take(self, prefix: History) -> None:
        index = prefix.depth - 1
        if prefix.message.role == "assistant":
            self.answered, self.replies = prefix.depth, self.replies + 1
        for position, block in enumerate(prefix.message.blocks):
            if block.call:
                self.calls[block.call.id] = block.call
            elif block.signature:
                self.thoughts.append(ThinkingBlock(index, position, block.signature, block.size))
            elif block.type == "compaction":
                self.summarised = len(self.results)
            elif result := block.result:
                call = self.calls.pop(result.call_id, None) or ToolCall(result.call_id, "", {})
                # Some gateways reuse ids. A form belongs to the first result with its key.
                if call.by_code or result.key in self.numbers:
                    continue
                self.numbers[result.key] = len(self.results)
                self.results.append(LocatedResult(result, call, index))
                self.arrivals.append(self.replies)

    def lacks_copy(self, form: Form) -> bool:
        """Whether the form points at a result that this history no longer holds, so its text must be sent."""
        return bool(form.points_at) and form.points_at not in self.numbers

    def apply(self, form: Form) -> None:
        if form.key not in self.numbers or not (form.removed or form.read_back) or self.lacks_copy(form):
            return
        seen = self.located(form.key)
        earlier, self.forms[form.key] = self.forms.get(form.key), form
        if form.read_back:
            _add(self.read_back, {form.read_back: seen.result.size})
        elif form.origin is Origin.OBSERVED:
            _add(self.would_remove, form.removed)
        else:
            _add(self.removed, form.removed)
            self.reductions += earlier is None or earlier.origin is Origin.OBSERVED
        if form.spliced is not None:
            self.targets.add(form.points_at)
            forms = dict(self.edits.get(seen.index, MessageEdit()).forms) | {
                seen.result.position: form.spliced
            }
            self.edits[seen.index] = MessageEdit(forms=tuple(forms.items()))

    def apply_sweep(self, sweep: SweepRecord) -> None:
        self.sweeps += (sweep.anchor,)
        for trail in sweep.trails:
            self.apply(trail.form)
        doomed = set(sweep.signatures)
        for thought in self.thoughts:
            if thought.signature in doomed:
                dropped = self.edits.get(thought.message, MessageEdit()).dropped
                self.edits[thought.message] = MessageEdit(dropped=(*dropped, thought.position))
                self.dropped_thinking += 1
                self.thinking_removed += thought.size
        self.thoughts = [thought for thought in self.thoughts if thought.signature not in doomed]


def _shallow(value: Any) -> Any:
    return value.copy() if isinstance(value, dict | list | set) else value


def _add(totals: dict[str, Size], more: dict[str, Size]) -> None:
    for component, size in more.items():
        totals[component] = totals.get(component, Size()) + size


class RecentHistories:
    """A cache of the latest `HistoryState`s, so that each turn processes only its new messages."""

    def __init__(self, budget_tokens: int = 2_000_000, budget_threads: int = 64) -> None:
        self._budget_tokens, self._budget_threads = budget_tokens, budget_threads
        self._by_key: dict[str, HistoryState] = {}
        self._changing = threading.Lock()

    def longest_prefix(self, history: History) -> tuple[str, HistoryState]:
        """The key of the longest remembered prefix, and a copy of what it carried."""
        for prefix in history.prefixes():
            if state := self._by_key.get(prefix.key):
                return prefix.key, state.copy()
        return "", HistoryState()

    def advance(self, old_key: str, new_key: str, state: HistoryState) -> None:
        with self._changing:
            self._by_key.pop(old_key, None)
            self._by_key[new_key] = state
            while len(self._by_key) > 1 and (
                len(self._by_key) > self._budget_threads
                or sum(each.size.modern for each in self._by_key.values()) > self._budget_tokens
            ):
                del self._by_key[next(iter(self._by_key))]
