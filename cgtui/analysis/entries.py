"""One turn's line in the ledger. A removed token is worth what the untouched request would have paid."""

from collections import defaultdict
from dataclasses import dataclass

from cgtui.analysis.accounts import Account, Savings, activity, share_out
from cgtui.analysis.labels import Footprint, Label, Labeller, Reading
from cgtui.analysis.shadow import LeverAccount, ShadowBill
from cgtui.cache.passes import single_pass
from cgtui.engine.record import Tally
from cgtui.engine.session import Turn
from cgtui.money.prices import PriceBook
from cgtui.money.rates import Money, Rates
from cgtui.wire.threads import Kind
from cgtui.wire.usage import Usage

KEEP_ALIVE, SWEEP = "keep_alive", "sweep"  # accounts of what is not a component
_UNPRICED = Rates(0, 0, 0, 0, 0)  # its tokens are still counted


@dataclass(frozen=True, slots=True)
class Entry:
    """One turn in the ledger: its bill, its cache label and each component's account."""

    position: int  # in its session
    turn: Turn
    cache: Reading
    rates: Rates | None  # None for an unpriced model
    bill: dict[str, Money]  # by tier, and "web_search"
    unpriced: set[str]  # models that the bill leaves out
    components: dict[str, Account]
    levers: dict[str, LeverAccount]  # those that the shadow bill credits

    @property
    def label(self) -> Label:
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
        return "cache_read" if self.cache.warm and self.cache.ttl else self.first_tier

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

    def worth(self, tally: Tally) -> Savings:
        first = min(tally.first, tally.total)
        replayed = tally.total - first
        savings = Savings()
        savings.credit(self.first_tier, True, first, first * self.rate(self.first_tier))
        savings.credit(self.replay_tier, False, replayed, replayed * self.rate(self.replay_tier))
        return savings


class Bookkeeper:
    """Makes the entries of one session's turns, in order. It remembers the last `memory` of them."""

    def __init__(self, memory: int = 10_000) -> None:
        self._labeller, self._shadow = Labeller(memory), ShadowBill()

    def enter(self, turn: Turn, position: int, prices: PriceBook) -> Entry:
        record, usage = turn.record, turn.record.usage
        cache, rates = self._labeller.read(turn, position), prices.rates(record.model, record.started, usage)
        is_ping = record.thread.kind is Kind.PING
        accounts = defaultdict(Account) if is_ping else activity(record.decision)
        entry = Entry(
            position,
            turn,
            cache,
            rates,
            bill=prices.itemise(record.model, usage, record.started) if usage else {},
            unpriced=prices.unpriced(record.model, usage) if usage else set(),
            components=accounts,
            levers=self._shadow.credit(turn, position, cache, rates),
        )
        if is_ping:
            accounts[KEEP_ALIVE].runs["ran"] = 1
            accounts[KEEP_ALIVE].overhead = entry.spend or 0
        elif usage:
            _charge(entry)
            if record.succeeded:
                _credit(entry, single_pass(usage))
        accounts.default_factory = None
        return entry


def _credit(entry: Entry, usage: Usage) -> None:
    request, decision, accounts = entry.turn.request, entry.turn.record.decision, entry.components
    for name, tally in decision.removed.items():
        accounts[name].savings = entry.worth(tally)
    for name, tally in decision.would_remove.items():
        accounts[name].would = entry.worth(tally)
    # These two remove nothing. They turn a write into a read, where the bill shows that read.
    shortfall = max(0, decision.split_gain_ends - usage.cache_read)
    if decision.split and shortfall < decision.split_gain / 2:
        gain = (decision.split_gain - shortfall) * entry.premium
        accounts[decision.split.component].savings.credit(entry.first_tier, True, 0, gain)
    if decision.split and decision.split_loss:
        loss = min(decision.split_loss, usage.cache_write) * entry.premium
        accounts[decision.split.component].overhead += loss
    if entry.cache.kept_alive:
        # Another session might have kept the tools and system warm.
        gain = max(0, usage.cache_read - request.head_size.at(request.family)) * entry.premium
        accounts[KEEP_ALIVE].savings.credit(entry.first_tier, True, 0, gain)


def _charge(entry: Entry) -> None:
    for name, tally in entry.turn.record.decision.read_back.items():
        entry.components[name].overhead += entry.worth(tally).of().money
    if entry.cache.source and entry.rewrite_cost:
        culprits = _swept(entry, entry.cache.source) or {SWEEP: 1}
        for name, share in share_out(entry.rewrite_cost, culprits).items():
            entry.components[name].overhead += share


def _swept(entry: Entry, source: Footprint) -> dict[str, int]:
    """By component, the tokens that the source still held and this turn does not."""
    swept = {
        name: tally.total - tally.first - source.removed.get(name, Tally()).total
        for name, tally in entry.turn.record.decision.removed.items()
    }
    return {name: tokens for name, tokens in swept.items() if tokens > 0}
