"""A client's own totals of what it was billed. They include calls that its transcript has no row for."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

from msgspec import Struct

from cgtui.model.money.prices import plain_name
from cgtui.model.wire.usage import TIERS, BilledUsage, Usage

Counts = Counter[tuple[str, str]]  # by model, and by one of `FIELDS`
FIELDS = ("input", "cache_read", "cache_write", "cache_write_1h", "output", "web_searches")


class Tally(Struct, frozen=True, array_like=True):
    """The client's running totals at one moment. It is stored in the archive."""

    since: float  # when the client began to count; a resume or a fork goes on with the same count
    items: tuple[tuple[tuple[str, str], int], ...]  # of `counts`
    until: float | None = None  # when the conversation went on; None if nothing follows the totals

    @property
    def counts(self) -> Counts:
        return Counter(dict(self.items))


def counts_of(bills: Iterable[BilledUsage]) -> Counts:
    counts: Counts = Counter()
    for model, usage in bills:
        for step in (usage, *usage.extra_steps) if usage else ():
            for field in FIELDS:
                counts[plain_name(step.model or model), field] += getattr(step, field)
    return +counts


def usage_of(counts: Counts, model: str, *, writes_last_an_hour: bool = False) -> Usage | None:
    """One model's tokens as an extra step, or None if it has none."""
    written = counts[model, "cache_write"]
    for_an_hour = written if writes_last_an_hour else min(counts[model, "cache_write_1h"], written)
    step = Usage(
        input=counts[model, "input"],
        cache_read=counts[model, "cache_read"],
        cache_write_5m=written - for_an_hour,
        cache_write_1h=for_an_hour,
        output=counts[model, "output"],
        last_step_prompt=1,  # a sum of prompts is not one long prompt, which could have a higher price
    )
    return step if any(getattr(step, tier) for tier in TIERS) else None


class Billed(NamedTuple):
    """A request that the client was billed for."""

    at: float | None
    model: str
    usage: Usage | None
    copied: bool = False  # from an earlier session


def unlogged_calls(
    tallies: Sequence[Tally], inherited: Sequence[Tally], requests: Sequence[Billed]
) -> Iterator[Billed]:
    """What a session's tallies count beyond its requests, as one call for each model and tally.

    `inherited` are the tallies of earlier sessions with the same `since`, one of which a fork started from.
    """
    for since in dict.fromkeys(tally.since for tally in tallies):
        earlier = [tally.counts for tally in inherited if tally.since == since]
        own = [tally for tally in tallies if tally.since == since and tally.counts not in earlier]
        counted = [each for each in requests if (each.at or 0) >= since and not (each.copied and earlier)]
        if not (extras := list(_beyond_requests(own, counted))):
            continue
        reported: Counts = Counter()
        if earlier:
            first = extras[0][1]
            reported = max((each for each in earlier if each <= first), key=Counter.total, default=first)
        for position, (at, _) in enumerate(extras):
            # A tally can count a request whose rows come after it. The later tallies show that.
            new = reduce(and_, (extra for _, extra in extras[position:])) - reported
            reported = reported + new
            for model in sorted({model for model, _ in new}):
                steps = tuple(filter(None, [usage_of(new, model)]))
                yield Billed(
                    at or since, model, Usage(web_searches=new[model, "web_searches"], extra_steps=steps)
                )


def _beyond_requests(tallies: list[Tally], requests: list[Billed]) -> Iterator[tuple[float, Counts]]:
    """For each tally, the time of the last request that it covers, and what it counts beyond those."""
    waiting, at = sorted(requests, key=lambda each: -(each.at or 0)), 0.0
    logged: Counts = Counter()
    for tally in tallies:
        covered = []
        while waiting and (tally.until is None or (waiting[-1].at or 0) < tally.until):
            covered.append(waiting.pop())
        logged += counts_of(BilledUsage(each.model, each.usage) for each in covered)
        at = covered[-1].at or at if covered else at
        # A gateway can rename a model, and then every request would look unlogged.
        if {model for model, _ in logged} <= {model for model, _ in tally.counts}:
            yield at, tally.counts - logged
