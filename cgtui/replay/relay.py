"""The proxy's part in an arm: the same engine, on the recorded clock, with nothing stored."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import PurePath

from msgspec import structs

from cgtui.components.services import Services
from cgtui.engine.engine import Engine
from cgtui.engine.memory import InMemory, Kept, Memory
from cgtui.engine.plan import Plan
from cgtui.engine.policy import Conditions, Policy
from cgtui.engine.record import Decision, Form
from cgtui.errors import UserError
from cgtui.replay.forwarding import Forwarder
from cgtui.replay.traffic import Sources, Step, day_of
from cgtui.wire.request import Request
from cgtui.wire.threads import Kind
from cgtui.wire.usage import Usage


class OverClaim(UserError):
    """An arm removed more than it attempted, so none of its figures can be trusted."""


class Relay:
    def __init__(self, session: str, policy: Policy, services: Services, memory: Memory) -> None:
        self._session, self._policy, self._services = session, policy, services
        self._engine = Engine(memory)
        self._sources = Sources()
        self._forwarders: dict[str, Forwarder] = defaultdict(Forwarder)
        self._plan: Plan | None = None
        self._calls = 0
        self._spent: Counter[int] = Counter()  # on those, by day

    async def forward(
        self, step: Step, request: Request, compacted: bool
    ) -> tuple[Decision, int, Step | None]:
        """The decision, the tokens that it removed, and whose messages the result would read."""
        record = step.turn.record
        plan = self._plan = await self._engine.plan(request, self._conditions(step))
        decision = plan.decision
        check_claims(decision, record.uid)
        self._calls += len(decision.calls)
        self._spent[day_of(step.now)] += sum(call.cost for call in decision.calls)
        sent = self._forwarders[record.thread.id].forward(request, plan.edits)
        source = self._sources.of(step, sent, rewritten=compacted or plan.new_sweep is not None)
        return decision, request.tokens - sent.tokens, source

    def settle(self, usage: Usage) -> None:
        assert self._plan is not None
        self._engine.settle(self._plan, usage)

    async def ping(self, step: Step, request: Request, usage: Usage, now: float) -> None:
        thread = structs.replace(step.turn.record.thread, kind=Kind.PING)
        plan = await self._engine.plan(request, replace(self._conditions(step), now=now, thread=thread))
        self._engine.settle(plan, usage)

    def _conditions(self, step: Step) -> Conditions:
        record = step.turn.record
        spent = self._spent[day_of(step.now)]
        services = replace(self._services, calls_in_session=self._calls, spent_today=spent)
        return Conditions(
            self._policy, record.started, record.thread, self._session, record.uid, step.rates, services
        )


class SharingMemory(InMemory):
    """Takes over the first-send forms of an earlier arm that had the same first-send components."""

    def __init__(self, originals_dir: PurePath, shared: dict[str, Form]) -> None:
        super().__init__(originals_dir)
        self._shared = shared

    def forms(self, keys: Collection[str]) -> dict[str, Kept[Form]]:
        shared = {key: Kept(self._shared[key], False) for key in keys if key in self._shared}
        return shared | super().forms(keys)

    def claim(self, forms: Collection[Form]) -> dict[str, Kept[Form]]:
        # A pointer's target may be masked or summarised in another arm.
        self._shared |= {form.key: form for form in forms if not form.points_at}
        return super().claim(forms)


def check_claims(decision: Decision, turn: str) -> None:
    new = sum(tally.first for tally in decision.removed.values())
    if new > decision.attempted_tokens:
        raise OverClaim(
            f"replay is wrong, which is a bug: turn {turn} newly removed {new:,} tokens"
            f" of {decision.attempted_tokens:,} attempted"
        )
