"""Works out from a session's records which form each candidate had on each turn."""

from typing import NamedTuple

from cgtui.model.session.history_state import HistoryState, RecentHistories
from cgtui.model.session.record import Form, SweepRecord, Trail
from cgtui.model.session.session import Session, Turn
from cgtui.model.wire.request import Request
from cgtui.model.wire.splice import Edits, forwarded


class FormSource(NamedTuple):
    """The turn in which a form was made, and the decisions that made it."""

    turn: int  # its index in the session
    trail: Trail


class SessionForms:
    """An index of the forms that each turn of a session sent. It keeps up as the session grows."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._indexed = 0
        self._index_of: dict[str, int] = {}
        self._first_send: dict[str, list[FormSource]] = {}  # several, if a 400 undid the first
        self._sweeps: dict[str, dict[str, FormSource]] = {}  # by anchor, then key
        self._sweep_records: dict[str, SweepRecord] = {}
        self._recent = RecentHistories()  # so that a walk through the session costs only what each turn adds

    def decided(self, turn: Turn, key: str) -> FormSource | None:
        """The turn and trail behind the form that `turn` sent; None if no turn of this session made it."""
        self._catch_up()
        for anchor in reversed(turn.record.decision.sweeps):
            if swept := self._sweeps.get(anchor, {}).get(key):
                return swept
        return self._first_decided(turn, key)

    def form(self, turn: Turn, key: str) -> Form | None:
        """The form that `turn` sent; None if it was left alone before this session's records begin."""
        if decided := self.decided(turn, key):
            return decided.trail.form
        for anchor in reversed(turn.record.decision.sweeps):
            inherited = self._session.inherited_sweeps.get(anchor)
            for trail in inherited.trails if inherited else ():
                if trail.form.key == key and trail.form.removed:
                    return trail.form
        return self._session.inherited.get(key)

    def edits(self, turn: Turn) -> Edits:
        return Edits(self._state(turn).edits, turn.record.decision.split_at)

    def forwarded(self, turn: Turn) -> Request:
        """The request as the provider got it."""
        return forwarded(turn.request, self.edits(turn))

    def tokens_removed(self, turn: Turn) -> int:
        return self._state(turn).tokens_removed.at(turn.request.family)

    def _state(self, turn: Turn) -> HistoryState:
        self._catch_up()
        history, decision = turn.request.history, turn.record.decision
        if not (decision.removed or decision.sweeps):
            return HistoryState()
        resumed_from, state = self._recent.longest_prefix(history)
        # A failed turn may have sent other forms than those that stayed.
        if not turn.record.succeeded or state.sweeps != decision.sweeps:
            state = HistoryState()
        known = len(state.results)
        state.extend(history)
        for key in (seen.result.key for seen in state.results[known:]):
            decided = self._first_decided(turn, key)
            if form := decided.trail.form if decided else self._session.inherited.get(key):
                state.apply(form)
        for anchor in decision.sweeps[len(state.sweeps) :]:
            if sweep := self._sweep_records.get(anchor) or self._session.inherited_sweeps.get(anchor):
                state.apply_sweep(sweep)
        if turn.record.succeeded:
            self._recent.advance(resumed_from, history.key, state)
        return state

    def _first_decided(self, turn: Turn, key: str) -> FormSource | None:
        found = self._first_send.get(key)
        if not found:
            return None
        # A concurrent request that replays a form can be recorded before the one that made it.
        index = self._index_of.get(turn.record.uid, self._indexed)
        return next((each for each in reversed(found) if each.turn <= index), found[0])

    def _catch_up(self) -> None:
        for index in range(self._indexed, len(self._session.turns)):
            record = self._session.turns[index].record
            self._index_of[record.uid] = index
            for trail in record.decision.trails:
                self._first_send.setdefault(trail.form.key, []).append(FormSource(index, trail))
            if sweep := record.decision.made_sweep:
                self._sweep_records[sweep.anchor] = sweep
                changed = (trail for trail in sweep.trails if trail.form.removed)
                self._sweeps[sweep.anchor] = {trail.form.key: FormSource(index, trail) for trail in changed}
        self._indexed = len(self._session.turns)
