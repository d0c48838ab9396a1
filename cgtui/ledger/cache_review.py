"""All that is said of the cache, for one session or many: misses, and how well expiries were predicted.

Either mistake of the predictor is priced as one rewrite of the cached prefix. Calling a warm cache
cold makes a sweep pay for one; calling a cold cache warm passes up one that was free.
"""

from bisect import bisect_right
from collections import Counter
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from math import inf
from typing import NamedTuple

from cgtui.ledger.labels import CacheLabel
from cgtui.ledger.ledger import Entry, Ledger
from cgtui.ledger.misses import Diagnosis, Miss, ThinkingRefusal
from cgtui.model.cache.expiry import has_expired
from cgtui.model.money.rates import Money, usd
from cgtui.model.session.session import Session
from cgtui.model.wire.jsontext import Json
from cgtui.model.wire.message import TTL_SECONDS, Ttl
from cgtui.model.wire.threads import ThreadKind

MARGINS = (0, 15, 30, 60, 120, 300)  # seconds
FEWEST_CLOSE_CALLS = 5
CONTEXT_BANDS = (0, 20_000, 60_000, 150_000)  # the tokens at which each starts


class LateTurn(NamedTuple):
    """A pause that lasted longer than the cache's TTL."""

    idle: float
    ttl: Ttl
    cold: bool  # by its bill
    stake: Money

    @property
    def overdue(self) -> float:
        return self.idle - TTL_SECONDS[self.ttl]


class ConfusionCell(NamedTuple):
    """One cell of the confusion matrix: what was predicted, and what the bill showed."""

    said_cold: bool
    was_cold: bool


CELLS = tuple(ConfusionCell(said, was) for said in (False, True) for was in (False, True))


class PredictionErrors(NamedTuple):
    """A number of wrong predictions, and their cost."""

    cost: Money
    turns: int


@dataclass(slots=True)
class Calibration:
    """The record of right and wrong predictions that the cache was cold."""

    turns: Counter[ConfusionCell] = field(default_factory=Counter)
    cost: Counter[ConfusionCell] = field(default_factory=Counter)  # of the two kinds of mistake
    unjudged: int = 0  # turns with no history or clock, or whose prefix had changed
    gaps: list[LateTurn] = field(default_factory=list)

    def add(self, entry: Entry, margin: float) -> None:
        """Count one turn. If no prediction was recorded for it, one is made with `margin`."""
        record, source, idle = entry.turn.record, entry.cache.source, entry.cache.idle
        has_no_lifetime = entry.label is CacheLabel.UNCACHED or entry.cache.automatic
        if has_no_lifetime or record.thread.kind is ThreadKind.PING:
            return
        # A sweep rewrites the prefix whether or not it was cold, so its bill proves nothing.
        swept = source and record.decision.sweeps != source.sweeps
        if source is None or idle is None or swept or entry.label is CacheLabel.PREFIX_CHANGE:
            self.unjudged += 1
            return
        ttl, prediction = source.ttl or "5m", record.decision.prediction
        said = prediction.cold if prediction.ttl else has_expired(idle, ttl, margin)
        cell = ConfusionCell(said, was_cold=entry.label is CacheLabel.TTL_EXPIRY)
        stake = entry.miss_cost if cell.was_cold else source.cached * entry.premium
        self.turns[cell] += 1
        if cell.said_cold != cell.was_cold:
            self.cost[cell] += stake
        if has_expired(idle, ttl, 0):
            self.gaps.append(LateTurn(idle, ttl, cell.was_cold, stake))

    def errors_at(self, margin: float) -> PredictionErrors:
        wrong = [gap for gap in self.gaps if has_expired(gap.idle, gap.ttl, margin) != gap.cold]
        return PredictionErrors(sum(gap.stake for gap in wrong), len(wrong))

    def bands(self) -> dict[int, list[LateTurn]]:
        """For each of `MARGINS`, the gaps that are overdue by that much, and by less than the next."""
        edges = pairwise((*MARGINS, inf))
        return {int(low): [gap for gap in self.gaps if low <= gap.overdue < high] for low, high in edges}

    @property
    def close_calls(self) -> int:
        """The number of gaps whose prediction depends on the margin."""
        return sum(gap.overdue < MARGINS[-1] for gap in self.gaps)

    def supported_margin(self, present: float) -> float | None:
        """The margin whose mistakes cost least, and of equals the nearest to the present one."""
        if self.close_calls < FEWEST_CLOSE_CALLS:
            return None
        margins = (present, *MARGINS)
        return min(margins, key=lambda margin: (self.errors_at(margin), abs(margin - present)))


class TurnGroup(NamedTuple):
    """Turns of one context size that did, or did not, follow a change by cgtui."""

    band: int
    after_change: bool


@dataclass(slots=True)
class MissesAfterChanges:
    """Misses inside the TTL after turns that cgtui changed, against those after other turns.

    Turns are not changed at random, so this is observational, and it is never netted.
    """

    turns: Counter[TurnGroup] = field(default_factory=Counter)
    misses: Counter[TurnGroup] = field(default_factory=Counter)
    cost: Counter[TurnGroup] = field(default_factory=Counter)

    def add(self, source: Entry, entry: Entry) -> None:
        usage, before = entry.turn.record.usage, source.turn.record.decision
        # A sweep's own rewrite is known to be ours, and is charged as overhead.
        if usage is None or entry.label is CacheLabel.TTL_EXPIRY or entry.rewrite_cost:
            return
        changed = any(tally.first for tally in before.removed.values())
        changed |= bool(before.sweep and not before.sweep.gate)
        group = TurnGroup(CONTEXT_BANDS[bisect_right(CONTEXT_BANDS, usage.context) - 1], changed)
        self.turns[group] += 1
        self.misses[group] += entry.label.is_miss
        self.cost[group] += entry.miss_cost

    def excess(self, band: int) -> Money | None:
        """What misses after a change cost beyond the other turns' average; None without both kinds."""
        changed, others = TurnGroup(band, True), TurnGroup(band, False)
        if not (self.turns[changed] and self.turns[others]):
            return None
        return self.cost[changed] - self.turns[changed] * self.cost[others] // self.turns[others]


@dataclass(slots=True)
class CacheReview:
    """The cache's figures for one session, or summed over many."""

    calibration: Calibration = field(default_factory=Calibration)
    misses: list[Miss] = field(default_factory=list)
    refusals: list[ThinkingRefusal] = field(default_factory=list)
    aftermath: MissesAfterChanges = field(default_factory=MissesAfterChanges)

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


def _finding_json(item: Miss | ThinkingRefusal) -> Json:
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


def _band_json(aftermath: MissesAfterChanges, band: int) -> Json:
    groups = {"after_change": TurnGroup(band, True), "otherwise": TurnGroup(band, False)}
    counts = {
        name: {"turns": aftermath.turns[g], "misses": aftermath.misses[g]} for name, g in groups.items()
    }
    excess = aftermath.excess(band)
    return {
        "from_tokens": band,
        **counts,
        "observational_excess_usd": None if excess is None else usd(excess),
    }
