"""The real `cgtui` on a pseudo-terminal, timed from outside as a user waits for it. It needs Linux."""

import os
import pty
import re
import select
import subprocess
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.processes import CGTUI, environment

ROWS, COLUMNS = 45, 160
_TIMEOUT = 300  # seconds
NOWHERE = "http://127.0.0.1:9"  # no request is sent


class Terminal:
    """The user's side of the terminal."""

    def __init__(self, process: subprocess.Popen[bytes], screen: int) -> None:
        self.process, self._screen = process, screen
        self._output, self._since = b"", time.perf_counter()

    def press(self, key: str) -> None:
        self._output, self._since = b"", time.perf_counter()
        os.write(self._screen, key.encode())

    def wait_for(self, *patterns: str) -> float:
        """Seconds from the last key, or the start, until all of them have been drawn."""
        while not all(self.drew(pattern) for pattern in patterns):
            self._read(1)
            if time.perf_counter() - self._since > _TIMEOUT or self.process.poll() is not None:
                raise SystemExit(f"never saw {patterns} in:\n{self._text()[-2000:]}")
        return time.perf_counter() - self._since

    def drew(self, pattern: str) -> re.Match[bytes] | None:
        return re.search(pattern.encode(), re.sub(rb"\x1b\[[\d;]*m", b"", self._output))

    def settle(self, quiet_seconds: float) -> float:
        """Seconds from the last key until it stopped drawing."""
        drawn = time.perf_counter()
        while self._read(quiet_seconds):
            drawn = time.perf_counter()
        return drawn - self._since

    def rest(self, seconds: float) -> float:
        """The share of a core that it uses while no key is pressed."""
        before, end = self.cpu_seconds(), time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._read(left)
        return (self.cpu_seconds() - before) / seconds

    def quit(self) -> None:
        self.press("\x11")  # ctrl+q, which quits from any screen
        while self.process.poll() is None:
            self._read(0.1)
            if time.perf_counter() - self._since > _TIMEOUT:
                self.process.kill()
                raise SystemExit("it did not quit")

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def _text(self) -> str:
        return " ".join(re.sub(rb"\x1b\[[\d;?]*\w", b"", self._output).decode(errors="replace").split())

    def _read(self, seconds: float) -> bool:
        ready, _, _ = select.select([self._screen], [], [], seconds)
        self._output += os.read(self._screen, 1 << 16) if ready else b""
        return bool(ready)


@contextmanager
def cgtui(home: Path, *arguments: str) -> Iterator[Terminal]:
    screen, child = pty.openpty()
    termios.tcsetwinsize(child, (ROWS, COLUMNS))
    command = [*CGTUI, *arguments]
    with subprocess.Popen(command, stdin=child, stdout=child, stderr=child, env=environment(home)) as process:
        terminal = Terminal(process, screen)
        try:
            yield terminal
        finally:
            terminal.quit()
            os.close(screen)
            os.close(child)
