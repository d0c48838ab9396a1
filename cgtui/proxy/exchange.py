"""One request from the client, and the raw bytes that go back to it."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from typing import Any

import httpx
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from cgtui.model.wire.jsontext import dumps
from cgtui.model.wire.threads import conversation_of
from cgtui.proxy.upstream import end_to_end, outgoing
from cgtui.store.launches import Launch

MOST_INSPECTED_BYTES = 32 * 1024 * 1024  # the provider's own limit


class Exchange:
    """The client's end of one request."""

    def __init__(self, scope: Scope, receive: Receive, send: Send, launch: Launch, path: str) -> None:
        """`path` is as the client wrote it, less the launch's prefix."""
        self._request = Request(scope, receive)
        self._chunks = self._request.stream()
        self._send = send
        self.launch = launch
        self.method = self._request.method
        self.headers = headers_of(scope)
        self.conversation = conversation_of(self.headers)
        self.outgoing_headers = outgoing(scope["headers"])
        query = scope["query_string"].decode("latin-1")
        self.url = launch.upstream.rstrip("/") + path + (f"?{query}" if query else "")
        self.answered = False
        self._uploaded = asyncio.Event()

    @property
    def is_foreign(self) -> bool:
        """Whether it is from another program, which has only inherited a launch's base URL."""
        is_client = self.conversation[0] or self.headers.get("user-agent", "").startswith("claude-cli/")
        return bool(self.launch.pid) and not is_client

    async def body(self) -> bytes | AsyncIterator[bytes]:
        """The whole body; or past the limit, a stream of it that holds no more in memory."""
        read, size = [], 0
        async for chunk in self._chunks:
            read.append(chunk)
            size += len(chunk)
            if size > MOST_INSPECTED_BYTES:
                return self._rest_after(read)
        self._uploaded.set()
        return b"".join(read)

    async def while_connected(self, work: Coroutine[Any, Any, None]) -> None:
        """Cancel `work` if the client hangs up: a reply that nobody reads is billed all the same."""
        working = asyncio.ensure_future(work)
        watching = asyncio.ensure_future(self._hang_up())
        watching.add_done_callback(lambda _: working.cancel())
        try:
            await asyncio.wait([working])
            if not working.cancelled() and not isinstance(working.exception(), ClientDisconnect):
                working.result()
        finally:
            watching.cancel()

    async def relay(
        self, response: httpx.Response, copy: Callable[[bytes], None] | None = None, held: bytes | None = None
    ) -> None:
        """Pass on each chunk as it comes, or the `held` body. Call `end` unless this raises."""
        await self._start(response.status_code, end_to_end(response.headers.raw))
        async for chunk in response.aiter_raw() if held is None else _stream([held]):
            try:
                await self._send({"type": "http.response.body", "body": chunk, "more_body": True})
            finally:  # it was billed, whether or not the client is still there
                if copy:
                    copy(chunk)

    async def end(self) -> None:
        await self._send({"type": "http.response.body"})

    async def fail(self, message: str) -> None:
        """Once a reply has begun, dropping the connection is the only way to say that it broke."""
        if not self.answered:
            self.answered = True
            await send_error(self._send, 502, message)

    async def _start(self, status: int, headers: list[tuple[bytes, bytes]]) -> None:
        self.answered = True
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def _rest_after(self, read: list[bytes]) -> AsyncIterator[bytes]:
        while read:
            yield read.pop(0)
        async for chunk in self._chunks:
            yield chunk
        self._uploaded.set()

    async def _hang_up(self) -> None:
        await self._uploaded.wait()
        while (await self._request.receive())["type"] != "http.disconnect":
            pass


def headers_of(scope: Scope) -> dict[str, str]:
    """A request's headers. Of one that is repeated, the first counts."""
    return {name.decode("latin-1"): value.decode("latin-1") for name, value in reversed(scope["headers"])}


async def _stream(chunks: Iterable[bytes]) -> AsyncIterator[bytes]:
    for chunk in chunks:
        yield chunk


async def send_error(send: Send, status: int, message: str, *, retry: bool = True) -> None:
    """An error of cgtui's own, in the provider's shape. Never a 400, on which the client downgrades."""
    kind = "api_error" if status >= 500 else "permission_error"
    body = dumps({"type": "error", "error": {"type": kind, "message": f"cgtui: {message}"}})
    headers = [(b"content-type", b"application/json"), (b"content-length", str(len(body)).encode())]
    if not retry:
        headers.append((b"x-should-retry", b"false"))
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
