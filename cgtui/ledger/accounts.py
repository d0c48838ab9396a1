"""What a component did, saved and cost. Accounts add up: over components to a turn, and over turns."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, TypeVar

from cgtui.model.money.rates import Money
from cgtui.model.session.record import FROZEN_GATE, ComponentDecision, Decision, Origin, Result

Key = TypeVar("Key")

RUN_OUTCOMES = ("ran", "acted", "mutated", "reverted", "discarded")
PROMPT_TIERS = ("input", "cache_read", "cache_write_5m", "cache_write_1h")


class Amount(NamedTuple):
    """A number of tokens, and what they are worth."""

    tokens: int = 0
    money: Money = 0

    def plus(self, tokens: int, money: Money) -> "Amount":
        return Amount(self.tokens + tokens, self.money + money)


@dataclass(slots=True)
class Savings:
    """Tokens that were not sent, by the tier they would have been billed at."""

    parts: dict[tuple[str, bool], Amount] = field(default_factory=dict)  # by tier, and whether first

    def credit(self, tier: str, first: bool, tokens: int, money: Money) -> None:
        if tokens or money:
            self.parts[tier, first] = self.parts.get((tier, first), Amount()).plus(tokens, money)

    def add(self, other: "Savings") -> None:
        for key, amount in other.parts.items():
            self.credit(*key, *amount)

    def of(self, tier: str | None = None, *, first: bool | None = None) -> Amount:
        """The total, or that of one tier, of first removals, or of replays."""
        total = Amount()
        for (its_tier, its_first), amount in self.parts.items():
            if tier in (None, its_tier) and first in (None, its_first):
                total = total.plus(*amount)
        return total


@dataclass(slots=True)
class Account:
    """One component's activity, savings and costs, over one turn or many."""

    # Turns, by `RUN_OUTCOMES` and "would_act". A replayed reduction mutates but does not act again.
    runs: Counter[str] = field(default_factory=Counter)
    gates: Counter[str] = field(default_factory=Counter)  # candidates declined
    acted_on_tokens: int = 0  # of the candidates that it shrank, or would have
    cut_tokens: int = 0  # from those
    savings: Savings = field(default_factory=Savings)
    would: Savings = field(default_factory=Savings)  # observed only, and in no other figure
    calls: int = 0
    accepted_calls: int = 0
    llm: Money = 0  # real dollars, also on a subscription
    overhead: Money = 0

    @property
    def saved(self) -> Money:
        return self.savings.of().money

    @property
    def would_save(self) -> Money:
        return self.would.of().money

    @property
    def net(self) -> Money:
        return self.saved - self.llm - self.overhead

    @property
    def reduction(self) -> float | None:
        """The share that it cut from the content it acted on."""
        return self.cut_tokens / self.acted_on_tokens if self.acted_on_tokens else None

    def add(self, other: "Account") -> None:
        self.runs.update(other.runs)
        self.gates.update(other.gates)
        self.acted_on_tokens += other.acted_on_tokens
        self.cut_tokens += other.cut_tokens
        self.savings.add(other.savings)
        self.would.add(other.would)
        self.calls += other.calls
        self.accepted_calls += other.accepted_calls
        self.llm += other.llm
        self.overhead += other.overhead


def activity(decision: Decision) -> defaultdict[str, Account]:
    """One turn's counts and paid calls, by component."""
    accounts: defaultdict[str, Account] = defaultdict(Account)
    split = decision.split
    for name in decision.ran:
        accounts[name].runs["ran"] = 1
        if decision.frozen_candidates and not (split and split.component == name):
            accounts[name].gates[FROZEN_GATE] = decision.frozen_candidates
    for trail in decision.all_trails:
        for step in trail.steps:
            _count(accounts[step.component], step, trail.form.origin is Origin.OBSERVED)
    if split:
        _count(accounts[split.component], split, observed=False)
    for name, tally in decision.removed.items():
        if tally.total:
            accounts[name].runs["mutated"] = 1
    for call in decision.calls:
        account = accounts[call.component]
        account.calls += 1
        account.accepted_calls += not call.reason
        account.llm += call.cost
    return accounts


def _count(account: Account, step: ComponentDecision, observed: bool) -> None:
    account.runs["ran"] = 1
    if step.result is Result.DECLINED:
        account.gates[step.gate] += 1
    elif step.result is not Result.ACTED:
        account.runs[step.result.value] = 1
    else:
        if not observed:
            account.runs["mutated"] = 1
        if step.removed:
            account.runs["would_act" if observed else "acted"] = 1
            account.acted_on_tokens += step.tokens
            account.cut_tokens += step.removed


def share_out(amount: int, weights: Mapping[Key, int]) -> dict[Key, int]:
    """Divide `amount` in proportion, so that the shares add up to it exactly."""
    shares, left = {}, sum(weights.values())
    for name, weight in weights.items():
        shares[name] = amount * weight // left if left else 0
        amount, left = amount - shares[name], left - weight
    return shares


def absorb(mine: Any, theirs: Any) -> None:
    """Add one dataclass of sums to another, field by field. Texts are names, and stay as they are."""
    for each in fields(mine):
        setattr(mine, each.name, _sum(getattr(mine, each.name), getattr(theirs, each.name)))


def _sum(mine: Any, theirs: Any) -> Any:
    match mine:
        case bool() | set():
            return mine | theirs
        case int() | list():
            return mine + theirs
        case Counter():
            mine.update(theirs)
        case dict():
            for key, value in theirs.items():
                mine[key] = _sum(mine[key], value) if key in mine else value
        case tuple():
            return type(mine)(*map(_sum, mine, theirs))
        case str():
            pass
        case _:
            absorb(mine, theirs)
    return mine
