"""Plans a request: replays what is frozen, attempts what is new, and may sweep."""

from collections import deque
from dataclasses import replace

from cgtui.engine.attempt import Attempt
from cgtui.engine.carried import Carried, Recent
from cgtui.engine.draft import NOT_STORED, REFUSED, keep_originals
from cgtui.engine.memory import Memory, Settlement, Unavailable
from cgtui.engine.plan import Plan, discarded_sweep
from cgtui.engine.policy import Conditions, Policy
from cgtui.engine.recall import recall
from cgtui.engine.record import Trail
from cgtui.engine.sweeps import Sweeper
from cgtui.engine.visits import outlook, visits_of
from cgtui.wire.history import EMPTY
from cgtui.wire.message import Message, ToolCall
from cgtui.wire.request import Request
from cgtui.wire.splice import Edits
from cgtui.wire.usage import Usage

CANNOT_STORE = "Forms cannot be stored, so new results go unchanged"
_MOST_UNSETTLED = 1000


class Engine:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._recent = Recent()
        self._unsettled: deque[Settlement] = deque(maxlen=_MOST_UNSETTLED)

    async def plan(self, request: Request, conditions: Conditions) -> Plan:
        if conditions.policy.observe:
            unpaid = replace(conditions.services, model=None, no_model="observe mode makes no paid call")
            conditions = replace(conditions, services=unpaid)
        plan, unknown = recall(self._memory, self._recent, request, conditions)
        if plan.blind:
            return plan
        try:
            plan.prediction, may_sweep, bound = outlook(self._memory, plan)
            await Attempt(self._memory, plan).decide(unknown)
            if may_sweep:
                await self._sweep(plan, bound)
        except Unavailable as error:
            plan.incident = f"{CANNOT_STORE}: {error}"
        return plan

    def replay_only(self, request: Request) -> Edits:
        """The forms that exist, for a request that starts no turn, such as a token count."""
        return recall(self._memory, self._recent, request, Conditions(Policy()))[0].edits

    def settle(self, plan: Plan, usage: Usage | None) -> None:
        """The provider took the request, so what was provisional in it is now for ever."""
        if plan.blind:
            return
        if plan.conditions.thread.kind.advances:
            self._recent.advance(plan.resumed_from, plan.request.history.key, plan.carried)
        self._unsettled.append(
            Settlement(
                forms=[*plan.overdue, *plan.provisional.values()],
                sweep=plan.new_sweep.anchor if plan.new_sweep else "",
                undone_sweep=plan.sweep.anchor if plan.sweep and plan.sweep.gate == REFUSED else "",
                visits=visits_of(plan, usage),
            )
        )
        while self._unsettled:  # one that the memory refuses is tried again with the next
            self._memory.settle(self._unsettled[0])
            self._unsettled.popleft()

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
        results = plan.settled.results
        return await Attempt(self._memory, plan).decide_alone(results[0]) if results else None

    async def _sweep(self, plan: Plan, bound: bool) -> None:
        components = [each for each in plan.conditions.policy.components if each.in_sweeps]
        if not components:
            return
        carried = plan.settled
        if pointers := {form.points_at for form in plan.provisional.values() if form.points_at}:
            carried = replace(carried, targets=carried.targets | pointers)
        originals = self._memory.originals_dir
        sweeper = Sweeper(
            plan.request, carried, plan.conditions, plan.prediction, components, originals, bound
        )
        plan.sweep, changed = await sweeper.sweep(plan.calls)
        if made := plan.new_sweep:
            plan.sweep = discarded_sweep(made, NOT_STORED)  # until both writes have gone through
            keep_originals(self._memory, changed)
            plan.sweep = self._memory.claim_sweep(made)
