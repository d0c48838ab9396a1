"""cgtui's own routes: three that anyone on this machine may read, and the rest behind the token."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from functools import cached_property

import msgspec
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from cgtui import __version__
from cgtui.engine.levers.compaction import Compaction
from cgtui.errors import UserError
from cgtui.model.session.memory import Unavailable
from cgtui.model.wire.addresses import checked_upstream
from cgtui.model.wire.jsontext import dumps, loads
from cgtui.proxy.compaction_hook import CompactionTimer, HookEvent, Steering
from cgtui.proxy.journal import Journal
from cgtui.proxy.live_config import LiveConfig
from cgtui.proxy.metrics import CONTENT_TYPE
from cgtui.proxy.planner import Planner
from cgtui.proxy.relay import Relay
from cgtui.proxy.running import ProxyStatus
from cgtui.proxy.tool_hook import answer_hook
from cgtui.proxy.upkeep import Upkeep
from cgtui.store.launches import Launch, Launches

OPEN_ROUTES = ("/healthz", "/stats", "/metrics")
CONTROL_PREFIX = "/cgtui/"


class _Flip(msgspec.Struct):
    name: str
    on: bool
    save: bool = False


class _Off(msgspec.Struct):
    off: bool


class _Switch(msgspec.Struct):
    config: str | None = None
    preset: str | None = None


@dataclass(frozen=True)
class ControlRoutes:
    """The handlers of cgtui's own routes."""

    live_config: LiveConfig
    planner: Planner
    journal: Journal
    relay: Relay
    launches: Launches
    upkeep: Upkeep
    upstream: str
    shut_down: Callable[[], None]

    @cached_property
    def timer(self) -> CompactionTimer:
        return CompactionTimer(self.live_config, self.planner, self.journal)

    def app(self) -> Starlette:
        reads = (self.status, self.events)
        steering = (self.flip, self.off, self.switch, self.timing, self.stop)
        writes = (*steering, self.register, self.ask, self.hook, self.session, self.relayed)
        routes = [
            *(Route(f"/{each.__name__}", each) for each in (self.healthz, self.stats, self.metrics)),
            *(Route(CONTROL_PREFIX + each.__name__, each) for each in reads),
            *(Route(CONTROL_PREFIX + each.__name__, each, methods=["POST"]) for each in writes),
        ]
        refusals = dict.fromkeys((UserError, Unavailable, ValueError, KeyError, TypeError), _refusal)
        return Starlette(routes=routes, exception_handlers=refusals)

    async def healthz(self, request: Request) -> Response:
        return JSONResponse({"status": "ok", "name": "cgtui", "version": __version__, "pid": os.getpid()})

    async def stats(self, request: Request) -> Response:
        return _json(await self.journal.flush(lambda: dumps(self.journal.metrics.stats())))

    async def metrics(self, request: Request) -> Response:
        return Response(await self.journal.flush(self.journal.metrics.exposition), media_type=CONTENT_TYPE)

    async def status(self, request: Request) -> Response:
        live_config, run = self.live_config, self.live_config.run
        upstreams = {each.upstream for each in self.launches.known.values() if each.running} or {
            self.upstream
        }
        status = ProxyStatus(
            port=run.port,
            pid=run.pid,
            version=__version__,
            upstream=self.upstream,
            preset=live_config.config.preset,
            mode=live_config.config.mode,
            enabled=live_config.enabled,
            off=run.off,
            unsaved=run.unsaved,
            config_file=str(live_config.file),
            config_error=live_config.error,
            obstacles=await self.planner.lanes.run("status", self.planner.obstacles(upstreams)),
            incidents=tuple(self.journal.incidents),
            active=self.relay.active,
            now=self.journal.now(),
            times_compactions=True,
        )
        return _json(dumps(status))

    async def events(self, request: Request) -> Response:
        async def lines() -> AsyncIterator[bytes]:
            async for batch in self.journal.listen():
                yield b"".join(dumps(event) + b"\n" for event in batch)

        return StreamingResponse(lines(), media_type="application/x-ndjson")

    async def flip(self, request: Request) -> Response:
        flip = msgspec.json.decode(await request.body(), type=_Flip)
        self.live_config.flip(flip.name, flip.on, flip.save)
        if flip.name == Compaction.name:
            self.timer.flipped(flip.on)
        return await self._steered(request)

    async def off(self, request: Request) -> Response:
        self.live_config.set_off(msgspec.json.decode(await request.body(), type=_Off).off)
        return await self._steered(request)

    async def switch(self, request: Request) -> Response:
        switch = msgspec.json.decode(await request.body(), type=_Switch)
        self.live_config.switch(switch.config, switch.preset)
        return await self._steered(request)

    async def register(self, request: Request) -> Response:
        launch = msgspec.json.decode(await request.body(), type=Launch)
        if not launch.levers.direct:
            checked_upstream(launch.upstream, self.live_config.run.port)
        name = self.launches.add(launch)
        self.upkeep.report()
        if problem := await asyncio.to_thread(self.upkeep.publish):
            self.journal.incident(problem, recorded=False)
        return PlainTextResponse(name)

    async def ask(self, request: Request) -> Response:
        return _json(
            await self.planner.lanes.run(
                "ask", self.planner.model_services.answer(self.live_config.config, await request.body())
            )
        )

    async def hook(self, request: Request) -> Response:
        event = dict(loads(await request.body()))
        answering = answer_hook(event, self.planner, self.live_config)
        return _json(dumps(await self.planner.lanes.run(object(), answering)))  # it follows no other work

    async def session(self, request: Request) -> Response:
        """The hooks about a whole session: SessionStart and PreCompact."""
        event = msgspec.json.decode(await request.body(), type=HookEvent)
        launch = self.launches.find(request.query_params["launch"])
        return PlainTextResponse(await self.timer.answer(event, launch) if launch else "")

    async def relayed(self, request: Request) -> Response:
        """The sessions of the launcher with this pid. It answers once their turns are in the store."""
        launcher = msgspec.json.decode(await request.body(), type=int)
        sessions = {session: None for pid, session, _ in self.journal.latest if pid == launcher}
        return _json(await self.journal.flush(lambda: dumps(list(sessions))))

    async def timing(self, request: Request) -> Response:
        steering = msgspec.json.decode(await request.body(), type=Steering)
        return _json(dumps(await self.timer.steer(steering)))

    async def stop(self, request: Request) -> Response:
        self.shut_down()
        return Response(status_code=204)

    async def _steered(self, request: Request) -> Response:
        self.upkeep.report()
        return await self.status(request)


def _json(body: bytes) -> Response:
    return Response(body, media_type="application/json")


def _refusal(request: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error).encode(errors="replace"), status_code=422)
