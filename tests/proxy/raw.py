"""An upstream that says exactly the bytes that a test tells it to."""

import json
import socket
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

_reserved = socket.socket()  # bound and never listening, so every connection is refused
_reserved.bind(("127.0.0.1", 0))
NOWHERE = f"http://127.0.0.1:{_reserved.getsockname()[1]}"


def event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields}, ensure_ascii=False)}\n\n".encode()


USAGE = {"input_tokens": 3, "cache_read_input_tokens": 2455, "output_tokens": 1}
_MESSAGE = {"id": "msg_1", "model": "claude-opus-5-6", "usage": USAGE}
START = event("message_start", message=_MESSAGE | {"diagnostics": {"cache_miss_reason": {"type": "why"}}})
REST = b"".join(
    [
        event("ping"),
        event("content_block_start", index=0, content_block={"type": "text", "text": ""}),
        event("content_block_delta", index=0, delta={"type": "text_delta", "text": "漢字"}),
        event("not_invented_yet", anything=1.10),
        event("message_delta", delta={"safeguard_results": []}, usage=USAGE | {"output_tokens": 9}),
        event("message_stop"),
    ]
)


class Call(BaseHTTPRequestHandler):
    """One request. The test's function answers it."""

    protocol_version = "HTTP/1.1"

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self._serve
        raise AttributeError(name)

    def _serve(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.close_connection = True
        self.server.calls.append(self)
        with suppress(ConnectionError):
            self.server.answer(self)

    def begin(self, status=200, **headers):
        self.send_response_only(status)
        usual = {"content_type": "text/event-stream", "transfer_encoding": "chunked", "connection": "close"}
        for name, value in (usual | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def say(self, chunk):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def reply(self, content=START + REST, status=200, **headers):
        self.begin(status, **headers)
        self.say(content)
        self.say(b"")

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.connection.close()

    def await_hang_up(self):
        self.connection.recv(1)
        self.server.hung_up.set()


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64


@contextmanager
def answering(answer=Call.reply, tls=None):
    """Yields a server with its `url`, the `calls` that it got, and an event `hung_up`."""
    with _Server(("127.0.0.1", 0), Call) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.answer, server.calls, server.hung_up = answer, [], threading.Event()
        server.port = server.server_address[1]
        server.url = f"http://127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
