"""The proxy's side of the engine: what it is told of a request, and what is recorded afterwards."""

import math
import secrets
import ssl
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import httpx
from msgspec import structs

from cgtui.engine.components.registry import COMPONENTS
from cgtui.engine.engine import Engine
from cgtui.engine.levers.contract import UNTRIED, Moment
from cgtui.engine.levers.registry import LEVERS
from cgtui.engine.levers.runner import combined
from cgtui.engine.plan import Plan
from cgtui.engine.policy import Conditions, Policy
from cgtui.model.client import LaunchInfo, is_held_out
from cgtui.model.session.levers import LeverDecision, ThreadState
from cgtui.model.session.record import Decision, Outcome, TurnRecord
from cgtui.model.session.session import Turn
from cgtui.model.wire.credentials import Credential, CredentialKind
from cgtui.model.wire.reply import Reply, ReplyReader
from cgtui.model.wire.request import Body, RequestReader
from cgtui.model.wire.splice import can_prewarm, splice
from cgtui.model.wire.threads import Thread, session_of, thread_of
from cgtui.model.wire.usage import Usage
from cgtui.paths import Home
from cgtui.programs.llm.services import ModelServices
from cgtui.programs.sandbox.pool import SandboxPool
from cgtui.proxy.lanes import Lanes
from cgtui.proxy.live_config import InForce, LiveConfig
from cgtui.proxy.live_session import LiveSession
from cgtui.proxy.upstream import Headers, for_a_turn, new_client
from cgtui.store.forms import StoredMemory
from cgtui.store.launches import Launch
from cgtui.store.probes import ProbeResults

# Of the components' own computing. Waiting for a core or for a model does not count.
_DEADLINE_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class PlannedRequest:
    """A turn that is ready to leave."""

    body: Body  # the client's
    sent: bytes
    session: str
    thread: Thread
    uid: str
    plan: Plan | None = None  # None if planning failed, and the client's bytes go as they are
    decision: Decision = field(default_factory=Decision)
    incident: str = ""
    betas: tuple[str, ...] = ()  # that `sent` needs in the `anthropic-beta` header
    decided: tuple[LeverDecision, ...] | None = None  # what the plugin carried out for it, if it was asked

    def headers(self, outgoing: Headers) -> Headers:
        """The client's headers, as they must be for `sent`."""
        return for_a_turn(outgoing, self.betas)


class Planner:
    """Plans requests against the store. Its methods compute and wait for the disk, so run them on `lanes`."""

    def __init__(self, home: Home, live_config: LiveConfig, trust: ssl.SSLContext) -> None:
        self.lanes = Lanes()
        self.memory = StoredMemory(home)
        self.engine = Engine(self.memory)
        self.plugin_sessions: dict[str, LiveSession] = {}
        self.sandbox = SandboxPool()
        self.model_services = ModelServices(home, new_client(trust), self.sandbox)
        self.generation: object = None  # of the stored forms that the engine remembers
        self._home, self._live_config = home, live_config
        self._reader = RequestReader()

    def forget_lost_forms(self) -> bool:
        """Whether forms have left the disk. Those are forgotten, as they would be at the next restart."""
        generation = self.memory.generation()
        if lost := self.generation not in (None, generation):
            self.engine = Engine(self.memory)
        self.generation = generation
        return lost

    async def plan(
        self,
        raw: bytes,
        headers: Mapping[str, str],
        launch: Launch,
        in_force: InForce,
        now: float,
        gone: PlannedRequest | None = None,
    ) -> PlannedRequest | None:
        """None for a body that cgtui cannot read. `gone` is the request if it has left already."""
        if (body := self._read(raw)) is None:
            return None
        request = body.request
        session, thread = session_of(request, headers), thread_of(request, headers)
        uid, decided = (gone.uid, gone.decided) if gone else (new_uid(), self.decided(session, thread))
        turn = PlannedRequest(body, raw, session, thread, uid, decided=decided)
        try:
            plugin = self.plugin_sessions.get(turn.session)
            levers = plugin.relayed() if plugin else _without_plugin(launch, in_force, turn.session)
            policy = in_force.policy_for(levers)
            can_ping = may_ping(policy, headers, launch) and can_prewarm(request)
            if plugin and turn.thread.kind.advances and (live := plugin.threads.get(turn.thread.id)):
                live.can_ping = can_ping
            conditions = Conditions(
                policy.lossless() if launch.lossless else policy,
                now,
                turn.thread,
                turn.session,
                turn.uid,
                in_force.prices.rates(request.model, now),
                self.model_services.services(in_force.config, turn.session, headers, launch.upstream),
                wire=not plugin.trims if plugin else launch.wire,
                decided=decided,
                launch=levers,
                subscription=Credential.of(headers).kind is CredentialKind.SUBSCRIPTION,
                can_ping=can_ping,
                auto_compaction=headers.get("x-claude-code-compaction") == "auto",
                overdue=planning_deadline(),
            )
            return _carrying(turn, await self.engine.plan(request, conditions))
        except Exception as error:  # a fault of ours must not stop the agent, nor break its cache
            incident = f"Planning failed, so nothing new was changed: {type(error).__name__}: {error}"
            return replace(turn, sent=await self.replayed(raw), incident=incident)

    def decided(self, session: str, thread: Thread) -> tuple[LeverDecision, ...] | None:
        plugin = self.plugin_sessions.get(session)
        return plugin.decided(thread) if plugin else None

    async def replayed(self, raw: bytes) -> bytes:
        """The body with the forms that exist, and nothing new."""
        try:
            body = self._reader.read(raw)
            return splice(body, self.engine.replay_only(body.request))
        except Exception:  # this is the last resort, so the request goes as it came
            return raw

    async def counted(self, raw: bytes) -> tuple[bytes, tuple[str, ...]] | None:
        """A token count's body and betas, with what levers hold still. None if they hold nothing."""
        with suppress(Exception):
            body = self._reader.read(raw)
            plan = self.engine.for_a_count(body.request)
            if (held := combined(plan.levers)).params:
                return splice(body, plan.edits), held.betas
        return None

    async def undone(self, turn: PlannedRequest) -> PlannedRequest | None:
        plan = turn.plan and turn.plan.without_provisional_changes()
        return _carrying(turn, plan) if plan else None

    async def settle(self, plan: Plan, usage: Usage | None, stop_reason: str = "") -> None:
        self.engine.settle(plan, usage, stop_reason)

    async def pinged(self, plan: Plan, state: ThreadState) -> None:
        self.engine.pinged(plan, state)

    async def obstacles(self, upstreams: set[str]) -> dict[str, str]:
        config = self._live_config.in_force.config
        services = self.model_services.services(config)
        found = {name: why for name in COMPONENTS if (why := config.component(name).obstacle(services))}
        probes = ProbeResults.load(self._home)
        passed = [probes.passed_checks(upstream) for upstream in upstreams]
        doubtful = (name for name, lever in LEVERS.items() if lever.needs_probe)
        return found | {name: UNTRIED for name in doubtful if not all(name in each for each in passed)}

    def _read(self, raw: bytes) -> Body | None:
        try:
            return self._reader.read(raw)
        except ValueError:
            return None


