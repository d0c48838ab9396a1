"""Runs a command as a scratch user, and measures it from outside. It needs Linux."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

CGTUI = (sys.executable, "-m", "cgtui")


class Run(NamedTuple):
    """What one command took."""

    seconds: float
    cpu: float
    megabytes: float  # at the peak, over all its processes


def environment(home: Path) -> dict[str, str]:
    """A new user's. The PATH leaves out any `claude` of the real user's."""
    terminal = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
    user = {"HOME": str(home), "XDG_DATA_HOME": str(home), "PATH": os.defpath}
    return terminal | user | {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}


def resident(pid: int | str) -> int:
    """The bytes that a process and its descendants hold."""
    with suppress(OSError):
        tasks = Path(f"/proc/{pid}/task").glob("*/children")
        children = [child for each in tasks for child in each.read_text().split()]
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 + sum(map(resident, children))
    return 0


def run(command: Sequence[str | Path], home: Path, stdin: Path = Path(os.devnull)) -> Run:
    """Run a command to its end. One that prints only a number has timed itself."""
    user, sizes, ended = environment(home), [0], threading.Event()
    if command[0] != sys.executable:  # a peer may need Node
        user["PATH"] = os.environ["PATH"]

    def watch() -> None:
        while not ended.wait(0.02):
            sizes.append(resident(process.pid))

    with (home / "output").open("w") as output, stdin.open() as given:
        started = time.time()
        process = subprocess.Popen(command, env=user, stdin=given, stdout=output, stderr=subprocess.PIPE)
        threading.Thread(target=watch).start()
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
        finished = time.time()
        ended.set()
    # Status 1 is a verdict, as of `star` and `doctor`.
    if os.waitstatus_to_exitcode(status) not in (0, 1) or b"Traceback" in errors:
        raise SystemExit(f"{command} failed:\n{errors.decode()}")
    with suppress(ValueError):
        finished = float((home / "output").read_text())
    return Run(finished - started, usage.ru_utime + usage.ru_stime, max(sizes) / 1e6)
