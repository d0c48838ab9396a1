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
from cgtui.model.services import ModelCall
from cgtui.model.session.history_state import HistoryState
from cgtui.model.session.memory import Memory, StoredValue, Unavailable
from cgtui.model.session.record import Form, Origin, PluginResult, Trail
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


class Attempt(msgspec.Struct, frozen=True):
    """One run of the first-send components. `state` holds every form that the request carries already."""

    memory: Memory
    request: Request
    conditions: Conditions
    state: HistoryState
    cold: bool = False

    async def decide(self, unknown: list[LocatedResult]) -> Attempted:
        """Decide each new result that the plugin has not, and store every form."""
        fresh = self._fresh(unknown)
        try:
            offered = self._offered_by_plugin(fresh)
            drafts = [self._draft(seen) for seen in fresh if seen.call.id not in offered]
        except Unavailable as error:
            return Attempted(failure=str(error))
        calls = await self._run(drafts, self._components)
        attempted = self._gathered(fresh, offered, drafts, calls)
        in_vain = not (self.state.removed or any(trail.form.removed for trail in attempted.trails))
        floor_decided = in_vain and not self.conditions.overdue() and await self._acts_without_floors(drafts)
        return self._stored(replace(attempted, floor_decided=floor_decided), unknown, drafts)

    def as_recorded(self, unknown: list[LocatedResult]) -> Attempted:
        """What the plugin decided on the new results, with no component run. Raises `Unavailable`."""
        fresh = self._fresh(unknown)
        return self._stored(self._gathered(fresh, self._offered_by_plugin(fresh), [], []), unknown, [])

    async def decide_alone(self, seen: LocatedResult) -> PluginResult:
        """Decide one result off the wire: no form is stored and no pointer is made. Raises `Unavailable`."""
        draft = self._draft(seen)
        calls = await self._run([draft], self._components, on_wire=False)
        if not self.conditions.observing:
            keep_originals(self.memory, [draft])
        return PluginResult(trail=draft.trail(self.conditions.blank_form), calls=tuple(calls))

    def _fresh(self, unknown: list[LocatedResult]) -> list[LocatedResult]:
        """The results that no reply follows yet. Any other was sent before, and is frozen as it is."""
        return [seen for seen in unknown if seen.index >= self.state.answered and not self.request.is_delta]

    def _offered_by_plugin(self, fresh: list[LocatedResult]) -> dict[str, PluginResult]:
        return {} if self.conditions.wire else self.memory.plugin_results([seen.call.id for seen in fresh])

    def _gathered(
        self,
        fresh: list[LocatedResult],
        offered: dict[str, PluginResult],
        drafts: list[Draft],
        calls: list[ModelCall],
    ) -> Attempted:
        """The plugin's trails and the drafts', in the order of the request."""
        blank = self.conditions.blank_form
        by_key = {draft.key: draft.trail(blank) for draft in drafts}
        for seen in fresh:
            if result := offered.get(seen.call.id):
                by_key[seen.result.key] = _as_sent(result.trail, seen, blank)
                calls += result.calls
        trails = tuple(by_key[seen.result.key] for seen in fresh if seen.result.key in by_key)
        return Attempted({}, trails, tuple(calls))

    @property
    def _components(self) -> list[Component]:
        return [each for each in self.conditions.policy.components if each.at_first_send]

    def _draft(self, seen: LocatedResult) -> Draft:
        draft = Draft(seen, self.request.family, self.memory.originals_dir)
        where = (value for name, value in seen.call.input.items() if name not in _PROSE)
        if named := _NAMES_ORIGINAL.search(" ".join(map(str, where))):
            draft.closed, draft.read_back = gates.READS_ORIGINAL(), self.memory.owner(named[1])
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
            {draft.key: draft for draft in drafts},
            rates=self.conditions.rates,
            services=self.conditions.services,
            cold=self.cold,
            observing=self.conditions.observing,
            on_wire=on_wire and self.conditions.wire,
            overdue=self.conditions.overdue,
        )
        await runner.run(components)
        return runner.calls

    async def _acts_without_floors(self, drafts: list[Draft]) -> bool:
        """Whether some component would have acted if there were no size floors."""
        below = (
            draft for draft in drafts if any(step.gate == gates.BELOW_FLOOR.name for step in draft.steps)
        )
        again = {draft.key: self._draft(draft.seen) for draft in below}
        await Runner(self.request, self.state, again, floors=False).run(self._components)
        return any(draft.removed for draft in again.values())

    def _stored(self, attempted: Attempted, unknown: list[LocatedResult], drafts: list[Draft]) -> Attempted:
        """Store the forms. The request carries whatever the memory then holds, or else the originals."""
        decided = {trail.form.key: trail.form for trail in attempted.trails}
        keys = (seen.result.key for seen in unknown)
        forms = [decided.get(key) or Form(key=key, origin=Origin.UNSEEN) for key in keys]
        try:
            if not self.conditions.observing:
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


def _as_sent(trail: Trail, seen: LocatedResult, blank: Form) -> Trail:
    """The plugin's trail, tied to its result as a request holds it. The client may have appended to that."""
    origin = Origin.OBSERVED if trail.form.origin is Origin.OBSERVED else Origin.PLUGIN
    form = msgspec.structs.replace(
        trail.form, key=seen.result.key, origin=origin, session=blank.session, turn=blank.turn
    )
    trail = msgspec.structs.replace(trail, form=form)
    if origin is Origin.PLUGIN and form.text is not None and form.text.strip() not in seen.result.text:
        return msgspec.structs.replace(trail.discarded(HOOK_OVERRULED), hook_original="")
    return trail
