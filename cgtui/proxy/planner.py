"""Runs the engine on a thread of its own, so that planning one request never holds up another's stream."""

import asyncio
import ssl
import threading
import uuid
from collections.abc import Coroutine, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from cgtui.components.registry import COMPONENTS
from cgtui.engine.engine import Engine
from cgtui.engine.plan import Plan
from cgtui.engine.policy import Conditions
from cgtui.engine.record import Decision
from cgtui.levers.runner import combined
from cgtui.paths import Home
from cgtui.proxy.credentials import Credential, CredentialKind
from cgtui.proxy.desk import Desk
from cgtui.proxy.launches import Launch
from cgtui.proxy.steering import Steering
from cgtui.proxy.upstream import Headers, for_a_turn, new_client
from cgtui.sandbox.process import StarlarkSandbox
from cgtui.store.forms import StoredMemory
from cgtui.wire.request import Body, RequestReader
from cgtui.wire.splice import splice
from cgtui.wire.threads import Thread, session_of, thread_of
from cgtui.wire.usage import Usage

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Planned:
    """A turn that is ready to leave."""

    body: Body  # the client's
    sent: bytes
    session: str
    thread: Thread
    uid: str
    plan: Plan | None = None  # None if planning failed, and the client's bytes go as they are
    decision: Decision = field(default_factory=Decision)
    incident: str = ""

    def headers(self, outgoing: Headers) -> Headers:
        """The client's headers, as they must be for `sent`."""
        return for_a_turn(outgoing, combined(self.decision.levers).betas)


class Planner:
    """Hand its coroutines to `run`: all that it holds belongs to its own thread."""

    def __init__(self, home: Home, steering: Steering, trust: ssl.SSLContext) -> None:
        self.memory = StoredMemory(home)
        self.engine = Engine(self.memory)
        self.sandbox = StarlarkSandbox()
        self.desk = Desk(home, new_client(trust), self.sandbox)
        self.generation: object = None  # of the stored forms that the engine remembers
        self._steering = steering
        self._reader = RequestReader()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="planner", daemon=True).start()

    def run(self, work: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
        """Work is started in the order in which it is handed over, whether or not it is awaited."""
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    async def forget_lost_forms(self) -> bool:
        """Whether forms have left the disk. Those are forgotten, as they would be at the next restart."""
        before, self.generation = self.generation, self.memory.generation()
        if lost := before not in (None, self.generation):
            self.engine = Engine(self.memory)
        return lost

    async def plan(
        self, raw: bytes, headers: Mapping[str, str], launch: Launch, now: float
    ) -> Planned | None:
        """None for a body that is not a request that cgtui can read."""
        if (body := self._read(raw)) is None:
            return None
        request, steering = body.request, self._steering
        turn = Planned(
            body, raw, session_of(request, headers), thread_of(request, headers), uuid.uuid4().hex[:16]
        )
        try:
            conditions = Conditions(
                steering.policy.lossless() if launch.lossless else steering.policy,
                now,
                turn.thread,
                turn.session,
                turn.uid,
                steering.prices.rates(request.model, now),
                self.desk.services(steering.config, turn.session, headers, launch.upstream),
                launch.hooked,
                launch.levers,
                subscription=Credential.of(headers).kind is CredentialKind.SUBSCRIPTION,
                auto_compaction=headers.get("x-claude-code-compaction") == "auto",
            )
            return _carrying(turn, await self.engine.plan(request, conditions))
        except Exception as error:  # a fault of ours must not stop the agent, nor break its cache
            incident = f"Planning failed, so nothing new was changed: {type(error).__name__}: {error}"
            return replace(turn, sent=await self.replayed(raw), incident=incident)

    async def replayed(self, raw: bytes) -> bytes:
        """The body with the forms that exist, and nothing new."""
        try:
            body = self._reader.read(raw)
            return splice(body, self.engine.replay_only(body.request))
        except Exception:  # this is the last resort, so the request goes as it came
            return raw

    async def undone(self, turn: Planned) -> Planned | None:
        plan = turn.plan and turn.plan.without_provisional_changes()
        return _carrying(turn, plan) if plan else None

    async def settle(self, plan: Plan, usage: Usage | None, stop_reason: str = "") -> None:
        self.engine.settle(plan, usage, stop_reason)

    async def obstacles(self) -> dict[str, str]:
        config = self._steering.config
        services = self.desk.services(config)
        return {name: why for name in COMPONENTS if (why := config.component(name).obstacle(services))}

    def _read(self, raw: bytes) -> Body | None:
        try:
            return self._reader.read(raw)
        except ValueError:
            return None


def _carrying(turn: Planned, plan: Plan) -> Planned:
    return replace(
        turn, sent=splice(turn.body, plan.edits), plan=plan, decision=plan.decision, incident=plan.incident
    )
