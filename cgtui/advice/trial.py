"""Replays sessions under several configs, one arm each, and compares what they came to."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from dataclasses import replace as replace_fields
from statistics import median
from typing import TypeVar

from msgspec.structs import replace
from pydantic import BaseModel

from cgtui.advice.arm import Arm, ArmBill
from cgtui.advice.proxy import RecordedModel, SharingMemory, SimulatedProxy
from cgtui.engine.components.gates import THINKING_BOUND
from cgtui.engine.config.settings import PIPELINE, Config
from cgtui.engine.levers.compaction import Compaction
from cgtui.engine.levers.contract import Lever
from cgtui.engine.levers.idle_compaction import IdleCompaction
from cgtui.engine.levers.keep_alive import KeepAlive
from cgtui.engine.policy import Policy
from cgtui.errors import UserError
from cgtui.ledger.accounts import absorb
from cgtui.ledger.ledger import Ledger
from cgtui.ledger.traffic import Traffic
from cgtui.model.client import IDLE_TOKENS, SMALLEST_WINDOW, CompactionSizes
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money
from cgtui.model.services import Services
from cgtui.model.session.record import Form
from cgtui.model.session.session import Session, Turn
from cgtui.paths import Home
from cgtui.programs.sandbox.process import StarlarkSandbox
from cgtui.progress import OnProgress, between, no_progress
from cgtui.store.filters import FilterLibrary

FLOORS_LIFTED = "floors at 1"
NOTICEABLE = 0.005  # the least share of a bill that counts as a gain or a loss
Estimate = Callable[[ArmBill, PriceBook], Money]  # what a change that no config makes would take off a bill
_Model = TypeVar("_Model", bound=BaseModel)


@dataclass(slots=True)
class ArmResult:
    """What one arm came to, on one session or summed over many."""

    cost: Money = 0  # the whole bill, with pings and model calls
    compactions: int = 0  # beyond the baseline's
    pings: int = 0
    sweeps: int = 0
    thinking_bound: int = 0  # turns on which signed thinking forbade a sweep
    unanswered: int = 0  # candidates that would have needed a new model reply
    rescued: int = 0  # turns that removed something only because floors were lifted
    components: dict[str, Money] = field(default_factory=dict)  # net, by the ledger's formula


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
    peak: int  # its largest context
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
    sessions: int = 0
    gainers: int = 0  # the sessions that gain noticeably
    threshold: int = 0  # a context that they all pass and most others do not; 0 if size does not tell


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

    def against(self, arm: str) -> "Comparison":
        """The same results, with this arm as the baseline."""

        def rebased(session: SessionResult) -> SessionResult:
            base = session.arms[arm]
            arms = {
                name: replace_fields(each, compactions=each.compactions - base.compactions)
                for name, each in session.arms.items()
            }
            return replace_fields(session, baseline=base.cost, arms=arms)

        return replace_fields(self, sessions=list(map(rebased, self.sessions)))

    def saving(self, arm: str) -> Saving:
        priced = [each for each in self.sessions if each.baseline]
        saved = sum(each.saved(arm) for each in self.sessions)
        shares = [each.saved(arm) / each.baseline for each in priced]
        gainers = [each.peak for each, share in zip(priced, shares, strict=True) if share >= NOTICEABLE]
        threshold = min(gainers, default=0) // 10_000 * 10_000
        smaller = sum(each.peak < threshold for each in priced)
        return Saving(
            saved,
            saved / (self.baseline or 1),
            median(shares or [0]),
            min(shares, default=0),
            len(priced),
            len(gainers),
            threshold if threshold >= SMALLEST_WINDOW and smaller > (len(priced) - len(gainers)) / 2 else 0,
        )


@dataclass(frozen=True, slots=True)
class Replayer:
    """Several configs to replay side by side. Call it with each session, then `compare` the results."""

    arms: Mapping[str, Config]
    prices: PriceBook
    sizes: CompactionSizes = CompactionSizes()  # noqa: RUF009 (a tuple)
    as_model: str | None = None
    by_component: bool = True  # without it, arms share their first-send decisions
    as_client: str | None = None  # a key of `USUAL_CLIENTS`; None is the client as recorded
    baseline: Config = field(default_factory=lambda: Config(pipeline=()))  # what the arms are compared with
    estimates: Mapping[str, Estimate] = field(default_factory=dict)  # of the baseline; each counts as an arm

    def __post_init__(self) -> None:
        check_priced(self.as_model, self.prices)

    def __call__(self, session: Session, on_progress: OnProgress = no_progress) -> SessionResult:
        traffic = Traffic(session, self.prices, self.as_model)
        baseline, *bills = self._run(traffic, [self.baseline, *self.arms.values()], on_progress)
        arms = {name: self._summed(bill) for name, bill in zip(self.arms, bills, strict=True)}
        for arm in arms.values():
            arm.compactions -= baseline.compactions
        if FLOORS_LIFTED in arms:
            *_, floored, lifted = bills
            arms[FLOORS_LIFTED].rescued = len(_reduced(lifted) - _reduced(floored))
        for name, estimate in self.estimates.items():
            arms[name] = ArmResult(baseline.total - estimate(baseline, self.prices))
        return SessionResult(
            session.id,
            session.project,
            len(session.turns),
            traffic.recorded,
            baseline.total,
            traffic.unpriced,
            session.skipped_lines,
            estimated=session.simulated or any(turn.record.subscription for turn in session.turns),
            peak=traffic.peak,
            arms=arms,
        )

    def compare(self, results: Iterable[SessionResult]) -> Comparison:
        return Comparison(
            self.arms, [result for result in results if result.requests], self.as_model, self.as_client
        )

    def bills(self, traffic: Traffic, on_progress: OnProgress = no_progress) -> dict[str, ArmBill]:
        return dict(zip(self.arms, self._run(traffic, list(self.arms.values()), on_progress), strict=True))

    def _run(self, traffic: Traffic, configs: list[Config], on_progress: OnProgress) -> list[ArmBill]:
        """Each config's bill. It runs an event loop of its own, so a screen calls it from a thread."""
        with StarlarkSandbox() as sandbox:
            return asyncio.run(self._bills(traffic, configs, sandbox, on_progress))

    async def _bills(
        self, traffic: Traffic, configs: list[Config], sandbox: StarlarkSandbox, on_progress: OnProgress
    ) -> list[ArmBill]:
        home = Home.locate()
        filters = FilterLibrary(home).filters()
        first_sends: dict[str, dict[str, Form]] = defaultdict(dict)

        async def bill_of(config: Config, policy: Policy, on_progress: OnProgress) -> ArmBill:
            if not config.pipeline:
                return await Arm(traffic, config, self.sizes, self.as_client).run(on_progress)
            model = RecordedModel(config.extract_llm.model, traffic.session, self.prices)
            shared = {} if self.by_component else first_sends[_first_send_of(policy)]
            services = Services(model, sandbox=sandbox, filters=filters)
            proxy = SimulatedProxy(
                traffic.session.id, policy, services, SharingMemory(home.originals, shared)
            )
            bill = await Arm(traffic, config, self.sizes, self.as_client, proxy).run(on_progress)
            bill.unanswered = len(model.unanswered)
            return bill

        # Configs that differ only in levers that cannot act on this session have one bill.
        bills, billed = [], dict[str, ArmBill]()
        for done, config in enumerate(configs):
            policy = config.policy()
            acting = tuple(lever for lever in policy.levers if self._can_act(lever, traffic))
            if (key := repr(replace_fields(policy, levers=acting))) not in billed:
                part = between(done / len(configs), (done + 1) / len(configs), on_progress)
                billed[key] = await bill_of(config, policy, part)
            bills.append(billed[key])
        return bills

    def _can_act(self, lever: Lever, traffic: Traffic) -> bool:
        match lever:
            case Compaction(compaction_window=window):
                return traffic.peak >= (window if isinstance(window, int) else SMALLEST_WINDOW)
            case IdleCompaction(idle_compaction=int(tokens)):
                return traffic.peak >= min(tokens, IDLE_TOKENS)
            case KeepAlive():
                return self.as_client != "subscription"
        return True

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
            result.components = {name: account.net for name, account in accounts.items()}
        return result


def check_priced(model: str | None, prices: PriceBook) -> None:
    if model and prices.rates(model) is None:
        raise UserError(
            f"no price is known for `{model}`; name a model in full, such as claude-opus-5-6,"
            " or give it one under `prices` in the config"
        )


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
