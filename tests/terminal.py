"""cgtui on a real pseudo-terminal, started as a user starts it.

Textual's `run_test` sets up its loop and driver differently, and so hides some crashes.
"""

import os
import select
import subprocess
import sysconfig
import termios
import time
from contextlib import suppress
from pathlib import Path

import pyte

# `.ci/check-wheel` names the wheel's own command, which has no development package beside it.
CGTUI = os.environ.get("TESTED_CGTUI") or Path(sysconfig.get_path("scripts")) / "cgtui"
PATIENCE = 45  # seconds


class Terminal:
    """Runs the installed `cgtui` with these arguments, and ends it on leaving the `with` block."""

    def __init__(self, *arguments, columns=160, rows=48, env=None, cwd=None):
        self._screen = pyte.Screen(columns, rows)
        self._stream = pyte.ByteStream(self._screen)
        ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (rows, columns))
        self._device = os.fdopen(ours, "r+b", buffering=0)
        inherited = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
        try:
            self.process = subprocess.Popen(
                [CGTUI, *map(str, arguments)],
                env=inherited | {"TERM": "xterm-256color"} | (env or {}),
                cwd=cwd,
                preexec_fn=lambda: os.login_tty(theirs),
            )
        finally:
            os.close(theirs)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()  # asked first, so that it can stop a proxy that it started
        try:
            self.exit_code()
        finally:
            self.process.kill()
            self.process.wait()
            self.hang_up()

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self._screen.display)

    def press(self, keys):
        """Sends text or raw bytes in one write."""
        self._device.write(keys.encode() if isinstance(keys, str) else keys)

    def hang_up(self):
        """Closes the terminal, as closing its window does."""
        self._device.close()

    def wait_for(self, *texts):
        """Returns once the screen shows all of them together."""
        deadline = time.monotonic() + PATIENCE
        while not all(text in self.text for text in texts):
            running = self.process.poll() is None
            assert self._read() or running, f"it exited before it showed {texts}:\n{self.text}"
            assert time.monotonic() < deadline, f"it never showed {texts}:\n{self.text}"

    def exit_code(self):
        """Waits for the process to end."""
        deadline = time.monotonic() + PATIENCE
        while self._read() or self.process.poll() is None:
            assert time.monotonic() < deadline, f"it is still running:\n{self.text}"
        return self.process.returncode

    def _read(self):
        """Draws what was written since the last call, and says whether there was anything."""
        time.sleep(0.05)
        written = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while self._readable() and (more := self._device.read(2**16)):
                written += more
        self._stream.feed(written)
        return bool(written)

    def _readable(self):
        return not self._device.closed and select.select([self._device], [], [], 0)[0]
