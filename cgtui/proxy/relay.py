"""Forwards every request. A turn is planned on its way out and recorded once its reply has ended."""

import asyncio
import errno
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, suppress
from functools import cache, partial
from typing import TypeVar

import httpx

from cgtui.engine.plan import CANNOT_STORE, Plan
from cgtui.model.session.memory import Unavailable
from cgtui.model.wire.reply import ReplyReader
from cgtui.model.wire.usage import Usage
from cgtui.proxy.exchange import Exchange
from cgtui.proxy.journal import Journal
from cgtui.proxy.live_config import InForce, LiveConfig
from cgtui.proxy.pings import Pinger
from cgtui.proxy.planner import PendingTurn, PlannedRequest, Planner
from cgtui.proxy.unchanged import UnchangedTurns
from cgtui.proxy.upstream import Headers, Router, for_a_turn
from cgtui.store.recorder import SessionHeader

TURN_ROUTE = "/v1/messages"
_COUNT_ROUTE = "/v1/messages/count_tokens"
_PLAN_SECONDS = 300  # past the longest deadline of a model call, and short of the client's patience
_HEAD_START_SECONDS = 0.02  # of a request that leaves first, so that its planning does not slow its upload
_FORMS_GONE = "Stored forms were deleted, so their results now go whole, at the cost of one cache rewrite."
_STUCK = "Planning does not finish, so requests go as they came. `cgtui stop` lets a new proxy start."

T = TypeVar("T")


