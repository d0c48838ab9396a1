"""The sandbox as its callers see it: a warm worker process that is replaced whenever it dies.

Starlark's interpreter can hang, abort or overflow its stack on a few bytes of source, even while
parsing. So nothing of a program is ever read in the caller's process.
"""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from typing import IO, Self, cast

from cgtui.model.services import Fault, Run
from cgtui.posix import resident_bytes
from cgtui.programs.sandbox import protocol
from cgtui.programs.sandbox.protocol import Job, Trace

_START_SECONDS = 20
_WATCH_SECONDS = 0.1
_INHERITED = ("PYTHON", "HOME", "LD_LIBRARY_PATH")
_NOT_INSTALLED = "programs need starlark-pyo3, which has no wheel for this machine; install Rust, then it"


class StarlarkSandbox:
    """Runs programs one at a time, for any event loop. Its worker starts on first use."""

    def __init__(self) -> None:
        self._worker: _Worker | None = None
        # An exchange finishes even if its caller is cancelled, so the next caller never gets a stale reply.
        self._thread = ThreadPoolExecutor(1, "sandbox")

    async def run(self, program: str, text: str) -> Run:
        return (await self._submit(Job(program, text))).run

    async def trace(self, program: str, text: str, *, steps: bool = True) -> Trace:
        """Run a program for the workbench, recording the variables at each line and suggesting a fix."""
        return await self._submit(Job(program, text, steps))

    @property
    def pid(self) -> int | None:
        return self._worker.process.pid if self._worker else None

    def close(self) -> None:
        if worker := self._worker:
            worker.kill("the sandbox was closed")
        self._thread.shutdown(cancel_futures=True)
        self._retire()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _submit(self, job: Job) -> Trace:
        if not (self._worker or find_spec("starlark")):
            return Trace(Run(fault=Fault.RUNTIME, message=_NOT_INSTALLED))
        if len(job.program) > protocol.MAX_SOURCE_CHARACTERS:
            limit = protocol.MAX_SOURCE_CHARACTERS
            return _over_budget(f"the program has {len(job.program):,} characters; the limit is {limit:,}")
        return await asyncio.wrap_future(self._thread.submit(self._exchange, job))

    def _exchange(self, job: Job, may_retry: bool = True) -> Trace:
        if self._worker and self._worker.killed_because:  # it died just after replying
            self._retire()
        worker = self._worker = self._worker or _Worker()
        try:
            return worker.ask(job)
        except (EOFError, BrokenPipeError):
            self._retire()
        if worker.killed_because:
            return _over_budget(worker.killed_because)
        if worker.process.returncode == -signal.SIGABRT:
            return _over_budget(protocol.OUT_OF_MEMORY)
        if worker.process.returncode in (-signal.SIGSEGV, -signal.SIGBUS):
            return _over_budget(protocol.TOO_DEEP)
        if may_retry:  # something else ended it, which is not the program's fault
            return self._exchange(job, may_retry=False)
        ended = f"the sandbox's worker ended with status {worker.process.returncode}"
        return Trace(Run(fault=Fault.RUNTIME, message=ended))

    def _retire(self) -> None:
        if worker := self._worker:
            self._worker = None
            worker.close()


class _Worker:
    """The child process that runs programs, watched for time and memory."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "cgtui.programs.sandbox.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # Only the variables that Python needs to start, so no credential.
            env={name: value for name, value in os.environ.items() if name.startswith(_INHERITED)},
            start_new_session=True,  # Ctrl-C is for its parent
        )
        self.killed_because = ""
        self._jobs = cast(IO[bytes], self.process.stdin)
        self._replies = cast(IO[bytes], self.process.stdout)
        self._ready = False

    def ask(self, job: Job) -> Trace:
        if not self._ready:
            with self._watched(_START_SECONDS, "the sandbox's worker did not start in time"):
                self._ready = bool(self._replies.readline())
        with self._watched(protocol.KILL_SECONDS, protocol.OUT_OF_TIME):
            protocol.send(self._jobs, job)
            return protocol.receive(self._replies, Trace)

    def kill(self, reason: str) -> None:
        self.killed_because = reason
        self.process.kill()

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError), self.process:
            self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def _watched(self, seconds: float, late: str) -> Iterator[None]:
        done, deadline = threading.Event(), time.monotonic() + seconds

        def watch() -> None:
            while not done.wait(_WATCH_SECONDS):
                if time.monotonic() > deadline:
                    self.kill(late)
                elif resident_bytes(self.process.pid) > protocol.MAX_MEMORY_BYTES:
                    self.kill(protocol.OUT_OF_MEMORY)

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            done.set()


def _over_budget(message: str) -> Trace:
    return Trace(Run(fault=Fault.BUDGET, message=message))
