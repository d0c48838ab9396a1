"""A session's entries, and running totals of what it cost and saved."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from cgtui.analysis.accounts import Account
from cgtui.analysis.entries import Bookkeeper, Entry
from cgtui.analysis.labels import Label
from cgtui.analysis.shadow import LeverAccount
from cgtui.engine.record import Result
from cgtui.engine.session import Turn
from cgtui.money.prices import PriceBook
from cgtui.money.rates import Money
from cgtui.wire.usage import TIERS


@dataclass(slots=True)
class Totals:
    """The sum of any entries, of one session or of many."""

    requests: int = 0
    failed: int = 0
    unbilled: int = 0  # requests whose usage is unknown
    incomplete: int = 0  # requests whose output is a lower bound
    usage: Counter[str] = field(default_factory=Counter)  # tokens by tier
    bill: Counter[str] = field(default_factory=Counter)  # money by tier, and "web_search"
    unpriced: set[str] = field(default_factory=set)
    labels: Counter[Label] = field(default_factory=Counter)
    miss_cost: Counter[Label] = field(default_factory=Counter)
    components: defaultdict[str, Account] = field(default_factory=lambda: defaultdict(Account))
    levers: defaultdict[str, LeverAccount] = field(default_factory=lambda: defaultdict(LeverAccount))
    # The parts of `spend` and `net` that fell on a subscription, and so are API-equivalent.
    equivalent_spend: Money = 0
    equivalent_net: Money = 0

    def add(self, entry: Entry) -> None:
        record = entry.turn.record
        self.requests += 1
        self.failed += not record.succeeded
        self.unbilled += record.usage is None and record.status < 400  # a refusal is known to be free
        if record.usage:
            self.incomplete += record.usage.incomplete
            self.labels[entry.label] += 1
            self.miss_cost[entry.label] += entry.miss_cost
            for tier in TIERS:
                self.usage[tier] += record.usage.total(tier)
        self.bill.update(entry.bill)
        self.unpriced |= entry.unpriced
        for name, account in entry.components.items():
            self.components[name].add(account)
        for name, lever in entry.levers.items():
            self.levers[name].add(lever)
        if record.subscription:
            self.equivalent_spend += sum(entry.bill.values())
            self.equivalent_net += entry.saved - entry.overhead

    @property
    def spend(self) -> Money:
        """What the provider billed, with cgtui's overhead but without its own model calls."""
        return self.bill.total()

    @property
    def overall(self) -> Account:
        """The sum of all components' accounts."""
        overall = Account()
        for account in self.components.values():
            overall.add(account)
        return overall

    @property
    def levers_net(self) -> Money:
        """What the levers saved by the shadow bill, which assumes that the agent did the same work."""
        return sum(account.net for account in self.levers.values())

    @property
    def total_net(self) -> Money:
        return self.overall.net + self.levers_net

    @property
    def total_share(self) -> float:
        """`total_net`, as a share of what the session would have cost without cgtui."""
        without = self.spend + self.overall.llm + self.total_net
        return self.total_net / without if without > 0 else 0.0

    @property
    def net_share(self) -> float:
        """The net saving, as a share of what the untouched traffic would have cost."""
        overall = self.overall
        untouched = self.spend + overall.saved - overall.overhead
        return overall.net / untouched if untouched else 0.0


@dataclass(slots=True)
class SweepAccount:
    """What one sweep cost, and what it has saved so far."""

    position: int  # of the turn that made it
    trigger: str
    tokens: int
    cost: Money  # its rewrite of a warm cache, and its model calls
    saved: Money = 0
    turns: int = 0  # that it has applied to
    paid_at: int | None = None  # the position of the turn that repaid it


class Ledger:
    """One session's entries and totals. Turns must be added in order."""

    def __init__(self, prices: PriceBook, turns: Iterable[Turn] = ()) -> None:
        self.prices = prices
        self.entries: list[Entry] = []
        self.totals = Totals()
        self.sweeps: dict[str, SweepAccount] = {}  # by their names in `Decision.sweeps`
        self._bookkeeper = Bookkeeper()
        for turn in turns:
            self.add(turn)

    def add(self, turn: Turn) -> Entry:
        entry = self._bookkeeper.enter(turn, len(self.entries), self.prices)
        self.entries.append(entry)
        self.totals.add(entry)
        self._follow_sweeps(entry)
        return entry

    def source_of(self, entry: Entry) -> Entry | None:
        """The entry of the turn that this one should have read from."""
        return None if entry.source is None else self.entries[entry.source]

    def _follow_sweeps(self, entry: Entry) -> None:
        record = entry.turn.record
        decision, sweep = record.decision, record.decision.sweep
        if sweep and not sweep.gate and decision.sweeps:
            steps = [step for trail in sweep.trails for step in trail.steps if step.result is Result.ACTED]
            keys = {trail.form.key for trail in sweep.trails}
            calls = sum(call.cost for call in decision.calls if call.candidate in keys)
            tokens = sum(step.removed for step in steps)
            self.sweeps[decision.sweeps[-1]] = SweepAccount(entry.position, sweep.trigger, tokens, calls)
        if decision.sweeps and (newest := self.sweeps.get(decision.sweeps[-1])):
            newest.cost += entry.rewrite_cost
        if entry.saved:
            for account in filter(None, map(self.sweeps.get, decision.sweeps)):
                account.turns += 1
                account.saved += account.tokens * entry.rate(entry.replay_tier)
                if account.paid_at is None and account.saved >= account.cost:
                    account.paid_at = entry.position
