"""A mock provider that does next to nothing, cgtui with its inspector, and a client with a stopwatch."""

import multiprocessing
import os
import pty
import re
import socket
import subprocess
import sys
import tempfile
import termios
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from cgtui.agents.claude.gateway import GatewaySource
from cgtui.demo.plugin import ScriptedPlugin
from cgtui.paths import Home
from cgtui.proxy.starter import RunningProxy
from cgtui.store.launches import Launch

_MODEL = "claude-sonnet-4-6"
_START = (
    b'event: message_start\ndata: {"type":"message_start","message":{"id":"msg_%d","type":"message",'
    b'"role":"assistant","model":"claude-sonnet-4-6","content":[],"usage":{"input_tokens":3,'
    b'"cache_read_input_tokens":%d,"cache_creation_input_tokens":900,"output_tokens":1}}}\n\n'
    b'event: content_block_start\ndata: {"type":"content_block_start","index":0,'
    b'"content_block":{"type":"text","text":""}}\n\n'
)
_DELTA = (
    b'event: content_block_delta\ndata: {"type":"content_block_delta","index":0,'
    b'"delta":{"type":"text_delta","text":"at %d "}}\n\n'
)
_END = (
    b'event: content_block_stop\ndata: {"type":"content_block_stop","index":0}\n\n'
    b'event: message_delta\ndata: {"type":"message_delta","delta":{"stop_reason":"end_turn"},'
    b'"usage":{"output_tokens":20}}\n\nevent: message_stop\ndata: {"type":"message_stop"}\n\n'
)


class _Mock(BaseHTTPRequestHandler):
    """Sends `message_start` at once, then `x-events` deltas 5 ms apart, each stamped with the time."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        size = len(self.rfile.read(int(self.headers["content-length"])))
        head = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
        self.wfile.write(head + _chunk(_START % (time.monotonic_ns(), size // 4)))
        for _ in range(int(self.headers.get("x-events", 20))):
            time.sleep(0.005)
            self.wfile.write(_chunk(_DELTA % time.monotonic_ns()))
        self.wfile.write(_chunk(_END) + _chunk(b""))

    def log_message(self, *_: object) -> None:
        pass


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


@contextmanager
def mock_provider(port: int) -> Iterator[None]:
    ThreadingHTTPServer.request_queue_size = 128
    with ThreadingHTTPServer(("127.0.0.1", port), _Mock) as server:
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True)
        process.start()
    try:
        yield
    finally:
        process.kill()


class Timing(NamedTuple):
    first_byte: float  # ms, until the first of the reply's body
    delays: list[float]  # ms, of each delta on its way from the mock


class Client:
    def __init__(self, port: int, session: str, prefix: str = "") -> None:
        self._path = f"{prefix}/v1/messages"
        self._connection = HTTPConnection("127.0.0.1", port, timeout=120)
        self._headers = {
            "x-api-key": "made-up-key",
            "anthropic-version": "2023-06-01",
            "content-type": "application/json",
            "x-claude-code-session-id": session,
        }

    def send(self, body: bytes, events: int = 20) -> Timing:
        started = time.monotonic_ns()
        self._connection.request("POST", self._path, body, self._headers | {"x-events": str(events)})
        response, pieces = self._connection.getresponse(), []
        while piece := response.read1():
            pieces.append((time.monotonic_ns(), piece))
        response.close()
        if response.status != 200 or b"message_stop" not in b"".join(piece for _, piece in pieces):
            raise RuntimeError(f"the reply was harmed: {response.status} {pieces[-1:]}")
        delays = [(at - int(sent)) / 1e6 for at, piece in pieces for sent in re.findall(rb"at (\d+) ", piece)]
        return Timing((pieces[0][0] - started) / 1e6, delays)


@dataclass
class Running:
    port: int
    pid: int
    home: Path
    start_seconds: float  # until it had relayed a turn

    @property
    def resident_mb(self) -> float:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.pid)])) / 1000

    @property
    def stored_mb(self) -> float:
        files = (path for path in self.home.rglob("*") if path.is_file())
        return sum(path.stat().st_size for path in files if not path.name.endswith(("-wal", "-shm"))) / 1e6


class PluginClient(Client):
    """A client as `cgtui claude` starts it, whose plugin announces each request."""

    def __init__(self, server: Running, mock_port: int, session: str) -> None:
        [proxy] = RunningProxy.running(Home.at(server.home))
        gateway = GatewaySource.of(server.home, ("user", "project", "local"), server.home / "settings.json")
        launch = Launch(f"http://127.0.0.1:{mock_port}", pid=os.getpid(), wire=False, gateway=gateway)
        prefix = proxy.register(launch)
        self._plugin = ScriptedPlugin(proxy, prefix.rpartition("/")[2], session, model=_MODEL)
        super().__init__(server.port, session, prefix)

    def send(self, body: bytes, events: int = 20) -> Timing:
        self._plugin.request(_MODEL)
        time.sleep(0.01)
        return super().send(body, events)


@contextmanager
def claude_tap(program: str, mock_port: int, first: bytes) -> Iterator[int]:
    """Yields its port."""
    port, quiet = _free_port(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = [program, "--tap-no-launch", "--tap-no-live", "--tap-no-open", "--tap-no-update-check"]
    command += ["--tap-host=127.0.0.1", f"--tap-port={port}", f"--tap-target=http://127.0.0.1:{mock_port}"]
    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory())
        peer = stack.enter_context(subprocess.Popen(command, cwd=home, env={"HOME": home}, **quiet))
        stack.callback(peer.kill)
        while peer.poll() is None and not _relays(port, first):
            time.sleep(0.05)
        yield port


@contextmanager
def cgtui(mock_port: int, first: bytes, *, inspector: bool = True) -> Iterator[Running]:
    """A server on the `default` preset, with a home of its own."""
    port = _free_port()
    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory())
        flags = [f"--port={port}", f"--upstream=http://127.0.0.1:{mock_port}"]

        def start(*command: str, terminal: int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
            process = subprocess.Popen(
                [sys.executable, "-m", "cgtui", *command, *flags],
                env={"HOME": home, "CGTUI_HOME": home, "TERM": "xterm-256color", "LANG": "C.UTF-8"},
                stdin=terminal,
                stdout=terminal,
                stderr=terminal,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        started, proxy = time.monotonic(), start("serve")
        while not _relays(port, first):
            time.sleep(0.005)
        running = Running(port, proxy.pid, Path(home), time.monotonic() - started)
        if inspector:
            screen, terminal = pty.openpty()
            termios.tcsetwinsize(terminal, (45, 160))
            app = start(terminal=terminal)
            threading.Thread(target=_watch, args=(screen,), daemon=True).start()
            time.sleep(3)
        yield running
        if inspector and app.poll() is not None:
            raise RuntimeError("the inspector ended before the run did")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def _relays(port: int, body: bytes) -> bool:
    with suppress(ConnectionRefusedError):
        return bool(Client(port, "first").send(body, events=0))
    return False


def _watch(screen: int) -> None:
    with suppress(OSError):
        while os.read(screen, 1 << 16):
            pass
