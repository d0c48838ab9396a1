"""Puts the proxy together and serves it on loopback until it is stopped."""

import asyncio
import gc
import logging
import os
import socket
import ssl
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from types import FrameType

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from cgtui import __version__, posix
from cgtui.agents.claude.plugin import plugin_folder, write_plugin
from cgtui.engine.config.load import load_config
from cgtui.engine.config.settings import Config
from cgtui.errors import UserError
from cgtui.model.wire.addresses import checked_upstream
from cgtui.paths import Home, is_staged
from cgtui.proxy.control import ControlRoutes
from cgtui.proxy.flags import ProxyFlags
from cgtui.proxy.gateway import Gateway
from cgtui.proxy.handover import Handover
from cgtui.proxy.journal import Journal
from cgtui.proxy.live_config import LiveConfig, watch_config
from cgtui.proxy.pings import Pinger
from cgtui.proxy.planner import Planner
from cgtui.proxy.plugin.listener import Listener, socket_path
from cgtui.proxy.plugin.service import PluginService
from cgtui.proxy.relay import Relay
from cgtui.proxy.running import (
    HOST,
    UPKEEP_SECONDS,
    RunFile,
    address_file,
    network_name,
    new_token,
    stored_token,
)
from cgtui.proxy.upkeep import Upkeep
from cgtui.proxy.upstream import Router, Routes, trust
from cgtui.store.launches import Launch, Launches

_GRACE_SECONDS = 10  # for streams in flight when the proxy is stopped
_SETTLE_SECONDS = 10  # for the last writes after that
IDLE_SECONDS = float(os.environ.get("CGTUI_IDLE_SECONDS", 120))  # with no client and no inspector

Announce = Callable[[int, str], None]  # is given the port and the upstream


def serve(home: Home, flags: ProxyFlags, announce: Announce) -> None:
    """Serve in the foreground."""
    parts = _Parts.of(home, flags, Handover())
    parts.publish()
    parts.serve(announce, exits_when_idle=False)


def serve_handed_over(home: Home, flags: ProxyFlags, announce: Announce) -> None:
    """Serve in the background, for the command or the supervisor that is at standard input."""
    channel = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # so that closing the channel does close it
    given = Handover.receive(channel)
    if given.listener is not None:
        parts = _Parts.of(home, flags, given)
        parts.upkeep.supervise(channel)
        parts.publish()
    else:
        with channel:
            try:
                parts = _Parts.of(home, flags, given)
                parts.upkeep.supervise()
            except UserError as error:
                channel.sendall(Handover(error=str(error)).line())
                raise
            parts.upkeep.report()
            parts.publish()
            with suppress(OSError):  # whoever asked has gone, but the next may attach
                channel.sendall(parts.upkeep.state.line())
    parts.serve(announce, exits_when_idle=True)


