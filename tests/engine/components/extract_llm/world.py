"""The real engine, desk and sandbox, with a stand-in at the other end of the model's calls."""

import httpx

from cgtui.demo.provider import StandIn
from cgtui.engine.config.load import config_from
from cgtui.engine.engine import Engine
from cgtui.engine.policy import Conditions
from cgtui.model.session.memory import InMemory
from cgtui.programs.llm.services import ModelServices
from tests.engine.components.extract_llm.programs import ACCEPTED, fenced
from tests.support import ORIGINALS, request, user

KEY = "sk-ant-api03-test-key"


class World:
    def __init__(self, home, sandbox):
        self.home, self.sandbox = home, sandbox
        self.provider = StandIn(lambda request: fenced(ACCEPTED))
        self.client = httpx.AsyncClient(transport=httpx.ASGITransport(self.provider))
        self.upstream, self.headers, self.session = "http://127.0.0.1", {"x-api-key": KEY}, "one"
        self.engine = Engine(InMemory(ORIGINALS))
        self.messages, self.now = [user("Fix the build.")], 0
        self.configure()

    def configure(self, pipeline=("extract_llm",), top=None, **settings):
        self.config = config_from(
            {"pipeline": list(pipeline), "components": {"extract_llm": settings}, **(top or {})}
        )

    async def turn(self, *exchanges, **fields):
        """Send one request that holds all of the exchanges. Each has a new desk, as after a restart."""
        if exchanges:
            self.messages += [
                {"role": role, "content": [block for pair in exchanges for block in pair[side]["content"]]}
                for side, role in enumerate(("assistant", "user"))
            ]
        sent = request(self.messages, **fields)
        desk = ModelServices(self.home, self.client, self.sandbox)
        services = desk.services(self.config, self.session, self.headers, self.upstream)
        rates = self.config.price_book().rates(sent.model)
        conditions = Conditions(self.config.policy(), now=self.now, rates=rates, services=services)
        plan = await self.engine.plan(sent, conditions)
        self.engine.settle(plan, None)
        return plan.decision

    async def step(self, exchange, **fields):
        """The first component's decision on one new result."""
        return (await self.turn(exchange, **fields)).trails[0].steps[0]


def gates(decision):
    return [trail.steps[0].gate for trail in decision.all_trails]
