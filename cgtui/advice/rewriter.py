"""The part of an arm that needs text: the live engine, on the recorded clock, with nothing stored or paid."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace

from msgspec import structs

from cgtui.advice.arm import day_of
from cgtui.advice.comparison import ArmResult
from cgtui.engine.components.extract_llm.component import ExtractLlm
from cgtui.engine.components.extract_llm.settings import ModelSettings
from cgtui.engine.components.gates import THINKING_BOUND
from cgtui.engine.engine import Engine
from cgtui.engine.levers.contract import Moment
from cgtui.engine.plan import Plan
from cgtui.engine.policy import Conditions, Policy
from cgtui.errors import UserError
from cgtui.ledger.ledger import Ledger
from cgtui.ledger.simulator import Sent, Simulated
from cgtui.ledger.traffic import PricedStep, Traffic
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money
from cgtui.model.services import Completion, ModelCall, Prompt, Sandbox, Services
from cgtui.model.session.forms import SessionForms
from cgtui.model.session.memory import InMemory
from cgtui.model.session.record import Decision
from cgtui.model.session.session import Session, Turn
from cgtui.model.session.tracing import is_traced
from cgtui.model.wire.history import EMPTY, History
from cgtui.model.wire.jsontext import digest, dumps
from cgtui.model.wire.message import Block, Message, Ttl
from cgtui.model.wire.request import Request
from cgtui.model.wire.tokens import Size, family_of
from cgtui.model.wire.usage import Usage
from cgtui.paths import Home
from cgtui.programs.sandbox.process import StarlarkSandbox
from cgtui.store.filters import FilterLibrary


class OverClaim(UserError):
    """An arm removed more than it attempted, so none of its figures can be trusted."""


class EngineRewriter:
    """Runs one session's requests through the components. The arm asks the levers itself."""

    def __init__(
        self,
        session: Session,
        traffic: Traffic,
        policy: Policy,
        loop: asyncio.AbstractEventLoop,
        sandbox: Sandbox,
    ) -> None:
        home = Home.locate()
        self._session, self._traffic, self._loop = session, traffic, loop
        self._turns = list(filter(is_traced, [*session.copied, *session.turns]))  # by step
        self._recorded_forms = SessionForms(session)
        opening = tuple(lever for lever in policy.levers if lever.moment is Moment.OPENING)
        self._policy, self._engine = replace(policy, levers=opening), Engine(InMemory(home.originals))
        asking = next((each for each in policy.components if isinstance(each, ExtractLlm)), None)
        self._model = RecordedModel(asking.model, session, traffic.prices) if asking else None
        self._services = Services(self._model, sandbox=sandbox, filters=FilterLibrary(home).filters())
        self._summaries: dict[str, _Summary] = {}  # the latest that the arm added, by thread
        self._heads: dict[str, Message] = {}  # by thread
        self._plan: Plan | None = None
        self._plans: dict[str, Plan] = {}  # the latest that was billed, by thread
        self._decision = Decision()
        self._sweeps: dict[int | None, tuple[str, ...]] = {}  # by step
        self._spent = Counter[int]()  # on model calls, by day
        self.replayed: dict[int, Turn] = {}  # by step, with the arm's bill and decision

    @classmethod
    @contextmanager
    def running(cls, session: Session, traffic: Traffic, policy: Policy) -> Iterator["EngineRewriter"]:
        """It has an event loop of its own, so a screen must use it from a thread."""
        with closing(asyncio.new_event_loop()) as loop, StarlarkSandbox() as sandbox:
            yield cls(session, traffic, policy, loop, sandbox)

    def request(self, step: PricedStep, compacted: bool) -> Request:
        request, thread = self._turns[step.index].request, step.step.thread.id
        if compacted:
            self._summaries[thread] = _Summary.of(request.history, self._traffic.sizes.carried)
        elif step.follows is None:
            self._summaries.pop(thread, None)
        summary, system = self._summaries.get(thread), request.system
        if request.ttl and not request.head_size.modern:  # a transcript leaves out the tools and system
            system = self._heads.get(thread) or self._heads.setdefault(
                thread, _stand_in("system", thread, step.head, "1h")
            )
        history = summary.shorten(request.history) if summary else request.history
        return Request(step.model, history, request.tools, system, request.params)

    def rewritten(self, step: PricedStep, request: Request, sent: Sent) -> Sent:
        self._plan, self._decision, removed = None, Decision(), 0
        if self._policy.pipeline:
            self._plan = self._loop.run_until_complete(self._engine.plan(request, self._conditions(step)))
            self._decision, removed = (
                self._plan.decision,
                self._plan.forwarded.tokens_removed.at(request.family),
            )
            check_claims(self._decision, self._turns[step.index].record.uid)
        decision, calls = self._decision, sum(call.cost for call in self._decision.calls)
        self._spent[day_of(step.now)] += calls
        self._services = replace(
            self._services, calls_in_session=self._services.calls_in_session + len(decision.calls)
        )
        self._sweeps[step.index] = decision.sweeps
        swept = decision.sweeps != self._sweeps.get(step.follows, decision.sweeps)
        return sent._replace(removed=removed + self._already_trimmed(step), swept=swept, calls=calls)

    def thinking(self, step: PricedStep) -> int:
        reply = self._turns[step.index].reply
        return sum(
            block.size.at(family_of(step.model))
            for block in (reply.blocks if reply else ())
            if block.signature
        )

    def billed(self, simulated: Simulated) -> None:
        if self._plan:
            self._engine.settle(self._plan, simulated.usage)
            step = simulated.step
            self._plans[step.step.thread.id] = self._plan
            if not step.step.copied:
                record = structs.replace(
                    self._turns[step.index].record,
                    model=step.model,
                    usage=simulated.usage,
                    decision=self._decision,
                )
                self.replayed[step.index] = Turn(record, self._plan.request)

    def pinged(self, last: Simulated) -> None:
        if plan := self._plans.get(last.step.step.thread.id):
            self._engine.pinged(plan, last.state)

    @property
    def reduced(self) -> set[int]:
        """The steps on which something new was removed."""
        decisions = ((index, turn.record.decision) for index, turn in self.replayed.items())
        return {index for index, each in decisions if any(tally.first for tally in each.removed.values())}

    def fill_in(self, result: ArmResult) -> None:
        """Add what the components and sweeps did to a finished arm's result."""
        decisions = [turn.record.decision for turn in self.replayed.values()]
        gates = Counter(each.sweep.gate for each in decisions if each.sweep)
        result.sweeps, result.thinking_bound = gates[""], gates[THINKING_BOUND.name]
        result.unanswered = len(self._model.unanswered) if self._model else 0
        if any(each.removed or each.calls or each.split_at is not None for each in decisions):
            accounts = Ledger(
                self._traffic.prices, map(_without_gates, self.replayed.values())
            ).totals.components
            result.components = {name: account.net for name, account in accounts.items() if account.net}

    def _already_trimmed(self, step: PricedStep) -> int:
        """What the plugin trimmed is no longer in the text, so it stays out if its component is on."""
        turn = self._turns[step.index]
        if not step.removed or self._policy.observe or self._recorded_forms.tokens_removed(turn):
            return 0
        recorded = turn.record.decision.removed
        kept = {name: tally for name, tally in recorded.items() if name in self._policy.pipeline}
        self._decision = structs.replace(self._decision, removed=self._decision.removed | kept)
        return step.removed * sum(tally.total for tally in kept.values()) // step.step.removed

    def _conditions(self, step: PricedStep) -> Conditions:
        record = self._turns[step.index].record
        services = replace(self._services, spent_today=self._spent[day_of(step.now)])
        return Conditions(
            self._policy, record.started, record.thread, self._session.id, record.uid, step.rates, services
        )


