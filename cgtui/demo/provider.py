"""A stand-in for the provider. It bills by the cache model and enforces thinking signatures."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace
from starlette.requests import Request as HttpRequest
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from cgtui.demo.editing import ContextEditor, edit_refusal
from cgtui.demo.signatures import Signer
from cgtui.model.cache.prefix import can_carry_mark
from cgtui.model.cache.prompt_cache import PromptCache
from cgtui.model.wire.jsontext import Json, digest, dumps
from cgtui.model.wire.message import Message, as_blocks, mark_of
from cgtui.model.wire.request import Request, RequestReader
from cgtui.model.wire.usage import Usage

# The reply's text, or its blocks (thinking is signed here), or a response to send as it is, unbilled.
Reply = str | list[Json] | Response
MAX_MARKS = 4
_PIECE = 40  # characters in a delta


@dataclass(slots=True)
class LoggedRequest:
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
        self.editor = ContextEditor()
        self.log: list[LoggedRequest] = []
        self._cache = PromptCache()
        self._reader = RequestReader()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        incoming = HttpRequest(scope, receive)
        exchange = LoggedRequest(self.now, incoming.url.path, dict(incoming.headers), await incoming.body())
        self.log.append(exchange)
        response = self.respond(exchange)
        exchange.status = response.status_code
        await response(scope, receive, send)

    def forget(self) -> None:
        """Lose every cache entry."""
        self._cache = PromptCache()

    def respond(self, exchange: LoggedRequest) -> Response:
        if not exchange.path.endswith(("/v1/messages", "/v1/messages/count_tokens")):
            return error(404, "Not found", "not_found_error")
        try:
            request = exchange.request = self._reader.read(exchange.raw).request
        except ValueError as fault:
            exchange.refusal = str(fault)
            return error(400, exchange.refusal)
        if exchange.path.endswith("count_tokens"):
            return _json({"input_tokens": self.editor.edit(request)[0].tokens})
        signer = Signer(request)
        exchange.refusal = (
            mark_refusal(request)
            or prewarm_refusal(request.params)
            or edit_refusal(request, exchange.headers.get("anthropic-beta", ""))
            or signer.refusal
        )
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

    def _bill(self, exchange: LoggedRequest, request: Request, content: list[Json]) -> Json:
        message_id = f"msg_{digest(str(len(self.log)), str(exchange.at), request.history.lineage)[:24]}"
        edited, applied = self.editor.edit(request)  # signatures were checked on what was sent
        prompt, exchange.read_from = self._cache.bill(edited, exchange.at, message_id)
        output = Message.of({"role": "assistant", "content": content}).size.at(request.family)
        usage = exchange.usage = replace(prompt, output=output, cleared_tokens=request.tokens - edited.tokens)
        calls = any(block["type"] == "tool_use" for block in content)
        report = {"context_management": {"applied_edits": applied}} if applied else {}
        return report | {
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


def mark_refusal(request: Request) -> str:
    blocks = [block for part in (request.tools, request.system, *request.history) for block in part.blocks]
    if any(block.mark and not can_carry_mark(block) for block in blocks):
        return "cache_control cannot be set for empty text blocks."
    marks = [block.mark for block in blocks if block.mark]
    if automatic := mark_of(request.params):
        last = next((block.mark for block in reversed(blocks) if can_carry_mark(block)), None)
        if last not in (None, automatic):
            return "The top-level cache_control has another ttl than the last block's."
        marks.append(automatic)
    if len(marks) > MAX_MARKS:
        return f"A maximum of {MAX_MARKS} blocks with cache_control may be provided. Found {len(marks)}."
    if "5m" in marks and "1h" in marks[marks.index("5m") :]:
        return "A ttl='1h' cache_control block must not come after a ttl='5m' cache_control block."
    return ""


def prewarm_refusal(params: Json) -> str:
    conflicts = {
        "stream": params.get("stream"),
        "thinking.type: enabled": (params.get("thinking") or {}).get("type") == "enabled",
        "output_config.format": (params.get("output_config") or {}).get("format"),
        "a forced tool_choice": (params.get("tool_choice") or {}).get("type") in ("any", "tool"),
    }
    found = [name for name, is_set in conflicts.items() if is_set]
    return f"max_tokens: 0 cannot be used with {found[0]}." if found and params.get("max_tokens") == 0 else ""


def events_of(message: Json) -> Iterator[bytes]:
    usage = message["usage"]
    opening: Json = {**message, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    report = (
        {"context_management": opening.pop("context_management")} if "context_management" in opening else {}
    )
    yield _event("message_start", message=opening)
    for index, block in enumerate(message["content"]):
        empty, deltas = _in_pieces(block)
        yield _event("content_block_start", index=index, content_block=empty)
        for delta in deltas:
            yield _event("content_block_delta", index=index, delta=delta)
        yield _event("content_block_stop", index=index)
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield _event("message_delta", delta=ending, usage={"output_tokens": usage["output_tokens"]}, **report)
    yield _event("message_stop")


def _in_pieces(block: Json) -> tuple[Json, list[Json]]:
    match block["type"]:
        case "text":
            return {**block, "text": ""}, _deltas("text_delta", "text", block["text"])
        case "thinking":
            signature = {"type": "signature_delta", "signature": block["signature"]}
            thought = _deltas("thinking_delta", "thinking", block["thinking"])
            return {**block, "thinking": "", "signature": ""}, [*thought, signature]
        case "tool_use":
            arguments = dumps(block["input"]).decode()
            return {**block, "input": {}}, _deltas("input_json_delta", "partial_json", arguments)
        case _:
            return block, []


def _deltas(kind: str, name: str, text: str) -> list[Json]:
    return [{"type": kind, name: text[start : start + _PIECE]} for start in range(0, len(text), _PIECE)]


def _event(kind: str, **fields: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (kind.encode(), dumps({"type": kind, **fields}))
