"""Every call that only POSIX systems have."""

import contextlib
import resource
import subprocess


def limit_memory(limit: int) -> None:
    """Cap this process's address space in bytes, and keep its crashes from leaving core files."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # macOS refuses or ignores this limit, so whoever relies on it also watches `resident_bytes`.
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def resident_bytes(pid: int) -> int:
    """The memory that a process holds; 0 if that cannot be told."""
    try:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)], timeout=0.2)) * 1024
    except (OSError, ValueError, subprocess.SubprocessError):
        return 0
