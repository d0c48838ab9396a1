"""The shadow bill: what each turn would have cost without the levers, which is how they are credited.

Each lever that acts adds one shadow of the session: a simulation without that lever and those that acted
before it. A lever's saving is its shadow's bill less that of the shadow before, so the levers add up to
the whole difference.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from cgtui.ledger.simulator import Ping, Sent, Simulated, Simulator
from cgtui.ledger.traffic import PricedStep, Traffic
from cgtui.model.client import ClientSetup
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money
from cgtui.model.session.levers import LeverDecision
from cgtui.model.session.session import Session, Turn
from cgtui.model.session.tracing import Tracer, trace_of
from cgtui.model.wire.threads import ThreadKind

PINGS = "keep_alive"  # the account of pings. Their records name no lever


@dataclass(slots=True)
class LeverAccount:
    """What one lever did and saved. Accounts add up over turns and sessions."""

    acted: int = 0  # turns
    net: Money = 0
    gates: Counter[str] = field(default_factory=Counter)  # turns on which it declined

    def add(self, other: "LeverAccount") -> None:
        self.acted += other.acted
        self.net += other.net
        self.gates.update(other.gates)


def lever_accounts(decisions: Iterable[LeverDecision], saved: Mapping[str, Money]) -> dict[str, LeverAccount]:
    """One turn's accounts, by lever."""
    accounts = {
        each.lever: LeverAccount(acted=1) if each.effect else LeverAccount(gates=Counter([each.gate]))
        for each in decisions
    }
    for lever, net in saved.items():
        if net:
            accounts.setdefault(lever, LeverAccount()).net = net
    return accounts


class Shadow(Simulator):
    """A simulation with the recorded effects, but for those of the levers that it is `without`."""

    def __init__(self, traffic: Traffic, without: tuple[str, ...] = ()) -> None:
        super().__init__(traffic, ClientSetup(), traffic.sizes)
        self.without = without

    def repeats_pings(self) -> bool:
        return PINGS not in self.without

    def compacts(self, step: PricedStep, before: Simulated, context: int) -> bool:
        return any(each.compacted and each.lever not in self.without for each in step.step.actions)

    def send(self, step: PricedStep, before: Simulated | None, context: int, compacted: bool) -> Sent:
        ttl, hidden, head_tokens = step.step.ttl, step.hidden, step.head_tokens
        for action in step.step.actions:
            if action.lever in self.without:
                ttl = ttl and (action.own_ttl or ttl)
                hidden, head_tokens = hidden - action.hidden_tokens, head_tokens - action.head_tokens
        return Sent(ttl, hidden, head_tokens, step.removed, step.step.swept)

    def pings_in(self, last: Simulated, until: float) -> Iterator[Ping]:
        return iter(())


class _Untrimmed(Shadow):
    """A simulation with all the recorded levers, but with no component and no sweep."""

    def send(self, step: PricedStep, before: Simulated | None, context: int, compacted: bool) -> Sent:
        return Sent(step.step.ttl, step.hidden, step.head_tokens, split=False)


def whole_bill_saving(session: Session, prices: PriceBook) -> Money:
    """What the session would have been billed without the components, less what it was."""
    traffic = Traffic.of(trace_of(session), prices)
    untrimmed = _Untrimmed(traffic)
    savings = [(step, untrimmed.bill(step) - step.cost) for step in traffic.steps.values()]
    return sum(saved for step, saved in savings if not step.step.copied)


class ShadowBill:
    """Credits the levers, given one session's turns in order. It remembers the last `memory` of them.

    Most sessions have no lever to credit. A `lazy` bill holds their turns, and simulates none until one acts.
    """

    def __init__(self, memory: int, lazy: bool) -> None:
        self._held: list[Turn] | None = [] if lazy else None
        self._tracer, self._traffic = Tracer(memory), Traffic(PriceBook(), memory=memory)
        self._shadows = [Shadow(self._traffic)]  # the first leaves nothing out, and so has the real bill
        self._memory = memory

    def credit(self, turn: Turn, prices: PriceBook) -> dict[str, Money]:
        """What each lever saved on a turn. A ping's cost counts against `PINGS`."""
        acting = [each.lever for each in turn.record.decision.levers if each.effect]
        acting = [PINGS] if turn.record.thread.kind is ThreadKind.PING else acting
        if self._held is not None and not acting:
            self._held.append(turn)
            return {}
        held, self._held = self._held or (), None
        for earlier in held:
            self.credit(earlier, prices)
        if (traced := self._tracer.step(turn)) is None:
            return {}
        self._traffic.prices = prices
        step, shadows = self._traffic.add(traced), self._shadows
        for lever in acting:
            if lever not in shadows[-1].without:
                shadows.append(shadows[-1].fork())
                shadows[-1].without += (lever,)
        saved, before = {}, step.cost
        for shadow in shadows:
            if shadow.without and self._traffic.compactions:
                shadow.sizes = self._traffic.sizes
            cost = shadow.bill(step)
            shadow.simulated.pop(step.index - self._memory, None)
            if shadow.without:
                saved[shadow.without[-1]], before = cost - before, cost
        return saved
