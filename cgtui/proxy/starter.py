"""Starts the proxy as a process that outlives its starter, or finds the one that is running."""

import os
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection, HTTPException

import msgspec

from cgtui import __version__, posix
from cgtui.errors import UserError
from cgtui.model.wire.jsontext import Json, dumps
from cgtui.paths import Home
from cgtui.proxy.flags import ProxyFlags
from cgtui.proxy.handover import SERVE, Handover
from cgtui.proxy.running import (
    HOST,
    TOKEN_HEADER,
    ProxyStatus,
    RunFile,
    control_token,
    log_file,
    network_name,
    opened_log,
    run_files,
    stored_token,
)
from cgtui.proxy.supervisor import FROZEN_SECONDS, START_SECONDS
from cgtui.store.launches import Launch, Launches, prefix_of

_TURN_SECONDS = 4  # that one command waits for another which is starting a proxy
_ANSWER_SECONDS = 3
_OTHER_NETWORK = "was started with another HTTPS_PROXY or other certificates"


class RunningProxy:
    """A running proxy. Every method blocks, and raises `UserError` if the proxy cannot be had."""

    def __init__(self, home: Home, run: RunFile, environment: Mapping[str, str] | None = None) -> None:
        self.home, self.port = home, run.port
        self.url = f"http://{HOST}:{run.port}"
        self.notices: list[str] = []  # for the user to see once
        self.run, self._environment = run, environment
        self._token, self._launches = stored_token(home), Launches(home)  # in case their files go

    @classmethod
    def running(
        cls, home: Home, port: int | None = None, environment: Mapping[str, str] | None = None
    ) -> list["RunningProxy"]:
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
        tolerant: bool = False,
    ) -> "RunningProxy":
        """Attach to the proxy on `flags.port`, or on any port if there is none; or else start one.

        One that is wanted for `relaying` must reach the network in the way that `environment` says. With
        `tolerant`, one starts even if the config has a mistake. Another version's is left to its clients.
        """
        with _turn_to_start(home):
            running = cls.running(home, flags.port, environment)
            current = [each for each in running if each.run.version == __version__]
            alike = [each for each in current if each._shares_our_network()]
            if usable := alike or ([] if relaying else current):
                usable[0]._attach(flags)
                return usable[0]
            why = _OTHER_NETWORK if current else "is of another version of cgtui"
            if running and flags.port is not None:
                raise UserError(f"the proxy on port {flags.port} {why}")
            flags = flags._replace(port=0) if running else flags
            proxy = cls._start(home, flags, Handover(tolerant=tolerant), environment)
            if running:
                proxy.notices.append(f"The running proxy {why}, so another is on {proxy.port}.")
            return proxy

    @classmethod
    def _start(
        cls, home: Home, flags: ProxyFlags, handover: Handover, environment: Mapping[str, str] | None
    ) -> "RunningProxy":
        try:
            run, token = _spawn(home, flags, handover, environment)
        except UserError as error:
            if flags.port is not None or "cannot listen" not in str(error):
                raise
            proxy = cls._start(home, flags._replace(port=0), handover, environment)
            proxy.notices.append(f"The usual port is taken, so the proxy is on {proxy.port}.")
            return proxy
        proxy = cls(home, run, environment)
        proxy._token = token
        if run_files(home).get(run.port) != run:
            proxy.notices.append(
                f"{home.data_dir} cannot be written. Until it can, nothing is recorded or reduced, "
                f"and `cgtui stop` cannot find this proxy (pid {run.pid})."
            )
        return proxy

    @property
    def pid(self) -> int:
        return self.run.pid

    @property
    def supervisor(self) -> int:
        """The pid of what restarts it; 0 if nothing does."""
        return self.run.supervisor

    def is_up(self) -> bool:
        """It is up while it restarts, too. Only a port that the user's own processes hold gets the token."""
        self._refresh()
        if not self.run.alive:
            return False
        try:
            socket.create_connection((HOST, self.port), timeout=5).close()
        except OSError:
            return False
        return True

    def revive(self) -> bool:
        """Start it again, as it was, if it has ended along with its supervisor. True if it had."""
        if self.is_up():
            return False
        with _turn_to_start(self.home):
            if self.is_up():
                return False
            if not self._shares_our_network():
                raise UserError(f"it {_OTHER_NETWORK}, so it cannot be started again from here")
            handover = Handover(self._token, self.run, self._launches.known)
            self.run, self._token = _spawn(self.home, self.run.flags, handover, self._environment)
            return True

    def register(self, launch: Launch) -> str:
        """Return the launch's prefix, which holds even if the data folder cannot be written."""
        name = self.call("register", msgspec.json.encode(launch)).decode()
        self._launches.known[name] = launch
        return prefix_of(name)

    def status(self) -> ProxyStatus:
        return self.steer("status")

    def steer(self, route: str, change: Json | None = None) -> ProxyStatus:
        answer = self.call(route, None if change is None else dumps(change))
        try:
            return msgspec.json.decode(answer, type=ProxyStatus)
        except ValueError:
            raise UserError(f"what answers on port {self.port} is not a cgtui proxy") from None

    def call(self, route: str, body: bytes | None = None, timeout: float = 15) -> bytes:
        connection = HTTPConnection(HOST, self.port, timeout=timeout)
        try:
            connection.request("GET" if body is None else "POST", f"/cgtui/{route}", body, self.headers)
            response = connection.getresponse()
            answer = response.read()
        except (OSError, HTTPException) as error:
            raise UserError(
                f"the proxy on port {self.port} (pid {self.pid}) does not answer: {error}"
            ) from error
        finally:
            connection.close()
        if response.status >= 300:
            raise UserError(answer.decode(errors="replace"))
        return answer

    @property
    def token(self) -> str:
        return stored_token(self.home) or self._token

    @property
    def headers(self) -> dict[str, str]:
        return {TOKEN_HEADER: self.token}

    def stop(self) -> None:
        """Return once it has ended. Streams in flight get a few seconds, and a frozen proxy is killed."""
        with suppress(UserError):
            self.call("stop", b"", timeout=_ANSWER_SECONDS)
            self._refresh()  # it may have been restarting
            deadline = time.monotonic() + START_SECONDS
            while time.monotonic() < deadline:
                run = run_files(self.home).get(self.port)
                if not (run and run.pid == self.pid and run.alive):
                    return
                time.sleep(0.02)
        self._kill()

    def kill_if_frozen(self) -> None:
        """Kill it if it does not answer and its supervisor has not noticed, so that it can be revived."""
        pid = self.pid
        try:
            self.call("status", timeout=2 * FROZEN_SECONDS)
        except UserError as error:
            self._refresh()
            if isinstance(error.__cause__, TimeoutError) and pid == self.pid:
                self._kill()

    def _kill(self) -> None:
        self._refresh()
        posix.kill_all([self.supervisor, self.pid])
        self.run.remove(self.home)

    def _refresh(self) -> None:
        """A file that could not be replaced may still name a proxy of long ago."""
        listed = run_files(self.home).get(self.port)
        if listed and (listed.alive or not self.run.alive):
            self.run = listed

    def _shares_our_network(self) -> bool:
        return self.run.network == network_name(os.environ | dict(self._environment or {}))

    def _attach(self, flags: ProxyFlags) -> None:
        wanted = {"config": flags.config_name, "preset": flags.preset}
        current = {"config": self.run.config, "preset": self.run.preset}
        if any(wanted.values()) and wanted != current:
            self.steer("switch", wanted)
            self.notices.append("The proxy was running already; these settings now apply to its sessions.")


