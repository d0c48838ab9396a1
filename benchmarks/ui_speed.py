"""Time the real `cgtui` on a pseudo-terminal of 160x45, from outside, as a user waits for it. Linux only.

python benchmarks/ui_speed.py [TRANSCRIPT...]

It also makes two transcripts of its own: one of 5,000 turns, and one whose results are 2 MB lines.
"""

import json
import os
import pty
import re
import select
import statistics
import subprocess
import sys
import termios
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

ROWS, COLUMNS = 45, 160
STARTS, STEPS, IDLE_SECONDS = 5, 100, 15
PAGE_UP = "\x1b[5~"
NOWHERE = "http://127.0.0.1:9"  # no request is sent


class Terminal:
    def __init__(self, process: subprocess.Popen[bytes], screen: int) -> None:
        self.process, self._screen = process, screen
        self._output, self._since = b"", time.perf_counter()

    def press(self, key: str) -> None:
        self._output, self._since = b"", time.perf_counter()
        os.write(self._screen, key.encode())

    def wait_for(self, *patterns: str) -> float:
        """Seconds from the last key, or the start, until all of them have been drawn."""
        while not all(self.drew(pattern) for pattern in patterns):
            if not self._read(60):
                raise SystemExit(f"never saw {patterns}")
        return time.perf_counter() - self._since

    def drew(self, pattern: str) -> re.Match[bytes] | None:
        return re.search(pattern.encode(), self._output)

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
        self.press("q")
        while self.process.poll() is None:
            self._read(0.1)

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def _read(self, seconds: float) -> bool:
        ready, _, _ = select.select([self._screen], [], [], seconds)
        self._output += os.read(self._screen, 1 << 16) if ready else b""
        return bool(ready)


def environment(home: Path) -> dict[str, str]:
    """A new user's, with bytecode cached as it is after an install."""
    terminal = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
    return terminal | {"HOME": str(home), "CGTUI_HOME": str(home), "PYTHONPYCACHEPREFIX": str(home / "pyc")}


@contextmanager
def cgtui(home: Path, *arguments: str) -> Iterator[Terminal]:
    screen, child = pty.openpty()
    termios.tcsetwinsize(child, (ROWS, COLUMNS))
    command = [sys.executable, "-m", "cgtui", *arguments]
    with subprocess.Popen(command, stdin=child, stdout=child, stderr=child, env=environment(home)) as process:
        terminal = Terminal(process, screen)
        try:
            yield terminal
        finally:
            terminal.quit()
            os.close(screen)
            os.close(child)


def measure_file(home: Path, name: str, path: Path) -> str:
    frames, shown, stepped = [], [], []
    for _ in range(STARTS):
        with cgtui(home, "open", str(path)) as terminal:
            frames.append(terminal.wait_for("opening…"))
            shown.append(terminal.wait_for(r"Turn 1 of \d+ ·"))
            terminal.press("j")
            stepped.append(shown[-1] + terminal.wait_for("Turn 2 of"))
    with cgtui(home, "open", str(path)) as terminal:
        terminal.wait_for(r"Turn 1 of \d+ ·")
        turns = int(terminal.drew(r"1 of (\d+)")[1])
        observed = terminal.wait_for("changed nothing here")
        terminal.settle(0.5)
        steps = list(step_through(terminal, turns))
        scrolls = list(scroll_through(terminal))
        idle = terminal.rest(IDLE_SECONDS)
    cells = (
        f"{name}: {turns:,} turns, {path.stat().st_size / 1e6:.1f} MB",
        *(f"{seconds:.2f} s" for seconds in (*map(statistics.median, (frames, shown, stepped)), observed)),
        *(f"{1000 * statistics.quantiles(each, n=20)[-1]:.0f} ms" for each in (steps, scrolls)),
        f"{idle:.1%}",
    )
    return f"| {' | '.join(cells)} |"


def step_through(terminal: Terminal, turns: int) -> Iterator[float]:
    """Up from the last turn, where the history is longest. A step ends with the last byte that it draws."""
    terminal.press("G")
    terminal.settle(0.3)
    for _ in range(min(STEPS, turns - 1)):
        terminal.press("k")
        terminal.wait_for(r"Turn \d+ of")
        yield terminal.settle(0.1)


def scroll_through(terminal: Terminal) -> Iterator[float]:
    """Up from the end of the conversation view, a row at a time with a page at every fifth key."""
    for key in "vG":
        terminal.press(key)
        terminal.settle(0.5)
    for step in range(STEPS):
        terminal.press("k" if step % 5 else PAGE_UP)
        yield terminal.settle(0.2)


def measure_live(home: Path) -> str:
    frames, ready = [], []
    for _ in range(STARTS):
        try:
            with cgtui(home, "--port", "0", "--upstream", NOWHERE) as terminal:
                frames.append(terminal.wait_for("opening…"))
                ready.append(terminal.wait_for("cgtui claude"))
        finally:
            stop = [sys.executable, "-m", "cgtui", "stop"]
            subprocess.run(stop, env=environment(home), capture_output=True)
    with cgtui(home, "demo") as terminal:  # once it has played, the cache's countdown runs
        terminal.wait_for("Committed as")
        terminal.rest(3)
        idle = terminal.rest(IDLE_SECONDS)
    started = " | ".join(f"{statistics.median(seconds):.2f} s" for seconds in (frames, ready))
    return f"| live, starting the proxy | {started} | | | | | {idle:.1%} |"


def write_transcript(path: Path, outputs: Iterable[str]) -> Path:
    messages: list[dict[str, object]] = [{"role": "user", "content": "Fix the build."}]
    for turn, output in enumerate(outputs):
        call = {"type": "tool_use", "id": f"toolu_{turn}", "name": "Bash", "input": {"command": "make"}}
        usage = {
            "cache_read_input_tokens": 150 * turn,
            "cache_creation_input_tokens": 150,
            "output_tokens": 9,
        }
        reply = {"id": f"msg_{turn}", "model": "claude-opus-5-6", "usage": usage, "stop_reason": "tool_use"}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": output}
        messages += [{"role": "assistant", "content": [call], **reply}, {"role": "user", "content": [result]}]
    with path.open("w") as file:
        for at, message in enumerate(messages):
            row = {"type": message["role"], "uuid": f"u{at}", "parentUuid": f"u{at - 1}" if at else None}
            stamp = datetime.fromtimestamp(1_700_000_000 + at, UTC).isoformat()
            print(json.dumps(row | {"sessionId": "s", "timestamp": stamp, "message": message}), file=file)
    return path


def main(given: list[Path]) -> None:
    with TemporaryDirectory() as folder:
        home = Path(folder)
        logs = ("\n".join(f"cc -c src/unit_{turn}_{n}.c" for n in range(20)) for turn in range(5000))
        lines = (
            " ".join(f"t{turn}w{n:06}" for n in range(200_000)) if turn % 2 else "ok" for turn in range(21)
        )
        files = {f"given {at}": path for at, path in enumerate(given, 1)}
        files["long"] = write_transcript(home / "long.jsonl", logs)
        files["2 MB lines"] = write_transcript(home / "wide.jsonl", lines)
        print("| Session | First frame | Turns | A key | What-ifs | Step, p95 | Scroll, p95 | Idle CPU |")
        print("|---|" + "--:|" * 7)
        for name, path in files.items():
            print(measure_file(home, name, path), flush=True)
        print(measure_live(home))


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
