"""cgtui's own routes: three that anyone on this machine may read, and the rest behind the token."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

import msgspec
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from cgtui import __version__
from cgtui.errors import UserError
from cgtui.model.session.memory import Unavailable
from cgtui.model.wire.addresses import checked_upstream
from cgtui.model.wire.jsontext import dumps, loads
from cgtui.proxy.journal import Journal
from cgtui.proxy.live_config import LiveConfig
from cgtui.proxy.metrics import CONTENT_TYPE
from cgtui.proxy.planner import Planner
from cgtui.proxy.plugin import steering
from cgtui.proxy.plugin.events import Report
from cgtui.proxy.plugin.service import PluginService
from cgtui.proxy.relay import Relay
from cgtui.proxy.running import ProxyStatus, SessionTiming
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
    plugins: PluginService
    launches: Launches
    upkeep: Upkeep
    upstream: str
    shut_down: Callable[[], None]

    def app(self) -> Starlette:
        reads = (self.status, self.events)
        changes = (self.flip, self.off, self.switch, self.timing, self.stop)
        writes = (*changes, self.register, self.ask, self.plugin, self.sessions)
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
            preset=live_config.in_force.config.preset,
            mode=live_config.in_force.config.mode,
            enabled=live_config.in_force.enabled,
            off=run.off,
            unsaved=run.unsaved,
            config_file=str(live_config.file),
            config_error=live_config.error,
            obstacles=await self.planner.lanes.run("status", self.planner.obstacles(upstreams)),
            incidents=tuple(self.journal.incidents),
            active=self.relay.active,
            now=self.journal.now(),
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
        for session in self.plugins.sessions.values():
            steering.follow_flip(session, flip.name, flip.on)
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
                "ask",
                self.planner.model_services.answer(self.live_config.in_force.config, await request.body()),
            )
        )

    async def plugin(self, request: Request) -> Response:
        report = msgspec.convert(loads(await request.body()), Report)
        return _json(dumps(await self.plugins.answer(report)))

    async def sessions(self, request: Request) -> Response:
        """The sessions that the launcher with this pid relayed. It answers once their turns are stored."""
        launcher = msgspec.json.decode(await request.body(), type=int)
        sessions = list(self.journal.relayed.pop(launcher, ()))
        return _json(await self.journal.flush(lambda: dumps(sessions)))

    async def timing(self, request: Request) -> Response:
        wanted = msgspec.json.decode(await request.body(), type=steering.Steering)
        session = self.plugins.sessions.get(wanted.session)
        if wanted != steering.Steering(wanted.session):
            if session is None:
                raise UserError("this session's client has exited, or does not have the plugin")
            steering.steer(session, wanted, self.live_config)
            self.plugins.save(session)
        if session is None:
            return _json(dumps(SessionTiming()))
        return _json(dumps(steering.standing(session, self.plugins.in_force(session), self.journal.now())))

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
