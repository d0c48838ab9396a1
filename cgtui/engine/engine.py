"""Plans a request: replays what is frozen, attempts what is new, may sweep, and asks the levers.

Each step returns a value and changes no other step's. Whatever a step adds to the request is in the
memory before `plan` returns, and stays provisional until `settle` says that the provider took it.
"""

from collections import deque
from contextlib import suppress
from dataclasses import replace

from cgtui.engine.attempt import Attempt
from cgtui.engine.cache_use import ThreadPast, look_back
from cgtui.engine.draft import NOT_STORED, keep_originals
from cgtui.engine.levers import runner, timing
from cgtui.engine.levers.contract import Access, Moment
from cgtui.engine.plan import Plan
from cgtui.engine.policy import Conditions
from cgtui.engine.recall import recall, restore_originals
from cgtui.engine.split import SystemForm, system_form
from cgtui.engine.sweeps import Sweeper
from cgtui.model.services import ModelCall
from cgtui.model.session.history_state import HistoryState, RecentHistories
from cgtui.model.session.levers import LeverDecision, ThreadState
from cgtui.model.session.memory import Memory, Settlement, Unavailable
from cgtui.model.session.record import PluginResult, Trail
from cgtui.model.wire.history import EMPTY, History
from cgtui.model.wire.message import Message, ToolCall
from cgtui.model.wire.request import Request
from cgtui.model.wire.splice import Edits
from cgtui.model.wire.threads import SIDE, Thread, ThreadKind
from cgtui.model.wire.usage import Usage

_MOST_UNSETTLED = 1000


