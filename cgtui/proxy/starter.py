"""Starts the proxy as a process that outlives its starter, or finds the one that is running."""

import os
import socket
import sys
import time
from collections.abc import Mapping
from http.client import HTTPConnection, HTTPException

import msgspec

from cgtui import __version__, posix
from cgtui.errors import UserError
from cgtui.paths import Home
from cgtui.proxy.flags import ProxyFlags
from cgtui.proxy.running import HOST, TOKEN_HEADER, RunFile, control_token, log_file, network_name, run_files
from cgtui.proxy.status import Status
from cgtui.wire.jsontext import Json, dumps

_START_SECONDS = 30
_MOST_LOG_BYTES = 1_000_000
_OTHER_NETWORK = "was started with another HTTPS_PROXY or other certificates"


class Proxy:
    """A running proxy. Every method blocks, and raises `UserError` if the proxy cannot be had."""

    def __init__(self, home: Home, run: RunFile, environment: Mapping[str, str] | None = None) -> None:
        self.home, self.port = home, run.port
        self.url = f"http://{HOST}:{run.port}"
        self.notices: list[str] = []  # for the user to see once
        self._run, self._environment = run, environment
        self.displaced: Json | None = None  # the settings that this command's flags replaced

    @classmethod
    def running(
        cls, home: Home, port: int | None = None, environment: Mapping[str, str] | None = None
    ) -> list["Proxy"]:
        """Those on `port`, or on any if it is None."""
        runs = (run for run in run_files(home).values() if port in (None, run.port))
        return [proxy for run in runs if (proxy := cls(home, run, environment)).is_up()]

    @classmethod
    def ensure(
        cls,
        home: Home,
        flags: ProxyFlags,
        environment: Mapping[str, str] | None = None,
        *,
        relaying: bool = False,
    ) -> "Proxy":
        """Attach to the proxy on `flags.port`, or on any port if there is none; or else start one.

        One that is wanted for `relaying` must reach the network in the way that `environment` says.
        """
        try:
            control_token(home)
        except OSError as error:
            raise UserError(f"cannot write in {home.data_dir}: {error.strerror}") from None
        with posix.exclusively(log_file(home).with_name("lock")):
            running = cls.running(home, flags.port, environment)
            alike = [each for each in running if each._shares_our_network()]
            if usable := alike or ([] if relaying else running):
                usable[0]._attach(flags)
                return usable[0]
            if running and flags.port is not None:
                raise UserError(f"the proxy on port {flags.port} {_OTHER_NETWORK}")
            proxy = cls._start(home, flags._replace(port=0) if running else flags, environment)
            if running:
                proxy.notices.append(f"The running proxy {_OTHER_NETWORK}, so another is on {proxy.port}.")
            if flags.config or flags.preset:
                proxy.displaced = {"config": None, "preset": None}
            return proxy

    @classmethod
    def _start(cls, home: Home, flags: ProxyFlags, environment: Mapping[str, str] | None) -> "Proxy":
        try:
            return cls(home, _spawn(home, flags.as_arguments(), environment), environment)
        except UserError as error:
            if flags.port is not None or "cannot listen" not in str(error):
                raise
            proxy = cls._start(home, flags._replace(port=0), environment)
            proxy.notices.append(f"The usual port is taken, so the proxy is on {proxy.port}.")
            return proxy

    @property
    def pid(self) -> int:
        return self._run.pid

    def is_up(self) -> bool:
        """Only the process that the run file names is ever sent the token."""
        self._run = run_files(self.home).get(self.port, self._run)
        if not posix.is_alive(self._run.pid):
            return False
        try:
            socket.create_connection((HOST, self.port), timeout=5).close()
        except OSError:
            return False
        return True

    def revive(self) -> bool:
        """Start it again, as it was, unless it is up. True if it was not."""
        with posix.exclusively(log_file(self.home).with_name("lock")):
            if self.is_up():
                return False
            if not self._shares_our_network():
                raise UserError(f"it {_OTHER_NETWORK}, so it cannot be started again from here")
            self._run.save(self.home)
            self._run = _spawn(self.home, [*self._run.flags.as_arguments(), "--revived"], self._environment)
            return True

    def status(self) -> Status:
        return self.steer("status")

    def steer(self, route: str, change: Json | None = None) -> Status:
        answer = self.call(route, None if change is None else dumps(change))
        try:
            return msgspec.json.decode(answer, type=Status)
        except ValueError:
            raise UserError(f"what answers on port {self.port} is not a cgtui proxy") from None

    def call(self, route: str, body: bytes | None = None, timeout: float = 15) -> bytes:
        connection = HTTPConnection(HOST, self.port, timeout=timeout)
        try:
            connection.request("GET" if body is None else "POST", f"/cgtui/{route}", body, self.headers)
            response = connection.getresponse()
            answer = response.read()
        except (OSError, HTTPException) as error:
            raise UserError(f"the proxy on port {self.port} does not answer: {error}") from None
        finally:
            connection.close()
        if response.status == 404:
            raise UserError("the running proxy is too old for this; `cgtui stop` lets a new one start")
        if response.status >= 300:
            raise UserError(answer.decode(errors="replace"))
        return answer

    @property
    def headers(self) -> dict[str, str]:
        return {TOKEN_HEADER: control_token(self.home)}

    def stop(self) -> None:
        """Return once it has ended; streams in flight get a few seconds to finish."""
        self.call("stop", b"")
        deadline = time.monotonic() + _START_SECONDS
        while (run := run_files(self.home).get(self.port)) and run.pid == self._run.pid:
            if time.monotonic() > deadline:
                raise UserError(f"the proxy on port {self.port} (pid {run.pid}) does not stop")
            time.sleep(0.02)

    def _shares_our_network(self) -> bool:
        return self._run.network == network_name(os.environ | dict(self._environment or {}))

    def _attach(self, flags: ProxyFlags) -> None:
        status = self.status()
        if status.version != __version__:
            self.notices.append(
                f"The running proxy is cgtui {status.version}, not {__version__}. "
                "It goes on working; `cgtui stop` lets this version's start."
            )
        wanted = {"config": flags.config_name, "preset": flags.preset}
        current = {"config": self._run.config, "preset": self._run.preset}
        if wanted == current:
            return
        if any(wanted.values()):
            self.steer("switch", wanted)
            self.displaced = current
            self.notices.append(
                "The proxy was running already; these settings now apply to all its sessions."
            )
        else:
            given = " ".join(f"--{name} {value}" for name, value in current.items() if value)
            self.notices.append(f"The running proxy was given {given}, which applies here too.")


def _spawn(home: Home, arguments: list[str], environment: Mapping[str, str] | None) -> RunFile:
    log = log_file(home)
    try:
        with log.open("wb" if log.exists() and log.stat().st_size > _MOST_LOG_BYTES else "ab") as output:
            said_before = output.tell()
            # -P, since the agent's project may have modules with the same names as ours.
            command = [sys.executable, "-P", "-m", "cgtui", "serve", *arguments]
            child = posix.start_detached(command, output, os.environ | dict(environment or {}))
    except OSError as error:
        raise UserError(f"cannot start the proxy: {error}") from None
    deadline = time.monotonic() + _START_SECONDS
    while child.poll() is None and time.monotonic() < deadline:
        if run := next((each for each in run_files(home).values() if each.pid == child.pid), None):
            return run
        time.sleep(0.01)
    child.kill()
    said = log.read_bytes()[said_before:].decode(errors="replace").strip().rpartition("\n")[2]
    raise UserError(said.removeprefix("Error: ") or f"the proxy did not start; see {log}")
