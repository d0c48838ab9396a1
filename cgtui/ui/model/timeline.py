"""The rows of the turn list: subagents under the call that started them, and events between turns."""

from collections.abc import Callable, Iterator, Set
from typing import Literal, NamedTuple

from cgtui.ledger.conversation import Conversation, Milestone
from cgtui.ledger.ledger import Entry
from cgtui.model.session.session import Session


class TimelineRow(NamedTuple):
    """A row of the turn list."""

    kind: Literal["turn", "agent", "why", "sweep", "event"]
    position: int
    depth: int = 0
    event: Milestone | None = None


class Timeline(Conversation):
    """A conversation, laid out as the rows of the turn list."""

    def __init__(self, session: Session, entries: list[Entry]) -> None:
        super().__init__(session, entries)
        self.rows: list[TimelineRow] = []
        self.row_of: dict[int, int] = {}  # by position

    def arrange(self, matches: Callable[[Entry], bool] | None, folded: Set[str]) -> None:
        self.catch_up()
        if matches:
            self.rows = [row for entry in filter(matches, self.entries) for row in self._own_rows(entry, 0)]
        else:
            self.rows = [*self._nested(self.top, 0, folded), *self._event_rows(len(self.entries), 0)]
        # A folded subagent's heading stands for its first turn.
        stops = ((row.position, at) for at, row in enumerate(self.rows) if row.kind in ("turn", "agent"))
        self.row_of = dict(stops)

    def _own_rows(self, entry: Entry, depth: int) -> Iterator[TimelineRow]:
        yield TimelineRow("turn", entry.position, depth)
        if entry.label.is_miss or self.trouble(entry):
            yield TimelineRow("why", entry.position, depth)
        if entry.turn.record.decision.made_sweep:
            yield TimelineRow("sweep", entry.position, depth)

    def _nested(self, positions: list[int], depth: int, folded: Set[str]) -> Iterator[TimelineRow]:
        for position in positions:
            yield from self._event_rows(position, depth)
            yield from self._own_rows(self.entries[position], depth)
            for agent in self.started_in(position):
                yield TimelineRow("agent", agent.positions[0], depth)
                if agent.id not in folded:
                    yield from self._nested(agent.positions, depth + 1, folded)

    def _event_rows(self, position: int, depth: int) -> list[TimelineRow]:
        return [TimelineRow("event", position, depth, event) for event in self.events.get(position, ())]
