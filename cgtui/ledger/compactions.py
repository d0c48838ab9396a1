"""Each real compaction's own bill: its price, the files that were read again, and when it paid back."""

from dataclasses import dataclass, field, replace

from msgspec import structs

from cgtui.ledger.labels import CacheLabel
from cgtui.ledger.ledger import Entry
from cgtui.ledger.shadow import Shadow
from cgtui.ledger.traffic import REREADING_STEPS, PricedStep, Traffic
from cgtui.model.client import ClientSetup
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money
from cgtui.model.session.levers import Effect, LeverDecision
from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Session, Turn
from cgtui.model.session.tracing import Tracer, named_results
from cgtui.model.wire.threads import ThreadKind

_CALL = LeverDecision(lever="the call", effect=Effect(compact=True))  # marks one that a shadow can leave out
_NEVER_COMPACTS = ClientSetup(window=2**31, idle_tokens=2**31)


@dataclass(slots=True)
class CompactionBill:
    """What one compaction cost and saved, against the thread going on without it until its next one."""

    call: Money  # the summarising call
    is_estimate: bool  # that call's bill was not logged
    seconds: float  # that the call took; 0 if unknown
    rewrite: Money = 0  # writing the summary to the cache
    rereading: Money = 0
    files: list[str] = field(default_factory=list)  # that the agent had read before, and read again
    net: Money = 0
    turns: int = 0  # of its thread since
    paid_at: int | None = None  # the position of the turn from which `net` has not been negative

    @property
    def price(self) -> Money:
        return self.call + self.rewrite + max(self.rereading, 0)


@dataclass(slots=True)
class _Running:
    bill: CompactionBill
    shadow: Shadow
    files: set[str]  # that the thread had read, and has not yet read again


class CompactionBills:
    """The bills of one session, which may grow. They are worked out only once one is asked for."""

    def __init__(self, session: Session, prices: PriceBook) -> None:
        self._session = session
        self._bills: dict[int, CompactionBill] = {}  # by the position of the first turn after each
        self._tracer, self._traffic = Tracer(), Traffic(prices)
        self._real = Shadow(self._traffic)
        self._running: dict[str, _Running] = {}  # by thread
        self._latest: dict[str, Turn] = {}  # by thread
        self._count = 0

    def before(self, entry: Entry) -> CompactionBill | None:
        """The bill of the compaction that came just before a turn."""
        if entry.position and entry.label is not CacheLabel.HIT:
            self._catch_up()
        return self._bills.get(entry.position)

    def _catch_up(self) -> None:
        turns = self._session.turns
        if self._count == len(turns) or not (compactions := self._session.compactions()):
            return
        unlogged = [each for each in compactions if each.call is None]
        for position, turn in enumerate(turns[self._count :], self._count):
            record, before = turn.record, self._latest.get(turn.record.thread.id)
            if before and record.thread.kind.advances:
                since, until = before.record.started or 0, record.started or 0
                for each in unlogged:
                    if each.thread == record.thread.id and since < each.at <= until:
                        self._add(_unlogged_call(before, each.at), position)
            self._add(turn, position)
        self._count = len(turns)

    def _add(self, turn: Turn, position: int) -> None:
        record, thread = turn.record, turn.record.thread
        is_call = thread.kind is ThreadKind.COMPACTION and record.succeeded
        if is_call:
            others = (each for each in record.decision.levers if not (each.effect and each.effect.compact))
            decision = structs.replace(record.decision, levers=(*others, _CALL))
            turn = replace(turn, record=structs.replace(record, decision=decision))
        if (traced := self._tracer.step(turn)) is None:
            return
        step = self._traffic.add(traced)
        if is_call:
            shadow = self._real.fork()
            shadow.without, shadow.client = (_CALL.lever,), _NEVER_COMPACTS
            files = {each.name for each in named_results(turn.request.history) if each.is_file}
            bill = CompactionBill(step.cost, record.usage is None, record.seconds)
            self._running[thread.id] = _Running(bill, shadow, files)
        self._real.bill(step)
        if running := self._running.get(thread.id):
            running.bill.net += running.shadow.bill(step) - step.cost
            if thread.kind.advances:
                self._follow(running, step, turn, position)
        if thread.kind.advances:
            self._latest[thread.id] = turn

    def _follow(self, running: _Running, step: PricedStep, turn: Turn, position: int) -> None:
        bill, rates = running.bill, step.rates
        if rates is None:
            return
        write = rates.write(step.step.ttl)
        if not bill.turns:
            self._bills[position] = bill
            bill.rewrite = step.usage.cache_write * (write - rates.cache_read)
        bill.turns += 1
        lookups = 1 if step.step.only_reread else step.lookups
        bill.rereading += step.reread * write + round(lookups * step.usage.cache_read * rates.cache_read)
        if bill.turns <= REREADING_STEPS:
            new = named_results(turn.request.history, newest=True)
            bill.files += dict.fromkeys(each.name for each in new if each.name in running.files)
            running.files.difference_update(bill.files)
        bill.paid_at = None if bill.net < 0 else position if bill.paid_at is None else bill.paid_at


def _unlogged_call(before: Turn, at: float) -> Turn:
    thread = structs.replace(before.record.thread, kind=ThreadKind.COMPACTION)
    return Turn(TurnRecord(uid="", thread=thread, model=before.record.model, started=at), before.request)
