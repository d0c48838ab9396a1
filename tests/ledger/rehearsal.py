"""A session whose turns go through the engine and are billed by the cache model."""

import asyncio

from cgtui.engine.engine import Engine
from cgtui.engine.policy import Conditions, Policy
from cgtui.ledger.cache_review import CacheReview
from cgtui.ledger.ledger import Ledger
from cgtui.model.cache.prompt_cache import PromptCache
from cgtui.model.money.prices import PriceBook
from cgtui.model.session.memory import InMemory
from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Session, Source, Turn
from cgtui.model.wire.splice import forwarded
from tests.support import ORIGINALS, RATES


class Rehearsal:
    def __init__(self, policy=None):
        self.session = Session("rehearsal", Source.RECORDED)
        self.policy = policy or Policy()
        self.engine = Engine(InMemory(ORIGINALS))
        self.cache = PromptCache()
        self.now = 1_800_000_000

    def send(self, request, after=10, *, outlived=False, **record):
        """With `outlived`, the provider has kept the prefix however long the wait."""
        self.now += after
        uid = f"turn-{len(self.session.turns)}"
        conditions = Conditions(self.policy, self.now, session="rehearsal", turn=uid, rates=RATES)
        plan, usage = asyncio.run(self.engine.plan(request, conditions)), None
        if "status" not in record:
            if outlived:
                self.cache.bill(self.session.turns[-1].request, self.now)
            usage = self.cache.bill(forwarded(request, plan.edits), self.now).usage
            self.engine.settle(plan, usage)
        record = {"started": self.now, "usage": usage, "decision": plan.decision, **record}
        self.session.turns.append(Turn(TurnRecord(uid=uid, model=request.model, **record), request))
        return self

    @property
    def ledger(self):
        return Ledger(PriceBook({}), self.session.turns)

    def review(self, margin=60):
        return CacheReview.of(self.session, self.ledger, margin)
