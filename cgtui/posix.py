"""Every call that only POSIX systems have."""

import contextlib
import os
import re
import resource
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from operator import mul
from pathlib import Path
from typing import IO

_OPEN_FILES = 10240  # the most that macOS grants


def limit_memory(limit: int) -> None:
    """Cap this process's address space in bytes, and keep its crashes from leaving core files."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # macOS refuses or ignores this limit, so whoever relies on it also watches `resident_bytes`.
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def allow_many_open_files() -> None:
    """Raise the limit on open files. Each stream takes two, and macOS starts a process with 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def resident_bytes(pid: int) -> int:
    """The memory that a process holds; 0 if that cannot be told."""
    return int(_ps("rss", pid, timeout=0.2) or 0) * 1024


def is_alive(pid: int) -> bool:
    """Whether this user has a process with that id."""
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return pid > 0


def lock_holder(path: Path) -> int | None:
    """The process that has locked a file, or 0 if none has. None on any system but Linux.

    It takes no lock itself, since that could keep the owner from getting it.
    """
    try:
        table, inode = Path("/proc/locks").read_text(), path.stat().st_ino
    except OSError:
        return None
    held = re.search(rf"^\d+: FLOCK +\w+ +\w+ (\d+) \w+:\w+:{inode} ", table, re.MULTILINE)
    return int(held[1]) if held else 0


def start_ticks(pid: int) -> str:
    """When a process began, in Linux's clock ticks since boot. Empty on any other system."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19].decode()
    except (OSError, IndexError):
        return ""


def start_time(pid: int) -> float:
    """When a process began, to the second; 0 if that cannot be told. An answer is kept for a minute."""
    return _start_time(pid, time.time() // 60)


@lru_cache(maxsize=256)
def _start_time(pid: int, minute: float) -> float:
    age = re.findall(r"\d+", _ps("etime", pid))  # [[days-]hours:]minutes:seconds
    return time.time() - sum(map(mul, map(int, reversed(age)), (1, 60, 3600, 86_400))) if age else 0


def terminal_of(pid: int) -> str:
    """The device of a process's terminal, such as `/dev/ttys003`."""
    return f"/dev/{_ps('tty', pid)}"


def _ps(field: str, pid: int, timeout: float = 2) -> str:
    try:
        command = ["ps", "-o", f"{field}=", "-p", str(pid)]
        return subprocess.check_output(command, text=True, timeout=timeout, stderr=subprocess.DEVNULL).strip()
    except (OSError, subprocess.SubprocessError):
        return ""


def kill_all(pids: Sequence[int]) -> None:
    """Kill these processes, stopping all of them first so that none can start another again."""
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in filter(None, pids):
            with contextlib.suppress(OSError):
                os.kill(pid, number)


def start_detached(
    command: Sequence[str],
    channel: socket.socket | None,
    log: IO[bytes],
    environment: Mapping[str, str] | None = None,
    keep: Sequence[int] = (),
) -> subprocess.Popen[bytes]:
    """Start a process that neither Ctrl+C nor the closing of this terminal reaches.

    `channel` is its standard input, and it inherits the descriptors in `keep`.
    """
    child = subprocess.Popen(
        command,
        stdin=channel.fileno() if channel else subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=log,
        env=environment,
        pass_fds=keep,
        start_new_session=True,
    )
    threading.Thread(target=child.wait, daemon=True).start()  # reaps it when it exits
    return child


def run_in_foreground(command: Sequence[str]) -> int:
    """Run a program, passing signals on to it, and return its exit code as a shell would."""
    child = subprocess.Popen(command, close_fds=False)  # an argument may name one, as `<(...)` does
    from_keys = (signal.SIGINT, signal.SIGQUIT)

    def pass_on(number: int, _: object) -> None:
        if number not in from_keys or not _has_the_terminal():  # the terminal sends key signals to both
            child.send_signal(number)

    before = {each: signal.signal(each, pass_on) for each in (*from_keys, signal.SIGTERM, signal.SIGHUP)}
    try:
        code = child.wait()
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
    return code if code >= 0 else 128 - code


def _has_the_terminal() -> bool:
    try:
        with Path(os.ctermid()).open("rb") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