def _without_gates(turn: Turn) -> Turn:
    """Counting gates would be most of the ledger's work, and only its money is wanted."""
    decision = structs.replace(turn.record.decision, ran=(), trails=())
    return Turn(structs.replace(turn.record, decision=decision), turn.request)


def _stand_in(role: str, name: str, tokens: int, mark: Ttl | None) -> Message:
    """A message of this size, whose text is not known."""
    block = Block("text", digest(name), Size(tokens, tokens), mark, identity=digest(name))
    return Message(role, dumps(name if role == "system" else {"role": role, "content": name}), (block,))


@dataclass(slots=True)
class _Summary:
    """The summary of a compaction that an arm added. It opens every later request of its thread."""

    depth: int  # how many messages it stands for
    history: History
    _shortened: dict[str, History] = field(default_factory=dict)

    @classmethod
    def of(cls, history: History, tokens: int) -> "_Summary":
        return cls(history.depth, EMPTY.then(_stand_in("user", history.lineage, tokens, history.ttl)))

    def shorten(self, history: History) -> History:
        new = []
        while history.depth > self.depth and history.id not in self._shortened:
            new.append(history)
            history = history.parent
        shortened = self._shortened.get(history.id, self.history)
        for prefix in reversed(new):
            shortened = self._shortened[prefix.id] = shortened.then(prefix.message)
        return shortened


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


def check_claims(decision: Decision, turn: str) -> None:
    new = sum(tally.first for tally in decision.removed.values())
    if new > decision.attempted_tokens:
        raise OverClaim(
            f"replay is wrong, which is a bug: turn {turn} newly removed {new:,} tokens"
            f" of {decision.attempted_tokens:,} attempted"
        )
