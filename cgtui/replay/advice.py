"""Prices every lever on the user's own history, and ranks them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain
from typing import NamedTuple

from cgtui.analysis.ledger import Ledger
from cgtui.analysis.sums import absorb
from cgtui.analysis.tools import ToolInventory, take_inventory
from cgtui.cache.models import traits_of
from cgtui.config.settings import Config
from cgtui.engine.session import Session
from cgtui.money.rates import Money
from cgtui.replay import levers
from cgtui.replay.compaction import CompactionSizes
from cgtui.replay.corpus import Corpus
from cgtui.replay.curve import USUAL_WINDOW, Point, choose, curve_of, window_arm, window_arms
from cgtui.replay.habits import Habits
from cgtui.replay.levers import KEEP_ALIVE, Lever
from cgtui.replay.progress import Tell, between, unheard
from cgtui.replay.results import Comparison, Saving, SessionResult
from cgtui.replay.trial import Trial
from cgtui.wire.threads import Kind

# Running the components is several times slower than reading, so it gets this much of a long history.
SAMPLE_BYTES = 40_000_000
_EFFORT_ALONE, _EFFORT_TOGETHER = 4, 2  # a byte's, against the survey's, for the progress bar
_WORTH_ITS_TRADEOFF = 0.005  # the least share of the bill for a place in the combination


class Advice(NamedTuple):
    lever: Lever
    saving: Saving
    sampled: bool = False  # its share is of a sample, and its dollars are that share of the whole


@dataclass(frozen=True, slots=True)
class Advisory:
    bill: Comparison  # of every session
    advice: list[Advice]  # the best first
    curve: list[Point]
    sizes: CompactionSizes
    tools: ToolInventory
    sampled_sessions: int


class Adviser:
    def __init__(
        self, corpus: Corpus, config: Config, as_model: str | None = None, sample_bytes: int = SAMPLE_BYTES
    ) -> None:
        self._corpus, self._sample, self._config = corpus, corpus.sample(sample_bytes), config
        habits = Habits.of(corpus, config.price_book(), as_model).on_current_model()
        self._trial = habits.trial({}, by_component=False)
        # A history may mix lifetimes, so the other one is priced against the one in use, both throughout.
        self._lifetimes = [
            (levers.ttl_lever(kind, now), levers.ttl_lever(kind, "5m" if now == "1h" else "1h"))
            for kind in (Kind.MAIN, Kind.SUBAGENT)
            if (now := habits.ttl(kind))
        ]

    def advise(self, tell: Tell = unheard) -> Advisory:
        efforts = self._corpus.size, self._sample.size * _EFFORT_ALONE, self._sample.size * _EFFORT_TOGETHER
        surveyed, tried_alone, _ = (effort / (sum(efforts) or 1) for effort in accumulate(efforts))
        bill, tools = self._survey(between(0, surveyed, tell))
        curve = curve_of(bill)
        if not bill.baseline:
            return Advisory(bill, [], curve, self._trial.sizes, tools, 0)
        window = choose(curve) or USUAL_WINDOW
        advice = [Advice(levers.window_lever(window), bill.saving(window_arm(window)))]
        advice += [Advice(KEEP_ALIVE, bill.saving(KEEP_ALIVE.name))]
        advice += [Advice(other, bill.saving(other.name, over=now.name)) for now, other in self._lifetimes]

        binds = traits_of(bill.model or "").binds_thinking
        slow = levers.component_levers(binds_thinking=binds) + levers.tool_levers(tools, self._config)
        advice += self._on_sample(slow, bill, between(surveyed, tried_alone, tell))
        advice += self._together(advice, bill, between(tried_alone, 1, tell))
        return Advisory(bill, _ranked(advice), curve, self._trial.sizes, tools, len(self._sample))

    def _survey(self, tell: Tell) -> tuple[Comparison, ToolInventory]:
        """Every session, under the levers that need no engine."""
        quick = (KEEP_ALIVE, *chain(*self._lifetimes))
        arms = window_arms() | {lever.name: lever.arm(self._config) for lever in quick}
        trial, results, tools = replace(self._trial, arms=arms), [], ToolInventory()
        for result, inventory in self._corpus.map(partial(_surveyed, trial), tell):
            results.append(result)
            absorb(tools, inventory)
        return trial.compare(results), tools

    def _together(self, advice: list[Advice], bill: Comparison, tell: Tell) -> list[Advice]:
        """The best combination, if it beats the best lever alone."""
        best = _ranked(advice)[0]
        alone, *joint = self._on_sample([best.lever, *_combinations(advice)], bill, tell)
        better = [each for each in _ranked(joint)[:1] if each.saving.money > alone.saving.money]
        # The best lever may be known exactly. A sample then has to give only what the others add to it.
        error = alone.saving.money - best.saving.money
        return [each._replace(saving=_less(each.saving, error, bill.baseline)) for each in better]

    def _on_sample(self, tried: list[Lever], bill: Comparison, tell: Tell) -> Iterator[Advice]:
        trial = replace(self._trial, arms={str(at): each.arm(self._config) for at, each in enumerate(tried)})
        found = trial.compare(self._sample.map(trial, tell))
        sampled = len(self._sample) < len(self._corpus)
        for lever, saving in zip(tried, map(found.saving, trial.arms), strict=True):
            scaled = replace(saving, money=round(saving.share * bill.baseline)) if sampled else saving
            yield Advice(lever, scaled, sampled)


def _surveyed(trial: Trial, session: Session) -> tuple[SessionResult, ToolInventory]:
    return trial(session), take_inventory(Ledger(trial.prices, session.turns).entries)


def _less(saving: Saving, error: Money, whole: Money) -> Saving:
    return replace(saving, money=saving.money - error, share=(saving.money - error) / whole)


def _ranked(advice: Iterable[Advice]) -> list[Advice]:
    return sorted(advice, key=lambda each: -each.saving.money)


def _combinations(advice: list[Advice]) -> list[Lever]:
    """The winner of each choice. A sweep can only put off a cheaper compaction, so also those without."""
    winners: dict[str, Lever] = {}
    for lever, saving, _ in _ranked(advice):
        if saving.share >= _WORTH_ITS_TRADEOFF:
            winners.setdefault(lever.choice, lever)
    groups = [list(winners.values())]
    if winners.pop(levers.SWEEPS, None):
        groups.append(list(winners.values()))
    return [levers.together(group) for group in groups if len(group) > 1]