def new_uid() -> str:
    return secrets.token_hex(8)


def may_ping(policy: Policy, headers: Mapping[str, str], launch: Launch) -> bool:
    """Whether pings are wanted and allowed. Only a launch can tell that its client has exited."""
    is_wanted = any(lever.moment is Moment.PAUSE for lever in policy.levers)
    return is_wanted and Credential.of(headers).kind is CredentialKind.API_KEY and launch.running


def _without_plugin(launch: Launch, in_force: InForce, session: str) -> LaunchInfo:
    """What levers know of a client whose plugin has not reported: only what its launch fixed."""
    is_control = launch.levers.window is None and is_held_out(in_force.config.holdout, session)
    held_out = launch.levers.held_out if launch.pid else is_control
    setup = launch.levers.setup
    if launch.levers.plugin:  # it was expected to load, so nothing but the tools was fixed
        setup = structs.replace(launch.levers.own, denied_tools=setup.denied_tools)
    return structs.replace(launch.levers, plugin=False, held_out=held_out, setup=setup)


def planning_deadline() -> Callable[[], bool]:
    """A test of whether the components have had their time, counted from now on this thread."""
    soonest, end = time.monotonic() + _DEADLINE_SECONDS, time.thread_time() + _DEADLINE_SECONDS
    return lambda: time.monotonic() > soonest and time.thread_time() > end  # the second is a system call


def _carrying(turn: PlannedRequest, plan: Plan) -> PlannedRequest:
    sent, betas = splice(turn.body, plan.edits), combined(plan.levers).betas
    return replace(turn, sent=sent, plan=plan, decision=plan.decision, incident=plan.incident, betas=betas)


@dataclass(slots=True)
class PendingTurn:
    """A turn that has been planned, and whose reply has yet to end."""

    planned: PlannedRequest
    headers: Mapping[str, str] = field(repr=False)  # the client's
    started: float
    added_seconds: float = 0
    status: int = 0
    error: str = ""  # of the connection
    refused_first: str = ""
    _left: float = field(default_factory=time.monotonic)
    _reader: ReplyReader | None = None
    _utilisation: dict[str, float] = field(default_factory=dict)
    _resets_at: dict[str, float] = field(default_factory=dict)

    def answered(self, response: httpx.Response, on_text: Callable[[str], None] | None = None) -> ReplyReader:
        self.status = response.status_code
        for window in ("5h", "7d"):
            for name, figures in ("utilization", self._utilisation), ("reset", self._resets_at):
                with suppress(KeyError, ValueError):
                    figure = float(response.headers[f"anthropic-ratelimit-unified-{window}-{name}"])
                    if math.isfinite(figure):
                        figures[window] = figure
        self._reader = ReplyReader(response.headers, on_text)
        return self._reader

    def landed(self) -> Turn:
        planned, reply = self.planned, self._reader.finish() if self._reader else Reply()
        record = TurnRecord(
            uid=planned.uid,
            id=reply.id,
            thread=planned.thread,
            model=reply.model or planned.body.request.model,
            started=self.started,
            seconds=self.added_seconds + time.monotonic() - self._left,
            added_seconds=self.added_seconds,
            status=self.status,
            error=self._without_credentials(reply.error or self.error),
            refused_first=self._without_credentials(self.refused_first),
            stop_reason=reply.stop_reason,
            miss_reason=reply.miss_reason,
            usage=reply.usage,
            subscription=Credential.of(self.headers).kind is CredentialKind.SUBSCRIPTION,
            utilisation=self._utilisation,
            resets_at=self._resets_at,
            decision=planned.decision,
        )
        if not record.succeeded:
            record = structs.replace(
                record, decision=structs.replace(record.decision, outcome=Outcome.FAILED)
            )
        return Turn(record, planned.body.request, reply.message)

    def _without_credentials(self, text: str) -> str:
        """Some gateways quote the key that they refuse."""
        for secret in Credential.of(self.headers).secrets:
            if len(secret) >= 8:
                text = text.replace(secret, "…")
        return text[:2000]
