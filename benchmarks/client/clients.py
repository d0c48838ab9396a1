"""Fetches releases of Claude Code, and takes this process off the network before it runs one."""

import os
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

_OFFLINE = "CGTUI_BENCHMARK_OFFLINE"


def fetched(version: str) -> Path:
    """The program of a version or tag on npm, in a folder of its own."""
    folder = user_cache_path("cgtui-benchmarks") / version
    if not os.environ.get(_OFFLINE):
        package = f"@anthropic-ai/claude-code@{version}"
        subprocess.run(["npm", "install", "--silent", "--prefix", folder, package], check=True)
    return (folder / "node_modules" / ".bin" / "claude").resolve()


def go_offline() -> None:
    """On Linux, start this command again in a network namespace that has only loopback."""
    if sys.platform == "linux" and not os.environ.get(_OFFLINE):
        unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
        inside = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", *sys.orig_argv]
        os.execvpe("unshare", [*unshare, *inside], os.environ | {_OFFLINE: "1"})