class Engine:
    """Plans the requests of any number of sessions against one memory, on any number of threads."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._recent = RecentHistories()
        self._unsettled: deque[Settlement] = deque(maxlen=_MOST_UNSETTLED)

    async def plan(self, request: Request, conditions: Conditions) -> Plan:
        if conditions.observing:
            unpaid = replace(conditions.services, model=None, no_model="a what-if makes no paid call")
            conditions = replace(conditions, services=unpaid)
        memory, frozen = self._memory, self._frozen(request, conditions)
        recalled = frozen.recalled
        if recalled.failure:
            return frozen
        try:
            past = look_back(memory, request, conditions, recalled.settled)
        except Unavailable as error:
            return replace(frozen, failure=str(error))
        levers = _ask_levers(frozen, past)
        # No new form may point at a result that a lever has the provider hide.
        asked = replace(request, params=request.params | runner.combined(levers).params)
        attempt = Attempt(memory, asked, conditions, frozen.forwarded, past.prediction.cold)
        plan = replace(
            frozen,
            past=past,
            attempted=await attempt.decide(recalled.unknown),
            system=system_form(memory, request, conditions, recalled.settled),
            levers=levers,
        )
        if past.may_sweep and not (plan.sweep or plan.incident):
            plan = await self._swept(plan)
        try:
            restore_originals(memory, frozen.forwarded)
        except Unavailable as error:
            return replace(plan, failure=str(error))
        return plan

    def recorded(self, request: Request, conditions: Conditions) -> Plan:
        """The plan of a request that was sent without the proxy, from what the plugin decided for it."""
        frozen = self._frozen(request, conditions)
        past = look_back(self._memory, request, conditions, frozen.recalled.settled)
        attempt = Attempt(self._memory, request, conditions, frozen.forwarded)
        return replace(frozen, past=past, attempted=attempt.as_recorded(frozen.recalled.unknown))

    def replay_only(self, request: Request) -> Edits:
        """The edits that replay existing forms, and change nothing new."""
        return self._frozen(request, Conditions()).edits

    def for_a_count(self, request: Request) -> Plan:
        """The forms that exist, and what levers hold still in its history. Raises `Unavailable`."""
        frozen = self._frozen(request, Conditions(thread=Thread(kind=ThreadKind.SIDE)))
        past = look_back(self._memory, request, frozen.conditions, frozen.recalled.settled)
        return replace(frozen, levers=_ask_levers(frozen, past))

    def settle(self, plan: Plan, usage: Usage | None, stop_reason: str = "") -> None:
        """Make the provisional forms of a request final, once the provider has accepted it."""
        if plan.recalled.failure:
            return
        state = None
        if plan.conditions.thread.kind.advances:
            history = replace(plan.forwarded, split=plan.system.form)
            self._recent.advance(plan.recalled.resumed_from, plan.request.history.key, history)
            state = plan.state_after(usage, stop_reason)
        self._store(plan.settlement(usage, state))

    def pinged(self, plan: Plan, state: ThreadState) -> None:
        """A ping has renewed a settled request's cache, and left its thread in this state."""
        renewed = replace(plan, conditions=replace(plan.conditions, now=state.at))
        self._store(renewed.settlement(state.usage, state))

    def _store(self, settlement: Settlement) -> None:
        waiting = deque([settlement])
        with suppress(IndexError):
            while True:  # taken one by one, since another thread may be taking them too
                waiting.appendleft(self._unsettled.pop())
        try:
            while waiting:
                self._memory.settle(waiting[0])
                waiting.popleft()
        finally:  # one that the memory refuses is tried again with the next
            self._unsettled += waiting

    async def reduce(
        self, text: str, call: ToolCall, conditions: Conditions, model: str = "", earlier: History = EMPTY
    ) -> Trail | None:
        """Run one result through the pipeline, after messages that hold no other. None if it is blank."""
        use = {"type": "tool_use", "id": call.id, "name": call.name, "input": call.input}
        result = {"type": "tool_result", "tool_use_id": call.id, "content": text}
        history = earlier.then(Message.of({"role": "assistant", "content": [use]}))
        history = history.then(Message.of({"role": "user", "content": [result]}))
        decided = await self.trim(Request(model, history), conditions)
        return decided.trail if decided else None

    async def trim(self, request: Request, conditions: Conditions, cold: bool = False) -> PluginResult | None:
        """Decide the request's only result, before the client stores it. None if it has no text."""
        state = HistoryState()
        state.extend(request.history)
        attempt = Attempt(self._memory, request, conditions, state, cold)
        return await attempt.decide_alone(state.results[0]) if state.results else None

    def _frozen(self, request: Request, conditions: Conditions) -> Plan:
        """A plan that changes nothing new."""
        recalled = recall(self._memory, self._recent, request)
        return Plan(
            request, conditions, recalled, system=SystemForm(recalled.settled.split), sweep=recalled.sweep
        )

    async def _swept(self, plan: Plan) -> Plan:
        components = [each for each in plan.conditions.policy.components if each.in_sweeps]
        if not components:
            return plan
        state, past = plan.settled, plan.past
        if pointers := {form.points_at for form in plan.provisional.values() if form.points_at}:
            state = replace(state, targets=state.targets | pointers)
        originals = self._memory.originals_dir
        sweeper = Sweeper(
            plan.request, state, plan.conditions, past.prediction, components, originals, past.bound
        )
        calls: list[ModelCall] = list(plan.attempted.calls)  # they count against the request's limit
        sweep, changed = await sweeper.sweep(calls)
        plan = replace(plan, sweep=sweep, sweep_calls=tuple(calls[len(plan.attempted.calls) :]))
        if (made := plan.new_sweep) is None:
            return plan
        try:
            keep_originals(self._memory, changed)
            return replace(plan, sweep=self._memory.claim_sweep(made))
        except Unavailable as error:
            return replace(plan, sweep=made.discarded(NOT_STORED), failure=str(error))


def _ask_levers(frozen: Plan, past: ThreadPast) -> tuple[LeverDecision, ...]:
    request, conditions, cold = frozen.request, frozen.conditions, past.prediction.cold
    if conditions.thread.id == SIDE:  # a call with a prefix of its own is no conversation
        return ()
    levers, forms = conditions.policy.levers_for(past.state), frozen.forwarded.forms.values() if cold else ()
    situation = replace(
        conditions.situation(request, past.state, cold),
        pointers={form.key: form.points_at for form in forms if form.points_at},
        denied_tokens=past.denied_tokens,
    )
    if conditions.decided is not None:
        rest = [lever for lever in levers if lever.needs > Access.PLUGIN]
        return conditions.decided + runner.ask(rest, Moment.REQUEST, situation)
    decisions = runner.ask(levers, Moment.REQUEST, situation)
    if conditions.auto_compaction:
        limit = conditions.launch.limit_for(request.model, situation.context)
        return timing.credit(situation, limit=limit) + decisions
    return timing.status(levers, situation) + decisions if conditions.thread.kind.advances else decisions
