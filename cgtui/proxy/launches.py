"""Each launch of the client has its own URL prefix, so that its key goes only to its own upstream."""

import re
import secrets
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from cgtui import posix
from cgtui.paths import Home, write_private

PREFIX = re.compile(r"/launch/([^/]*)")
_KEPT_SECONDS = 30 * 86400  # after its client has exited, for workers that outlive it


class Launch(msgspec.Struct, frozen=True):
    upstream: str
    project: str = ""
    hooked: bool = False
    pid: int = 0  # of the launcher, which ends when the client does
    lossless: bool = False  # its agent may not read the originals, so nothing may be left out

    @property
    def running(self) -> bool:
        return bool(self.pid) and posix.is_alive(self.pid)


class Launches:
    """Kept as files, so that a prefix outlives the proxy and any trouble with its databases."""

    def __init__(self, home: Home) -> None:
        self._folder = home.data_dir / "launches"
        self._known: dict[str, Launch] = {}

    def register(self, launch: Launch) -> str:
        """Return the launch's prefix."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._forget_old()
        name = secrets.token_hex(8)
        write_private(self._path(name), msgspec.json.encode(launch))
        return f"/launch/{name}"

    def find(self, name: str) -> Launch | None:
        if name not in self._known and re.fullmatch(r"[0-9a-f]{16}", name):
            with suppress(OSError, ValueError):
                self._known[name] = msgspec.json.decode(self._path(name).read_bytes(), type=Launch)
        return self._known.get(name)

    def any_running(self, besides: int = 0) -> bool:
        return any(self._is_running(path, besides) for path in self._folder.glob("*.json"))

    def _is_running(self, path: Path, besides: int = 0) -> bool:
        return (launch := self.find(path.stem)) is not None and launch.pid != besides and launch.running

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.json"

    def _forget_old(self) -> None:
        for path in self._folder.glob("*.json"):
            with suppress(OSError):
                old = time.time() - path.stat().st_mtime > _KEPT_SECONDS
                if old and not self._is_running(path):
                    path.unlink()