class Relay:
    """The forwarder of every request that is meant for the provider."""

    def __init__(
        self,
        router: Router,
        live_config: LiveConfig,
        planner: Planner,
        journal: Journal,
        pings: Pinger,
        simulated: bool,
    ) -> None:
        self.active = 0
        self.has_unwatched_client = False  # one whose exit nothing would report
        self._router, self._planner, self._journal, self._pings = router, planner, journal, pings
        self._live_config, self._simulated = live_config, simulated
        self._unchanged = UnchangedTurns(planner)
        self._caught_up: asyncio.Future[None] | None = None  # pending while a lane is stuck

    async def forward(self, exchange: Exchange, route: str) -> None:
        self.active += 1
        is_watched = exchange.launch.running or exchange.conversation[0] in self._planner.plugin_sessions
        self.has_unwatched_client |= not is_watched
        try:
            await exchange.while_connected(self._forward(exchange, route))
        except httpx.HTTPError as error:
            await exchange.fail(_unreachable(exchange, error))
        except Exception as error:
            self._journal.incident(f"A request failed inside cgtui: {type(error).__name__}")
            await exchange.fail(f"the request failed inside the proxy ({type(error).__name__})")
        finally:
            self.active -= 1

    async def _forward(self, exchange: Exchange, route: str) -> None:
        body, headers = await exchange.body(), exchange.outgoing_headers
        is_ours = exchange.method == "POST" and not exchange.is_foreign
        if is_ours and isinstance(body, bytes) and route in (TURN_ROUTE, _COUNT_ROUTE):
            if route == _COUNT_ROUTE:
                if await self._count_as_held(exchange, body):
                    return await exchange.end()
                replayed = await self._on_lane(exchange, partial(self._planner.replayed, body))
                body, headers = replayed or body, for_a_turn(headers)
            elif await self._forward_turn(exchange, body):
                return await exchange.end()
        if is_ours and route == TURN_ROUTE and not self._is_stuck:
            self._journal.incident("A request was too large or malformed to inspect, and went as it came.")
        async with aclosing(await self._send(exchange, headers, body)) as response:
            await exchange.relay(response)
        return await exchange.end()

    async def _count_as_held(self, exchange: Exchange, body: bytes) -> bool:
        """Whether a token count has been answered for the prompt as levers have the provider edit it."""
        if (counted := await self._on_lane(exchange, partial(self._planner.counted, body))) is None:
            return False
        sent, betas = counted
        headers = for_a_turn(exchange.outgoing_headers, betas)
        async with aclosing(await self._send(exchange, headers, sent)) as response:
            if response.status_code != 400:
                await exchange.relay(response)
        return exchange.answered

    @property
    def _is_stuck(self) -> bool:
        return self._caught_up is not None and not self._caught_up.done()

    async def _on_lane(self, exchange: Exchange, work: Callable[[], Awaitable[T]]) -> T | None:
        """None if a lane is stuck, as on a disk that does not answer. Later requests then do not wait."""
        planner, loop = self._planner, asyncio.get_running_loop()

        async def with_the_forms_on_disk() -> T:
            if planner.forget_lost_forms():
                loop.call_soon_threadsafe(self._journal.incident, _FORMS_GONE)
            return await work()

        if self._is_stuck:
            return None
        try:
            async with asyncio.timeout(_PLAN_SECONDS):
                return await planner.lanes.run(exchange.conversation, with_the_forms_on_disk())
        except TimeoutError:
            self._caught_up = planner.lanes.run(exchange.conversation, asyncio.sleep(0))
            self._journal.incident(_STUCK)
            return None

    async def _forward_turn(self, exchange: Exchange, body: bytes) -> bool:
        """Plan, relay and record a turn. False, with nothing sent, if it cannot be planned."""
        arrived, now = time.monotonic(), self._now(exchange)
        in_force = self._live_config.for_launch(exchange.launch)
        gone = self._unchanged.next_turn(exchange, in_force, body)
        if not (planned := gone or await self._plan(exchange, body, in_force, now)):
            return False
        pending = PendingTurn(planned, exchange.headers, now, added_seconds=time.monotonic() - arrived)
        land = partial(self._land, exchange, pending, self._planner.generation)
        if not gone:
            try:
                await self._relay_turn(exchange, pending)
            finally:
                land()
            return True

        def land_once_planned(planning: asyncio.Task[PlannedRequest | None]) -> None:
            if not planning.cancelled() and (planned := planning.result()):
                pending.planned = planned
                land()

        planning = cache(lambda: asyncio.create_task(self._plan(exchange, body, in_force, now, gone)))
        timer = asyncio.get_running_loop().call_later(_HEAD_START_SECONDS, planning)
        try:
            await self._relay_turn(exchange, pending)
        finally:
            timer.cancel()
            planning().add_done_callback(land_once_planned)
        await asyncio.wait([planning()], timeout=_HEAD_START_SECONDS)  # so that the next turn follows it
        return True

    def _now(self, exchange: Exchange) -> float:
        if self._simulated and (clock := exchange.headers.get("x-cgtui-clock")):
            self._journal.clock_offset = float(clock) - time.time()
            return float(clock)
        return self._journal.now()

    async def _plan(
        self,
        exchange: Exchange,
        body: bytes,
        in_force: InForce,
        now: float,
        gone: PlannedRequest | None = None,
    ) -> PlannedRequest | None:
        plan = partial(self._planner.plan, body, exchange.headers, exchange.launch, in_force, now, gone)
        if planned := await self._on_lane(exchange, plan):
            self._unchanged.note(exchange, in_force, planned)
            if planned.incident:
                self._journal.incident(planned.incident)
        return planned

    async def _relay_turn(self, exchange: Exchange, pending: PendingTurn) -> None:
        planned = pending.planned
        about = {"session": planned.session, "uid": planned.uid}

        def show(text: str) -> None:
            self._journal.publish({"type": "delta", **about, "text": text})

        self._pings.call_off(planned)
        self._journal.publish({"type": "started", **about, "thread": planned.thread.id})
        try:
            response, held = await self._send_turn(exchange, pending)
            async with aclosing(response):
                await exchange.relay(response, pending.answered(response, show).feed, held)
        except httpx.HTTPError as error:
            pending.status, pending.error = pending.status or 502, _unreachable(exchange, error)
            raise

    async def _send_turn(
        self, exchange: Exchange, pending: PendingTurn
    ) -> tuple[httpx.Response, bytes | None]:
        """The response to relay, with its body if that has been read already."""
        headers = exchange.outgoing_headers
        response = await self._send(exchange, pending.planned.headers(headers), pending.planned.sent)
        if response.status_code != 400 or not (
            undone := await self._on_lane(exchange, partial(self._planner.undone, pending.planned))
        ):
            return response, None
        async with aclosing(response):
            refusal = b"".join([chunk async for chunk in response.aiter_raw()])
        with suppress(httpx.HTTPError):
            retried = await self._send(exchange, undone.headers(headers), undone.sent)
            # An effect that has passed before goes last. If it stayed, every later request could fail too.
            if retried.status_code == 400 and (
                plain := await self._on_lane(exchange, partial(self._planner.undone, undone))
            ):
                await retried.aclose()
                undone, retried = plain, await self._send(exchange, plain.headers(headers), plain.sent)
            if retried.status_code == 200 and undone.plan:
                reader = ReplyReader(response.headers)
                reader.feed(refusal)
                pending.planned, pending.refused_first = undone, reader.finish().error or "400"
                # Its thinking is signed over the originals, which must be on disk before it is seen.
                await asyncio.wait([self._settle(exchange, undone.plan, None)], timeout=_PLAN_SECONDS)
                return retried, None
            await retried.aclose()
        return response, refusal

    async def _send(
        self, exchange: Exchange, headers: Headers, body: bytes | AsyncIterator[bytes]
    ) -> httpx.Response:
        return await self._router.send(exchange.method, exchange.url, headers, body)

    def _land(self, exchange: Exchange, pending: PendingTurn, generation: object) -> None:
        """Settle and record a turn. `generation` is that of the stored forms when it left."""
        turn, planned = pending.landed(), pending.planned
        forms_stand = generation == self._planner.generation
        # A stream that broke after it began was billed, and the client may go on from it.
        if forms_stand and planned.plan and (turn.record.succeeded or turn.record.usage):
            self._settle(exchange, planned.plan, turn.record.usage, turn.record.stop_reason)
        heading = SessionHeader(planned.session, exchange.launch.project, self._simulated)
        if exchange.launch.pid:
            self._journal.relayed[exchange.launch.pid][planned.session] = None
        self._journal.record(heading, turn)
        self._pings.consider(exchange, heading, planned, turn.record)

    def _settle(
        self, exchange: Exchange, plan: Plan, usage: Usage | None, stop_reason: str = ""
    ) -> asyncio.Future[None]:
        def report(outcome: asyncio.Future[None]) -> None:
            if error := outcome.exception():
                cause = error if isinstance(error, Unavailable) else type(error).__name__
                self._journal.incident(f"{CANNOT_STORE}: {cause}")

        settling = self._planner.lanes.run(
            exchange.conversation, self._planner.settle(plan, usage, stop_reason)
        )
        settling.add_done_callback(report)
        return settling


def _lacks_descriptors(error: BaseException | None) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return any(map(_lacks_descriptors, error.exceptions))
    if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
        return True
    return error is not None and _lacks_descriptors(error.__cause__ or error.__context__)


def _unreachable(exchange: Exchange, error: httpx.HTTPError) -> str:
    if _lacks_descriptors(error):
        return "the proxy has too many open files; raise the hard limit (`ulimit -Hn`)"
    # The text of a protocol error can quote a header, and so a key.
    detail = str(error) if isinstance(error, httpx.NetworkError | httpx.ProxyError) else ""
    what = "the reply from" if exchange.answered else "the connection to"
    return (
        f"{what} {httpx.URL(exchange.url).host} failed ({type(error).__name__}{': ' * bool(detail)}{detail})"
    )
