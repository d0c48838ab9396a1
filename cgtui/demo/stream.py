"""A reply as the provider's server-sent events."""

from collections.abc import Iterator

from cgtui.wire.jsontext import Json, dumps

_PIECE = 40  # characters in a delta


def events_of(message: Json) -> Iterator[bytes]:
    usage = message["usage"]
    opening: Json = {**message, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    yield _event("message_start", message=opening)
    for index, block in enumerate(message["content"]):
        empty, deltas = _in_pieces(block)
        yield _event("content_block_start", index=index, content_block=empty)
        for delta in deltas:
            yield _event("content_block_delta", index=index, delta=delta)
        yield _event("content_block_stop", index=index)
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield _event("message_delta", delta=ending, usage={"output_tokens": usage["output_tokens"]})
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