@contextmanager
def _turn_to_start(home: Home) -> Iterator[None]:
    """Let one process at a time start a proxy. If the lock is stuck or unusable, the port decides."""
    from filelock import FileLock  # slow to import

    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # a timeout, or a file system without locks
            control_token(home)  # which makes the folder
            stack.enter_context(FileLock(log_file(home).with_name("lock"), timeout=_TURN_SECONDS))
        yield


def _spawn(
    home: Home, flags: ProxyFlags, handover: Handover, environment: Mapping[str, str] | None
) -> tuple[RunFile, str]:
    """Return the new proxy's run file and token."""
    variables = os.environ | dict(environment or {})
    if variables.get("CGTUI_HOME"):  # it may be relative to a folder that is gone at a restart
        variables["CGTUI_HOME"] = str(home.data_dir)
    ours, theirs = socket.socketpair()
    with ours:
        try:
            with theirs, opened_log(home) as log:
                child = posix.start_detached([*SERVE, *flags.as_arguments()], theirs, log, variables)
        except OSError as error:
            raise UserError(f"cannot start the proxy: {error}") from None
        answer = Handover()
        with suppress(OSError, ValueError):
            ours.settimeout(START_SECONDS)
            ours.sendall(handover.line())
            answer = Handover.receive(ours)
    if answer.run is None:
        child.kill()
        raise UserError(answer.error or f"the proxy did not start; see {log_file(home)}")
    return answer.run, answer.token
