"""Replays sessions under several configs, one arm each, and compares what they came to."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from statistics import median
from typing import TypeVar

from msgspec.structs import replace
from pydantic import BaseModel

from cgtui.analysis.accounts import absorb
from cgtui.analysis.ledger import Ledger
from cgtui.components.gates import THINKING_BOUND
from cgtui.components.services import Services
from cgtui.config.settings import PIPELINE, Config
from cgtui.engine.policy import Policy
from cgtui.levers.client import CompactionSizes
from cgtui.money.prices import PriceBook
from cgtui.money.rates import Money
from cgtui.paths import Home
from cgtui.progress import OnProgress, between, no_progress
from cgtui.replay.arm import Arm, ArmBill
from cgtui.replay.meter import baseline
from cgtui.replay.proxy import RecordedModel, SharingMemory, SimulatedProxy
from cgtui.replay.traffic import Traffic
from cgtui.sandbox.process import StarlarkSandbox
from cgtui.session.record import Form
from cgtui.session.session import Session, Turn
from cgtui.store.filters import FilterLibrary

FLOORS_LIFTED = "floors at 1"
_Model = TypeVar("_Model", bound=BaseModel)


@dataclass(slots=True)
class ArmResult:
    """What one arm came to, on one session or summed over many."""

    cost: Money = 0  # the whole bill, with pings and model calls
    compactions: int = 0  # beyond the recorded ones
    pings: int = 0
    sweeps: int = 0
    thinking_bound: int = 0  # turns on which signed thinking forbade a sweep
    unanswered: int = 0  # candidates that would have needed a new model reply
    rescued: int = 0  # turns that removed something only because floors were lifted
    components: Counter[str] = field(default_factory=Counter)  # net, by the ledger's formula


@dataclass(slots=True)
class SessionResult:
    """One session's baseline, and its result in each arm."""

    id: str
    project: str
    requests: int
    recorded: Money
    baseline: Money
    unpriced: set[str]
    skipped_lines: int
    estimated: bool  # its dollars are API-equivalent or simulated
    arms: dict[str, ArmResult] = field(default_factory=dict)

    def saved(self, arm: str) -> Money:
        return self.baseline - self.arms[arm].cost


@dataclass(frozen=True, slots=True)
class Saving:
    """What an arm saved against the baseline. The median and the worst are of one session's own bill."""

    money: Money
    share: float
    median: float
    worst: float


@dataclass(frozen=True, slots=True)
class Comparison:
    """The results of every session in every arm."""

    arms: Mapping[str, Config]
    sessions: list[SessionResult]
    model: str | None = None  # that the traffic was repriced for
    client: str | None = None  # that the baseline was replayed as

    @property
    def recorded(self) -> Money:
        return sum(session.recorded for session in self.sessions)

    @property
    def baseline(self) -> Money:
        return sum(session.baseline for session in self.sessions)

    @property
    def requests(self) -> int:
        return sum(session.requests for session in self.sessions)

    @property
    def unpriced(self) -> list[str]:
        return sorted({model for session in self.sessions for model in session.unpriced})

    @property
    def skipped_lines(self) -> int:
        return sum(session.skipped_lines for session in self.sessions)

    def total(self, arm: str) -> ArmResult:
        total = ArmResult()
        for session in self.sessions:
            absorb(total, session.arms[arm])
        return total

    def saving(self, arm: str, over: str | None = None) -> Saving:
        """What `arm` saves, beyond what the arm `over` does if one is given."""
        gains = [
            (each.saved(arm) - (each.saved(over) if over else 0), each.baseline) for each in self.sessions
        ]
        saved, shares = sum(gain for gain, _ in gains), [gain / whole for gain, whole in gains if whole]
        return Saving(saved, saved / (self.baseline or 1), median(shares or [0]), min(shares, default=0))


