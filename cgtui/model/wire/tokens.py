"""Token estimates for anything smaller than a request.

A text's size is a weighted sum of a few counts of its characters. The weights and the framing of
blocks come from billed usage, by `benchmarks/fit_tokens.py`.
"""

import base64
import io
import string
import struct
from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache
from operator import mul
from typing import Any

import msgspec

from cgtui.model.wire.jsontext import Json, dumps, utf8
from cgtui.model.wire.models import parse_model


class Family(StrEnum):
    """Claude's two tokenizers. The modern one, from Opus 4.7 on, gives about 30% more tokens."""

    CLASSIC = "classic"
    MODERN = "modern"


class Size(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Estimated tokens under each tokenizer, so that a figure outlives a model switch."""

    classic: int = 0
    modern: int = 0

    def at(self, family: Family) -> int:
        return self.modern if family is Family.MODERN else self.classic

    def __add__(self, other: "Size") -> "Size":
        return Size(self.classic + other.classic, self.modern + other.modern)

    def __sub__(self, other: "Size") -> "Size":
        return Size(self.classic - other.classic, self.modern - other.modern)


@lru_cache(maxsize=256)
def family_of(model: str) -> Family:
    name = parse_model(model)
    return Family.CLASSIC if name and name.version < (4, 7) else Family.MODERN


def _classes(**members: str) -> bytes:
    """A table that turns each byte into the one-letter name of its class, or else into `p`."""
    table = bytearray(b"p" * 256)
    for name, characters in members.items():
        for byte in characters.encode("latin-1"):
            table[byte] = ord(name)
    return bytes(table)


_CLASSES = _classes(
    a=string.ascii_lowercase,
    A=string.ascii_uppercase,
    d=string.digits,
    s=" ",
    t="\t",
    n="\n",
    e="\x1b",
    u="".join(map(chr, range(0xC0, 0x100))),  # the first byte of a character beyond ASCII
    c="".join(map(chr, range(0x80, 0xC0))),  # its other bytes
)
_RUNS = [bytes(byte == ord(name) for byte in range(256)) for name in "adp"]

# Tokens for each of `counts`, under the classic and the modern tokenizer.
WEIGHTS = {
    "lower case": (0.082, 0.227),
    "upper case": (0.687, 0.875),
    "digits": (0.343, 0.201),
    "punctuation": (0.151, 0.494),
    "spaces": (0.000, 0.098),
    "tabs": (0.255, 0.025),
    "newlines": (1.274, 1.014),
    "escapes": (1.848, 1.997),
    "beyond ASCII": (0.995, 1.012),
    "words after a space": (0.456, 0.354),
    "other words": (0.774, 1.174),
    "runs of digits": (1.052, 1.170),
    "runs of punctuation": (0.834, 0.254),
    "indents": (0.512, 0.153),
}
_CLASSIC, _MODERN = zip(*WEIGHTS.values(), strict=True)

RESULT_FRAME = Size(12, 11)
CALL_FRAME = Size(32, 39)
ARGUMENT_FRAME = Size(17, 20)
# A signature is the whole thought, encrypted, while the text beside it is a summary or empty.
SIGNATURE_OVERHEAD = 300  # characters
PER_SIGNATURE_CHARACTER = (0.216, 0.278)

_TOOL_FRAME = Size(90, 90)  # not fitted: what two captured sets of tools were billed beyond their JSON
_PIECE_CHARACTERS = 32_000  # counted at a time, since counting blocks the threads that relay streams
_MOST_COUNTED = 4_000_000  # characters; a longer text fits no context, and is estimated from its start
_PIXELS_PER_TOKEN = 750
_LARGEST_IMAGE = Size(1568, 4784)  # the provider scales larger ones down
_USUAL_IMAGE = Size(1500, 1500)
_PDF_PAGE = Size(2100, 2330)  # a full page of text, which is billed as that text and as a picture
_PDF_PAGE_BYTES = 50_000  # assumed where the pages cannot be counted
_MOST_PDF_PAGES = 600  # the provider refuses more


def counts(text: str) -> list[int]:
    if len(text) <= _PIECE_CHARACTERS:
        return _counts(text)
    sample = text[:_MOST_COUNTED]
    columns = zip(*map(_counts, _pieces(sample)), strict=True)
    return [sum(column) * len(text) // len(sample) for column in columns]


def _pieces(text: str) -> Iterator[str]:
    """The text in pieces that end at line ends, so that their counts add up to the whole text's."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _PIECE_CHARACTERS) + 1 or len(text)
        yield text[start:end]
        start = end


def _counts(text: str) -> list[int]:
    classes = utf8(text).translate(_CLASSES)
    words, numbers, marks = ((b"\0" + classes.translate(table)).count(b"\0\1") for table in _RUNS)
    spaced = classes.count(b"sa")
    indents = classes.count(b"ssa") + classes.count(b"ssp")
    return [*map(classes.count, b"aAdpstneu"), spaced, words - spaced, numbers, marks, indents]


def size_of(text: str) -> Size:
    if not text:
        return Size()
    found = counts(text)
    return Size(*(max(round(sum(map(mul, found, weights))), 1) for weights in (_CLASSIC, _MODERN)))


def size_of_block(block: Json) -> Size:
    """The size of a content block. A tool result counts only its frame, as its parts are blocks too."""
    match block:
        case {"type": "text", "text": str(text)} | {"source": {"type": "text", "data": str(text)}}:
            return size_of(text)
        case {"type": "tool_result"}:
            return RESULT_FRAME
        case {"type": "tool_use" | "server_tool_use", "input": dict(arguments)}:
            return sum((ARGUMENT_FRAME for _ in arguments), CALL_FRAME) + size_of(as_written(arguments))
        case {"type": "thinking" | "redacted_thinking"}:
            sealed = len(block.get("signature") or block.get("data") or "") - SIGNATURE_OVERHEAD
            if sealed > 0:
                return Size(*(round(sealed * weight) for weight in PER_SIGNATURE_CHARACTER))
            return size_of(str(block.get("thinking", "")))
        case {"type": "image", "source": {"media_type": "image/png", "data": str(data)}}:
            return _size_of_png(data)
        case {"type": "image"}:
            return _USUAL_IMAGE
        case {"type": "document", "source": {"type": "content", "content": content}}:
            return size_of(content) if isinstance(content, str) else sum(map(size_of_block, content), Size())
        case {"type": "document", "source": {"data": str(data)}}:
            pages = _pages_of_pdf(data)
            return Size(pages * _PDF_PAGE.classic, pages * _PDF_PAGE.modern)
        case {"type": "document"}:  # by address or file id, so its length is unknown
            return _PDF_PAGE
    media: list[Json] = []
    rest = size_of(dumps(_without_media(block, media)).decode("utf-8", "replace"))
    return sum(map(size_of_block, media), rest)


def size_of_tool(definition: Json) -> Size:
    return _TOOL_FRAME + size_of(dumps(definition).decode())


def as_written(arguments: Json) -> str:
    """A call's arguments as the model wrote them: texts bare, anything else as JSON."""
    return "\n".join(
        value if isinstance(value, str) else dumps(value).decode() for value in arguments.values()
    )


def _without_media(value: Any, media: list[Json]) -> Any:
    """A copy of `value` with its images and documents moved to `media`, as base64 is not billed as text."""
    match value:
        case {"type": "image" | "document"}:
            media.append(value)
            return None
        case {"content": content}:
            return value | {"content": _without_media(content, media)}
        case list():
            return [_without_media(each, media) for each in value]
    return value


def _pages_of_pdf(data: str) -> int:
    import logging

    from pypdf import PdfReader  # few sessions hold a PDF, and the import is slow

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it would print each flaw of a file
    try:
        pages = len(PdfReader(io.BytesIO(base64.b64decode(data))).pages)
    except Exception:  # a damaged file can raise anything, and this is only an estimate
        pages = len(data) * 3 // 4 // _PDF_PAGE_BYTES
    return min(max(pages, 1), _MOST_PDF_PAGES)


def _size_of_png(data: str) -> Size:
    try:
        width, height = struct.unpack(">II", base64.b64decode(data[:32])[16:24])
    except (ValueError, struct.error):
        return _USUAL_IMAGE
    tokens = width * height // _PIXELS_PER_TOKEN + 1
    return Size(min(tokens, _LARGEST_IMAGE.classic), min(tokens, _LARGEST_IMAGE.modern))
