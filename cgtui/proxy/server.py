"""Puts the proxy together and serves it on loopback until it is stopped."""

import asyncio
import gc
import logging
import os
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import closing
from types import FrameType

import httpx
import uvicorn

from cgtui.config.load import load_config
from cgtui.config.settings import Config
from cgtui.errors import UserError
from cgtui.paths import Home
from cgtui.proxy.addresses import checked_upstream
from cgtui.proxy.control import Control
from cgtui.proxy.flags import ProxyFlags
from cgtui.proxy.gateway import Gateway
from cgtui.proxy.journal import Journal
from cgtui.proxy.keepalive import KeepAlive
from cgtui.proxy.launches import Launch, Launches
from cgtui.proxy.planner import Planner
from cgtui.proxy.relay import Relay
from cgtui.proxy.running import HOST, RunFile, control_token, network_name, run_files
from cgtui.proxy.steering import Steering
from cgtui.proxy.upstream import new_client, trust
from cgtui.proxy.watcher import watch_config

_GRACE_SECONDS = 10  # for streams in flight when the proxy is stopped


def serve(
    home: Home, flags: ProxyFlags, announce: Callable[[int, str], None], *, revived: bool = False
) -> None:
    """A `revived` proxy takes up the flips of the one that died, and starts even on a bad config."""
    dead = run_files(home).get(flags.port or 0) if revived else None
    config = None if dead else load_config(flags.config, flags.preset)
    port = config.port if flags.port is None and config else flags.port or 0
    authorities = trust()
    client = new_client(authorities)  # what can fail does so before anyone is told of this proxy
    with closing(_listen(port)) as listener:
        run = dead or RunFile(listener.getsockname()[1], config=flags.config_name, preset=flags.preset)
        run.pid, run.network = os.getpid(), network_name(os.environ)
        run.upstream = checked_upstream(flags.upstream or (config.upstream if config else ""), run.port)
        try:
            token = control_token(home)
            run.save(home)
        except OSError as error:
            raise UserError(f"cannot write in {home.data_dir}: {error.strerror}") from None
        announce(run.port, run.upstream)
        _tune()
        with asyncio.Runner(loop_factory=uvicorn.Config("", log_config=None).get_loop_factory()) as runner:
            runner.run(_serve(home, run, config, listener, token, client, authorities))
        run.remove(home)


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


async def _serve(
    home: Home,
    run: RunFile,
    config: Config | None,
    listener: socket.socket,
    token: str,
    client: httpx.AsyncClient,
    authorities: ssl.SSLContext,
) -> None:
    upstream, journal = run.upstream or "", Journal(home)
    if config is None:
        journal.mark("incident", "The proxy had ended, and was started again. Every form was kept.")
    steering = Steering(home, run, journal, config)
    planner = Planner(home, steering, authorities)
    pings = KeepAlive(home, client, steering, planner, journal)
    relay = Relay(client, planner, journal, pings, simulated=bool(os.environ.get("CGTUI_SIMULATED")))
    control = Control(steering, planner, journal, relay, upstream, lambda: server.handle_exit())
    server = _Server(
        uvicorn.Config(
            Gateway(relay, control.app(), Launches(home), Launch(upstream), token),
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
    loop = asyncio.get_running_loop()
    server.on_exit = lambda: loop.call_soon_threadsafe(journal.dismiss_listeners)
    watching = asyncio.create_task(watch_config(home, steering, journal))
    await server.serve([listener])
    watching.cancel()
    await planner.run(asyncio.sleep(0))  # the last turn's forms are settled first
    await journal.flush()
    planner.sandbox.close()
