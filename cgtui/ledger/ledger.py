"""A session's ledger: one entry for each turn, and running totals of what it cost and saved.

A removed token is worth what the untouched request would have paid for it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from cgtui.ledger.accounts import Account, Savings, activity, share_out
from cgtui.ledger.labels import CacheFootprint, CacheLabel, CacheLabeller, CacheReading
from cgtui.ledger.shadow import PINGS, LeverAccount, ShadowBill, lever_accounts
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money, Rates
from cgtui.model.session.record import Result, TokenCount
from cgtui.model.session.session import Turn
from cgtui.model.session.tracing import split_gain
from cgtui.model.wire.threads import ThreadKind
from cgtui.model.wire.usage import TIERS

SWEEP = "sweep"  # the account of a rewrite that no component caused
_UNPRICED = Rates(0, 0, 0, 0, 0)  # its tokens are still counted


@dataclass(frozen=True, slots=True)
class Entry:
    """One turn in the ledger: its bill, its cache label and each component's account."""

    position: int  # in its session, from 0; screens show it plus 1
    turn: Turn
    cache: CacheReading
    rates: Rates | None  # None for an unpriced model
    bill: dict[str, Money]  # by tier, and "web_search"
    unpriced: set[str]  # models that the bill leaves out
    components: dict[str, Account]
    levers: dict[str, LeverAccount]  # those that the shadow bill credits

    @property
    def label(self) -> CacheLabel:
        return self.cache.label

    @property
    def source(self) -> int | None:
        """The position of the turn that it should have read from."""
        return self.cache.source.position if self.cache.source else None

    @property
    def spend(self) -> Money | None:
        """The turn's cost, or None if its model is unpriced or its usage unknown."""
        return sum(self.bill.values()) if self.rates and self.bill else None

    @property
    def saved(self) -> Money:
        return sum(account.saved for account in self.components.values())

    @property
    def would_save(self) -> Money:
        return sum(account.would_save for account in self.components.values())

    @property
    def llm(self) -> Money:
        return sum(account.llm for account in self.components.values())

    @property
    def overhead(self) -> Money:
        return sum(account.overhead for account in self.components.values())

    @property
    def net(self) -> Money:
        return self.saved - self.llm - self.overhead

    @property
    def total_net(self) -> Money:
        return self.net + sum(account.net for account in self.levers.values())

    @property
    def first_tier(self) -> str:
        """The tier of a token that no earlier request held."""
        return f"cache_write_{self.cache.ttl}" if self.cache.ttl else "input"

    @property
    def replay_tier(self) -> str:
        """The tier of a message token that an earlier request already held."""
        is_read = self.cache.warm and (self.cache.ttl or self.cache.automatic)
        return "cache_read" if is_read else self.first_tier

    @property
    def miss_cost(self) -> Money:
        """What a miss cost beyond a hit."""
        return self.cache.lost * self.premium if self.label.is_miss else 0

    @property
    def rewrite_cost(self) -> Money:
        """What a sweep made it pay, beyond a read, for writing a warm cache anew."""
        request, record, source = self.turn.request, self.turn.record, self.cache.source
        if not (source and record.usage and self.cache.ours and record.decision.sweeps != source.sweeps):
            return 0
        new = request.history.size.at(request.family) - source.message_tokens
        new -= sum(tally.first for tally in record.decision.removed.values())
        return max(0, min(self.cache.lost, record.usage.cache_write - max(0, new))) * self.premium

    @property
    def premium(self) -> Money:
        """What writing a token costs beyond reading it."""
        return self.rate(self.first_tier) - self.rate("cache_read")

    def rate(self, tier: str) -> Money:
        rate: Money = getattr(self.rates or _UNPRICED, tier)
        return rate

    def worth(self, tally: TokenCount) -> Savings:
        first = min(tally.first, tally.total)
        replayed = tally.total - first
        savings = Savings()
        savings.credit(self.first_tier, True, first, first * self.rate(self.first_tier))
        savings.credit(self.replay_tier, False, replayed, replayed * self.rate(self.replay_tier))
        return savings


class Bookkeeper:
    """Makes the entries of one session's turns, in order. It remembers the last `memory` of them."""

    def __init__(self, memory: int = 10_000, *, lazy: bool = False) -> None:
        self._labeller, self._shadow = CacheLabeller(memory), ShadowBill(memory, lazy)

    def enter(self, turn: Turn, position: int, prices: PriceBook) -> Entry:
        record, usage = turn.record, turn.record.usage
        cache, rates = self._labeller.read(turn, position), prices.rates(record.model, record.started, usage)
        is_ping = record.thread.kind is ThreadKind.PING
        accounts = defaultdict(Account) if is_ping else activity(record.decision)
        saved = self._shadow.credit(turn, prices)
        by_pings = saved.pop(PINGS, 0)
        entry = Entry(
            position,
            turn,
            cache,
            rates,
            bill=prices.itemise(record.model, usage, record.started) if usage else {},
            unpriced=prices.unpriced(record.model, usage) if usage else set(),
            components=accounts,
            levers=lever_accounts(record.decision.levers, saved),
        )
        if is_ping:
            accounts[PINGS].runs["ran"] = 1
        elif usage:
            _charge(entry)
            if record.succeeded:
                _credit(entry)
        _book(entry, PINGS, by_pings)
        accounts.default_factory = None
        return entry


def _credit(entry: Entry) -> None:
    decision, accounts = entry.turn.record.decision, entry.components
    for name, tally in decision.removed.items():
        accounts[name].savings = entry.worth(tally)
    for name, tally in decision.would_remove.items():
        accounts[name].would = entry.worth(tally)
    if decision.split:
        _book(entry, decision.split.component, split_gain(entry.turn) * entry.premium)


def _book(entry: Entry, name: str, saved: Money) -> None:
    """Enter a saving or a cost that comes with no removed tokens."""
    if saved > 0:
        entry.components[name].savings.credit(entry.first_tier, True, 0, saved)
    elif saved:
        entry.components[name].overhead -= saved


def _charge(entry: Entry) -> None:
    for name, tally in entry.turn.record.decision.read_back.items():
        entry.components[name].overhead += entry.worth(tally).of().money
    if entry.cache.source and entry.rewrite_cost:
        culprits = _swept(entry, entry.cache.source) or {SWEEP: 1}
        for name, share in share_out(entry.rewrite_cost, culprits).items():
            entry.components[name].overhead += share


def _swept(entry: Entry, source: CacheFootprint) -> dict[str, int]:
    """By component, the tokens that the source still held and this turn does not."""
    swept = {
        name: tally.total - tally.first - source.removed.get(name, TokenCount()).total
        for name, tally in entry.turn.record.decision.removed.items()
    }
    return {name: tokens for name, tokens in swept.items() if tokens > 0}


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
    labels: Counter[CacheLabel] = field(default_factory=Counter)
    miss_cost: Counter[CacheLabel] = field(default_factory=Counter)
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
        self._bookkeeper = Bookkeeper(lazy=True)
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
