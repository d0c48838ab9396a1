"""Thinking signatures, made and checked by the provider's rules.

A signature holds all that is needed to check it, so it outlives the stand-in that made it. It is
worked out from the JSON, apart from the keys that cgtui compares by, so that it can catch them out.
"""

import json
from functools import lru_cache
from typing import Any, NamedTuple

from cgtui.model.cache.models import traits_of
from cgtui.model.cache.prefix import is_cached
from cgtui.model.wire.jsontext import Json, digest, loads
from cgtui.model.wire.message import Message, as_blocks
from cgtui.model.wire.request import Request


class _Signature(NamedTuple):
    model: str
    text: str
    prefix: str  # everything before the block but thinking
    follows: str  # the thinking block before it; empty if there was none

    def __str__(self) -> str:
        return ".".join(self)


class Signer:
    """Reads a conversation from its start, to check its thinking and to sign the reply's."""

    def __init__(self, request: Request) -> None:
        self._model = _short(request.model)
        tools = sorted(_cached_content(request.tools))
        self._prefix = _short(*tools, *_cached_content(request.system))
        self._follows = ""
        self.refusal = ""  # why the provider would answer 400
        for index, message in enumerate(request.history):
            for at, (block, canonical) in enumerate(_content(message.raw)):
                fault = self._fault(block) if block["type"] == "thinking" else ""
                if fault and not self.refusal and traits_of(request.model).binds_thinking:
                    self.refusal = f"messages.{index}.content.{at}: {fault}"
                self._read(message.role, block, canonical)

    def sign(self, content: list[Json]) -> list[Json]:
        signed = []
        for block in content:
            if block["type"] == "thinking":
                signature = _Signature(self._model, _short(block["thinking"]), self._prefix, self._follows)
                block = {**block, "signature": str(signature)}
            self._read("assistant", block, _canonical(block))
            signed.append(block)
        return signed

    def _read(self, role: str, block: Json, canonical: str) -> None:
        if block["type"] == "thinking":
            self._follows = _short(str(block.get("signature")))
        else:
            self._prefix = _short(self._prefix, role, canonical)

    def _fault(self, block: Json) -> str:
        parts = str(block.get("signature")).split(".")
        if len(parts) != len(_Signature._fields):
            return "Invalid `signature` in `thinking` block."
        signature = _Signature(*parts)
        if signature.model != self._model:
            return ""  # another model's thinking is passed over
        if signature.text != _short(str(block.get("thinking"))):
            return "`thinking` blocks cannot be modified."
        # Thinking may go from the front or the back, never from the middle, and never come back.
        if signature.prefix != self._prefix or self._follows not in ("", signature.follows):
            return "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
        return ""


def _short(*parts: str) -> str:
    return digest(*parts)[:12]


def _canonical(block: Json) -> str:
    plain: dict[str, Any] = {name: value for name, value in block.items() if name != "cache_control"}
    if plain.get("type") == "tool_result":
        plain["content"] = [_canonical(part) for part in as_blocks(plain.get("content"))]
    return digest(json.dumps(plain, sort_keys=True))


@lru_cache(maxsize=8192)
def _content(message: bytes) -> list[tuple[Json, str]]:
    return [(block, _canonical(block)) for block in as_blocks(loads(message)["content"])]


def _cached_content(section: Message) -> list[str]:
    pairs = zip(section.blocks, section.content, strict=True)
    return [_canonical(content) for block, content in pairs if is_cached(block)]
