"""A small process that starts a proxy again when it dies or freezes, and needs no file to do so.

It holds the listening socket, so that a client waits through a restart and is never refused. On standard
input the proxy sends its state, a line at each change. The last line goes to the next proxy, and an empty
one means that the proxy was stopped. In between it sends a heartbeat, and is killed if that stops.
Only the standard library is imported, to keep it light.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

START_SECONDS = 30
HEARTBEAT = b".\n"
FROZEN_SECONDS = 6
_RETRY_SECONDS = 2
_GIVE_UP_SECONDS = 600  # long after a client has


def supervise(listener: socket.socket, command: list[str]) -> None:
    state = _last_line(socket.socket(fileno=0))
    last_up = time.monotonic()
    while state.strip() and time.monotonic() - last_up < _GIVE_UP_SECONDS:
        if newer := _run(command, listener, state):
            state, last_up = newer, time.monotonic()
        elif _turn_away(listener, json.loads(state)["token"]):
            return


def _run(command: list[str], listener: socket.socket, state: bytes) -> bytes:
    """Run one proxy to its end, and return its last line: none if it did not start."""
    ours, theirs = socket.socketpair()
    with ours, suppress(OSError):
        with theirs:
            proxy = subprocess.Popen(command, stdin=theirs.fileno(), pass_fds=[listener.fileno()])
        try:
            ours.settimeout(START_SECONDS)
            ours.sendall(state)
            ours.recv(1, socket.MSG_PEEK)
        except OSError:
            proxy.kill()
        return _last_line(ours)
    return b""


def _last_line(channel: socket.socket) -> bytes:
    """The proxy's last state, once it has ended."""
    last = b""
    channel.settimeout(START_SECONDS)
    with suppress(OSError), channel, channel.makefile("rb") as lines:
        try:
            for line in lines:
                if line == HEARTBEAT:
                    channel.settimeout(FROZEN_SECONDS)
                elif line.endswith(b"\n"):
                    last = line
        except TimeoutError:
            if last.strip():
                os.kill(json.loads(last)["run"]["pid"], signal.SIGKILL)
    return last


def _turn_away(listener: socket.socket, token: str) -> bool:
    """Until the next try, tell each client what is wrong. True if one was `cgtui stop`."""
    deadline = time.monotonic() + _RETRY_SECONDS
    while (left := deadline - time.monotonic()) > 0:
        listener.settimeout(left)
        with suppress(OSError), listener.accept()[0] as client:
            client.settimeout(1)
            request = client.recv(65536)
            if request.startswith(b"POST /cgtui/stop ") and token.encode() in request:
                client.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
                return True
            client.sendall(_refusal())
            while client.recv(65536):  # closing with a body unread would reset the connection
                pass
    return False


def _refusal() -> bytes:
    message = "cgtui: the proxy ended and does not start again; `cgtui doctor` names its log"
    body = json.dumps({"type": "error", "error": {"type": "api_error", "message": message}}).encode()
    head = "HTTP/1.1 502 Bad Gateway\r\ncontent-type: application/json\r\nconnection: close\r\n"
    return f"{head}content-length: {len(body)}\r\n\r\n".encode() + body


if __name__ == "__main__":
    supervise(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])
