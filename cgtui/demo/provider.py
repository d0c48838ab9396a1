"""A stand-in for the provider. It bills by the cache model and enforces thinking signatures."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from msgspec.structs import replace
from starlette.requests import Request as HttpRequest
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from cgtui.cache.prompt_cache import PromptCache
from cgtui.demo.refusals import mark_refusal, prewarm_refusal
from cgtui.demo.signatures import Signer
from cgtui.demo.stream import events_of
from cgtui.wire.jsontext import Json, digest, dumps
from cgtui.wire.message import Message, as_blocks
from cgtui.wire.request import Request, RequestReader
from cgtui.wire.usage import Usage

# The reply's text, or its blocks (thinking is signed here), or a response to send as it is, unbilled.
Reply = str | list[Json] | Response


@dataclass(slots=True)
class Exchange:
    """What the stand-in got, and what came of it."""

    at: float
    path: str
    headers: dict[str, str]
    raw: bytes
    request: Request | None = None
    status: int = 200
    refusal: str = ""  # why the rules gave a 400
    message: Json | None = None  # the reply
    usage: Usage | None = None
    read_from: str | None = None  # the id of the reply whose request wrote what this one read


def error(status: int, message: str, kind: str = "invalid_request_error") -> Response:
    return _json({"type": "error", "error": {"type": kind, "message": message}}, status)


class StandIn:
    """An ASGI app. It gives the `replies` in order, and asks `script` when none is left."""

    def __init__(self, script: Callable[[Request], Reply] = lambda request: "Done.") -> None:
        self.script = script
        self.replies: deque[Reply] = deque()
        self.now = 1_800_000_000.0  # its clock, which moves only when it is set
        self.pause = 0.0  # real seconds between a stream's events
        self.log: list[Exchange] = []
        self._cache = PromptCache()
        self._reader = RequestReader()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        incoming = HttpRequest(scope, receive)
        exchange = Exchange(self.now, incoming.url.path, dict(incoming.headers), await incoming.body())
        self.log.append(exchange)
        response = self._respond(exchange)
        exchange.status = response.status_code
        await response(scope, receive, send)

    def _respond(self, exchange: Exchange) -> Response:
        if not exchange.path.endswith(("/v1/messages", "/v1/messages/count_tokens")):
            return error(404, "Not found", "not_found_error")
        try:
            request = exchange.request = self._reader.read(exchange.raw).request
        except ValueError as fault:
            exchange.refusal = str(fault)
            return error(400, exchange.refusal)
        if exchange.path.endswith("count_tokens"):
            return _json({"input_tokens": request.tokens})
        signer = Signer(request)
        exchange.refusal = mark_refusal(request) or prewarm_refusal(request.params) or signer.refusal
        if exchange.refusal:
            return error(400, exchange.refusal)
        reply = self._reply_to(request)
        if isinstance(reply, Response):
            return reply
        message = exchange.message = self._bill(exchange, request, signer.sign(as_blocks(reply)))
        if request.params.get("stream"):
            return StreamingResponse(self._paced(message), media_type="text/event-stream")
        return _json(message)

    def _reply_to(self, request: Request) -> Reply:
        if request.params.get("max_tokens") == 0:
            return []
        return self.replies.popleft() if self.replies else self.script(request)

    def _bill(self, exchange: Exchange, request: Request, content: list[Json]) -> Json:
        message_id = f"msg_{digest(str(len(self.log)), str(exchange.at), request.history.lineage)[:24]}"
        prompt, exchange.read_from = self._cache.bill(request, exchange.at, message_id)
        output = Message.of({"role": "assistant", "content": content}).size.at(request.family)
        usage = exchange.usage = replace(prompt, output=output)
        calls = any(block["type"] == "tool_use" for block in content)
        return {
            "id": message_id,
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": content,
            "stop_reason": "tool_use" if calls else "end_turn" if content else "max_tokens",
            "stop_sequence": None,
            "usage": {
                "input_tokens": usage.input,
                "cache_read_input_tokens": usage.cache_read,
                "cache_creation_input_tokens": usage.cache_write,
                "cache_creation": {
                    "ephemeral_5m_input_tokens": usage.cache_write_5m,
                    "ephemeral_1h_input_tokens": usage.cache_write_1h,
                },
                "output_tokens": usage.output,
            },
        }

    async def _paced(self, message: Json) -> AsyncIterator[bytes]:
        for event in events_of(message):
            yield event
            await asyncio.sleep(self.pause)


def _json(value: Json, status: int = 200) -> Response:
    return Response(dumps(value), status, media_type="application/json")
