"""The runner, which offers each candidate to each component in turn and records every decision."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from msgspec import Struct

from cgtui.engine.components import gates
from cgtui.engine.components.contract import Candidate, Component, Declined, Replace
from cgtui.engine.draft import RAISED, Draft
from cgtui.model.money.rates import Rates
from cgtui.model.services import ModelCall, Services
from cgtui.model.session.history_state import HistoryState
from cgtui.model.session.record import Result
from cgtui.model.wire.message import LocatedResult
from cgtui.model.wire.request import Request

_BATCH_TOKENS = 250_000  # that a component is offered between two looks at the deadline


class Runner(Struct):
    """One run of the pipeline. It is also the `Offer` that the components see."""

    request: Request
    state: HistoryState
    drafts: dict[str, Draft]  # by key
    rates: Rates | None = None
    services: Services = Services()
    calls: list[ModelCall] = []
    cold: bool = False
    sweeping: bool = False
    observing: bool = False
    floors: bool = True
    on_wire: bool = True
    overdue: Callable[[], bool] = bool
    targets: set[str] = set()  # the keys that its new forms point at

    def before(self, candidate: Candidate) -> Iterator[LocatedResult]:
        return islice(self.state.results, self.state.numbers[candidate.result.key])

    def after(self, candidate: Candidate) -> Iterator[LocatedResult]:
        return islice(self.state.results, self.state.numbers[candidate.result.key] + 1, None)

    def is_whole(self, seen: LocatedResult) -> bool:
        key = seen.result.key
        if self.request.clears_results or self.state.numbers[key] < self.state.summarised:
            return False
        if (draft := self.drafts.get(key)) and draft.changed:
            return False
        form = self.state.forms.get(key)
        if form is None:
            return True
        # A recoded copy has lost nothing, but an edit that is based on it would not match the file.
        return form.text is None if self.observing else form.whole and form.spliced is None

    async def run(self, components: Sequence[Component]) -> None:
        for component in components:
            offered: list[Draft] = []
            tokens = 0
            for draft in self.drafts.values():
                if offered and tokens + draft.tokens > _BATCH_TOKENS:
                    await self._offer(component, offered)
                    offered, tokens = [], 0
                if declined := self._gate(component, draft):
                    _decline(component, draft, declined)
                else:
                    offered.append(draft)
                    tokens += draft.tokens
            if offered:
                await self._offer(component, offered)

    def _gate(self, component: Component, draft: Draft) -> Declined | None:
        if draft.closed:
            return draft.closed
        if component.points and not self.on_wire:
            return gates.NEEDS_WIRE("run cgtui claude --no-hook")
        if draft.replaced:
            return gates.ALREADY_REPLACED()
        if self.floors and draft.tokens < (floor := component.floor_tokens(self)):
            return gates.BELOW_FLOOR(f"{draft.tokens:,} < {floor:,} tokens")
        if self._is_target(draft):
            return gates.POINTER_TARGET()
        if component.needs_lines and draft.recoded:
            return gates.ALREADY_RECODED()
        return gates.PAST_DEADLINE() if self.overdue() else None

    def _is_target(self, draft: Draft) -> bool:
        return draft.key in self.targets or draft.key in self.state.targets

    async def _offer(self, component: Component, drafts: list[Draft]) -> None:
        candidates = [draft.candidate() for draft in drafts]
        undecided = dict.fromkeys(drafts)
        try:
            verdicts = await component.judge_all(candidates, self)
            for draft, candidate, verdict in zip(drafts, candidates, verdicts, strict=True):
                if isinstance(verdict, Declined):
                    _decline(component, draft, verdict)
                elif isinstance(verdict, Replace) and not self._may_point_at(verdict.points_at):
                    _decline(component, draft, gates.TARGET_NOT_WHOLE())
                elif draft.consider(component, candidate, verdict):
                    self.targets.add(draft.points_at)
                del undecided[draft]
        except Exception as error:  # whatever a component does, the request goes on
            for draft in undecided:
                draft.note(component.name, Result.REVERTED, RAISED, f"{type(error).__name__}: {error}"[:300])

    def _may_point_at(self, key: str) -> bool:
        # Verdicts are given together, so an earlier one may have just shortened the target.
        number = self.state.numbers.get(key)
        return not key or (number is not None and self.is_whole(self.state.results[number]))


def _decline(component: Component, draft: Draft, declined: Declined) -> None:
    draft.note(component.name, Result.DECLINED, declined.gate.name, declined.detail)