@dataclass(frozen=True, slots=True)
class Replayer:
    """Several configs to replay side by side. Call it with each session, then `compare` the results."""

    arms: Mapping[str, Config]
    prices: PriceBook
    sizes: CompactionSizes = CompactionSizes()  # noqa: RUF009 (a tuple)
    as_model: str | None = None
    by_component: bool = True  # without it, arms share their first-send decisions
    as_client: str | None = None  # a key of `USUAL_CLIENTS`; None is the client as recorded

    def __call__(self, session: Session, on_progress: OnProgress = no_progress) -> SessionResult:
        traffic = Traffic(session, self.prices, self.as_model)
        result = SessionResult(
            session.id,
            session.project,
            len(session.turns),
            traffic.recorded,
            self._baseline(traffic),
            traffic.unpriced,
            session.skipped_lines,
            estimated=session.simulated or any(turn.record.subscription for turn in session.turns),
        )
        bills = self.bills(traffic, on_progress)
        result.arms = {name: self._summed(bill) for name, bill in bills.items()}
        if FLOORS_LIFTED in bills:
            *_, floored, lifted = bills.values()
            rescued = _reduced(lifted) - _reduced(floored)
            result.arms[FLOORS_LIFTED].rescued = len(rescued)
        return result

    def compare(self, results: Iterable[SessionResult]) -> Comparison:
        return Comparison(
            self.arms, [result for result in results if result.requests], self.as_model, self.as_client
        )

    def bills(self, traffic: Traffic, on_progress: OnProgress = no_progress) -> dict[str, ArmBill]:
        """Each arm's bill. It runs an event loop of its own, so a screen calls it from a thread."""
        with StarlarkSandbox() as sandbox:
            return asyncio.run(self._bills(traffic, sandbox, on_progress))

    def _baseline(self, traffic: Traffic) -> Money:
        if self.as_client is None:
            return baseline(traffic)
        return asyncio.run(Arm(traffic, Config(pipeline=()), self.sizes, self.as_client).run()).total

    async def _bills(
        self, traffic: Traffic, sandbox: StarlarkSandbox, on_progress: OnProgress
    ) -> dict[str, ArmBill]:
        home = Home.locate()
        bills: dict[str, ArmBill] = {}
        filters = FilterLibrary(home).filters()
        first_sends: dict[str, dict[str, Form]] = defaultdict(dict)
        for name, config in self.arms.items():
            part = between(len(bills) / len(self.arms), (len(bills) + 1) / len(self.arms), on_progress)
            if not config.pipeline:
                bills[name] = await Arm(traffic, config, self.sizes, self.as_client).run(part)
                continue
            policy = config.policy()
            model = RecordedModel(config.extract_llm.model, traffic.session, self.prices)
            kin = name if self.by_component else _first_send_of(policy)
            services = Services(model, sandbox=sandbox, filters=filters)
            proxy = SimulatedProxy(
                traffic.session.id, policy, services, SharingMemory(home.originals, first_sends[kin])
            )
            bills[name] = await Arm(traffic, config, self.sizes, self.as_client, proxy).run(part)
            bills[name].unanswered = len(model.unanswered)
        return bills

    def _summed(self, bill: ArmBill) -> ArmResult:
        gates = Counter(turn.decision.sweep.gate for turn in bill.turns if turn.decision.sweep)
        result = ArmResult(
            bill.total, bill.compactions, bill.pings, gates[""], gates[THINKING_BOUND.name], bill.unanswered
        )
        if self.by_component:
            turns = (
                Turn(replace(turn.step.turn.record, usage=turn.usage, decision=turn.decision), turn.request)
                for turn in bill.turns
            )
            accounts = Ledger(self.prices, turns).totals.components
            result.components.update({name: account.net for name, account in accounts.items()})
        return result


def flip_difference(
    session: Session, config: Config, name: str, on_progress: OnProgress = no_progress
) -> list[Money]:
    """For each turn, what flipping a lever or component of `config` before the first one would have saved."""
    # The other levers' work is already in the traffic.
    before = Config(pipeline=config.pipeline, components=config.components, sweep=config.sweep)
    if name not in PIPELINE:
        before = before.with_lever(config.lever(name))
    arms = {"before": before, "after": before.with_flip(name, name not in before.enabled)}
    prices = config.price_book()
    bills = Replayer(arms, prices).bills(Traffic(session, prices), on_progress)
    return [was - now for was, now in zip(bills["before"].costs, bills["after"].costs, strict=True)]


def with_floors_lifted(arms: dict[str, Config]) -> dict[str, Config]:
    """The arms and one more: the last one again, with no size floor."""
    *_, last = arms.values()
    return arms | {FLOORS_LIFTED: _lifted(last)}


def _lifted(settings: _Model) -> _Model:
    """Every setting declared with `floor`, however deep, at 1."""
    lifted: dict[str, object] = {}
    for name, declared in type(settings).model_fields.items():
        if isinstance(value := getattr(settings, name), BaseModel):
            lifted[name] = _lifted(value)
        elif declared.json_schema_extra == {"floor": True}:
            lifted[name] = 1
    return settings.model_copy(update=lifted)


def _first_send_of(policy: Policy) -> str:
    return repr([component for component in policy.components if component.at_first_send])


def _reduced(bill: ArmBill) -> set[int | None]:
    return {
        turn.step.position
        for turn in bill.turns
        if any(tally.first for tally in turn.decision.removed.values())
    }
