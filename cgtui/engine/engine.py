"""Plans a request: replays what is frozen, attempts what is new, and stores it before it can be sent."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace as replace_fields
from itertools import islice

from cgtui.cache.predictor import is_cold
from cgtui.components import gates
from cgtui.components.cachesplit import CacheSplit
from cgtui.components.contract import Component, Seen
from cgtui.components.services import Services
from cgtui.engine import split, trails
from cgtui.engine.carried import Carried, Recent
from cgtui.engine.draft import DECIDED_ELSEWHERE, NOT_STORED, REFUSED, Draft
from cgtui.engine.memory import Memory, Settlement, Unavailable, Visit
from cgtui.engine.plan import Plan, discarded_sweep
from cgtui.engine.policy import Conditions, Policy
from cgtui.engine.record import Form, Origin, Prediction, Trail
from cgtui.engine.runner import Runner
from cgtui.engine.sweeps import Sweeper
from cgtui.wire.history import EMPTY
from cgtui.wire.message import TTL_SECONDS, Message, ToolCall
from cgtui.wire.request import Request
from cgtui.wire.splice import Edits
from cgtui.wire.usage import Usage

_NAMES_ORIGINAL = re.compile(r"originals[/\\]([0-9a-f]{16})\.txt")
_LOOK_BACK = 12  # messages, to find where the previous turn ended


class Engine:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._recent = Recent()

    async def plan(self, request: Request, conditions: Conditions) -> Plan:
        if conditions.policy.observe:
            unpaid = replace_fields(
                conditions.services, model=None, no_model="observe mode makes no paid call"
            )
            conditions = replace_fields(conditions, services=unpaid)
        plan, unknown = self._recall(request, conditions)
        if plan.blind:
            return plan
        try:
            may_sweep = self._predict(plan)
            await self._attempt(plan, unknown)
            if may_sweep:
                await self._sweep(plan)
        except Unavailable as error:
            plan.incident = f"Forms cannot be stored, so new results go unchanged: {error}"
        return plan

    def replay_only(self, request: Request) -> Edits:
        """The forms that exist, for a request that starts no turn, such as a token count."""
        return self._recall(request, Conditions(Policy()))[0].edits

    def settle(self, plan: Plan, usage: Usage | None) -> None:
        """The provider took the request, so what was provisional in it is now for ever."""
        if plan.blind:
            return
        request, conditions, history = plan.request, plan.conditions, plan.request.history
        visit = Visit(
            at=conditions.now,
            ttl=request.ttl,
            model=request.model,
            cached_tokens=usage.cached if usage else 0,
        )
        visited = [_conversation(plan)]
        if conditions.thread.kind.advances:
            self._recent.advance(plan.resumed_from, history.key, plan.carried)
            visited.append(history.lineage)
        if split.split_in(plan.split_form):
            visited.append(split.whole_system(request))
        undone_sweep = plan.sweep.anchor if plan.sweep and plan.sweep.gate == REFUSED else ""
        if undone_sweep:
            visited.append(_refusal(plan))
        self._memory.settle(
            Settlement(
                forms=[*plan.overdue, *plan.provisional.values()],
                sweep=plan.new_sweep.anchor if plan.new_sweep else "",
                undone_sweep=undone_sweep,
                visits=dict.fromkeys(visited, visit),
            )
        )

    async def reduce(
        self, text: str, call: ToolCall, conditions: Conditions, model: str = ""
    ) -> Trail | None:
        """Run one result through the pipeline, with no conversation around it. None if it is blank."""
        use = {"type": "tool_use", "id": call.id, "name": call.name, "input": call.input}
        result = {"type": "tool_result", "tool_use_id": call.id, "content": text}
        history = EMPTY.then(Message.of({"role": "assistant", "content": [use]}))
        history = history.then(Message.of({"role": "user", "content": [result]}))
        plan = Plan(Request(model, history), conditions, Carried(), "")
        plan.settled.extend(history)
        if not plan.settled.results:
            return None
        draft = self._draft(plan, plan.settled.results[0])
        components = [each for each in _first_send(conditions) if not each.points]
        await _runner(plan, [draft]).run(components)
        self._keep_originals([draft])
        return draft.trail(_blank(plan))

    def _recall(self, request: Request, conditions: Conditions) -> tuple[Plan, list[Seen]]:
        """Apply every form and sweep that exists, and list the results that have none."""
        resumed_from, carried = self._recent.longest_prefix(request.history)
        known = len(carried.results)
        lineages = carried.extend(request.history)
        plan = Plan(request, conditions, carried, resumed_from)
        results, split_key = carried.results[known:], split.split_key(request, carried.opening)
        try:
            forms = self._memory.forms([split_key, *(seen.result.key for seen in results)])
            sweeps = self._memory.sweeps(lineages)
        except Unavailable as error:
            plan.blind, plan.incident = True, f"Earlier forms cannot be read, so the cache may miss: {error}"
            plan.split_form = carried.split
            return plan, []
        answered = {seen.result.key for seen in results if seen.index < carried.answered}
        if carried.replies:
            answered.add(split_key)
        for key, (form, settled) in forms.items():
            if not settled and key not in answered:
                plan.provisional[key] = form
                continue
            carried.apply(form)
            if not settled:
                plan.overdue.append(form)
        if split_key in forms:
            plan.split_form = carried.split = forms[split_key].value
        unanswered = {each for prefix in request.history.since(carried.answered) for each in prefix.lineages}
        for sweep, settled in (sweeps[anchor] for anchor in lineages if anchor in sweeps):
            if settled or sweep.anchor not in unanswered:
                carried.apply_sweep(sweep)
            else:
                plan.sweep = sweep
        return plan, [seen for seen in results if seen.result.key not in forms]

    def _predict(self, plan: Plan) -> bool:
        """Expect a warm or a cold cache, and say whether this turn may start a sweep."""
        conditions, history = plan.conditions, plan.request.history
        recent = [each for prefix in islice(history.prefixes(), _LOOK_BACK) for each in prefix.lineages[::-1]]
        visits = self._memory.visits([*recent, _conversation(plan), _refusal(plan)])
        previous = next((visits[lineage] for lineage in recent if lineage in visits), None)
        margin = conditions.policy.sweep.margin_seconds
        if previous is None:
            plan.prediction = Prediction(ttl=plan.request.ttl, margin=margin)
            return False
        # Reading a longer prefix renews the shorter ones, so any branch's last use counts.
        used = visits.get(_conversation(plan), previous).at
        idle = None if used is None or conditions.now is None else max(conditions.now - used, 0)
        plan.prediction = Prediction(
            cold=is_cold(idle, previous.ttl, margin),
            idle=idle,
            ttl=previous.ttl,
            margin=margin,
            cached_tokens=previous.cached_tokens,
        )
        return (
            conditions.thread.kind.advances
            and not (conditions.policy.observe or conditions.hooked or plan.request.is_delta or plan.sweep)
            # A branch may already go on from a history that was sent before, with thinking bound to it.
            and history.lineage not in visits
            and plan.settled.answered < history.depth
            and _refusal(plan) not in visits
        )

    async def _attempt(self, plan: Plan, unknown: list[Seen]) -> None:
        conditions, blank = plan.conditions, _blank(plan)
        unseen = [seen for seen in unknown if seen.index < plan.settled.answered or plan.request.is_delta]
        fresh = [] if plan.request.is_delta else unknown[len(unseen) :]
        plan.ran = tuple(each.name for each in conditions.policy.components)
        hooked = self._memory.hooked([seen.call.id for seen in fresh]) if conditions.hooked else {}
        drafts = [self._draft(plan, seen) for seen in fresh if seen.call.id not in hooked]
        await _runner(plan, drafts).run(_first_send(conditions))
        by_key = {draft.key: draft.trail(blank) for draft in drafts}
        plan.trails = [
            by_key.get(seen.result.key) or trails.from_hook(seen, hooked[seen.call.id], blank)
            for seen in fresh
        ]
        if drafts and not (plan.settled.removed or any(trail.form.removed for trail in plan.trails)):
            plan.floor_decided = await self._acts_without_floors(plan, drafts)
        forms = [trail.form for trail in plan.trails]
        forms += (Form(key=seen.result.key, origin=Origin.UNSEEN) for seen in unseen)
        self._claim(plan, forms + self._split(plan), drafts)

    def _draft(self, plan: Plan, seen: Seen) -> Draft:
        draft = Draft(seen, plan.request.family, self._memory.originals_dir)
        where = (seen.call.input.get(name) for name in ("file_path", "path", "command"))
        if named := _NAMES_ORIGINAL.search(" ".join(map(str, where))):
            draft.closed, draft.read_back = gates.READS_ORIGINAL(), self._memory.owner(named[1])
        elif plan.conditions.hooked:
            draft.closed = gates.HOOK_IN_CHARGE()
        return draft

    async def _acts_without_floors(self, plan: Plan, drafts: list[Draft]) -> bool:
        """A floor is blamed only if lifting it would have changed the outcome."""
        floored = [
            draft for draft in drafts if any(step.gate == gates.BELOW_FLOOR.name for step in draft.steps)
        ]
        again = [self._draft(plan, draft.seen) for draft in floored]
        runner = Runner(
            plan.request, plan.settled, again, rates=None, services=Services(), calls=[], floors=False
        )
        await runner.run(_first_send(plan.conditions))
        return any(draft.removed for draft in again)

    def _split(self, plan: Plan) -> list[Form]:
        """Decide `cachesplit` if this is the conversation's first request; return the form to claim."""
        request, conditions = plan.request, plan.conditions
        component = next(
            (each for each in conditions.policy.components if isinstance(each, CacheSplit)), None
        )
        key = split.split_key(request, plan.settled.opening)
        if at := split.split_in(plan.split_form):
            plan.split_step = split.acted_step(request, at)
            return []
        form = Form(key=key, origin=_blank(plan).origin)
        if component:
            proposed, plan.split_step = split.decide_split(component, request, form)
            if proposed.text and (plan.split_form or plan.settled.replies or conditions.hooked):
                plan.split_step = split.frozen_step()
            else:
                form = proposed
        return [form] if key and plan.split_form is None else []

    def _claim(self, plan: Plan, forms: list[Form], drafts: list[Draft]) -> None:
        """Store the new forms. The request carries whatever the memory then holds."""
        if not forms:
            return
        try:
            if not plan.conditions.policy.observe:
                self._keep_originals(drafts)
            kept = self._memory.claim(forms)
        except Unavailable:
            plan.trails = [
                trail if trail.form.spliced is None else trails.discarded(trail, NOT_STORED)
                for trail in plan.trails
            ]
            plan.provisional |= {
                form.key: trails.left_alone(form) if form.spliced else form for form in forms
            }
            plan.split_step = plan.split_step if plan.split_form else None
            raise
        for key, (form, settled) in kept.items():
            if settled:
                plan.settled.apply(form)
            else:
                plan.provisional[key] = form
            if key not in plan.settled.numbers:
                plan.split_form = form
                plan.split_span = self._split_gain(plan)
        plan.trails = [
            trail
            if (sent := kept[trail.form.key].value) == trail.form
            else trails.discarded(trail, DECIDED_ELSEWHERE, sent)
            for trail in plan.trails
        ]

    def _split_gain(self, plan: Plan) -> tuple[int, int]:
        """Nothing, if the whole system prompt was warm anyway."""
        at, now = split.split_in(plan.split_form), plan.conditions.now
        if at is None or now is None:
            return 0, 0
        key = split.whole_system(plan.request)
        last = self._memory.visits([key]).get(key)
        if last and last.at is not None and now - last.at < TTL_SECONDS[last.ttl or "5m"]:
            return 0, 0
        return split.stable_span(plan.request, at)

    async def _sweep(self, plan: Plan) -> None:
        components = [each for each in plan.conditions.policy.components if each.in_sweeps]
        if not components:
            return
        carried = plan.settled
        if pointers := {form.points_at for form in plan.provisional.values() if form.points_at}:
            carried = replace_fields(carried, targets=carried.targets | pointers)
        sweeper = Sweeper(
            plan.request, carried, plan.conditions, plan.prediction, components, self._memory.originals_dir
        )
        plan.sweep, changed = await sweeper.sweep(plan.calls)
        if made := plan.new_sweep:
            plan.sweep = discarded_sweep(made, NOT_STORED)
            self._keep_originals(changed)
            plan.sweep = self._memory.claim_sweep(made)

    def _keep_originals(self, drafts: Iterable[Draft]) -> None:
        blank = Form(key="")
        originals = {
            draft.original_id: (draft.original, draft.trail(blank).form.owner)
            for draft in drafts
            if draft.removed
        }
        if originals:
            self._memory.keep_originals(originals)


def _first_send(conditions: Conditions) -> list[Component]:
    return [
        each
        for each in conditions.policy.components
        if each.at_first_send and not isinstance(each, CacheSplit)
    ]


def _runner(plan: Plan, drafts: Sequence[Draft]) -> Runner:
    conditions = plan.conditions
    return Runner(
        plan.request,
        plan.settled,
        drafts,
        rates=conditions.rates,
        services=conditions.services,
        calls=plan.calls,
        cold=plan.prediction.cold,
        observing=conditions.policy.observe,
    )


def _blank(plan: Plan) -> Form:
    origin = Origin.OBSERVED if plan.conditions.policy.observe else Origin.PROXY
    return Form(key="", origin=origin, session=plan.conditions.session, turn=plan.conditions.turn)


def _conversation(plan: Plan) -> str:
    return f"conversation:{plan.settled.opening}"


def _refusal(plan: Plan) -> str:
    """Visited once the provider has refused a sweep, which is then not tried again."""
    return f"refused:{plan.settled.opening}"
