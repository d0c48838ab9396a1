"""Reads the JSON in a tool result so that every number stays as it was written."""

import json
import re
from functools import lru_cache
from typing import Any

import msgspec

from cgtui.engine.components.contract import Declined, Gate
from cgtui.engine.components.gates import TOO_LARGE

NOT_JSON = Gate("not_json_shaped", "The result is not JSON, or is JSON that would not survive rewriting.")

ENVELOPE_FIELD = "stdout"  # where a tool runner's envelope holds a command's output, as a string
_LARGEST = 500_000  # characters
_OPENING = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:[-\d"{\[\]]|true|false|null))')
_SPACE = re.compile(r"[ \t\r\n]*")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("a key is repeated")
    return members


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(
    parse_int=msgspec.Raw, parse_float=msgspec.Raw, parse_constant=_refuse, object_pairs_hook=_unique
)


def opens_as_json(text: str) -> bool:
    return bool(_OPENING.match(text))


def documents(text: str) -> list[tuple[Any, str]] | Declined:
    """Each JSON value in `text`, with its source. The values are cached, so do not change them."""
    if not opens_as_json(text):
        return NOT_JSON()
    if len(text) > _LARGEST:
        return TOO_LARGE(f"{len(text):,} > {_LARGEST:,} characters")
    return _parsed(text)


@lru_cache(maxsize=2)  # each component reads the same text, and its check reads it again
def _parsed(text: str) -> list[tuple[Any, str]] | Declined:
    found, start = [], _past_space(text, 0)
    try:
        while start < len(text):
            value, end = _DECODER.raw_decode(text, start)
            msgspec.json.encode(value)  # refuses half a surrogate pair
            found.append((value, text[start:end]))
            start = _past_space(text, end)
    except (ValueError, RecursionError) as error:
        return NOT_JSON(str(error))
    return found


def content(text: str) -> Any | Declined:
    """The JSON value of `text`, with JSON inside `stdout` parsed. Several values become one array."""
    found = documents(text)
    if isinstance(found, Declined):
        return found
    return opened(found[0][0]) if len(found) == 1 else [value for value, _ in found]


def is_one_value(text: str) -> bool:
    found = documents(text)
    return not isinstance(found, Declined) and len(found) == 1


def opened(value: Any) -> Any:
    """The value with the JSON in its `stdout` string parsed, if it has one."""
    if isinstance(value, dict) and isinstance(output := value.get(ENVELOPE_FIELD), str):
        inner = documents(output)
        if not isinstance(inner, Declined) and len(inner) == 1:
            return {**value, ENVELOPE_FIELD: inner[0][0]}
    return value


def compact(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def _past_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start