@dataclass
class _Parts:
    """What is made before anyone is told of the proxy, since making it can fail."""

    home: Home
    run: RunFile
    config: Config | None  # None if the file has a mistake, which must not keep a launch or a restart waiting
    listener: socket.socket
    token: str = field(repr=False)
    launches: Launches
    upkeep: Upkeep
    authorities: ssl.SSLContext
    router: Router
    problems: list[str]
    restarted: bool

    @classmethod
    def of(cls, home: Home, flags: ProxyFlags, given: Handover) -> "_Parts":
        posix.allow_many_open_files()
        problems: list[str] = []
        config = None
        with suppress(*[UserError] if given.run or given.tolerant else []):
            config = None if given.run else load_config(flags.config, flags.preset)
        authorities = trust(problems.append) if given.run else trust()
        router = Router(Routes.of(os.environ), authorities)
        flags = given.run.flags if given.run else flags
        if given.listener is None:
            listener = _listen(config.port if flags.port is None and config else flags.port or 0)
        else:
            listener = socket.socket(fileno=given.listener)
        run = given.run or RunFile(listener.getsockname()[1], config=flags.config_name, preset=flags.preset)
        run.pid, run.network = os.getpid(), network_name(os.environ)
        run.version, run.socket = __version__, run.socket or socket_path(home, run.port)
        upstream = flags.upstream or (config.upstream if config else "")
        run.upstream = checked_upstream(upstream, run.port) if upstream else None
        token, launches = given.token or stored_token(home) or new_token(), Launches(home, given.launches)
        upkeep = Upkeep(home, run, token, launches, listener)
        return cls(
            home,
            run,
            config,
            listener,
            token,
            launches,
            upkeep,
            authorities,
            router,
            problems,
            bool(given.run),
        )

    def publish(self) -> None:
        self.problems += filter(None, [self.upkeep.publish()])
        with suppress(OSError):
            if plugin_folder(self.home).is_dir():  # cgtui may have been upgraded
                write_plugin(self.home, address_file(self.home))

    def serve(self, announce: Announce, *, exits_when_idle: bool) -> None:
        announce(self.run.port, self.run.upstream or "")
        _tune()
        with asyncio.Runner(loop_factory=uvicorn.Config("", log_config=None).get_loop_factory()) as runner:
            runner.run(_serve(self, exits_when_idle))
        self.run.remove(self.home)


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port), backlog=512)
    except OSError as error:
        raise UserError(
            f"cannot listen on {HOST}:{port}: {os.strerror(error.errno or 0)}; try --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _tune() -> None:
    # A thread that plans or records must hand the interpreter back before a stream event is late.
    sys.setswitchinterval(0.0001)
    gc.freeze()
    gc.set_threshold(700)  # a long-lived process collects little and often
    logging.basicConfig(format="%(asctime)s cgtui: %(message)s", level=logging.WARNING)
    # It would log every stream that is dropped on purpose, to pass on a cut.
    logging.getLogger("uvicorn.error").addFilter(lambda entry: "without completing" not in entry.getMessage())


class _Server(uvicorn.Server):
    """Stops in the same way for a signal as for `cgtui stop`."""

    on_exit: Callable[[], object]

    def handle_exit(self, sig: int = 0, frame: FrameType | None = None) -> None:
        self.force_exit, self.should_exit = self.should_exit, True
        self.on_exit()

    def protocol(self) -> asyncio.Protocol:
        """A connection to the same app, for a socket that uvicorn did not open."""
        if not self.config.loaded:
            self.config.load()
        return HttpToolsProtocol(self.config, self.server_state, {})


async def _serve(parts: _Parts, exits_when_idle: bool) -> None:
    home, upkeep, launches = parts.home, parts.upkeep, parts.launches
    upstream, journal = parts.run.upstream or "", Journal(home)
    if parts.restarted:
        journal.mark("incident", "The proxy had ended, and was started again.")
    for problem in parts.problems:
        journal.incident(problem, recorded=False)
    live_config = LiveConfig(home, parts.run, journal, parts.config)
    planner = Planner(home, live_config, parts.authorities)
    pings = Pinger(home, parts.router, live_config, planner, journal)
    relay = Relay(parts.router, live_config, planner, journal, pings, simulated=is_staged())
    plugins = PluginService(home, live_config, planner, journal, launches)
    control = ControlRoutes(
        live_config,
        planner,
        journal,
        relay,
        plugins,
        launches,
        upkeep,
        upstream,
        lambda: server.handle_exit(),
    )
    server = _Server(
        uvicorn.Config(
            Gateway(
                home,
                relay,
                control.app(),
                launches,
                plugins.sessions,
                Launch(upstream),
                parts.token,
                upkeep.report,
            ),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=3600,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
    )

    listener = Listener(parts.run.socket, server.protocol)

    def is_needed() -> bool:
        has_launches = any(each.running for each in launches.known.values())
        has_clients = plugins.has_clients or has_launches or relay.has_unwatched_client
        return has_clients or bool(relay.active) or journal.has_listeners or not exits_when_idle

    async def look_after() -> None:
        needed_at = time.monotonic()
        while time.monotonic() - needed_at < IDLE_SECONDS:
            await listener.keep_open()
            await asyncio.sleep(UPKEEP_SECONDS)
            plugins.forget_silent()
            needed_at = time.monotonic() if is_needed() else needed_at
        server.handle_exit()

    def wind_down() -> None:
        listener.close()
        upkeep.dismiss()
        journal.dismiss_listeners()

    loop = asyncio.get_running_loop()
    server.on_exit = lambda: loop.call_soon_threadsafe(wind_down)
    upkeep.report()
    chores = asyncio.gather(watch_config(home, live_config, journal), upkeep.keep_up(journal), look_after())
    await listener.keep_open()
    await server.serve([parts.listener])
    chores.cancel()
    with suppress(TimeoutError):
        async with asyncio.timeout(_SETTLE_SECONDS):
            await asyncio.gather(chores, return_exceptions=True)
            await planner.lanes.drain()  # the last turn's forms are settled first
            await journal.flush()
    planner.sandbox.close()
