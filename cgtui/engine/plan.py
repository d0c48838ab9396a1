"""A request's edits and the record of them, put together from what each step of the engine returned."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from cgtui.engine.attempt import Attempted
from cgtui.engine.cache_use import ConversationKeys, ThreadPast, thread_key, tool_sizes
from cgtui.engine.draft import REFUSED
from cgtui.engine.levers import runner
from cgtui.engine.policy import Conditions
from cgtui.engine.recall import Recalled
from cgtui.engine.split import SystemForm, split_in_session, whole_system
from cgtui.model.cache.models import traits_of
from cgtui.model.services import ModelCall
from cgtui.model.session.history_state import HistoryState
from cgtui.model.session.levers import LeverDecision, ThreadState
from cgtui.model.session.memory import CacheUse, Settlement, StoredValue
from cgtui.model.session.record import (
    ComponentDecision,
    Decision,
    Form,
    Origin,
    Outcome,
    Result,
    SweepRecord,
    TokenCount,
    Trail,
)
from cgtui.model.wire.message import LocatedResult
from cgtui.model.wire.request import Request
from cgtui.model.wire.splice import Edits
from cgtui.model.wire.tokens import Family, Size
from cgtui.model.wire.usage import Usage

CANNOT_STORE = "Forms cannot be stored, so new results go unchanged"


@dataclass(frozen=True)
class Plan:
    """Everything that the engine decided about one request. A step that has not run has changed nothing."""

    request: Request
    conditions: Conditions
    recalled: Recalled
    past: ThreadPast = field(default_factory=ThreadPast)
    attempted: Attempted = field(default_factory=Attempted)
    system: SystemForm = field(default_factory=SystemForm)
    sweep: SweepRecord | None = None  # provisional, unless a gate declined it
    sweep_calls: tuple[ModelCall, ...] = ()
    levers: tuple[LeverDecision, ...] = ()
    failure: str = ""  # of the memory, in a step that has no value of its own to say so
    undone: bool = False

    @property
    def incident(self) -> str:
        """Trouble with the memory, for the user to see."""
        if self.recalled.failure:
            return f"Earlier forms cannot be read, so the cache may miss: {self.recalled.failure}"
        failure = self.attempted.failure or self.system.failure or self.failure
        return failure and f"{CANNOT_STORE}: {failure}"

    @cached_property
    def provisional(self) -> dict[str, Form]:
        """The forms that no successful request has carried yet."""
        new = {key: form for key, (form, settled) in self.attempted.forms.items() if not settled}
        claimed = self.system.form if self.system.claimed else None
        return self.recalled.provisional | new | ({claimed.key: claimed} if claimed else {})

    @cached_property
    def settled(self) -> HistoryState:
        """The history with the forms that nothing can undo, also those that another request just settled."""
        return self.recalled.settled.with_forms(
            form for form, settled in self.attempted.forms.values() if settled
        )

    @cached_property
    def forwarded(self) -> HistoryState:
        """The history as it is forwarded."""
        return self.settled.with_forms(self.provisional.values(), self.new_sweep)

    @property
    def new_sweep(self) -> SweepRecord | None:
        return self.sweep if self.sweep and not self.sweep.gate else None

    @property
    def edits(self) -> Edits:
        effect = runner.combined(self.levers)
        return Edits(self.forwarded.edits, self.system.at, effect.ttl, effect.params)

    @property
    def is_passive(self) -> bool:
        """Whether no component or lever could change a request on the wire under its conditions."""
        conditions, policy = self.conditions, self.conditions.policy
        by_plugin = not conditions.wire and conditions.decided is not None
        is_off = not (policy.components or policy.levers)
        return not self.incident and (by_plugin or policy.observe or is_off)

    def without_provisional_changes(self) -> "Plan | None":
        """What to send after a 400, or None if this plan changes nothing that can still be undone."""
        changed = {key: form for key, form in self.provisional.items() if form.spliced is not None}
        editing = {
            each.lever for each in self.levers if each.effect and (each.effect.ttl or each.effect.params)
        }
        if changed or self.new_sweep:  # those are the likelier cause than an effect that has passed before
            editing -= self.past.state.effects.keys()
        elif not editing:
            return None
        split_undone = self.system.form is not None and self.system.form.key in changed
        return replace(
            self,
            attempted=self._without(changed),
            system=self.system.undone(REFUSED) if split_undone else self.system,
            sweep=self.new_sweep.discarded(REFUSED) if self.new_sweep else self.sweep,
            levers=tuple(runner.refused(each) if each.lever in editing else each for each in self.levers),
            undone=True,
        )

    def state_after(self, usage: Usage | None, stop_reason: str) -> ThreadState:
        """The thread's state once this request has been billed."""
        situation = self.conditions.situation(self.request, self.past.state, self.past.prediction.cold)
        levers = self.conditions.policy.levers_for(self.past.state)
        return runner.advance(levers, situation, self.levers, usage, stop_reason)

    def settlement(self, usage: Usage | None, state: ThreadState | None) -> Settlement:
        """What the request's success makes final. Only a turn that advances its thread has a `state`."""
        request, conditions, keys = self.request, self.conditions, ConversationKeys.of(self.settled)
        refused = self.sweep is not None and self.sweep.gate == REFUSED
        ttl = (
            state.ttl if state and state.pings else runner.with_ttl(request, runner.combined(self.levers)).ttl
        )
        cache_use = CacheUse(at=conditions.now, ttl=ttl, cached_tokens=usage.cached if usage else 0)
        facts = {
            keys.used: True,
            keys.bound: traits_of(request.model).binds_thinking,
            keys.refused: refused,
            whole_system(request): self.system.at is not None,
            split_in_session(request, conditions.session): self.system.at is not None,
        }
        cache_uses = {key: cache_use for key, holds in facts.items() if holds}
        if state:
            cache_use = CacheUse(at=cache_use.at, ttl=ttl, cached_tokens=cache_use.cached_tokens, state=state)
            cache_uses[request.history.lineage] = cache_uses[
                thread_key(conditions.session, conditions.thread.id)
            ] = cache_use
            if not self.past.state.turns:
                cache_uses |= tool_sizes(request, conditions.thread)
        return Settlement(
            forms=[*self.recalled.overdue, *self.provisional.values()],
            sweep=self.new_sweep.anchor if self.new_sweep else "",
            undone_sweep=self.sweep.anchor if self.sweep and refused else "",
            cache_uses=cache_uses,
        )

    @cached_property
    def decision(self) -> Decision:
        forwarded, settled, system, trails = self.forwarded, self.settled, self.system, self.attempted.trails
        attempted = self._attempted_tokens()
        return Decision(
            outcome=self._outcome(),
            observing=self.conditions.policy.observe,
            ran=() if self.recalled.failure else self.conditions.policy.pipeline,
            frozen_messages=settled.answered,
            frozen_tokens=self.request.tokens - attempted,
            attempted_tokens=attempted,
            frozen_candidates=len(settled.results) - len(trails),
            replayed=settled.reductions,
            trails=trails,
            removed=self._tallies(forwarded.removed, self._first(Origin.PROXY, Origin.PLUGIN)),
            would_remove=self._tallies(forwarded.would_remove, self._first(Origin.OBSERVED)),
            read_back=self._tallies(forwarded.read_back, self._first_read_back()),
            calls=self.attempted.calls + self.sweep_calls,
            prediction=self.past.prediction,
            sweep=self.sweep,
            sweeps=forwarded.sweeps,
            dropped_thinking=forwarded.dropped_thinking,
            split=system.step,
            split_at=system.at,
            split_gain=system.gain[1] - system.gain[0],
            split_gain_ends=system.gain[1],
            split_loss=system.loss,
            levers=self.levers,
        )

    def _without(self, changed: dict[str, Form]) -> Attempted:
        known = {trail.form.key: trail for trail in self.attempted.trails}
        for key in changed.keys() & self.settled.numbers.keys() - known.keys():
            known[key] = _trail_of(self.settled.located(key), changed[key], self.request.family)
        return replace(
            self.attempted,
            forms=self.attempted.forms
            | {key: StoredValue(form.left_alone(), False) for key, form in changed.items()},
            trails=tuple(
                trail.discarded(REFUSED) if key in changed else trail for key, trail in known.items()
            ),
        )

    def _attempted_tokens(self) -> int:
        """All that follows the last reply, less results that an earlier request already froze."""
        settled = self.settled
        size = sum((prefix.message.size for prefix in self.request.history.since(settled.answered)), Size())
        for seen in reversed(settled.results):
            if seen.index < settled.answered:
                break
            if seen.result.key not in self.provisional:
                size -= seen.result.size
        return size.at(self.request.family)

    def _first(self, *origins: Origin) -> list[dict[str, Size]]:
        return [form.removed for form in self.provisional.values() if form.origin in origins]

    def _first_read_back(self) -> list[dict[str, Size]]:
        forms = (form for form in self.provisional.values() if form.read_back)
        return [{form.read_back: self.settled.located(form.key).result.size} for form in forms]

    def _tallies(self, totals: dict[str, Size], first: list[dict[str, Size]]) -> dict[str, TokenCount]:
        family = self.request.family
        return {
            name: TokenCount(
                total=size.at(family), first=sum(new[name].at(family) for new in first if name in new)
            )
            for name, size in totals.items()
        }

    def _outcome(self) -> Outcome:
        reasons = (
            (self.recalled.failure or self.request.is_delta, Outcome.UNINSPECTED),
            (self.undone, Outcome.UNDONE),
            (self.new_sweep or any(self._first(Origin.PROXY, Origin.PLUGIN)), Outcome.REDUCED),
            (any(self._first(Origin.OBSERVED)), Outcome.OBSERVED),
            (self.forwarded.removed, Outcome.REPLAYED),
            (self.incident, Outcome.UNDONE),
            (not self.settled.results, Outcome.NO_TOOL_RESULTS),
            (not self.attempted.trails, Outcome.ALL_FROZEN),
            (not any(trail.steps for trail in self.attempted.trails), Outcome.OFF),
            (self.attempted.floor_decided, Outcome.BELOW_FLOOR),
        )
        return next((outcome for applies, outcome in reasons if applies), Outcome.NOTHING_REDUCIBLE)


def _trail_of(seen: LocatedResult, form: Form, family: Family) -> Trail:
    """The trail of a form that an earlier, failed request decided."""
    tokens = seen.result.size.at(family)
    steps = tuple(
        ComponentDecision(component=name, result=Result.ACTED, tokens=tokens, removed=size.at(family))
        for name, size in form.removed.items()
    )
    after = tokens - sum(step.removed for step in steps)
    call = seen.call
    return Trail(
        form=form, tool=call.name, subject=call.subject, tokens=tokens, tokens_after=after, steps=steps
    )
