"""What a proxy is started with. It comes on standard input, so that starting one needs no file."""

import socket
import sys

import msgspec

from cgtui.proxy.running import RunFile
from cgtui.store.launches import Launch

# -P, since the agent's project may have modules with the same names as ours.
SERVE = (sys.executable, "-P", "-m", "cgtui", "serve", "--handover")


class Handover(msgspec.Struct):
    """One line. A proxy answers with its own once it is up, or with an `error` if it cannot start."""

    token: str = ""
    run: RunFile | None = None  # of the proxy that this one is to go on from
    launches: dict[str, Launch] = {}
    listener: int | None = None  # the descriptor, when it comes from a supervisor
    tolerant: bool = False  # start even if the config has a mistake, with everything off
    error: str = ""

    def line(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"

    @classmethod
    def receive(cls, channel: socket.socket) -> "Handover":
        """Raises `OSError`, or `ValueError` if the other end closed first."""
        with channel.makefile("rb") as lines:
            return msgspec.json.decode(lines.readline(), type=cls)
