"""A reader of replies, streamed or not, that takes their usage and content from a copy of the bytes."""

import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import zstandard

from cgtui.model.wire.jsontext import Json, loads
from cgtui.model.wire.message import Message
from cgtui.model.wire.usage import Usage, miss_reason_of, read_bill, updated

READABLE_ENCODINGS = ("gzip", "deflate", "zstd", "identity")
_MOST_BYTES = 64_000_000
_INFLATE_STEP = 1024  # so that no one step can inflate to more than the limit
_LEADING = BOM_UTF8 + b" \t\r\n"
_LINE_END = re.compile(rb"[\r\n]")
_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
    "compaction_delta": "content",
}
_STOP = ("stop_reason", "stop_details")
_MALFORMED = (ValueError, KeyError, TypeError, AttributeError)


@dataclass(frozen=True, slots=True)
class Reply:
    """What the provider answered to one request."""

    id: str = ""
    model: str = ""
    message: Message | None = None
    usage: Usage | None = None  # None if the reply did not say
    stop_reason: str = ""
    miss_reason: str = ""
    error: str = ""


class ReplyReader:
    """An incremental parser of one reply.

    It takes chunks split anywhere, and never raises: what it cannot read stays unknown.
    A stream is recognised by its content, since gateways mislabel it and the client reads it anyway.
    """

    def __init__(self, headers: Mapping[str, str], on_text: Callable[[str], None] | None = None) -> None:
        self._streamed: bool | None = None  # None until the body has begun
        self._inflate = _inflater(headers.get("content-encoding", ""))
        self._on_text = on_text
        self._pending = bytearray()
        self._room = _MOST_BYTES
        self._message: Json = {}
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[tuple[int, str], list[str]] = {}
        self._final_usage = False
        self._error = ""

    def feed(self, chunk: bytes) -> None:
        if self._inflate is None:
            return self._take(chunk)
        try:
            for start in range(0, len(chunk), _INFLATE_STEP):
                if self._room > 0:
                    self._take(self._inflate(chunk[start : start + _INFLATE_STEP]))
        except (zlib.error, zstandard.ZstdError):
            self._room = 0
        return None

    def finish(self) -> Reply:
        read_rest = self._read_line if self._streamed else self._read
        read_rest(bytes(self._pending))
        message, content = self._message, self._content()
        bill = read_bill(message | {"content": list(self._blocks.values())}, incomplete=not self._final_usage)
        return Reply(
            id=str(message.get("id") or ""),
            model=bill.model,
            message=content,
            usage=bill.usage,
            stop_reason=str(message.get("stop_reason") or ""),
            miss_reason=miss_reason_of(message),
            error=self._error,
        )

    def _take(self, data: bytes) -> None:
        self._room -= len(data)
        if self._room < 0:
            return
        self._pending += data
        if self._streamed is None and (opening := self._pending.lstrip(_LEADING)):
            self._streamed, self._pending = not opening.startswith(b"{"), opening
        if self._streamed and _LINE_END.search(data):
            *lines, rest = _LINE_END.split(self._pending)
            self._pending = bytearray(rest)
            for line in lines:
                self._read_line(bytes(line))

    def _read_line(self, line: bytes) -> None:
        if line.startswith(b"data:"):
            self._read(line[5:])

    def _read(self, raw: bytes) -> None:
        try:
            self._apply(loads(raw))
        except _MALFORMED:
            return

    def _apply(self, event: Json) -> None:
        match event.get("type", "message"):
            case "message":
                self._message, self._blocks = event, dict(enumerate(event.get("content") or ()))
                self._final_usage = not self._streamed
            case "message_start":
                self._message = dict(event["message"])
            case "content_block_start":
                self._blocks[int(event["index"])] = dict(event["content_block"])
            case "content_block_delta":
                name = _DELTA_FIELDS[event["delta"]["type"]]
                piece = "" + event["delta"][name]
                self._pieces.setdefault((int(event["index"]), name), []).append(piece)
                if name == "text" and self._on_text:
                    self._on_text(piece)
            case "message_delta":
                counts = event.get("usage") or {}
                if any(value is not None for value in counts.values()):
                    self._message["usage"] = updated(self._message.get("usage") or {}, counts)
                    self._final_usage = True
                if report := event.get("context_management"):
                    self._message["context_management"] = report
                self._message |= {name: event["delta"][name] for name in _STOP if event["delta"].get(name)}
            case "error":
                self._error = str(event["error"].get("message") or event["error"].get("type"))

    def _content(self) -> Message | None:
        try:
            for (index, name), pieces in self._pieces.items():
                if name == "partial_json":
                    self._blocks[index]["input"] = _arguments("".join(pieces))
                else:
                    self._blocks[index][name] = (self._blocks[index].get(name) or "") + "".join(pieces)
            content = [self._blocks[index] for index in sorted(self._blocks)]
            return Message.of({"role": "assistant", "content": content}) if content else None
        except _MALFORMED:
            return None


def _arguments(text: str) -> object:
    try:
        return loads(text or "{}")
    except ValueError:
        return {"cut_short": text}


def _inflater(encoding: str) -> Callable[[bytes], bytes] | None:
    match encoding.strip().lower():
        case "gzip" | "deflate":
            return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress
        case "zstd":
            return zstandard.ZstdDecompressor().decompressobj(read_across_frames=True).decompress
    return None
