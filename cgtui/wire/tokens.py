"""Token estimates for anything smaller than a request."""

import re
from enum import StrEnum
from functools import cache

import msgspec

from cgtui.wire.jsontext import Json, dumps, utf8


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


@cache
def family_of(model: str) -> Family:
    version = re.search(r"claude-(?:[a-z]+-)?(\d)(?:[-.](\d)(?!\d))?", model)
    if version and (int(version[1]), int(version[2] or 0)) < (4, 7):
        return Family.CLASSIC
    return Family.MODERN


def size_of(text: str) -> Size:
    length = len(utf8(text))
    return Size(round(length / 2.8), round(length / 2.2))


def size_of_block(block: Json) -> Size:
    """A content block, other than a tool result, whose size is the sum of its parts."""
    if block.get("type") == "text":
        return size_of(block["text"])
    if block.get("type") in ("image", "document"):
        return Size(1500, 1500)
    return size_of(dumps(block).decode())


def size_of_tool(definition: Json) -> Size:
    length = len(dumps(definition))
    return Size(round(length / 3.7), round(length / 2.9))
