"""What the main thread's next turn will cost: warm, cold, or after a `/compact`."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from cgtui.model.cache.expiry import expires_at
from cgtui.model.cache.models import caches_by_itself, left_cached
from cgtui.model.client import CompactionSizes
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import DOLLAR, Money
from cgtui.model.session.session import Session
from cgtui.model.trace import Step
from cgtui.model.wire.threads import MAIN, ThreadKind
from cgtui.model.wire.usage import single_pass

_WORTH_A_WORD = DOLLAR // 4


@dataclass(frozen=True, slots=True)
class NextTurnCost:
    """What the prompt that is known now will cost. New results and the reply come on top."""

    context: int
    expires_at: float | None
    next_turn: Money
    cold_turn: Money
    cold_after_compacting: Money  # a summary now, then a cold return to it, and the re-reading
    repays_after: int | None  # warm turns; None if compacting would not shrink the context
    is_automatic: bool = False  # it is cached, but for no set time

    @property
    def worth_compacting_before_expiry(self) -> bool:
        return self.cold_turn - self.cold_after_compacting >= _WORTH_A_WORD


def next_turn_cost(session: Session, prices: PriceBook) -> NextTurnCost | None:
    """The forecast, or None until the main thread has a priced turn."""
    steps = [
        Step(record.started, record.thread, record.model, record.usage, turn.request.ttl, None)
        for turn in session.turns
        if (record := turn.record).thread.id == MAIN
    ]
    compactions = [each.at for each in session.compactions() if each.thread == MAIN]
    return next_step_cost(steps, compactions, prices)


def next_step_cost(
    steps: Sequence[Step], compactions: Sequence[float], prices: PriceBook
) -> NextTurnCost | None:
    """The same, from a session's requests and the times at which its main thread compacted."""
    billed = [step for step in steps if step.thread.id == MAIN and step.usage]
    turns = [step for step in billed if step.thread.kind is ThreadKind.MAIN]
    if not turns:
        return None
    last, ttl, usage = turns[-1], turns[-1].ttl, turns[-1].usage
    if usage is None or (rates := prices.rates(last.model, last.at, usage)) is None:
        return None
    sizes = CompactionSizes()
    smallest = min(step.usage.context for step in turns if step.usage)
    context, after = usage.context + usage.output, smallest + sizes.carried
    cached, is_automatic = left_cached(last.model, single_pass(usage)), caches_by_itself(last.model)
    if max(compactions, default=0) > (last.at or 0):
        context, cached = min(smallest + sizes.kept, context), min(smallest, cached)
    read = rates.cache_read if ttl or is_automatic else rates.input
    write = rates.cache_write_5m if is_automatic and usage.cache_write else rates.write(ttl)
    next_turn = cached * read + (context - cached) * write
    compact_now = next_turn + sizes.summary * rates.output
    # The tools and system stay cached, and the summary and what is read again are written.
    outlay = compact_now + sizes.carried * (write - read) + round(sizes.lookups * after) * read
    used = max(step.at or 0 for step in billed)
    return NextTurnCost(
        context,
        expires_at=expires_at(used, ttl) if ttl and used else None,
        next_turn=next_turn,
        cold_turn=context * write,
        cold_after_compacting=compact_now + after * write + round(sizes.lookups * after) * read,
        repays_after=ceil(outlay / ((context - after) * read)) if context > after and read else None,
        is_automatic=is_automatic,
    )
