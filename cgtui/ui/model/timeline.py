"""The order of the turn list: subagents under the call that started them, and events between turns."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal, NamedTuple

from cgtui.analysis.ledger import Entry
from cgtui.session.session import Session, Source
from cgtui.ui.model.finding import prompts
from cgtui.ui.model.parts import frozen_messages
from cgtui.wire.message import ToolCall
from cgtui.wire.threads import ThreadKind

_INTERRUPTED = re.compile(
    rb'"(?:text|content)": ?"\[Request interrupted by user'
)  # the client's note of an Esc


@dataclass(slots=True)
class Subagent:
    """A subagent, and the positions of its turns."""

    id: str
    title: str
    caller: int | None  # the position of the turn that started it
    positions: list[int] = field(default_factory=list)


class Milestone(NamedTuple):
    """Something that happened between turns: an event of the session, a rewind or an interrupt."""

    kind: str
    text: str


class TimelineRow(NamedTuple):
    """A row of the turn list."""

    kind: Literal["turn", "agent", "why", "sweep", "event"]
    position: int
    depth: int = 0
    event: Milestone | None = None


class Timeline:
    """The rows of a session's turn list."""

    def __init__(self, session: Session, entries: list[Entry]) -> None:
        self._session, self._entries = session, entries
        self._placed = 0
        self._top: list[int] = []
        self._started_in: defaultdict[int, list[Subagent]] = defaultdict(list)
        self._threads: defaultdict[str, list[Entry]] = defaultdict(list)  # the turns that advanced each
        self._by_user: dict[int, Milestone] = {}  # by the position of the turn that follows
        self.agents: dict[str, Subagent] = {}
        self.rows: list[TimelineRow] = []
        self.row_of: dict[int, int] = {}  # by position
        self.largest_context = 1
        self.events: dict[int, list[Milestone]] = {}  # by the position of the turn that follows

    def arrange(self, matches: Callable[[Entry], bool] | None, folded: Set[str]) -> None:
        for entry in self._entries[self._placed :]:
            self._place(entry)
        self._placed = len(self._entries)
        self.events = self._place_events()
        if matches:
            self.rows = [row for entry in filter(matches, self._entries) for row in self._own_rows(entry, 0)]
        else:
            self.rows = [*self._nested(self._top, 0, folded), *self._event_rows(len(self._entries), 0)]
        # A folded subagent's heading stands for its first turn.
        stops = ((row.position, at) for at, row in enumerate(self.rows) if row.kind in ("turn", "agent"))
        self.row_of = dict(stops)

    def agent_of(self, position: int) -> Subagent | None:
        return self.agents.get(self._entries[position].turn.record.thread.id)

    def started_in(self, position: int) -> list[Subagent]:
        return self._started_in.get(position, [])

    def trouble(self, entry: Entry) -> str:
        """What went wrong with a turn's request or reply, if anything."""
        record = entry.turn.record
        if not record.status:
            return "interrupted before the reply began"
        if not record.succeeded:
            return f"{record.status} {record.error}"
        if record.refused_first:
            return f"400, retried without the new changes: {record.refused_first}"
        # Only a capture holds every reply's end. A transcript often leaves it out.
        cut = (
            self._session.source is Source.RECORDED and not record.stop_reason and record.thread.kind.advances
        )
        return "interrupted before the reply ended" if cut else ""

    def _own_rows(self, entry: Entry, depth: int) -> Iterator[TimelineRow]:
        yield TimelineRow("turn", entry.position, depth)
        if entry.label.is_miss or self.trouble(entry):
            yield TimelineRow("why", entry.position, depth)
        if (sweep := entry.turn.record.decision.sweep) and not sweep.gate:
            yield TimelineRow("sweep", entry.position, depth)

    def _nested(self, positions: list[int], depth: int, folded: Set[str]) -> Iterator[TimelineRow]:
        for position in positions:
            yield from self._event_rows(position, depth)
            yield from self._own_rows(self._entries[position], depth)
            for agent in self.started_in(position):
                yield TimelineRow("agent", agent.positions[0], depth)
                if agent.id not in folded:
                    yield from self._nested(agent.positions, depth + 1, folded)

    def _event_rows(self, position: int, depth: int) -> list[TimelineRow]:
        return [TimelineRow("event", position, depth, event) for event in self.events.get(position, ())]

    def _place_events(self) -> dict[int, list[Milestone]]:
        found: dict[int, list[Milestone]] = {}
        # A transcript's clock can step back.
        times = list(accumulate((entry.turn.record.started or 0 for entry in self._entries), max))
        for event in self._session.events:
            found.setdefault(bisect_left(times, event.at), []).append(Milestone(event.kind, event.text))
        for position, milestone in self._by_user.items():
            found.setdefault(position, []).append(milestone)
        return found

    def _place(self, entry: Entry) -> None:
        record = entry.turn.record
        thread = record.thread
        self.largest_context = max(self.largest_context, record.usage.context if record.usage else 0)
        if thread.id not in self.agents and (thread.parent or thread.kind is ThreadKind.SUBAGENT):
            caller, call = self._caller(entry)
            given = call.input if call else {}
            name = thread.agent_type or given.get("subagent_type") or "subagent"
            title = f"{name}: {given['description']}" if "description" in given else str(name)
            self.agents[thread.id] = Subagent(thread.id, title, caller)
            if caller is not None:
                self._started_in[caller].append(self.agents[thread.id])
        agent = self.agents.get(thread.id)
        if agent:
            agent.positions.append(entry.position)
        if agent is None or agent.caller is None:
            self._top.append(entry.position)
        if thread.kind.advances:
            if milestone := self._rewind(entry) or _interrupt(entry):
                self._by_user[entry.position] = milestone
            self._threads[thread.id].append(entry)

    def _rewind(self, entry: Entry) -> Milestone | None:
        """The rewind before a turn, if its prompt follows a reply other than its thread's last."""
        request, earlier = entry.turn.request, self._threads[entry.turn.record.thread.id]
        if not earlier or request.is_delta or self._session.source is Source.WIRE:
            return None
        last, history = earlier[-1], request.history
        was = last.turn.request.history
        goes_on = any(was.lineage in (each.lineage, *each.lineages) for each in history.since(was.depth - 1))
        if goes_on or not prompts(entry):
            return None
        reply = next((each for each in history.prefixes() if each.message.role == "assistant"), None)
        if reply is None:
            return None if self._compacted_since(last) else Milestone("rewind", "rewound to the start")
        kept = (
            each for each in reversed(earlier) if each.turn.request.history.lineage == reply.parent.lineage
        )
        base = next(kept, last)  # with none, an earlier message was edited, which is no rewind
        return (
            None if base is last else Milestone("rewind", f"rewound to the end of turn {base.position + 1}")
        )

    def _compacted_since(self, last: Entry) -> bool:
        calls = (
            entry.turn.record.thread.kind is ThreadKind.COMPACTION for entry in self._entries[last.position :]
        )
        since = last.turn.record.started or 0
        return any(calls) or any(
            each.kind == "compaction" and each.at >= since for each in self._session.events
        )

    def _caller(self, first: Entry) -> tuple[int | None, ToolCall | None]:
        """The turn and the call that started a subagent. The proxy is not told, so its prompt is matched."""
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


def _interrupt(entry: Entry) -> Milestone | None:
    new = entry.turn.request.history.since(frozen_messages(entry.turn))
    noted = any(_INTERRUPTED.search(prefix.message.raw) for prefix in new)
    return Milestone("interrupt", "interrupted by you") if noted else None
