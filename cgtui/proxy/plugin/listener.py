"""The socket file on which the plugin reaches the server.

The client sends a request for 127.0.0.1 to the user's HTTP_PROXY if they have one, and that would hand it
their tool output. A socket file in a private folder reaches nobody else.
"""

import asyncio
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cgtui.paths import Home
from cgtui.proxy.running import run_dir

_LONGEST_PATH = 100  # bytes; macOS allows 104


def socket_path(home: Home, port: int) -> str:
    path = run_dir(home) / f"{port}.sock"
    if len(bytes(path)) > _LONGEST_PATH:
        path = Path(tempfile.mkdtemp(prefix="cgtui-", dir="/tmp")) / path.name
    return str(path)


class Listener:
    """Keeps the socket open, also after its folder was deleted."""

    def __init__(self, path: str, protocol: Callable[[], asyncio.Protocol]) -> None:
        self._path, self._protocol = Path(path), protocol
        self._server: asyncio.Server | None = None

    async def keep_open(self) -> None:
        with suppress(OSError):  # the next look tries again
            if self._server is None or not self._path.exists():
                self.close()
                self._server = await asyncio.get_running_loop().create_unix_server(self._protocol, self._path)

    def close(self) -> None:
        if self._server:
            self._server.close()
            self._server = None
