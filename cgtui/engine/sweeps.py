"""Decides whether a turn reopens frozen candidates, and prices the rewrite."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from cgtui.engine.components import gates
from cgtui.engine.components.contract import Component, Gate
from cgtui.engine.draft import Draft
from cgtui.engine.policy import Conditions
from cgtui.engine.runner import Runner
from cgtui.model.services import ModelCall
from cgtui.model.session.history_state import HistoryState
from cgtui.model.session.record import Form, Origin, Prediction, SweepRecord
from cgtui.model.wire.request import Request

TOO_LITTLE = Gate("too_little_to_sweep", "Fewer tokens are removable than `sweep.min_tokens`.")
NOT_YET_REPAID = Gate(
    "not_yet_repaid", "The reads paid for removable tokens are still below the rewrite's cost."
)
SWEEP_GATES = (TOO_LITTLE, NOT_YET_REPAID)

Removable = dict[int, int]  # tokens, by the result's number


class Sweeper(Struct):
    """Decides whether one turn sweeps, and makes the sweep."""

    request: Request
    state: HistoryState
    conditions: Conditions
    prediction: Prediction
    components: Sequence[Component]
    originals_dir: PurePath
    bound: bool  # whether a change invalidates the thinking after it

    async def sweep(self, calls: list[ModelCall]) -> tuple[SweepRecord | None, list[Draft]]:
        """The sweep or why there is none, and the drafts that it changed."""
        if (trigger := self._trigger()) is None:
            return None, []
        runner = self._runner([], calls)
        at_most = self._open_results(min(component.floor_tokens(runner) for component in self.components))
        # An upper bound settles most turns without running any component.
        if (hoped := self._priced(trigger, at_most)).gate:
            return hoped, []
        free = self._clear_of_thinking(at_most)
        if self._priced(trigger, free).gate:
            return replace(hoped, gate=gates.THINKING_BOUND.name), []
        drafts = {number: self._draft(number) for number in free}
        await self._runner(list(drafts.values()), calls).run(self.components)
        return self._record(trigger, drafts)

    def _trigger(self) -> Literal["cold", "break_even"] | None:
        settings = self.conditions.policy.sweep
        if self.prediction.cold:
            return "cold" if settings.cold else None
        priceable = self.conditions.rates and self.prediction.cached_tokens and self.request.ttl
        return "break_even" if settings.break_even and priceable else None

    def _runner(self, drafts: list[Draft], calls: list[ModelCall]) -> Runner:
        rates, services, cold = self.conditions.rates, self.conditions.services, self.prediction.cold
        return Runner(
            self.request,
            self.state,
            {draft.key: draft for draft in drafts},
            rates=rates,
            services=services,
            calls=calls,
            cold=cold,
            sweeping=True,
            overdue=self.conditions.overdue,
        )

    def _draft(self, number: int) -> Draft:
        seen = self.state.results[number]
        return Draft(seen, self.request.family, self.originals_dir, self.state.forms.get(seen.result.key))

    def _open_results(self, floor: int) -> Removable:
        """Frozen results that are large enough, and that no rule or earlier sweep has closed."""
        state, family = self.state, self.request.family
        found = {}
        for number, (result, _, index) in enumerate(state.results):
            tokens = result.size.at(family)
            if tokens < floor or index >= state.answered or result.key in state.targets:
                continue
            form = state.forms.get(result.key)
            if form and (form.origin is Origin.SWEEP or form.read_back):
                continue
            if form and form.spliced is not None:
                tokens -= sum(size.at(family) for size in form.removed.values())
            if tokens >= floor:
                found[number] = tokens
        return found

    def _invalidates_thinking(self, number: int) -> bool:
        thoughts = self.state.thoughts
        return self.bound and bool(thoughts) and thoughts[-1].message > self.state.results[number].index

    def _clear_of_thinking(self, removable: Removable) -> Removable:
        if self.conditions.policy.sweep.thinking == "drop":
            return removable
        return {
            number: tokens for number, tokens in removable.items() if not self._invalidates_thinking(number)
        }

    def _priced(self, trigger: Literal["cold", "break_even"], removable: Removable) -> SweepRecord:
        tokens = sum(removable.values())
        # Cache entries exist only at breakpoints, so all of the messages are written anew.
        cached_messages = self.prediction.cached_tokens - self.request.head_size.at(self.request.family)
        rewritten = max(cached_messages - tokens, 0)
        paid = cost = 0
        if trigger == "break_even" and (rates := self.conditions.rates):
            paid = rates.cache_read * self._token_reads(removable)
            cost = rewritten * (rates.write(self.request.ttl) - rates.cache_read)
        gate = ""
        if tokens < max(self.conditions.policy.sweep.min_tokens, 1):
            gate = TOO_LITTLE.name
        elif paid < cost:
            gate = NOT_YET_REPAID.name
        return SweepRecord(
            trigger=trigger,
            gate=gate,
            removable_tokens=tokens,
            rewritten_tokens=rewritten,
            reads_paid=paid,
            rewrite_cost=cost,
        )

    def _token_reads(self, removable: Removable) -> int:
        """How often the removable tokens have been read, in all, since each became removable."""
        arrivals, replies = self.state.arrivals, self.state.replies
        kept = max(component.newest_kept for component in self.components)
        return sum(
            tokens * (replies - arrivals[number + kept])
            for number, tokens in removable.items()
            if number + kept < len(arrivals)
        )

    def _record(
        self, trigger: Literal["cold", "break_even"], drafts: dict[int, Draft]
    ) -> tuple[SweepRecord, list[Draft]]:
        blank = Form(key="", origin=Origin.SWEEP, session=self.conditions.session, turn=self.conditions.turn)
        trails = {number: draft.trail(blank) for number, draft in drafts.items()}
        removed = {
            number: trail.tokens - trail.tokens_after
            for number, trail in trails.items()
            if trail.form.removed
        }
        record = self._priced(trigger, removed)
        if trigger == "cold" and removed:
            record = replace(record, gate="")  # the rewrite is free, and a model may have been paid
        if record.gate:
            return replace(record, trails=tuple(trails.values()) if trigger == "cold" else ()), []
        thoughts = self.state.thoughts if self._invalidates_thinking(min(removed)) else []
        return replace(
            record,
            anchor=self.request.history.lineage,
            trails=tuple(trails.values()),
            dropped_thinking=len(thoughts),
            signatures=tuple(thought.signature for thought in thoughts),
        ), [drafts[number] for number in removed]
