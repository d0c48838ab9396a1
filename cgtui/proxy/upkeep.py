"""Keeps a proxy restartable and findable, whatever becomes of the data folder."""

import asyncio
import os
import signal
import socket
import sys
from contextlib import suppress

from cgtui import posix
from cgtui.paths import Home
from cgtui.proxy import supervisor
from cgtui.proxy.handover import SERVE, Handover
from cgtui.proxy.journal import Journal
from cgtui.proxy.running import (
    UPKEEP_SECONDS,
    RunFile,
    control_token,
    opened_log,
    publish_address,
    run_files,
    stored_token,
)
from cgtui.store.launches import Launches


class Upkeep:
    """The proxy's files and its supervisor. One in a terminal gets that only once a launch uses it."""

    def __init__(
        self, home: Home, run: RunFile, token: str, launches: Launches, listener: socket.socket
    ) -> None:
        self._home, self._run, self._token, self._launches = home, run, token, launches
        self._listener = listener
        self._supervisor: socket.socket | None = None
        self._told = b""
        self._ended = False

    @property
    def state(self) -> Handover:
        return Handover(self._token, self._run, self._launches.known, self._listener.fileno())

    def supervise(self, channel: socket.socket | None = None) -> None:
        """Report to the supervisor at the other end of `channel`, or else start one."""
        if channel is None:
            channel, theirs = socket.socketpair()
            descriptor = self._listener.fileno()
            command = [sys.executable, "-I", "-S", supervisor.__file__, str(descriptor), *SERVE]
            with theirs, opened_log(self._home) as log:
                self._run.supervisor = posix.start_detached(command, theirs, log, keep=[descriptor]).pid
        self._supervisor, self._told = channel, b""

    def report(self) -> None:
        """Send the supervisor what has changed, or else a heartbeat. Replace one that has died."""
        if self._ended:
            return
        if self._supervisor and _has_hung_up(self._supervisor):
            self._supervisor.close()
            self._supervisor = None
        with suppress(OSError):  # the next look tries again
            if not self._supervisor and (self._run.supervisor or self._launches.known):
                self.supervise()
            line = self.state.line()
            self._tell(supervisor.HEARTBEAT if line == self._told else line)
            self._told = line

    def dismiss(self) -> None:
        """The proxy is being stopped, so nothing is to start it again."""
        self._ended = True
        with suppress(OSError):
            self._tell(b"\n")
        if self._supervisor:
            self._supervisor.close()
            self._supervisor = None

    def publish(self) -> str:
        """Write the files by which the proxy is found. Returns why it could not, or nothing."""
        try:
            token = control_token(self._home, self._token)
            self._run.save(self._home)
            others = (each for each in run_files(self._home).values() if each.port != self._run.port)
            if not any(each.alive and each.version == self._run.version for each in others):
                publish_address(self._home, self._run, token)
            self._launches.restore()
        except OSError as error:
            return f"Cannot write in {self._home.data_dir}: {error.strerror}. The proxy goes on relaying."
        return ""

    async def keep_up(self, journal: Journal) -> None:
        amiss, problem = False, ""
        while not self._ended:
            await asyncio.sleep(UPKEEP_SECONDS)
            self.report()
            # Only at the second look, so as not to write into a folder while it is being deleted.
            was_amiss, amiss = amiss, not await asyncio.to_thread(self._is_published)
            if was_amiss and amiss and not self._ended:
                earlier, problem = problem, await asyncio.to_thread(self.publish)
                if problem and problem != earlier:
                    journal.incident(problem, recorded=False)

    def _is_published(self) -> bool:
        return run_files(self._home).get(self._run.port) == self._run and bool(stored_token(self._home))

    def _tell(self, line: bytes) -> None:
        if self._supervisor:
            try:
                self._supervisor.settimeout(1)
                self._supervisor.sendall(line)
            except TimeoutError:  # it is suspended, and would wake to half a line
                os.kill(self._run.supervisor, signal.SIGKILL)
                raise


def _has_hung_up(channel: socket.socket) -> bool:
    channel.setblocking(False)
    try:
        return not channel.recv(1)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
