"""What each component would have decided, for a session that never passed through cgtui."""

from dataclasses import replace as replace_fields

from msgspec.structs import replace

from cgtui.engine.engine import Engine
from cgtui.engine.policy import Conditions, Policy
from cgtui.model.money.prices import PriceBook
from cgtui.model.services import Services
from cgtui.model.session.memory import InMemory
from cgtui.model.session.record import Decision
from cgtui.model.session.session import Session, Source, Turn
from cgtui.paths import Home
from cgtui.programs.sandbox.process import StarlarkSandbox
from cgtui.store.filters import FilterLibrary


class Observer:
    """Keeps up with one session as it grows."""

    def __init__(self, policy: Policy, prices: PriceBook) -> None:
        home = Home.locate()
        self._policy, self._prices = replace_fields(policy, observe=True), prices
        self._engine = Engine(InMemory(home.originals))
        self._sandbox = StarlarkSandbox()
        self._services = Services(sandbox=self._sandbox, filters=FilterLibrary(home).filters())
        # A turn is read again as its reply grows, but a candidate is attempted only once.
        self._decisions: dict[str, Decision] = {}

    async def catch_up(self, session: Session, kept: int = 0) -> None:
        """Fill in the decisions in place, from turn `kept` on. A recorded session keeps its own."""
        if session.source is Source.RECORDED:
            return
        for position in range(kept, len(session.turns)):
            turn = session.turns[position]
            uid, real = turn.record.uid, turn.record.decision
            if real.ran or real.trails or real.removed:  # the plugin ran the components
                continue
            if uid not in self._decisions:
                self._decisions[uid] = await self._decide(session, turn)
            record = replace(turn.record, decision=replace(self._decisions[uid], levers=real.levers))
            session.turns[position] = replace_fields(turn, record=record)

    def close(self) -> None:
        self._sandbox.close()

    async def _decide(self, session: Session, turn: Turn) -> Decision:
        record = turn.record
        rates = self._prices.rates(record.model, record.started, record.usage)
        conditions = Conditions(
            self._policy, record.started, record.thread, session.id, record.uid, rates, self._services
        )
        plan = await self._engine.plan(turn.request, conditions)
        if record.succeeded:
            self._engine.settle(plan, record.usage)
        return plan.decision


async def observed(session: Session, policy: Policy, prices: PriceBook) -> Session:
    """A copy of the session with each turn's decision."""
    copy, observer = replace_fields(session, turns=list(session.turns)), Observer(policy, prices)
    try:
        await observer.catch_up(copy)
    finally:
        observer.close()
    return copy
