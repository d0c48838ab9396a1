"""Prices every change to the user's present set-up on their own history, and ranks them.

Levers are quick to replay, so they are priced on every session, with the components off on both sides.
Components need the engine, so they are priced on a sample. The index keeps what each session came to.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import msgspec
from msgspec import structs

from cgtui.advice.client_changes import CLIENT_CHANGES
from cgtui.advice.outputs import CommandCost, command_costs
from cgtui.advice.recent import RecentUsage, best_window, curve_of, window_arms
from cgtui.advice.suggestions import (
    Suggestion,
    component_suggestions,
    lever_suggestions,
    removable_tools,
    together,
)
from cgtui.advice.trial import NOTICEABLE, Comparison, Replayer, Saving, SessionResult, check_priced
from cgtui.engine.config.settings import Config
from cgtui.engine.levers.cache_ttl import CacheTtl
from cgtui.engine.levers.compaction import Compaction
from cgtui.engine.levers.contract import UserProfile
from cgtui.history.corpus import Corpus
from cgtui.ledger.accounts import absorb
from cgtui.ledger.ledger import Ledger
from cgtui.ledger.tools import ToolInventory, ToolUse, take_inventory
from cgtui.model.cache.models import traits_of
from cgtui.model.client import IDLE_TOKENS, USUAL_CLIENTS, ClientSetup, CompactionSizes
from cgtui.model.money.prices import plain_name
from cgtui.model.money.rates import Money
from cgtui.model.session.session import Session
from cgtui.model.wire.threads import ThreadKind
from cgtui.progress import OnProgress, between, no_progress
from cgtui.store.filters import FilterLibrary

SAMPLE_BYTES = 24_000_000
_NO_LEVERS, _NO_WINDOW, _NO_COMPONENTS = "no levers", "no window", "no components"
# The survey prices these pairs too, which usually spares a second pass over the whole history.
_OFTEN_WITH_COMPACTION = ("idle_compaction", "ttl_main_auto", "ttl_main_1h")
_NOTHING = Saving(0, 0, 0, 0)


class Advice(NamedTuple):
    """A suggestion, and what it would have saved beyond the present set-up."""

    suggestion: Suggestion
    saving: Saving
    sampled: bool = False  # its share is of a sample, and its dollars are that share of the whole
    saves_now: Money | None = None  # if it is on already


@dataclass(frozen=True, slots=True)
class Advisory:
    """All the advice, and the evidence for it."""

    bill: Comparison  # of every session; its baseline is the present set-up
    advice: list[Advice]  # the best first
    sizes: CompactionSizes
    tools: ToolInventory
    commands: Mapping[str, CommandCost]  # by the rule of a filter that would fit them
    sampled_sessions: int
    model: str | None  # the one in use now
    on_other_models: Money  # of what was paid
    span: tuple[float, float] | None  # of the history, in epoch seconds
    components_save: Money = 0  # those that are on; the baseline leaves them out

    @property
    def windows(self) -> Comparison:
        """The windows against none, so that saving one does not change which is best."""
        return self.bill.against(_NO_WINDOW)

    @property
    def recommended(self) -> Advice | None:
        """What `--apply` saves, unless it is told otherwise."""
        return next(iter(_worthwhile(self.advice)), None)

    def predicted_share(self, advice: Advice) -> float:
        """What cgtui should save in all once the advice is taken, as a share of the bill without it."""
        without = self.bill.total(_NO_LEVERS).cost
        return 1 - (self.bill.baseline - self.components_save - advice.saving.money) / (without or 1)


class _Surveyed(msgspec.Struct):
    """What one session came to in the pass over the whole history."""

    result: SessionResult
    tools: dict[str, ToolUse]
    searched: bool
    commands: dict[str, CommandCost]
    by_model: dict[str, Money]  # what its main thread paid
    times: list[float]  # its first and last


class Adviser:
    """Replays a history under each suggestion, alone and then the best of them together.

    `own` holds the user's settings in Claude Code. `as_client` stands in for them.
    """

    def __init__(
        self,
        corpus: Corpus,
        config: Config,
        as_model: str | None = None,
        as_client: str | None = None,
        own: ClientSetup | None = None,
        sample_bytes: int = SAMPLE_BYTES,
    ) -> None:
        self._corpus, self._sample, self._config = corpus, corpus.sample(sample_bytes), config
        self._own = ClientSetup() if as_client or not own else own
        self._as_model, self._as_client, self._prices = as_model, as_client, config.price_book()
        check_priced(as_model, self._prices)

    def advise(self, on_progress: OnProgress = no_progress) -> Advisory:
        recent = RecentUsage.of(self._corpus, self._prices, between(0, 0.1, on_progress))
        client = self._as_client or replace(recent, main_ttl=self._own.main_ttl or recent.main_ttl).client
        usual = USUAL_CLIENTS.get(self._as_client or "", self._own)
        profile = UserProfile(
            main_ttl=usual.main_ttl or recent.main_ttl,
            subagent_ttl=recent.subagent_ttl and (usual.subagent_ttl or recent.subagent_ttl),
        )
        client = client if client in USUAL_CLIENTS else None
        trial = Replayer({}, self._prices, recent.sizes, self._as_model, by_component=False, as_client=client)
        advisory = self._survey(trial, profile, recent.model, between(0.1, 0.55, on_progress))
        if not (bill := advisory.bill).baseline:
            return advisory

        # The survey tells which window and which tools to suggest.
        unused = tuple(removable_tools(advisory.tools))
        profile = structs.replace(
            profile, window=best_window(curve_of(advisory.windows)), unused_tools=unused
        )
        binds_thinking = traits_of(self._as_model or recent.model or "").binds_thinking
        advice = [Advice(each, bill.saving(each.name)) for each, _ in CLIENT_CHANGES]
        slow = component_suggestions(binds_thinking=binds_thinking)
        for each in lever_suggestions(self._config, profile):
            if saving := _saving_in(bill, self._levers_of(self._toggled(each))):
                advice.append(self._advice(each, saving))
            else:
                slow.append(each)
        arms = {each.name: self._toggled(each) for each in slow}
        arms[_NO_COMPONENTS] = self._levers_of(self._config)
        found = self._on_sample(
            "sample", trial, self._config, arms, bill.baseline, between(0.55, 0.8, on_progress)
        )
        advice += [self._advice(each, found[each.name], self._is_sampled) for each in slow]
        advice += self._together(trial, advice, bill, between(0.8, 1, on_progress))
        on_progress(1)
        return replace(advisory, advice=_ranked(advice), components_save=-found[_NO_COMPONENTS].money)

    def _survey(
        self, trial: Replayer, profile: UserProfile, model: str | None, on_progress: OnProgress
    ) -> Advisory:
        """Replay every session under the levers and the windows, and take stock of it."""
        present = self._levers_of(self._config)
        timed = self._config.with_lever(Compaction(compaction_window="auto"))
        arms = window_arms(present) | {_NO_LEVERS: self._levers_of(Config())}
        for each in lever_suggestions(self._config, profile):
            arms[each.name] = self._levers_of(self._toggled(each))
            if each.name in _OFTEN_WITH_COMPACTION:
                arms[f"{each.name}, timed"] = self._levers_of(each.applied(timed))
        arms[_NO_WINDOW] = self._levers_of(self._config.with_lever(Compaction()))
        estimates = {each.name: estimate for each, estimate in CLIENT_CHANGES}
        trial = replace(trial, arms=arms, baseline=present, estimates=estimates)
        results, tools, elsewhere, times = [], ToolInventory(), 0, []
        commands: dict[str, CommandCost] = {}
        for found in self._corpus.map(
            partial(_surveyed, trial), on_progress, kind="survey", depends_on=self._inputs_of(trial)
        ):
            results.append(found.result)
            absorb(tools, ToolInventory(defaultdict(ToolUse, found.tools), found.searched))
            for rule, cost in found.commands.items():
                absorb(commands.setdefault(rule, CommandCost(sessions=0)), cost)
            elsewhere += sum(paid for name, paid in found.by_model.items() if name != plain_name(model or ""))
            times += found.times
        bill, span = trial.compare(results), (min(times), max(times)) if times else None
        return Advisory(bill, [], trial.sizes, tools, commands, len(self._sample), model, elsewhere, span)

    def _together(
        self, trial: Replayer, advice: list[Advice], bill: Comparison, on_progress: OnProgress
    ) -> list[Advice]:
        """The winner of each choice in one replay, without those that add too little to the others."""
        winners = {each.suggestion.choice: each.suggestion for each in reversed(_worthwhile(advice))}
        if len(winners) < 2:
            return []
        parts = [each.suggestion for each in _worthwhile(advice) if each.suggestion in winners.values()]
        levers = [each for each in parts if not each.components]
        groups = [levers, *(map(list, combinations(levers, len(levers) - 1)) if len(levers) > 1 else ())]
        configs = [self._levers_of(together(each).applied(self._config)) for each in groups]
        unknown = {str(at): each for at, each in enumerate(configs) if not _saving_in(bill, each)}
        found, whole = [bill], bill.baseline
        if unknown:
            trial = replace(trial, arms=unknown, baseline=self._levers_of(self._config))
            found.append(self._replay("together", self._corpus, trial, between(0, 0.8, on_progress)))
        savings = (next(filter(None, (_saving_in(each, config) for each in found))) for config in configs)
        chosen, saving = max(
            zip(groups, savings, strict=True), key=lambda pair: pair[1].share - NOTICEABLE * len(pair[0])
        )
        sampled = False
        if components := [each for each in parts if each.components]:
            # The levers are known exactly, so the sample gives only what the components add to them.
            base = together(chosen).applied(self._config)
            arms, rest = {"all": together(components).applied(base)}, between(0.8, 1, on_progress)
            added = self._on_sample("addition", trial, base, arms, whole - saving.money, rest)["all"].money
            if added >= NOTICEABLE * whole:
                chosen, sampled, money = chosen + components, self._is_sampled, saving.money + added
                saving = replace(saving, money=money, share=money / whole)
        pays = len(chosen) > 1 and saving.share >= _worthwhile(advice)[0].saving.share + NOTICEABLE
        return [Advice(together(chosen), saving, sampled)] * pays

    def _on_sample(
        self,
        kind: str,
        trial: Replayer,
        base: Config,
        arms: Mapping[str, Config],
        whole: Money,
        on_progress: OnProgress,
    ) -> dict[str, Saving]:
        """What each arm saves over `base`, scaled from the sample to a history that costs `whole`."""
        arms = {name: self._as_launched(config) for name, config in arms.items()}
        trial = replace(trial, arms=arms, baseline=self._as_launched(base))
        found, savings = self._replay(kind, self._sample, trial, on_progress), {}
        for name, saving in zip(arms, map(found.saving, arms), strict=True):
            money = round(saving.share * whole) if self._is_sampled else saving.money
            savings[name] = replace(saving, money=money, share=money / whole)
        return savings

    def _replay(self, kind: str, corpus: Corpus, trial: Replayer, on_progress: OnProgress) -> Comparison:
        results = corpus.map(
            partial(_figures, trial), on_progress, kind=kind, depends_on=self._inputs_of(trial)
        )
        return trial.compare(results)

    def _inputs_of(self, trial: Replayer) -> str:
        """All that a session's result depends on, but for the session and the code."""
        home = self._corpus.home
        policies = [(name, config.policy()) for name, config in [("", trial.baseline), *trial.arms.items()]]
        settings = trial.prices, trial.sizes._replace(seen=0), trial.as_model, trial.as_client
        return repr((policies, settings, home, FilterLibrary(home).filters()))

    @property
    def _is_sampled(self) -> bool:
        return len(self._sample) < len(self._corpus)

    def _toggled(self, suggestion: Suggestion) -> Config:
        """The present config with the suggestion, or without it if it is on already."""
        return (suggestion.undone if suggestion.is_on(self._config) else suggestion.applied)(self._config)

    def _advice(self, suggestion: Suggestion, toggled: Saving, sampled: bool = False) -> Advice:
        if suggestion.is_on(self._config):
            return Advice(suggestion, _NOTHING, sampled, -toggled.money)
        return Advice(suggestion, toggled, sampled)

    def _levers_of(self, config: Config) -> Config:
        return self._as_launched(config.model_copy(update={"pipeline": (), "sweep": Config().sweep}))

    def _as_launched(self, config: Config) -> Config:
        """The config when it acts, with the user's settings in Claude Code where it has none of its own."""
        own, lifetimes = self._own, CacheTtl.of(config).cache_ttl
        theirs = {
            "compaction_window": own.window,
            "idle_compaction": own.idle_tokens if own.idle_tokens != IDLE_TOKENS else None,
        }
        update = {key: getattr(config, key) or value for key, value in theirs.items()}
        update["cache_ttl"] = lifetimes.model_copy(
            update={"subagent": lifetimes.subagent or own.subagent_ttl}
        )
        return config.model_copy(update=update | {"mode": "sync"})


