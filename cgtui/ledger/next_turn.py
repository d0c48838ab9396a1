"""What the main thread's next turn will cost: warm, cold, or after a `/compact`."""

from dataclasses import dataclass
from math import ceil

from cgtui.model.cache.expiry import expires_at
from cgtui.model.client import CompactionSizes
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import DOLLAR, Money
from cgtui.model.session.session import Session
from cgtui.model.wire.threads import MAIN, Thread, ThreadKind
from cgtui.model.wire.usage import single_pass

_WORTH_A_WORD = DOLLAR // 4


@dataclass(frozen=True, slots=True)
class NextTurnCost:
    """What the prompt that is known now will cost. New results and the reply come on top."""

    context: int
    expires_at: float | None
    next_turn: Money
    cold_turn: Money
    compact_now: Money  # the summary call, while the cache is warm
    cold_after_compacting: Money  # that call, then a cold return to the summary, and the re-reading
    repays_after: int | None  # warm turns; None if compacting would not shrink the context

    @property
    def worth_compacting_before_expiry(self) -> bool:
        return self.cold_turn - self.cold_after_compacting >= _WORTH_A_WORD


def next_turn_cost(session: Session, prices: PriceBook) -> NextTurnCost | None:
    """The forecast, or None until the main thread has a priced turn."""
    billed = [turn for turn in session.turns if turn.record.thread.id == MAIN and turn.record.usage]
    turns = [turn for turn in billed if turn.record.thread.kind is ThreadKind.MAIN]
    if not turns:
        return None
    record, ttl, usage = turns[-1].record, turns[-1].request.ttl, turns[-1].record.usage
    if usage is None or (rates := prices.rates(record.model, record.started, usage)) is None:
        return None
    sizes = CompactionSizes()
    smallest = min(turn.record.usage.context for turn in turns if turn.record.usage)
    context, after = usage.context + usage.output, smallest + sizes.carried
    cached = single_pass(usage).cached
    if _compacted_since(record.started or 0, session):
        context, cached = min(smallest + sizes.kept, context), min(smallest, cached)
    read, write = rates.cache_read if ttl else rates.input, rates.write(ttl)
    next_turn = cached * read + (context - cached) * write
    compact_now = next_turn + sizes.summary * rates.output
    # The tools and system stay cached, and the summary and what is read again are written.
    outlay = compact_now + sizes.carried * (write - read) + round(sizes.lookups * after) * read
    used = max(turn.record.started or 0 for turn in billed)
    return NextTurnCost(
        context,
        expires_at=expires_at(used, ttl) if ttl and used else None,
        next_turn=next_turn,
        cold_turn=context * write,
        compact_now=compact_now,
        cold_after_compacting=compact_now + after * write + round(sizes.lookups * after) * read,
        repays_after=ceil(outlay / ((context - after) * read)) if context > after and read else None,
    )


def _compacted_since(at: float, session: Session) -> bool:
    """A capture holds the summarising call, and a transcript only a mark."""
    records = (turn.record for turn in session.turns if turn.record.succeeded)
    calls = (
        record.started or 0 for record in records if record.thread == Thread(MAIN, ThreadKind.COMPACTION)
    )
    marks = (event.at for event in session.events if (event.kind, event.thread) == ("compaction", MAIN))
    return max([at, *calls, *marks]) > at
