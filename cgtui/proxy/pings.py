"""Reads a waiting thread's cache shortly before it expires, so that the next turn still hits."""

import asyncio
import uuid
from contextlib import aclosing
from dataclasses import replace

import httpx
import msgspec

from cgtui.engine.levers.contract import Moment, Situation
from cgtui.engine.levers.runner import LONG_CACHE_BETA, ask, combined
from cgtui.errors import UserError
from cgtui.model.cache.expiry import has_expired
from cgtui.model.session.levers import PlannedPing
from cgtui.model.session.memory import Unavailable
from cgtui.model.session.record import Decision, Outcome, TurnRecord
from cgtui.model.wire.message import Ttl
from cgtui.model.wire.request import RequestReader
from cgtui.model.wire.splice import Edits, as_prewarm, splice
from cgtui.model.wire.threads import ThreadKind
from cgtui.paths import Home
from cgtui.proxy.exchange import Exchange
from cgtui.proxy.journal import Journal
from cgtui.proxy.live_config import LiveConfig
from cgtui.proxy.planner import PendingTurn, PlannedRequest, Planner, may_ping
from cgtui.proxy.upstream import Router
from cgtui.store.charges import Charges
from cgtui.store.probes import ProbeResults
from cgtui.store.recorder import SessionHeader

_TICK_SECONDS = 1  # the wall clock is read this often, since timers stand still while a machine sleeps


class Pinger:
    """Sends the pings that the levers ask for. A waiting request, and so its key, is held in memory alone."""

    def __init__(
        self,
        home: Home,
        router: Router,
        live_config: LiveConfig,
        planner: Planner,
        journal: Journal,
    ) -> None:
        self._home, self._router = home, router
        self._live_config, self._planner, self._journal = live_config, planner, journal
        self._waiting: dict[tuple[str, str], asyncio.Task[None]] = {}  # by session and thread
        self._in_flight: set[asyncio.Task[TurnRecord]] = set()

    def consider(
        self, exchange: Exchange, heading: SessionHeader, planned: PlannedRequest, record: TurnRecord
    ) -> None:
        if self._allowed(exchange) and record.succeeded and planned.thread.kind.advances:
            self.call_off(planned)
            key = (planned.session, planned.thread.id)
            task = self._waiting[key] = asyncio.create_task(
                self._keep_warm(exchange, heading, planned, record)
            )
            task.add_done_callback(lambda _: self._waiting.get(key) is task and self._waiting.pop(key))

    def call_off(self, planned: PlannedRequest) -> None:
        """The thread has spoken again. A side question leaves it waiting."""
        if planned.thread.kind is not ThreadKind.SIDE and (
            task := self._waiting.pop((planned.session, planned.thread.id), None)
        ):
            task.cancel()

    def _allowed(self, exchange: Exchange) -> bool:
        policy = self._live_config.for_launch(exchange.launch).policy
        return may_ping(policy, exchange.headers, exchange.launch)

    def _next_ping(self, exchange: Exchange, situation: Situation) -> PlannedPing | None:
        """The levers are asked as they stand now, so a flip during the pause counts."""
        policy = self._live_config.for_launch(exchange.launch).policy
        return combined(ask(policy.levers, Moment.PAUSE, replace(situation, observing=policy.observe))).ping

    async def _keep_warm(
        self, exchange: Exchange, heading: SessionHeader, planned: PlannedRequest, turn: TurnRecord
    ) -> None:
        rates, plan = (
            self._live_config.in_force.prices.rates(turn.model, turn.started, turn.usage),
            planned.plan,
        )
        if not (rates and turn.usage and plan):
            return
        state = plan.state_after(turn.usage, turn.stop_reason)
        situation = replace(
            plan.conditions.situation(planned.body.request, state, cold=False),
            rates=rates,
            probed=ProbeResults.load(self._home).passed_checks(exchange.launch.upstream),
        )
        while (ping := self._next_ping(exchange, situation)) and state.at is not None:
            while self._journal.now() < state.at + ping.after:
                await asyncio.sleep(_TICK_SECONDS)
            expired = has_expired(self._journal.now() - state.at, state.ttl)
            if expired or not (self._allowed(exchange) and (ping := self._next_ping(exchange, situation))):
                return
            try:
                # Once it has left it is billed, so it is recorded even if the thread speaks meanwhile.
                sending = asyncio.create_task(self._ping(exchange, heading, planned, ping))
                self._in_flight.add(sending)
                sending.add_done_callback(self._in_flight.discard)
                sent = await asyncio.shield(sending)
                if not (sent.succeeded and sent.usage and sent.usage.cache_read and sent.started):
                    return
                state = situation.state = state.pinged(ping, sent.started)
                if plugin := self._planner.plugin_sessions.get(planned.session):
                    plugin.on_ping(planned.thread.id, ping, sent.started)
                await self._planner.lanes.run(exchange.conversation, self._planner.pinged(plan, state))
            except (UserError, Unavailable) as error:
                self._journal.incident(f"No keep-alive ping: {error}")
                return

    async def _ping(
        self, exchange: Exchange, heading: SessionHeader, turn: PlannedRequest, ping: PlannedPing
    ) -> TurnRecord:
        charges = Charges(self._home, turn.session, budget="pings")
        if (reservation := await asyncio.to_thread(charges.reserve, ping.cost, ping.daily_cap)) is None:
            raise UserError("it would pass keep_alive.daily_cap_usd")
        pending = PendingTurn(_as_ping(turn, ping.ttl), exchange.headers, self._journal.now())
        headers, body = pending.planned.headers(exchange.outgoing_headers), pending.planned.sent
        try:
            async with (
                asyncio.timeout(60),
                aclosing(await self._router.send("POST", exchange.url, headers, body)) as response,
            ):
                reader = pending.answered(response)
                async for chunk in response.aiter_raw():
                    reader.feed(chunk)
        except (httpx.HTTPError, TimeoutError) as error:
            pending.status, pending.error = 502, type(error).__name__
        landed = pending.landed()
        self._journal.record(heading, landed)
        record = landed.record
        billed = (
            self._live_config.in_force.prices.cost(record.model, record.usage, record.started)
            if record.usage
            else 0
        )
        await asyncio.to_thread(charges.settle, reservation, billed or 0)
        return record


def _as_ping(turn: PlannedRequest, ttl: Ttl) -> PlannedRequest:
    sent, body, betas = turn.decision, turn.sent, turn.betas
    if (request := RequestReader().read(body)).request.ttl != ttl:
        body, betas = splice(request, Edits(ttl=ttl)), (*betas, LONG_CACHE_BETA)
    decision = Decision(
        outcome=Outcome.ALL_FROZEN,
        frozen_messages=turn.body.request.history.depth,
        frozen_tokens=sent.frozen_tokens + sent.attempted_tokens,
        sweeps=sent.sweeps,
        dropped_thinking=sent.dropped_thinking,
        split_at=sent.split_at,
    )
    thread = msgspec.structs.replace(turn.thread, kind=ThreadKind.PING)
    uid = uuid.uuid4().hex[:16]
    return replace(turn, sent=as_prewarm(body), thread=thread, uid=uid, decision=decision, betas=betas)