def _figures(trial: Replayer, session: Session) -> SessionResult:
    """The result without the session's names, which the index has no need to keep."""
    return replace(trial(session), id="", project="")


def _surveyed(trial: Replayer, session: Session) -> _Surveyed:
    entries, by_model = Ledger(trial.prices, session.turns).entries, dict[str, Money]()
    for entry in entries:
        if entry.turn.record.thread.kind is ThreadKind.MAIN:
            model = plain_name(entry.turn.record.model)
            by_model[model] = by_model.get(model, 0) + (entry.spend or 0)
    tools, commands = take_inventory(entries), command_costs(entries)
    times = sorted(filter(None, (each.record.started for each in session.turns)))
    result = _figures(trial, session)
    return _Surveyed(result, dict(tools.tools), tools.searched, commands, by_model, times[:1] + times[-1:])


def _saving_in(comparison: Comparison, config: Config) -> Saving | None:
    return next((comparison.saving(name) for name, arm in comparison.arms.items() if arm == config), None)


def _ranked(advice: Iterable[Advice]) -> list[Advice]:
    return sorted(advice, key=lambda each: (-each.saving.money, each.saves_now is None))


def _worthwhile(advice: Iterable[Advice]) -> list[Advice]:
    return _ranked(
        each for each in advice if each.suggestion.is_recommendable and each.saving.share >= NOTICEABLE
    )
