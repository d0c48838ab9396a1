"""The attempted region: decides each new result's form, and stores it before it can be sent."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import msgspec

from cgtui.engine.components import gates
from cgtui.engine.components.contract import Component
from cgtui.engine.draft import DECIDED_ELSEWHERE, HOOK_OVERRULED, NOT_STORED, Draft, keep_originals
from cgtui.engine.policy import Conditions
from cgtui.engine.runner import Runner
from cgtui.model.services import ModelCall, Services
from cgtui.model.session.history_state import HistoryState
from cgtui.model.session.memory import Memory, StoredValue, Unavailable
from cgtui.model.session.record import Form, Origin, Trail
from cgtui.model.wire.message import LocatedResult
from cgtui.model.wire.request import Request

_NAMES_ORIGINAL = re.compile(r"originals[/\\]([0-9a-f]{16})\.txt")
_PROSE = ("prompt", "description", "content")  # arguments that may name a file without reading it
_MOST_CHARACTERS, _MOST_LINES = 1_000_000, 100_000


@dataclass(frozen=True, slots=True)
class Attempted:
    """What came of one request's new results."""

    forms: dict[str, StoredValue[Form]] = field(default_factory=dict)  # as the memory now holds them
    trails: tuple[Trail, ...] = ()
    calls: tuple[ModelCall, ...] = ()
    floor_decided: bool = False  # some component would have acted but for its floor
    failure: str = ""  # why the forms could not be stored


@dataclass(frozen=True, slots=True)
class Attempt:
    """One run of the first-send components. `state` holds every form that the request carries already."""

    memory: Memory
    request: Request
    conditions: Conditions
    state: HistoryState
    cold: bool = False

    async def decide(self, unknown: list[LocatedResult]) -> Attempted:
        unseen = [seen for seen in unknown if seen.index < self.state.answered or self.request.is_delta]
        fresh, blank = unknown[len(unseen) :], self.conditions.blank_form
        try:
            hooked = self.memory.hooked([seen.call.id for seen in fresh]) if self.conditions.hooked else {}
            drafts = [self._draft(seen) for seen in fresh if seen.call.id not in hooked]
        except Unavailable as error:
            return Attempted(failure=str(error))
        calls = await self._run(drafts, self._components)
        by_key = {draft.key: draft.trail(blank) for draft in drafts}
        trails = tuple(
            by_key.get(seen.result.key) or _from_hook(seen, hooked[seen.call.id], blank) for seen in fresh
        )
        in_vain = not (self.state.removed or any(trail.form.removed for trail in trails))
        floor_decided = in_vain and not self.conditions.overdue() and await self._acts_without_floors(drafts)
        forms = [trail.form for trail in trails]
        forms += (Form(key=seen.result.key, origin=Origin.UNSEEN) for seen in unseen)
        return self._stored(Attempted({}, trails, tuple(calls), floor_decided), forms, drafts)

    async def decide_alone(self, seen: LocatedResult) -> Trail:
        """Decide one result off the wire: no form is stored and no pointer is made. Raises `Unavailable`."""
        draft = self._draft(seen)
        await self._run([draft], self._components, on_wire=False)
        keep_originals(self.memory, [draft])
        return draft.trail(self.conditions.blank_form)

    @property
    def _components(self) -> list[Component]:
        return [each for each in self.conditions.policy.components if each.at_first_send]

    def _draft(self, seen: LocatedResult) -> Draft:
        draft = Draft(seen, self.request.family, self.memory.originals_dir)
        where = (value for name, value in seen.call.input.items() if name not in _PROSE)
        if named := _NAMES_ORIGINAL.search(" ".join(map(str, where))):
            draft.closed, draft.read_back = gates.READS_ORIGINAL(), self.memory.owner(named[1])
        elif self.conditions.hooked:
            draft.closed = gates.HOOK_IN_CHARGE()
        elif (length := len(draft.original)) > _MOST_CHARACTERS:
            draft.closed = gates.TOO_LARGE(f"{length:,} > {_MOST_CHARACTERS:,} characters")
        elif (lines := draft.original.count("\n") + 1) > _MOST_LINES:
            draft.closed = gates.TOO_LARGE(f"{lines:,} > {_MOST_LINES:,} lines")
        return draft

    async def _run(
        self, drafts: Sequence[Draft], components: Sequence[Component], *, on_wire: bool = True
    ) -> list[ModelCall]:
        runner = Runner(
            self.request,
            self.state,
            drafts,
            rates=self.conditions.rates,
            services=self.conditions.services,
            calls=[],
            cold=self.cold,
            observing=self.conditions.policy.observe,
            on_wire=on_wire,
            overdue=self.conditions.overdue,
        )
        await runner.run(components)
        return runner.calls

    async def _acts_without_floors(self, drafts: list[Draft]) -> bool:
        """A floor is blamed only if lifting it would have changed the outcome."""
        again = [
            self._draft(draft.seen)
            for draft in drafts
            if any(step.gate == gates.BELOW_FLOOR.name for step in draft.steps)
        ]
        runner = Runner(
            self.request, self.state, again, rates=None, services=Services(), calls=[], floors=False
        )
        await runner.run(self._components)
        return any(draft.removed for draft in again)

    def _stored(self, attempted: Attempted, forms: list[Form], drafts: list[Draft]) -> Attempted:
        """Store the forms. The request carries whatever the memory then holds, or else the originals."""
        try:
            if not self.conditions.policy.observe:
                keep_originals(self.memory, drafts)
            kept = self.memory.claim(forms) if forms else {}
        except Unavailable as error:
            return replace(
                attempted,
                forms={
                    form.key: StoredValue(form.left_alone() if form.spliced else form, False)
                    for form in forms
                },
                trails=tuple(
                    each.discarded(NOT_STORED) if each.form.spliced else each for each in attempted.trails
                ),
                failure=str(error),
            )
        trails = tuple(
            trail
            if (sent := kept[trail.form.key].value) == trail.form
            else trail.discarded(DECIDED_ELSEWHERE, sent)
            for trail in attempted.trails
        )
        return replace(attempted, forms=kept, trails=trails)


def _from_hook(seen: LocatedResult, hooked: Trail, blank: Form) -> Trail:
    """The hook's trail, now that its result is on the wire. The client trims a form and appends to it."""
    form = msgspec.structs.replace(
        hooked.form, key=seen.result.key, origin=Origin.HOOK, session=blank.session, turn=blank.turn
    )
    trail = msgspec.structs.replace(hooked, form=form)
    if form.text is not None and form.text.strip() not in seen.result.text:
        return msgspec.structs.replace(trail.discarded(HOOK_OVERRULED), hook_original="")
    return trail
