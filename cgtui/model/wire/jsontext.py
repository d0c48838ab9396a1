"""JSON encoding, decoding and locating that copes with what clients really send.

JavaScript writes half a surrogate pair when it cuts a string inside an emoji. The provider's
clients send that, msgspec refuses it, and the standard library accepts it at a slower pace.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec
import xxhash

T = TypeVar("T")
Json = dict[str, Any]
Span = tuple[int, int]

_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")
_MEMBER_NAME = re.compile(rb'[\s{,]*"(?:[^"\\]|\\.)*"\s*:\s*')
_BEFORE_ITEM = re.compile(rb"\s*[\[,]\s*")
_OBJECT_END = re.compile(rb"[\s{]*\}\s*\Z")
_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])


def loads(raw: bytes | str) -> Any:
    """Parse JSON. Raises `ValueError` for anything else."""
    try:
        try:
            return msgspec.json.decode(raw)
        except ValueError:
            return json.loads(raw)
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def loads_as(raw: bytes, kind: type[T]) -> T:
    """Parse JSON into a type. Raises `ValueError` as soon as a value does not fit."""
    try:
        return msgspec.json.decode(raw, type=kind)
    except msgspec.ValidationError:
        raise
    except (ValueError, RecursionError):
        return msgspec.convert(loads(raw), kind)


def mended(raw: bytes) -> bytes:
    """JSON in UTF-8, without any half of a surrogate pair. Raises `ValueError` for anything else."""
    # Given bytes, `json` would accept half the lines of a file in UTF-16.
    return json.dumps(loads(raw.decode()), ensure_ascii=False).encode(errors="replace")


def dumps(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":"))
        return text.encode("utf-8", "backslashreplace")


def strings_in(value: Any) -> Iterator[str]:
    """Every string among a JSON value's items and members, without the members' names."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings_in(each)


def pretty(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def digest(*parts: str | bytes) -> str:
    """A 128-bit content hash. Stored keys are made of it, so it can never change."""
    hasher = xxhash.xxh3_128()
    for part in parts:
        hasher.update(utf8(part) if isinstance(part, str) else part)
        hasher.update(b"\xff")
    return hasher.hexdigest()


def member_spans(raw: bytes, within: Span | None = None) -> dict[str, Span]:
    """Where each value of the JSON object at `within` lies in `raw`."""
    position, end = within or (0, len(raw))
    spans = {}
    for name, value in _split(_OBJECT, raw, position, end).items():
        key = _MEMBER_NAME.match(raw, position, end)
        if key is None:
            raise ValueError("a JSON object repeats a key")
        position = key.end() + len(value)
        spans[name] = (key.end(), position)
    if not _OBJECT_END.match(raw, position, end):
        raise ValueError("a JSON object repeats a key")
    return spans


def item_spans(raw: bytes, within: Span | None = None) -> list[Span]:
    """Where each item of the JSON array at `within` lies in `raw`."""
    position, end = within or (0, len(raw))
    spans = []
    for item in _split(_ARRAY, raw, position, end):
        gap = _BEFORE_ITEM.match(raw, position, end)
        assert gap is not None
        position = gap.end() + len(item)
        spans.append((gap.end(), position))
    return spans


def _split(decoder: "msgspec.json.Decoder[Any]", raw: bytes, start: int, end: int) -> Any:
    view = memoryview(raw)[start:end]
    try:
        try:
            return decoder.decode(view)
        except msgspec.DecodeError:
            # Only lengths are used, so a copy of the same length without surrogates will do.
            return decoder.decode(_SURROGATE_ESCAPE.sub(rb"\\u00", view))
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None
