"""Prices changes to the user's present set-up on their own history, and recommends one.

The recommendation rests on traces alone, so it is quick and covers archived sessions. The full list of
changes also has those that need the sessions' text, which are priced on a sample.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from cgtui.advice.client_changes import CLIENT_CHANGES, LOWER_EFFORT
from cgtui.advice.comparison import NOTICEABLE, Comparison, Saving
from cgtui.advice.outputs import CommandCost, command_costs
from cgtui.advice.own_window import OwnWindow, own_window
from cgtui.advice.profile import Habits, best_window, curve_of, window_arms
from cgtui.advice.suggestions import (
    Suggestion,
    component_suggestions,
    lever_suggestions,
    removable_tools,
    together,
)
from cgtui.advice.what_if import Baseline, what_if
from cgtui.agents.registry import AGENTS
from cgtui.engine.config.load import config_from
from cgtui.engine.config.settings import Config
from cgtui.engine.levers.contract import UserProfile
from cgtui.history.corpus import Corpus
from cgtui.history.reviews import map_traces
from cgtui.ledger.accounts import absorb
from cgtui.ledger.ledger import Ledger
from cgtui.ledger.misses import MissTotal, misses_inside_lifetime
from cgtui.ledger.tools import ToolInventory, take_inventory
from cgtui.ledger.traffic import Traffic
from cgtui.model.cache.difference import Cause
from cgtui.model.cache.models import traits_of
from cgtui.model.client import USUAL_CLIENTS, ClientSetup
from cgtui.model.money.prices import PriceBook, plain_name
from cgtui.model.money.rates import Money
from cgtui.model.session.session import Session
from cgtui.model.trace import Trace
from cgtui.model.wire.threads import ThreadKind
from cgtui.paths import Home
from cgtui.progress import OnProgress, between, no_progress
from cgtui.store.probes import ProbeResults

SAMPLE_BYTES = 24_000_000
WORST_LOSS = 0.15  # of one session's bill; a change that loses more is never recommended
_NO_LEVERS = "no levers"


class Advice(NamedTuple):
    """A suggestion, and what it would have saved beyond the present set-up."""

    suggestion: Suggestion
    saving: Saving
    sampled: bool = False  # its share is of a sample, and its dollars are that share of the whole
    saves_now: Money | None = None  # if it is on already

    @property
    def is_worthwhile(self) -> bool:
        """Whether it gains on the whole history and on its later half, and no session loses much."""
        saving = self.saving
        return saving.share >= NOTICEABLE and saving.later > 0 and saving.worst >= -WORST_LOSS


@dataclass(slots=True)
class Spending:
    """What the traces show of where the money went. It adds up over sessions."""

    by_model: Counter[str] = field(default_factory=Counter)  # what the main threads paid
    misses: dict[Cause, MissTotal] = field(default_factory=dict)  # inside the cache's lifetime


@dataclass(slots=True)
class Contents:
    """What the sessions' text shows. It adds up over sessions."""

    tools: ToolInventory = field(default_factory=ToolInventory)
    commands: dict[str, CommandCost] = field(default_factory=dict)  # by the rule of a filter that would fit


@dataclass(frozen=True, slots=True)
class Advisory:
    """The advice, and the evidence for it."""

    bill: Comparison  # of every session; its baseline is the present set-up
    advice: list[Advice]  # the best first
    recommended: Advice | None  # what `--apply` saves, unless it is told otherwise
    interval: tuple[Money, Money] | None  # of the recommended saving
    model: str | None  # the one in use now
    spending: Spending
    windows: Comparison | None = None  # it holds the `window_arms`
    contents: Contents = field(default_factory=Contents)
    sampled_sessions: int = 0  # that were read with their text
    others: tuple[OwnWindow, ...] = ()  # of the agents in which cgtui cannot act; `advice` has these too

    @property
    def paid(self) -> Money:
        """What every agent's sessions cost."""
        apart = (each.bill for each in self.others if each.bill is not self.bill)
        return sum(bill.recorded for bill in (self.bill, *apart))

    @property
    def is_of_levers(self) -> bool:
        """Whether any priced session is of an agent in which cgtui can act."""
        return any(not each.suggestion.in_client for each in self.advice)

    @property
    def on_other_models(self) -> Money:
        by_model = self.spending.by_model
        return by_model.total() - by_model[plain_name(self.model or "")]

    def predicted_share(self, advice: Advice) -> float:
        """What all levers should save once the advice is taken, as a share of the bill without them."""
        return 1 - (self.bill.baseline - advice.saving.money) / (self.bill.total(_NO_LEVERS).cost or 1)


