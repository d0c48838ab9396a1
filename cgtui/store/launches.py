"""Each launch of the client has its own URL prefix, so that its key goes only to its own upstream."""

import re
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from cgtui import posix
from cgtui.agents.claude.gateway import GatewaySource
from cgtui.model.client import LaunchInfo
from cgtui.paths import Home, write_private

PREFIX = re.compile(r"/launch/([^/]*)")
_KEPT_SECONDS = 30 * 86400  # after its client has exited, for workers that outlive it


class Launch(msgspec.Struct, frozen=True):
    """What the proxy knows of one run of `cgtui claude`."""

    upstream: str
    project: str = ""
    pid: int = 0  # of the launcher, which ends when the client does
    wire: bool = True  # results are trimmed on the wire, and not by the plugin
    lossless: bool = False  # its agent may not read the originals, so nothing may be left out
    status_line: bool = True
    levers: LaunchInfo = LaunchInfo()
    config: str | None = None  # its own `--config` and `--preset`
    preset: str | None = None
    gateway: GatewaySource | None = None  # None if no settings file can change its route

    @property
    def running(self) -> bool:
        return bool(self.pid) and posix.is_alive(self.pid)


def prefix_of(name: str) -> str:
    return f"/launch/{name}"


class Launches:
    """The launches, kept both in files and in memory, so that they survive the loss of either."""

    def __init__(self, home: Home, known: Mapping[str, Launch] | None = None) -> None:
        self._folder = home.data_dir / "launches"
        self.known = dict(known or {})  # by name

    def add(self, launch: Launch) -> str:
        """Add a launch and return its name. `restore` writes its file."""
        name = secrets.token_hex(8)
        self.known[name] = launch
        return name

    def restore(self) -> None:
        """Write each known launch that has no file."""
        self._forget_old()
        for name, launch in list(self.known.items()):
            if not self._path(name).exists():
                self._write(name, launch)

    def find(self, name: str) -> Launch | None:
        if name not in self.known and (launch := self._read(name)):
            self.known[name] = launch
        return self.known.get(name)

    def any_running(self) -> bool:
        return any(self._is_running(path) for path in self._folder.glob("*.json"))

    def _is_running(self, path: Path) -> bool:
        return (launch := self._read(path.stem)) is not None and launch.running

    def _read(self, name: str) -> Launch | None:
        if re.fullmatch(r"[0-9a-f]{16}", name):
            with suppress(OSError, ValueError):
                return msgspec.json.decode(self._path(name).read_bytes(), type=Launch)
        return None

    def _write(self, name: str, launch: Launch) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        write_private(self._path(name), msgspec.json.encode(launch))

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.json"

    def _forget_old(self) -> None:
        for path in self._folder.glob("*.json"):
            with suppress(OSError):
                old = time.time() - path.stat().st_mtime > _KEPT_SECONDS
                if old and path.stem not in self.known and not self._is_running(path):
                    path.unlink()
