"""Prices every lever on the user's own history, and ranks them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from msgspec import structs

from cgtui.analysis.accounts import absorb
from cgtui.analysis.ledger import Ledger
from cgtui.analysis.tools import ToolInventory, take_inventory
from cgtui.cache.models import traits_of
from cgtui.config.settings import Config
from cgtui.importers.corpus import Corpus
from cgtui.levers.client import USUAL_CLIENTS, CompactionSizes
from cgtui.levers.contract import UserProfile
from cgtui.money.rates import Money
from cgtui.progress import OnProgress, between, no_progress
from cgtui.replay.recent import RecentUsage, WindowSaving, best_window, curve_of, window_arms
from cgtui.replay.suggestions import (
    SWEEPS,
    Suggestion,
    component_suggestions,
    lever_suggestions,
    removable_tools,
    together,
)
from cgtui.replay.trial import Comparison, Replayer, Saving, SessionResult
from cgtui.session.session import Session
from cgtui.wire.threads import ThreadKind

# Running the components is several times slower than reading, so it gets this much of a long history.
SAMPLE_BYTES = 40_000_000
_EFFORT_ALONE, _EFFORT_TOGETHER = 4, 2  # a byte's, against the survey's, for the progress bar
_WORTH_ITS_TRADEOFF = 0.005  # the least share of the bill for a place in the combination


class Advice(NamedTuple):
    """A suggestion, and what it would have saved."""

    lever: Suggestion
    saving: Saving
    sampled: bool = False  # its share is of a sample, and its dollars are that share of the whole


@dataclass(frozen=True, slots=True)
class Advisory:
    """All the advice, and the evidence for it."""

    bill: Comparison  # of every session
    advice: list[Advice]  # the best first
    curve: list[WindowSaving]
    sizes: CompactionSizes
    tools: ToolInventory
    sampled_sessions: int


class Adviser:
    """Replays a history under each suggestion, alone and then the best of them together."""

    def __init__(
        self,
        corpus: Corpus,
        config: Config,
        as_model: str | None = None,
        as_client: str | None = None,
        sample_bytes: int = SAMPLE_BYTES,
    ) -> None:
        self._corpus, self._sample, self._config = corpus, corpus.sample(sample_bytes), config
        recent = RecentUsage.of(corpus, config.price_book(), as_model).on_current_model()
        client = USUAL_CLIENTS.get(as_client or "")
        recent = (
            replace(recent, as_client=as_client if client else None)
            if as_client
            else recent.on_current_client()
        )
        self._trial = recent.trial({}, by_component=False)
        self._profile = UserProfile(
            main_ttl=client.main_ttl if client else recent.ttl(ThreadKind.MAIN),
            subagent_ttl=client.subagent_ttl if client else recent.ttl(ThreadKind.SUBAGENT),
        )

    def advise(self, on_progress: OnProgress = no_progress) -> Advisory:
        efforts = self._corpus.size, self._sample.size * _EFFORT_ALONE, self._sample.size * _EFFORT_TOGETHER
        surveyed, tried_alone, _ = (effort / (sum(efforts) or 1) for effort in accumulate(efforts))
        # The survey tells which window and which tools to suggest, so those are priced after it.
        unsurveyed = {each.how(self._config): each for each in lever_suggestions(self._config, self._profile)}
        bill, tools = self._survey(unsurveyed, between(0, surveyed, on_progress))
        curve = curve_of(bill)
        if not bill.baseline:
            return Advisory(bill, [], curve, self._trial.sizes, tools, 0)
        profile = structs.replace(
            self._profile, window=best_window(curve), unused_tools=tuple(removable_tools(tools))
        )
        advice, slow = [], component_suggestions(binds_thinking=traits_of(bill.model or "").binds_thinking)
        for each in lever_suggestions(self._config, profile):
            config = each.arm(self._config)
            if arm := next(
                (
                    name
                    for name, priced in bill.arms.items()
                    if each.is_on(priced) and priced.enabled == config.enabled
                ),
                None,
            ):
                advice.append(Advice(each, bill.saving(arm)))
            else:
                slow.append(each)
        advice += self._on_sample(slow, bill, between(surveyed, tried_alone, on_progress))
        advice += self._together(advice, bill, between(tried_alone, 1, on_progress))
        return Advisory(bill, _ranked(advice), curve, self._trial.sizes, tools, len(self._sample))

    def _survey(
        self, quick: dict[str, Suggestion], on_progress: OnProgress
    ) -> tuple[Comparison, ToolInventory]:
        """Replay every session under the suggestions that need no engine."""
        arms = window_arms() | {name: each.arm(self._config) for name, each in quick.items()}
        trial, results, tools = replace(self._trial, arms=arms), [], ToolInventory()
        for result, inventory in self._corpus.map(partial(_surveyed, trial), on_progress):
            results.append(result)
            absorb(tools, inventory)
        return trial.compare(results), tools

    def _together(self, advice: list[Advice], bill: Comparison, on_progress: OnProgress) -> list[Advice]:
        """The best combination, if it beats the best lever alone."""
        best = _ranked(advice)[0]
        alone, *joint = self._on_sample([best.lever, *_combinations(advice)], bill, on_progress)
        better = [each for each in _ranked(joint)[:1] if each.saving.money > alone.saving.money]
        # The best lever may be known exactly. A sample then has to give only what the others add to it.
        error = alone.saving.money - best.saving.money
        return [each._replace(saving=_less(each.saving, error, bill.baseline)) for each in better]

    def _on_sample(
        self, tried: list[Suggestion], bill: Comparison, on_progress: OnProgress
    ) -> Iterator[Advice]:
        trial = replace(self._trial, arms={str(at): each.arm(self._config) for at, each in enumerate(tried)})
        found = trial.compare(self._sample.map(trial, on_progress))
        sampled = len(self._sample) < len(self._corpus)
        for lever, saving in zip(tried, map(found.saving, trial.arms), strict=True):
            scaled = replace(saving, money=round(saving.share * bill.baseline)) if sampled else saving
            yield Advice(lever, scaled, sampled)


def _surveyed(trial: Replayer, session: Session) -> tuple[SessionResult, ToolInventory]:
    return trial(session), take_inventory(Ledger(trial.prices, session.turns).entries)


def _less(saving: Saving, error: Money, whole: Money) -> Saving:
    return replace(saving, money=saving.money - error, share=(saving.money - error) / whole)


def _ranked(advice: Iterable[Advice]) -> list[Advice]:
    return sorted(advice, key=lambda each: -each.saving.money)


def _combinations(advice: list[Advice]) -> list[Suggestion]:
    """The winner of each choice. A sweep can only put off a cheaper compaction, so also those without."""
    winners: dict[str, Suggestion] = {}
    for lever, saving, _ in _ranked(advice):
        if saving.share >= _WORTH_ITS_TRADEOFF:
            winners.setdefault(lever.choice, lever)
    groups = [list(winners.values())]
    if winners.pop(SWEEPS, None):
        groups.append(list(winners.values()))
    return [together(group) for group in groups if len(group) > 1]