class Adviser:
    """Advises on one history. `own` has the user's settings in the client, unless `as_client` is given."""

    def __init__(
        self,
        corpus: Corpus,
        config: Config,
        as_model: str | None = None,
        as_client: str | None = None,
        own: ClientSetup | None = None,
    ) -> None:
        self._whole, self._corpus = corpus, corpus.with_levers()
        self._config, self._as_client = config.in_sync_mode(), as_client
        own = ClientSetup() if as_client or not own else own
        self._baseline = Baseline(self._config, config.price_book(), None, as_model, own)
        self._profile = UserProfile(probed=ProbeResults.load(corpus.home).passed_checks())

    def recommend(self, on_progress: OnProgress = no_progress) -> Advisory:
        """Price the changes that may be recommended, alone and together, and other agents' own windows."""
        advisory, prices = self._of_levers(on_progress), self._baseline.prices
        agents = (agent for agent in AGENTS.values() if not agent.has_levers)
        windows = (own_window(self._whole.of_agent(agent.name), agent, prices) for agent in agents)
        if not (others := tuple(each for each in windows if each.bill.sessions)):
            return advisory
        if not advisory.bill.sessions:
            advisory = replace(advisory, bill=others[0].bill, windows=others[0].bill)
        advice = [Advice(each.suggestion, each.saving) for each in others if each.bill.baseline]
        return replace(advisory, advice=_ranked([*advisory.advice, *advice]), others=others)

    def _of_levers(self, on_progress: OnProgress) -> Advisory:
        corpus, prices = self._corpus, self._baseline.prices
        habits = Habits.of_corpus(corpus, prices, between(0, 0.1, on_progress))
        self._learn_client(habits.profile())
        singles = [each for each in lever_suggestions(self._config, self._profile) if each.is_recommendable]
        off = [each for each in singles if not each.is_on(self._config)]
        groups = [together(group) for size in range(2, len(off) + 1) for group in combinations(off, size)]
        names = {f"{each.name} {number}": each for number, each in enumerate([*singles, *groups])}
        arms = {name: each.toggled(self._config) for name, each in names.items()}
        arms[_NO_LEVERS] = config_from({}, "off")
        bill = what_if(corpus, self._baseline, arms, between(0.1, 0.9, on_progress), kind="recommended")
        priced = {name: self._advice(each, bill.saving(name)) for name, each in names.items()}
        # A further change must add a noticeable share to be worth its trade-off.
        best = max(
            (name for name, each in priced.items() if each.is_worthwhile),
            key=lambda name: priced[name].saving.share - NOTICEABLE * len(names[name].parts or [name]),
            default=None,
        )
        shown = [each for name, each in priced.items() if name == best or not each.suggestion.parts]
        spending = Spending()
        for each in map_traces(
            corpus, prices, partial(_spending, prices), between(0.9, 1, on_progress), kind="spending"
        ):
            absorb(spending, each)
        recommended, interval = (priced[best], bill.interval(best)) if best else (None, None)
        return Advisory(
            bill, _ranked(shown) if bill.baseline else [], recommended, interval, habits.model, spending
        )

    def with_other_settings(self, advisory: Advisory, on_progress: OnProgress = no_progress) -> Advisory:
        """Add the other changes that traces can price: fixed windows and lifetimes, and the client's own."""
        if not advisory.is_of_levers:
            return advisory
        others = self._others(needs_text=False)
        arms = window_arms(self._config) | {each.name: each.toggled(self._config) for each in others}
        estimates = {each.name: estimate for each, estimate in CLIENT_CHANGES}
        bill = what_if(self._corpus, self._baseline, arms, on_progress, estimates=estimates, kind="others")
        # The curve tells which fixed window to suggest.
        self._profile = structs.replace(self._profile, window=best_window(curve_of(bill)))
        advice = [Advice(each, bill.saving(each.name)) for each, _ in CLIENT_CHANGES]
        for each in self._others(needs_text=False):
            toggled = each.toggled(self._config)
            advice.append(
                self._advice(each, bill.saving(next(name for name in arms if arms[name] == toggled)))
            )
        return replace(advisory, advice=_ranked([*advisory.advice, *advice]), windows=bill)

    def with_text(
        self, advisory: Advisory, on_progress: OnProgress = no_progress, sample_bytes: int = SAMPLE_BYTES
    ) -> Advisory:
        """Add the changes that need the sessions' text, and what that shows of tools and commands."""
        corpus, prices, contents = self._corpus, self._baseline.prices, Contents()
        for each in corpus.map(
            partial(_contents, prices), between(0, 0.3, on_progress), kind="contents", depends_on=repr(prices)
        ):
            absorb(contents, each)
        self._profile = structs.replace(self._profile, unused_tools=tuple(removable_tools(contents.tools)))
        binds_thinking = traits_of(self._baseline.model or advisory.model or "").binds_thinking
        suggestions = [*component_suggestions(binds_thinking=binds_thinking), *self._others(needs_text=True)]
        sample, (effort, estimate) = corpus.sample(sample_bytes), LOWER_EFFORT
        bill = what_if(
            sample,
            self._baseline,
            {each.name: each.toggled(self._config) for each in suggestions},
            between(0.3, 1, on_progress),
            with_text=True,
            estimates={effort.name: estimate},
            kind="sample",
        )
        if not (advisory.is_of_levers and bill.baseline):
            return advisory
        whole, advice = advisory.bill.baseline, list(advisory.advice)
        sampled = len(bill.sessions) < len(advisory.bill.sessions)
        for suggestion in [*suggestions, effort]:
            saving = bill.saving(suggestion.name)
            money = round(saving.share * whole) if sampled else saving.money
            advice.append(self._advice(suggestion, replace(saving, money=money), sampled))
        return replace(
            advisory, advice=_ranked(advice), contents=contents, sampled_sessions=len(bill.sessions)
        )

    def _learn_client(self, recent: UserProfile) -> None:
        """Take today's client, with the cache lifetime that the user has set or had of late."""
        own = USUAL_CLIENTS.get(self._as_client or "", self._baseline.own)
        main_ttl = own.main_ttl or recent.main_ttl
        self._profile = structs.replace(
            self._profile,
            main_ttl=main_ttl,
            subagent_ttl=recent.subagent_ttl and (own.subagent_ttl or recent.subagent_ttl),
        )
        client = self._as_client or (main_ttl and ("subscription" if main_ttl == "1h" else "api-key"))
        self._baseline = replace(self._baseline, client=client if client in USUAL_CLIENTS else None)

    def _others(self, *, needs_text: bool) -> list[Suggestion]:
        suggestions = lever_suggestions(self._config, self._profile)
        return [each for each in suggestions if not each.is_recommendable and each.needs_text == needs_text]

    def _advice(self, suggestion: Suggestion, toggled: Saving, sampled: bool = False) -> Advice:
        if suggestion.is_on(self._config):
            return Advice(suggestion, Saving(), sampled, -toggled.money)
        return Advice(suggestion, toggled, sampled)


def corpus_for_advice(home: Home, opened: Path | None, warn: Callable[[str], None] | None = None) -> Corpus:
    """The sessions to advise on: an opened folder, or else the history, or else an opened file."""
    corpus = Corpus(home) if opened and opened.is_dir() else Corpus.everything(home, warn)
    return Corpus.at(home, [opened], warn) if opened and not corpus else corpus


def _spending(prices: PriceBook, trace: Trace) -> Spending:
    traffic, by_model = Traffic.of(trace, prices), Counter[str]()
    for step in traffic.steps.values():
        if step.step.thread.kind is ThreadKind.MAIN and not step.step.copied:
            by_model[plain_name(step.model)] += step.cost
    return Spending(by_model, misses_inside_lifetime(traffic))


def _contents(prices: PriceBook, session: Session) -> Contents:
    entries = Ledger(prices, session.turns).entries
    return Contents(take_inventory(entries), command_costs(entries))


def _ranked(advice: Iterable[Advice]) -> list[Advice]:
    return sorted(advice, key=lambda each: (-each.saving.money, each.saves_now is None))
