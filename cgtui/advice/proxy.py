"""The proxy's part in a replay: the same engine, on the recorded clock, with nothing stored or paid."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import PurePath

from msgspec import structs

from cgtui.engine.components.extract_llm.settings import ModelSettings
from cgtui.engine.engine import Engine
from cgtui.engine.plan import Plan
from cgtui.engine.policy import Conditions, Policy
from cgtui.errors import UserError
from cgtui.ledger.traffic import BilledRequest, day_of
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money
from cgtui.model.services import Completion, ModelCall, Prompt, Services
from cgtui.model.session.memory import InMemory, Memory, StoredValue
from cgtui.model.session.record import Decision, Form
from cgtui.model.session.session import Session
from cgtui.model.wire.request import Request
from cgtui.model.wire.threads import ThreadKind
from cgtui.model.wire.usage import Usage


class OverClaim(UserError):
    """An arm removed more than it attempted, so none of its figures can be trusted."""


class SimulatedProxy:
    """Runs one session's requests through the pipeline. The arm asks the other levers itself."""

    def __init__(self, session: str, policy: Policy, services: Services, memory: Memory) -> None:
        self._session, self._services = session, services
        self._policy = replace(policy, levers=tuple(lever for lever in policy.levers if lever.in_pipeline))
        self._engine = Engine(memory)
        self._plan: Plan | None = None
        self._calls = 0
        self._spent: Counter[int] = Counter()  # on those, by day

    async def forward(self, step: BilledRequest, request: Request) -> tuple[Decision, int]:
        """The decision, and the tokens that it removed."""
        plan = self._plan = await self._engine.plan(request, self._conditions(step))
        decision = plan.decision
        check_claims(decision, step.turn.record.uid)
        self._calls += len(decision.calls)
        self._spent[day_of(step.now)] += sum(call.cost for call in decision.calls)
        return decision, plan.forwarded.tokens_removed.at(request.family)

    def settle(self, usage: Usage) -> None:
        assert self._plan is not None
        self._engine.settle(self._plan, usage)

    async def ping(self, step: BilledRequest, request: Request, usage: Usage, now: float) -> None:
        thread = structs.replace(step.thread, kind=ThreadKind.PING)
        plan = await self._engine.plan(request, replace(self._conditions(step), now=now, thread=thread))
        self._engine.settle(plan, usage)

    def _conditions(self, step: BilledRequest) -> Conditions:
        record = step.turn.record
        spent = self._spent[day_of(step.now)]
        services = replace(self._services, calls_in_session=self._calls, spent_today=spent)
        return Conditions(
            self._policy, record.started, record.thread, self._session, record.uid, step.rates, services
        )


class RecordedModel:
    """A model that answers only with the replies that were recorded."""

    def __init__(self, settings: ModelSettings, session: Session, prices: PriceBook) -> None:
        self.name = settings.model
        self.unanswered: set[str] = set()  # candidates that would have needed a new reply
        self._prices = settings.price_book(prices)
        self._asked: Counter[str] = Counter()
        self._calls: dict[str, list[ModelCall]] = defaultdict(list)
        for turn in session.turns:
            for call in turn.record.decision.calls:
                self._calls[call.candidate].append(call)

    def price(self, usage: Usage) -> Money:
        """A recorded reply costs what it cost then, whichever model gave it."""
        calls = (call for calls in self._calls.values() for call in calls)
        paid = next((call.cost for call in calls if call.completion.usage is usage), None)
        return (self._prices.cost(self.name, usage) or 0) if paid is None else paid

    async def complete(self, prompt: Prompt) -> Completion:
        """A second question about one candidate is its retry."""
        calls, asked = self._calls[prompt.candidate], self._asked[prompt.candidate]
        self._asked[prompt.candidate] += 1
        if asked < len(calls):
            return calls[asked].completion
        self.unanswered.add(prompt.candidate)
        return Completion(failure="replay makes no call, and no reply was recorded")


class SharingMemory(InMemory):
    """A memory that takes over the forms of an earlier arm with the same first-send components."""

    def __init__(self, originals_dir: PurePath, shared: dict[str, Form]) -> None:
        super().__init__(originals_dir)
        self._shared = shared

    def forms(self, keys: Collection[str]) -> dict[str, StoredValue[Form]]:
        shared = {key: StoredValue(self._shared[key], False) for key in keys if key in self._shared}
        return shared | super().forms(keys)

    def claim(self, forms: Collection[Form]) -> dict[str, StoredValue[Form]]:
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
