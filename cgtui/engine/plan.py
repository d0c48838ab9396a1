"""A request's edits and the record of them, told apart into what is settled and what is provisional."""

from dataclasses import dataclass, field
from dataclasses import replace as replace_fields
from functools import cached_property

from msgspec.structs import replace

from cgtui.components.services import ModelCall
from cgtui.engine import trails
from cgtui.engine.carried import Carried
from cgtui.engine.draft import REFUSED
from cgtui.engine.policy import Conditions
from cgtui.engine.record import (
    Decision,
    Form,
    Origin,
    Outcome,
    Prediction,
    Result,
    Step,
    SweepRecord,
    Tally,
    Trail,
)
from cgtui.engine.split import split_in
from cgtui.wire.request import Request
from cgtui.wire.splice import Edits
from cgtui.wire.tokens import Size


@dataclass
class Plan:
    """The engine fills it in; `edits` and `decision` are for after that."""

    request: Request
    conditions: Conditions
    settled: Carried  # no undoing can change this part
    resumed_from: str
    provisional: dict[str, Form] = field(default_factory=dict)
    overdue: list[Form] = field(default_factory=list)  # answered, though never marked as settled
    split_form: Form | None = None
    split_step: Step | None = None
    split_span: tuple[int, int] = (0, 0)  # of the tokens that only the split lets this turn read
    split_loss: int = 0
    trails: list[Trail] = field(default_factory=list)
    sweep: SweepRecord | None = None  # provisional, unless a gate declined it
    calls: list[ModelCall] = field(default_factory=list)
    prediction: Prediction = field(default_factory=Prediction)
    ran: tuple[str, ...] = ()
    floor_decided: bool = False
    undone: bool = False
    incident: str = ""  # trouble with the memory, for the user to see
    blind: bool = False  # earlier forms could not be read

    @cached_property
    def carried(self) -> Carried:
        return self.carried_now()

    def carried_now(self) -> Carried:
        """What is settled, with the provisional changes so far on top."""
        changes = [form for form in self.provisional.values() if form.removed or form.read_back]
        if not changes and not self.new_sweep:
            return self.settled
        carried = self.settled.copy()
        for form in changes:
            carried.apply(form)
        if self.new_sweep:
            carried.apply_sweep(self.new_sweep)
        return carried

    @property
    def new_sweep(self) -> SweepRecord | None:
        return self.sweep if self.sweep and not self.sweep.gate else None

    @property
    def edits(self) -> Edits:
        return Edits(self.carried.edits, split_in(self.split_form))

    def without_provisional_changes(self) -> "Plan | None":
        """What to send after a 400, or None if this plan changes nothing that can still be undone."""
        changed = {key: form for key, form in self.provisional.items() if form.spliced is not None}
        if not changed and not self.new_sweep:
            return None
        known = {trail.form.key: trail for trail in self.trails}
        for key in changed.keys() & self.settled.numbers.keys() - known.keys():
            known[key] = trails.of_form(
                self.settled.results[self.settled.numbers[key]], changed[key], self.request.family
            )
        undone = replace_fields(
            self,
            provisional=self.provisional | {key: trails.left_alone(form) for key, form in changed.items()},
            trails=[
                trails.discarded(trail, REFUSED) if key in changed else trail for key, trail in known.items()
            ],
            undone=True,
        )
        if self.new_sweep:
            undone.sweep = discarded_sweep(self.new_sweep, REFUSED)
        if self.split_form and self.split_form.key in changed and self.split_step:
            undone.split_form, undone.split_span = undone.provisional[self.split_form.key], (0, 0)
            undone.split_loss = 0
            undone.split_step = replace(self.split_step, result=Result.DISCARDED, gate=REFUSED)
        return undone

    @cached_property
    def decision(self) -> Decision:
        carried, settled, request = self.carried, self.settled, self.request
        attempted = self._attempted_tokens()
        return Decision(
            outcome=self._outcome(),
            observing=self.conditions.policy.observe,
            ran=self.ran,
            frozen_messages=settled.answered,
            frozen_tokens=request.tokens - attempted,
            attempted_tokens=attempted,
            frozen_candidates=len(settled.results) - len(self.trails),
            replayed=settled.reductions,
            trails=tuple(self.trails),
            removed=self._tallies(carried.removed, self._first(Origin.PROXY, Origin.HOOK)),
            would_remove=self._tallies(carried.would_remove, self._first(Origin.OBSERVED)),
            read_back=self._tallies(carried.read_back, self._first_read_back()),
            calls=tuple(self.calls),
            prediction=self.prediction,
            sweep=self.sweep,
            sweeps=carried.sweeps,
            dropped_thinking=carried.dropped_thinking,
            split=self.split_step,
            split_at=split_in(self.split_form),
            split_gain=self.split_span[1] - self.split_span[0],
            split_gain_ends=self.split_span[1],
            split_loss=self.split_loss,
        )

    def _attempted_tokens(self) -> int:
        """All that follows the last reply, less results that an earlier request already froze."""
        settled = self.settled
        size = sum((prefix.message.size for prefix in self.request.history.since(settled.answered)), Size())
        for seen in reversed(settled.results):
            if seen.index < settled.answered:
                break
            form = self.provisional.get(seen.result.key)
            if form is None:
                size -= seen.result.size
        return size.at(self.request.family)

    def _first(self, *origins: Origin) -> list[dict[str, Size]]:
        return [form.removed for form in self.provisional.values() if form.origin in origins]

    def _first_read_back(self) -> list[dict[str, Size]]:
        results, numbers = self.settled.results, self.settled.numbers
        forms = (form for form in self.provisional.values() if form.read_back)
        return [{form.read_back: results[numbers[form.key]].result.size} for form in forms]

    def _tallies(self, totals: dict[str, Size], first: list[dict[str, Size]]) -> dict[str, Tally]:
        family = self.request.family
        return {
            name: Tally(
                total=size.at(family), first=sum(new[name].at(family) for new in first if name in new)
            )
            for name, size in totals.items()
        }

    def _outcome(self) -> Outcome:
        reasons = (
            (self.blind or self.request.is_delta, Outcome.UNINSPECTED),
            (self.undone, Outcome.UNDONE),
            (self.new_sweep or any(self._first(Origin.PROXY, Origin.HOOK)), Outcome.REDUCED),
            (any(self._first(Origin.OBSERVED)), Outcome.OBSERVED),
            (self.carried.removed, Outcome.REPLAYED),
            (self.incident, Outcome.UNDONE),
            (not self.settled.results, Outcome.NO_TOOL_RESULTS),
            (not self.trails, Outcome.ALL_FROZEN),
            (not self.ran, Outcome.OFF),
            (self.floor_decided, Outcome.BELOW_FLOOR),
        )
        return next((outcome for applies, outcome in reasons if applies), Outcome.NOTHING_REDUCIBLE)


def discarded_sweep(sweep: SweepRecord, why: str) -> SweepRecord:
    lost = tuple(trails.discarded(trail, why) for trail in sweep.trails)
    return replace(sweep, gate=why, trails=lost, dropped_thinking=0, signatures=())
