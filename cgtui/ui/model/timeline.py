"""The order of the turn list: subagents under the call that started them, and events between turns."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal, NamedTuple

from cgtui.analysis.entries import Entry
from cgtui.engine.session import Event, Session
from cgtui.wire.message import ToolCall
from cgtui.wire.threads import Kind


@dataclass(slots=True)
class Agent:
    id: str
    title: str
    caller: int | None  # the position of the turn that started it
    positions: list[int] = field(default_factory=list)


class Row(NamedTuple):
    kind: Literal["turn", "agent", "why", "sweep", "event"]
    position: int
    depth: int = 0
    event: Event | None = None


class Timeline:
    def __init__(self, session: Session, entries: list[Entry]) -> None:
        self._session, self._entries = session, entries
        self._placed = 0
        self._top: list[int] = []
        self._started_in: defaultdict[int, list[Agent]] = defaultdict(list)
        self.agents: dict[str, Agent] = {}
        self.rows: list[Row] = []
        self.row_of: dict[int, int] = {}  # by position
        self.largest_context = 1
        self.events: dict[int, list[Event]] = {}  # by the position of the turn that follows

    def arrange(self, matches: Callable[[Entry], bool] | None, folded: Set[str]) -> None:
        for entry in self._entries[self._placed :]:
            self._place(entry)
        self._placed = len(self._entries)
        self.events = self._place_events()
        if matches:
            self.rows = [row for entry in filter(matches, self._entries) for row in _own_rows(entry, 0)]
        else:
            self.rows = [*self._nested(self._top, 0, folded), *self._event_rows(len(self._entries), 0)]
        # A folded subagent's heading stands for its first turn.
        stops = ((row.position, at) for at, row in enumerate(self.rows) if row.kind in ("turn", "agent"))
        self.row_of = dict(stops)

    def agent_of(self, position: int) -> Agent | None:
        return self.agents.get(self._entries[position].turn.record.thread.id)

    def started_in(self, position: int) -> list[Agent]:
        return self._started_in.get(position, [])

    def _nested(self, positions: list[int], depth: int, folded: Set[str]) -> Iterator[Row]:
        for position in positions:
            yield from self._event_rows(position, depth)
            yield from _own_rows(self._entries[position], depth)
            for agent in self.started_in(position):
                yield Row("agent", agent.positions[0], depth)
                if agent.id not in folded:
                    yield from self._nested(agent.positions, depth + 1, folded)

    def _event_rows(self, position: int, depth: int) -> list[Row]:
        return [Row("event", position, depth, event) for event in self.events.get(position, ())]

    def _place_events(self) -> dict[int, list[Event]]:
        found: dict[int, list[Event]] = {}
        # A transcript's clock can step back.
        times = list(accumulate((entry.turn.record.started or 0 for entry in self._entries), max))
        for event in self._session.events:
            found.setdefault(bisect_left(times, event.at), []).append(event)
        return found

    def _place(self, entry: Entry) -> None:
        record = entry.turn.record
        thread = record.thread
        self.largest_context = max(self.largest_context, record.usage.context if record.usage else 0)
        if thread.id not in self.agents and (thread.parent or thread.kind is Kind.SUBAGENT):
            caller, call = self._caller(entry)
            given = call.input if call else {}
            name = thread.agent_type or given.get("subagent_type") or "subagent"
            title = f"{name}: {given['description']}" if "description" in given else str(name)
            self.agents[thread.id] = Agent(thread.id, title, caller)
            if caller is not None:
                self._started_in[caller].append(self.agents[thread.id])
        agent = self.agents.get(thread.id)
        if agent:
            agent.positions.append(entry.position)
        if agent is None or agent.caller is None:
            self._top.append(entry.position)

    def _caller(self, first: Entry) -> tuple[int | None, ToolCall | None]:
        """The proxy is not told which call started a subagent, but the call holds its prompt."""
        thread = first.turn.record.thread
        opening = next(iter(first.turn.request.history), None)
        asked = opening.text if opening else ""
        nearest = None
        for entry in reversed(self._entries[: first.position]):
            if entry.turn.record.thread.id != thread.parent or not entry.turn.reply:
                continue
            nearest = entry.position if nearest is None else nearest
            for call in filter(None, (block.call for block in entry.turn.reply.blocks)):
                prompt = call.input.get("prompt")
                if call.id == thread.started_by or (
                    not thread.started_by and prompt and str(prompt) in asked
                ):
                    return entry.position, call
        return nearest, None


def _own_rows(entry: Entry, depth: int) -> Iterator[Row]:
    record = entry.turn.record
    yield Row("turn", entry.position, depth)
    if entry.label.is_miss or not record.succeeded or record.refused_first:
        yield Row("why", entry.position, depth)
    if record.decision.sweep and not record.decision.sweep.gate:
        yield Row("sweep", entry.position, depth)
