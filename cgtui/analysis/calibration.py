"""A check of cold-cache predictions against the bill, and the margin that would have erred least.

Either mistake is priced as one rewrite of the cached prefix. Calling a warm cache cold makes a
sweep pay for one; calling a cold cache warm passes up one that was free.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf
from typing import NamedTuple

from cgtui.analysis.entries import Entry
from cgtui.analysis.labels import Label
from cgtui.cache.expiry import has_expired
from cgtui.money.rates import Money
from cgtui.wire.message import TTL_SECONDS, Ttl
from cgtui.wire.threads import Kind

MARGINS = (0, 15, 30, 60, 120, 300)  # seconds
FEWEST_CLOSE_CALLS = 5


class Gap(NamedTuple):
    """A pause that lasted longer than the cache's TTL."""

    idle: float
    ttl: Ttl
    cold: bool  # by its bill
    stake: Money

    @property
    def overdue(self) -> float:
        return self.idle - TTL_SECONDS[self.ttl]


class Cell(NamedTuple):
    """One cell of the confusion matrix: what was predicted, and what the bill showed."""

    said_cold: bool
    was_cold: bool


CELLS = tuple(Cell(said, was) for said in (False, True) for was in (False, True))


class Errors(NamedTuple):
    """A number of wrong predictions, and their cost."""

    cost: Money
    turns: int


@dataclass(slots=True)
class Calibration:
    """The record of right and wrong predictions that the cache was cold."""

    turns: Counter[Cell] = field(default_factory=Counter)
    cost: Counter[Cell] = field(default_factory=Counter)  # of the two kinds of mistake
    unjudged: int = 0  # turns with no history or clock, or whose prefix had changed
    gaps: list[Gap] = field(default_factory=list)

    def add(self, entry: Entry, margin: float) -> None:
        """Count one turn. If no prediction was recorded for it, one is made with `margin`."""
        record, source, idle = entry.turn.record, entry.cache.source, entry.cache.idle
        if entry.label is Label.UNCACHED or record.thread.kind is Kind.PING:
            return
        # A sweep rewrites the prefix whether or not it was cold, so its bill proves nothing.
        swept = source and record.decision.sweeps != source.sweeps
        if source is None or idle is None or swept or entry.label is Label.PREFIX_CHANGE:
            self.unjudged += 1
            return
        ttl, prediction = source.ttl or "5m", record.decision.prediction
        said = prediction.cold if prediction.ttl else has_expired(idle, ttl, margin)
        cell = Cell(said, was_cold=entry.label is Label.TTL_EXPIRY)
        stake = entry.miss_cost if cell.was_cold else source.cached * entry.premium
        self.turns[cell] += 1
        if cell.said_cold != cell.was_cold:
            self.cost[cell] += stake
        if has_expired(idle, ttl, 0):
            self.gaps.append(Gap(idle, ttl, cell.was_cold, stake))

    def errors_at(self, margin: float) -> Errors:
        wrong = [gap for gap in self.gaps if has_expired(gap.idle, gap.ttl, margin) != gap.cold]
        return Errors(sum(gap.stake for gap in wrong), len(wrong))

    def bands(self) -> dict[int, list[Gap]]:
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
