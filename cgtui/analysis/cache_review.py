"""The cache section of a report: misses, refused thinking and the predictor's record."""

from bisect import bisect_right
from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from cgtui.analysis.calibration import CELLS, MARGINS, Calibration
from cgtui.analysis.entries import Entry
from cgtui.analysis.labels import Label
from cgtui.analysis.ledger import Ledger
from cgtui.analysis.misses import Diagnosis, Miss, Refusal
from cgtui.engine.session import Session
from cgtui.money.rates import Money, usd
from cgtui.wire.jsontext import Json

CONTEXT_BANDS = (0, 20_000, 60_000, 150_000)  # the tokens at which each starts


class Group(NamedTuple):
    """Turns of one context size that did, or did not, follow a change by cgtui."""

    band: int
    after_change: bool


@dataclass(slots=True)
class Aftermath:
    """Misses inside the TTL after turns that cgtui changed, against those after other turns.

    Turns are not changed at random, so this is observational, and it is never netted.
    """

    turns: Counter[Group] = field(default_factory=Counter)
    misses: Counter[Group] = field(default_factory=Counter)
    cost: Counter[Group] = field(default_factory=Counter)

    def add(self, source: Entry, entry: Entry) -> None:
        usage, before = entry.turn.record.usage, source.turn.record.decision
        # A sweep's own rewrite is known to be ours, and is charged as overhead.
        if usage is None or entry.label is Label.TTL_EXPIRY or entry.rewrite_cost:
            return
        changed = any(tally.first for tally in before.removed.values())
        changed |= bool(before.sweep and not before.sweep.gate)
        group = Group(CONTEXT_BANDS[bisect_right(CONTEXT_BANDS, usage.context) - 1], changed)
        self.turns[group] += 1
        self.misses[group] += entry.label.is_miss
        self.cost[group] += entry.miss_cost

    def excess(self, band: int) -> Money | None:
        """What misses after a change cost beyond the other turns' average; None without both kinds."""
        changed, others = Group(band, True), Group(band, False)
        if not (self.turns[changed] and self.turns[others]):
            return None
        return self.cost[changed] - self.turns[changed] * self.cost[others] // self.turns[others]


@dataclass(slots=True)
class CacheReview:
    """The cache's figures for one session, or summed over many."""

    calibration: Calibration = field(default_factory=Calibration)
    misses: list[Miss] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    aftermath: Aftermath = field(default_factory=Aftermath)

    @classmethod
    def of(cls, session: Session, ledger: Ledger, margin: float) -> "CacheReview":
        diagnosis = Diagnosis(session, ledger)
        review = cls(refusals=list(diagnosis.refusals()))
        for entry in ledger.entries:
            review.calibration.add(entry, margin)
            if source := ledger.source_of(entry):
                review.aftermath.add(source, entry)
            if miss := diagnosis.miss(entry):
                review.misses.append(miss)
        return review

    def as_json(self, margin: float) -> Json:
        """The review's fields in `report --json`. Scripts depend on the names: add, but never rename."""
        return {
            "misses": [_miss_json(miss) for miss in self.misses],
            "thinking_refusals": [_finding_json(each) | {"error": each.error} for each in self.refusals],
            "predictor": _predictor_json(self.calibration, margin),
            "misses_after_changes": [_band_json(self.aftermath, band) for band in CONTEXT_BANDS],
        }


def _finding_json(item: Miss | Refusal) -> Json:
    turn = None if item.position is None else item.position + 1
    return {"session": item.session, "turn": turn, **asdict(item.finding)}


def _miss_json(miss: Miss) -> Json:
    cost = None if miss.cost is None else usd(miss.cost)
    figures = {
        "idle_seconds": miss.idle,
        "read_tokens": miss.read,
        "rewritten_tokens": miss.tokens,
        "extra_usd": cost,
    }
    return _finding_json(miss) | {"should_have_read_turn": miss.source + 1} | figures


def _predictor_json(calibration: Calibration, margin: float) -> Json:
    errors = {each: calibration.errors_at(each) for each in MARGINS}
    return {
        "margin_seconds": margin,
        "supported_margin_seconds": calibration.supported_margin(margin),
        "unjudged_turns": calibration.unjudged,
        "confusion": [
            cell._asdict() | {"turns": calibration.turns[cell], "usd": usd(calibration.cost[cell])}
            for cell in CELLS
        ],
        "margins": [
            {"seconds": at, "errors": count, "usd": usd(cost)} for at, (cost, count) in errors.items()
        ],
    }


def _band_json(aftermath: Aftermath, band: int) -> Json:
    groups = {"after_change": Group(band, True), "otherwise": Group(band, False)}
    counts = {
        name: {"turns": aftermath.turns[g], "misses": aftermath.misses[g]} for name, g in groups.items()
    }
    excess = aftermath.excess(band)
    return {
        "from_tokens": band,
        **counts,
        "observational_excess_usd": None if excess is None else usd(excess),
    }
