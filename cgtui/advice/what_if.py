"""The one what-if call, behind replay, advice, a session's verdict and a flip's preview."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeVar

from msgspec import structs
from pydantic import BaseModel

from cgtui.advice.arm import Arm, outline_of
from cgtui.advice.comparison import ArmResult, Comparison, SessionResult
from cgtui.agents.registry import AGENTS
from cgtui.engine.config.settings import Config
from cgtui.engine.policy import Policy
from cgtui.errors import UserError
from cgtui.history.corpus import Corpus
from cgtui.history.reviews import map_traces
from cgtui.ledger.traffic import Traffic
from cgtui.model.client import USUAL_CLIENTS, ClientSetup
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money
from cgtui.model.session.session import Session
from cgtui.model.session.tracing import is_traced, trace_of
from cgtui.model.trace import Trace
from cgtui.paths import Home
from cgtui.progress import OnProgress, between, no_progress
from cgtui.store.filters import FilterLibrary
from cgtui.store.probes import ProbeResults

if TYPE_CHECKING:
    from cgtui.advice.rewriter import EngineRewriter

FLOORS_LIFTED = "floors at 1"
_WORTH_WORKERS = 4_000_000  # bytes of sessions whose text is simulated
Estimate = Callable[[Arm], Money]  # what a change that no config makes would take off a finished arm's bill
_Model = TypeVar("_Model", bound=BaseModel)


@dataclass(frozen=True, slots=True)
class Baseline:
    """What changes are compared with, and the world in which both are billed."""

    config: Config
    prices: PriceBook
    client: str | None = None  # a key of `USUAL_CLIENTS`; None is the client as it was recorded
    model: str | None = None  # in place of those that led the sessions
    own: ClientSetup = field(default_factory=ClientSetup)  # the user's settings in that client
    by_hand: bool = False  # the user makes the changes, so they act where cgtui cannot

    def __post_init__(self) -> None:
        check_priced(self.model, self.prices)

    @classmethod
    def of(cls, config: Config, client: str | None = None, model: str | None = None) -> "Baseline":
        return cls(config, config.price_book(), client, model)

    @property
    def setup(self) -> ClientSetup:
        """The client as it is without cgtui."""
        usual = USUAL_CLIENTS[self.client] if self.client else ClientSetup()
        return structs.replace(
            usual, **{name: value for name, value in structs.asdict(self.own).items() if value}
        )


def what_if(
    sessions: Corpus | Session,
    baseline: Baseline,
    changes: Mapping[str, Config],
    on_progress: OnProgress = no_progress,
    *,
    with_text: bool = False,
    estimates: Mapping[str, Estimate] | None = None,
    kind: str = "what-if",
) -> Comparison:
    """Bill the sessions under the baseline, and again under each of the changed configs.

    By default only their traces are read, and whatever needs text stays as it was recorded: components,
    sweeps and some levers. `with_text` simulates those too, which is many times slower. Each of the
    `estimates` counts as one more arm. A corpus's results are cached, and `kind` names their place.
    """
    home = sessions.home if isinstance(sessions, Corpus) else Home.locate()
    policies = [_policy(each, with_text) for each in (baseline.config, *changes.values())]
    probed = ProbeResults.load(home).passed_checks()
    trial = _Trial(baseline, list(changes), policies, dict(estimates or {}), probed, with_text)
    if isinstance(sessions, Session):
        results = [trial.of_session(sessions, on_progress, by_turn=True)]
    else:
        filters = FilterLibrary(home).filters() if with_text else ()
        world = baseline.prices, baseline.client, baseline.model, baseline.own, baseline.by_hand
        inputs = repr((world, sorted(probed), trial.names, policies, list(trial.estimates), filters, home))
        if with_text:
            found = sessions.map(
                trial.of_session, on_progress, kind=kind, depends_on=inputs, worth_workers=_WORTH_WORKERS
            )
        else:
            found = map_traces(
                sessions, baseline.prices, trial.of_trace, on_progress, kind=kind, depends_on=inputs
            )
        results = list(found)
    return Comparison(changes, [each for each in results if each.requests], baseline.model, baseline.client)


def _policy(config: Config, with_text: bool) -> Policy:
    policy = config.policy()
    if with_text:
        return policy
    return replace(policy, components=(), levers=tuple(each for each in policy.levers if not each.needs_text))


@dataclass(frozen=True, slots=True)
class _Trial:
    """Bills one session in every arm. The first of `policies` is the baseline's."""

    baseline: Baseline
    names: list[str]
    policies: list[Policy]
    estimates: dict[str, Estimate]
    probed: frozenset[str]
    with_text: bool

    def of_session(
        self, session: Session, on_progress: OnProgress = no_progress, by_turn: bool = False
    ) -> SessionResult:
        return self.of_trace(trace_of(session), on_progress, session, by_turn)

    def of_trace(
        self,
        trace: Trace,
        on_progress: OnProgress = no_progress,
        session: Session | None = None,
        by_turn: bool = False,
    ) -> SessionResult:
        if not (self.baseline.by_hand or AGENTS[trace.agent].has_levers):
            return self._idle()._billed(trace, on_progress, session, by_turn)
        return self._billed(trace, on_progress, session, by_turn)

    def _idle(self) -> "_Trial":
        """The same arms, with no effect."""
        baseline = Baseline(self.baseline.config, self.baseline.prices)
        policies = [replace(self.policies[0], components=(), levers=())] * len(self.policies)
        return _Trial(baseline, self.names, policies, {}, self.probed, with_text=False)

    def _billed(
        self, trace: Trace, on_progress: OnProgress, session: Session | None, by_turn: bool
    ) -> SessionResult:
        traffic = Traffic.of(trace, self.baseline.prices, self.baseline.model)
        outline = outline_of(traffic, self.baseline.setup, self.baseline.client)
        results: list[ArmResult] = []
        known: list[tuple[Policy, ArmResult]] = []  # policies that differ only in idle levers have one bill
        estimated, reduced = {}, set[int]()
        for done, policy in enumerate(self.policies):
            policy = replace(policy, levers=tuple(each for each in policy.levers if each.can_act(outline)))
            if result := next((result for other, result in known if _same(policy, other)), None):
                results.append(result)
                continue
            with self._rewriter(session, traffic, policy) as rewriter:
                arm = Arm(traffic, policy, self.baseline.setup, outline.subscription, self.probed, rewriter)
                arm.run(between(done / len(self.policies), (done + 1) / len(self.policies), on_progress))
            result = ArmResult(sum(arm.costs.values()), arm.compactions, arm.pings)
            if rewriter:
                rewriter.fill_in(result)
                is_lifted = done and self.names[done - 1] == FLOORS_LIFTED
                result.rescued, reduced = (
                    len(rewriter.reduced - reduced) if is_lifted else 0,
                    rewriter.reduced,
                )
            if session and by_turn:
                result.turns = list(_by_turn(session, arm))
            if not done:
                estimated = {
                    name: ArmResult(result.cost - saves(arm)) for name, saves in self.estimates.items()
                }
            results.append(result)
            known.append((policy, result))
        own = [step for step in trace.steps if not step.copied and step.usage]
        times = [step.at for step in own if step.at] or [0]
        return SessionResult(
            *(trace.id, trace.project, min(times), max(times), len(own), traffic.recorded),
            *(traffic.unpriced, trace.skipped_lines),
            estimated=trace.simulated or any(step.subscription for step in own),
            peak=max((step.prompt for step in traffic.steps.values()), default=0),
            base=results[0],
            arms=dict(zip(self.names, results[1:], strict=True)) | estimated,
            agent=trace.agent,
        )

    def _rewriter(
        self, session: Session | None, traffic: Traffic, policy: Policy
    ) -> AbstractContextManager["EngineRewriter | None"]:
        if not (session and self.with_text):
            return nullcontext()
        from cgtui.advice.rewriter import EngineRewriter  # it loads the engine and the sandbox

        return EngineRewriter.running(session, traffic, policy)


def _same(policy: Policy, other: Policy) -> bool:
    return len(policy.levers) == len(other.levers) and policy == other


def _by_turn(session: Session, arm: Arm) -> Iterator[Money]:
    costs = iter(arm.costs.values())
    return (next(costs) if is_traced(turn) else 0 for turn in session.turns)


def check_priced(model: str | None, prices: PriceBook) -> None:
    if model and prices.rates(model) is None:
        raise UserError(
            f"no price is known for `{model}`; name a model in full, such as claude-opus-5-6,"
            " or give it one under `prices` in the config"
        )


def with_floors_lifted(arms: dict[str, Config]) -> dict[str, Config]:
    """The arms and one more: the last one again, with no size floor."""
    *_, last = arms.values()
    return arms | {FLOORS_LIFTED: _lifted(last)}


def _lifted(settings: _Model) -> _Model:
    """The settings with every one that is declared with `floor`, however deep, at 1."""
    lifted: dict[str, object] = {}
    for name, declared in type(settings).model_fields.items():
        if isinstance(value := getattr(settings, name), BaseModel):
            lifted[name] = _lifted(value)
        elif declared.json_schema_extra == {"floor": True}:
            lifted[name] = 1
    return settings.model_copy(update=lifted)
