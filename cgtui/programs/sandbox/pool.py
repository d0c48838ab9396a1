"""Sandboxes for a server, where one session's slow program must not delay another's."""

from cgtui.model.services import Run
from cgtui.programs.sandbox.process import StarlarkSandbox

_KEPT = 2  # idle sandboxes


class SandboxPool:
    """Runs each program in a sandbox that is not busy. Threads may share it."""

    def __init__(self) -> None:
        self._idle: list[StarlarkSandbox] = []

    async def run(self, program: str, text: str) -> Run:
        try:
            sandbox = self._idle.pop()
        except IndexError:
            sandbox = StarlarkSandbox()
        try:
            return await sandbox.run(program, text)
        finally:
            if len(self._idle) < _KEPT:
                self._idle.append(sandbox)
            else:
                sandbox.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
