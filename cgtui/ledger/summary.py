"""Everything that a report says of a session, small enough to keep and to add to another's."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from cgtui.ledger.accounts import absorb
from cgtui.ledger.anatomy import RESULTS, Anatomy, dissect
from cgtui.ledger.ledger import Entry, Ledger, SweepAccount, Totals
from cgtui.ledger.tools import ToolInventory, take_inventory
from cgtui.model.money.rates import Money
from cgtui.model.session.record import UNMATCHED_GATE, Outcome, Result, TokenCount
from cgtui.model.session.session import Session, Turn
from cgtui.model.wire.threads import ThreadKind, side_purpose

# Where each band starts. Real sessions crowd into the last few percent.
FROZEN_BANDS = (0, 1, 25, 50, 75, 90, 95, 98, 99)
_COSTLIEST = 10


@dataclass(slots=True)
class Subtotal:
    """A number of turns or results, their tokens, and what they cost."""

    count: int = 0
    tokens: int = 0
    cost: Money = 0

    def add(self, tokens: int, cost: Money) -> None:
        self.count += 1
        self.tokens += tokens
        self.cost += cost


def costliest_first(lines: Mapping[str, Subtotal]) -> list[tuple[str, Subtotal]]:
    return sorted(lines.items(), key=lambda pair: (-pair[1].cost, -pair[1].tokens))


@dataclass(slots=True)
class Valuation:
    """The same removed tokens, valued each way."""

    gross_tokens: int = 0
    unique_tokens: int = 0
    gross_at_fresh: Money = 0
    unique_at_fresh: Money = 0
    at_billed_tier: Money = 0

    def add(self, entry: Entry, tally: TokenCount) -> None:
        self.gross_tokens += tally.total
        self.unique_tokens += tally.first
        self.gross_at_fresh += tally.total * entry.rate("input")
        self.unique_at_fresh += tally.first * entry.rate("input")
        self.at_billed_tier += entry.worth(tally).of().money

    @property
    def inflation(self) -> float | None:
        """How many times too large the saving looks with every removed token at the fresh rate."""
        return self.gross_at_fresh / self.at_billed_tier if self.at_billed_tier else None


class CostlyBlock(NamedTuple):
    """One of the content blocks that cost most."""

    cost: Money
    kind: str
    about: str
    tokens: int
    turns: int
    session: str
    position: int  # of the first turn that held it


def _lines() -> defaultdict[str, Subtotal]:
    return defaultdict(Subtotal)


@dataclass(slots=True)
class Summary:
    """A report's figures for one session, or summed over many."""

    sessions: int = 0
    imported: int = 0  # sessions that cgtui did not record
    simulated: int = 0
    skipped_lines: int = 0
    skipped_files: int = 0  # in a folder, which could not be read as sessions
    asked: Money = 0  # for programs asked for by hand, which belong to no turn
    totals: Totals = field(default_factory=Totals)
    models: defaultdict[str, Subtotal] = field(default_factory=_lines)
    side_calls: defaultdict[str, Subtotal] = field(default_factory=_lines)  # by purpose
    removed: Valuation = field(default_factory=Valuation)
    would_remove: Valuation = field(default_factory=Valuation)
    whole_bill: Money = 0  # what `removed` is worth by replay; the layer that can replay fills it in
    saved_nothing: defaultdict[str, Subtotal] = field(default_factory=_lines)  # turns, by outcome
    frozen_shares: Counter[int] = field(default_factory=Counter)  # turns, by `FROZEN_BANDS`
    kinds: Counter[str] = field(default_factory=Counter)  # the spend, by what the tokens were
    results: defaultdict[str, Subtotal] = field(default_factory=_lines)  # by tool and command
    unmatched: defaultdict[str, Subtotal] = field(default_factory=_lines)  # results, by command
    costliest: list[CostlyBlock] = field(default_factory=list)
    sweeps: list[SweepAccount] = field(default_factory=list)
    tools: ToolInventory = field(default_factory=ToolInventory)

    def add(self, other: "Summary") -> None:
        absorb(self, other)
        self.costliest = sorted(self.costliest, reverse=True)[:_COSTLIEST]


def summarise(session: Session, ledger: Ledger) -> Summary:
    entries = list(ledger.entries)
    summary = Summary(
        sessions=1,
        imported=int(session.is_imported),
        simulated=int(session.simulated),
        skipped_lines=session.skipped_lines,
        totals=ledger.totals,
        sweeps=list(ledger.sweeps.values()),
        tools=take_inventory(entries),
    )
    unmatched: dict[str, str] = {}
    for entry in entries:
        _add_turn(summary, entry)
        for trail in entry.turn.record.decision.trails:
            for step in trail.steps:
                if step.result is Result.DECLINED and step.gate == UNMATCHED_GATE and step.detail:
                    unmatched[trail.form.key] = step.detail
    if summary.imported:
        summary.saved_nothing.pop(Outcome.UNINSPECTED, None)
    _add_blocks(summary, dissect(entries), unmatched, session.id)
    return summary


def regions(turn: Turn) -> tuple[int, int]:
    """A turn's frozen and attempted tokens. If cgtui never saw it, the last reply divides them."""
    request, decision = turn.request, turn.record.decision
    if decision.frozen_tokens or decision.attempted_tokens:
        return decision.frozen_tokens, decision.attempted_tokens
    frozen = (request.head_size + request.history.answered.size).at(request.family)
    return frozen, request.tokens - frozen


def _add_turn(summary: Summary, entry: Entry) -> None:
    record = entry.turn.record
    decision = record.decision
    prompt, spend = record.usage.prompt if record.usage else 0, entry.spend or 0
    summary.models[record.model].add(prompt, sum(entry.bill.values()))
    if record.thread.kind is ThreadKind.SIDE:
        summary.side_calls[side_purpose(entry.turn.request)].add(prompt, spend)
    if record.thread.kind is ThreadKind.PING:
        return
    if not record.succeeded:
        summary.saved_nothing[Outcome.FAILED].add(prompt, spend)
        return
    if not any(account.savings.parts for account in entry.components.values()):
        summary.saved_nothing[decision.outcome].add(prompt, spend)
    for name, account in entry.components.items():
        if account.savings.parts and name in decision.removed:
            summary.removed.add(entry, decision.removed[name])
        if account.would.parts:
            summary.would_remove.add(entry, decision.would_remove[name])
    frozen, attempted = regions(entry.turn)
    if frozen or attempted:
        band = bisect_right(FROZEN_BANDS, 100 * frozen / (frozen + attempted)) - 1
        summary.frozen_shares[FROZEN_BANDS[band]] += 1


def _add_blocks(summary: Summary, anatomy: Anatomy, unmatched: dict[str, str], session: str) -> None:
    summary.kinds = +anatomy.kinds
    for life in anatomy.lives:
        if life.kind == RESULTS:
            summary.results[life.source].add(life.tokens, life.cost)
        if life.block.result and (command := unmatched.get(life.block.result.key)):
            summary.unmatched[command].add(life.tokens, life.cost)
    summary.costliest = [
        CostlyBlock(life.cost, life.kind, life.about, life.tokens, life.turns, session, life.position)
        for life in anatomy.lives[:_COSTLIEST]
    ]
