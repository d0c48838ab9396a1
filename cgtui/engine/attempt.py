"""The attempted region: decides each new result's form, and stores it before it can be sent."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from cgtui.components import gates
from cgtui.components.cachesplit import CacheSplit
from cgtui.components.contract import Component, Seen
from cgtui.components.services import Services
from cgtui.engine import split, trails
from cgtui.engine.draft import DECIDED_ELSEWHERE, NOT_STORED, Draft, keep_originals
from cgtui.engine.memory import Memory, Unavailable
from cgtui.engine.plan import Plan
from cgtui.engine.record import Form, Origin, Trail
from cgtui.engine.runner import Runner
from cgtui.wire.message import TTL_SECONDS

_NAMES_ORIGINAL = re.compile(r"originals[/\\]([0-9a-f]{16})\.txt")
_PROSE = ("prompt", "description", "content")  # arguments that may name a file without reading it
_MOST_CHARACTERS, _MOST_LINES = 4_000_000, 100_000


@dataclass(frozen=True, slots=True)
class Attempt:
    """Fills in its plan. Its methods raise `Unavailable` if the memory fails."""

    memory: Memory
    plan: Plan

    async def decide(self, unknown: list[Seen]) -> None:
        plan, conditions, blank = self.plan, self.plan.conditions, self._blank
        unseen = [seen for seen in unknown if seen.index < plan.settled.answered or plan.request.is_delta]
        fresh = unknown[len(unseen) :]
        plan.ran = tuple(each.name for each in conditions.policy.components)
        hooked = self.memory.hooked([seen.call.id for seen in fresh]) if conditions.hooked else {}
        drafts = [self._draft(seen) for seen in fresh if seen.call.id not in hooked]
        await self._runner(drafts).run(self._components)
        by_key = {draft.key: draft.trail(blank) for draft in drafts}
        plan.trails = [
            by_key.get(seen.result.key) or trails.from_hook(seen, hooked[seen.call.id], blank)
            for seen in fresh
        ]
        if drafts and not (plan.settled.removed or any(trail.form.removed for trail in plan.trails)):
            plan.floor_decided = await self._acts_without_floors(drafts)
        forms = [trail.form for trail in plan.trails]
        forms += (Form(key=seen.result.key, origin=Origin.UNSEEN) for seen in unseen)
        if forms := forms + self._split():
            self._claim(forms, drafts)

    async def decide_alone(self, seen: Seen) -> Trail:
        """Store no form, and lean on no other result."""
        draft = self._draft(seen)
        await self._runner([draft]).run([each for each in self._components if not each.points])
        keep_originals(self.memory, [draft])
        return draft.trail(self._blank)

    @property
    def _components(self) -> list[Component]:
        on = self.plan.conditions.policy.components
        return [each for each in on if each.at_first_send and not isinstance(each, CacheSplit)]

    @property
    def _blank(self) -> Form:
        conditions = self.plan.conditions
        origin = Origin.OBSERVED if conditions.policy.observe else Origin.PROXY
        return Form(key="", origin=origin, session=conditions.session, turn=conditions.turn)

    def _draft(self, seen: Seen) -> Draft:
        draft = Draft(seen, self.plan.request.family, self.memory.originals_dir)
        where = (value for name, value in seen.call.input.items() if name not in _PROSE)
        if named := _NAMES_ORIGINAL.search(" ".join(map(str, where))):
            draft.closed, draft.read_back = gates.READS_ORIGINAL(), self.memory.owner(named[1])
        elif self.plan.conditions.hooked:
            draft.closed = gates.HOOK_IN_CHARGE()
        elif (length := len(draft.original)) > _MOST_CHARACTERS:
            draft.closed = gates.TOO_LARGE(f"{length:,} > {_MOST_CHARACTERS:,} characters")
        elif (lines := draft.original.count("\n") + 1) > _MOST_LINES:
            draft.closed = gates.TOO_LARGE(f"{lines:,} > {_MOST_LINES:,} lines")
        return draft

    def _runner(self, drafts: Sequence[Draft]) -> Runner:
        plan, conditions = self.plan, self.plan.conditions
        return Runner(
            plan.request,
            plan.carried_now(),
            drafts,
            rates=conditions.rates,
            services=conditions.services,
            calls=plan.calls,
            cold=plan.prediction.cold,
            observing=conditions.policy.observe,
        )

    async def _acts_without_floors(self, drafts: list[Draft]) -> bool:
        """A floor is blamed only if lifting it would have changed the outcome."""
        again = [
            self._draft(draft.seen)
            for draft in drafts
            if any(step.gate == gates.BELOW_FLOOR.name for step in draft.steps)
        ]
        request, carried = self.plan.request, self.plan.settled
        runner = Runner(request, carried, again, rates=None, services=Services(), calls=[], floors=False)
        await runner.run(self._components)
        return any(draft.removed for draft in again)

    def _split(self) -> list[Form]:
        """Decide `cachesplit` if this is the conversation's first request; return the form to claim."""
        plan, request, conditions = self.plan, self.plan.request, self.plan.conditions
        if at := split.split_in(plan.split_form):
            plan.split_step = split.acted_step(request, at)
            return []
        form = Form(key=split.split_key(request, plan.settled.opening), origin=self._blank.origin)
        on = conditions.policy.components
        if component := next((each for each in on if isinstance(each, CacheSplit)), None):
            proposed, plan.split_step = split.decide_split(component, request, form)
            if proposed.text and (plan.split_form or conditions.hooked or self._began_unsplit()):
                plan.split_step = split.frozen_step()
            else:
                form = proposed
        return [form] if form.key and plan.split_form is None else []

    def _began_unsplit(self) -> bool:
        """A compaction that keeps the latest messages opens with replies, and goes on as its session did."""
        plan = self.plan
        sent_split = split.split_in_session(plan.request, plan.conditions.session)
        return bool(plan.settled.replies) and not self.memory.visits([sent_split])

    def _claim(self, forms: list[Form], drafts: list[Draft]) -> None:
        """Store the new forms. The request carries whatever the memory then holds."""
        plan = self.plan
        try:
            if not plan.conditions.policy.observe:
                keep_originals(self.memory, drafts)
            kept = self.memory.claim(forms)
        except Unavailable:
            self._send_originals(forms)
            raise
        for key, (form, settled) in kept.items():
            if settled:
                plan.settled.apply(form)
            else:
                plan.provisional[key] = form
            if key not in plan.settled.numbers:
                plan.split_form = form
                self._weigh_split()
        plan.trails = [
            trail
            if (sent := kept[trail.form.key].value) == trail.form
            else trails.discarded(trail, DECIDED_ELSEWHERE, sent)
            for trail in plan.trails
        ]

    def _send_originals(self, forms: list[Form]) -> None:
        plan = self.plan
        plan.trails = [
            trail if trail.form.spliced is None else trails.discarded(trail, NOT_STORED)
            for trail in plan.trails
        ]
        plan.provisional |= {form.key: trails.left_alone(form) if form.spliced else form for form in forms}
        plan.split_step = plan.split_step if plan.split_form else None

    def _weigh_split(self) -> None:
        """It gains the stable part; but if the whole system prompt was warm, it loses the tail."""
        plan, request, now = self.plan, self.plan.request, self.plan.conditions.now
        if (at := split.split_in(plan.split_form)) is None or now is None:
            return
        key = split.whole_system(request)
        last = self.memory.visits([key]).get(key)
        if last and last.at is not None and now - last.at < TTL_SECONDS[last.ttl or "5m"]:
            plan.split_loss = split.tail_tokens(request, at)
        else:
            plan.split_span = split.stable_span(request, at)
