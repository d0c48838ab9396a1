"""One message of a conversation, read once into what the engine, the cache and the ledger need."""

from functools import lru_cache
from typing import Any, Literal, NamedTuple

import msgspec

from cgtui.model.wire.jsontext import Json, digest, dumps, loads
from cgtui.model.wire.tokens import Size, size_of, size_of_block, size_of_tool

Ttl = Literal["5m", "1h"]
TTL_SECONDS: dict[Ttl, int] = {"5m": 300, "1h": 3600}

_REMINDER_OPEN, _REMINDER_CLOSE = "<system-reminder>", "</system-reminder>"
_ATTRIBUTION = "x-anthropic-billing-header"
# Each result is read twice: with its cache mark, and a turn later without.
_size_of_candidate = lru_cache(maxsize=8)(size_of)


class ToolCall(msgspec.Struct, frozen=True):
    """A `tool_use` block: the model's request to run a tool."""

    id: str
    name: str
    input: Json
    by_code: bool = False  # the model's own code made the call, and parses the result

    @property
    def command(self) -> str:
        """The shell command, for a tool that runs one."""
        command = self.input.get("command") or self.input.get("cmd")
        return command if isinstance(command, str) else ""

    @property
    def subject(self) -> str:
        """What the call is about: its command, file, pattern or address."""
        for name in ("command", "cmd", "file_path", "pattern", "path", "url", "query", "description"):
            if isinstance(value := self.input.get(name), str):
                return value
        return ""

    @property
    def brief(self) -> str:
        """The call in a few words, as in "Bash: make deploy"."""
        subject = self.subject.rpartition("/")[2] if "file_path" in self.input else self.subject
        return f"{self.name}: {subject}".rstrip(": ")


class ToolResult(msgspec.Struct, frozen=True, gc=False):
    """The text of a `tool_result` block that components may shrink, which is called a candidate."""

    call_id: str
    digest: str
    size: Size
    is_error: bool
    position: int  # of the block in its message
    part: int | None  # of the text in the block's content; None if that is a plain string
    message_raw: bytes

    @property
    def key(self) -> str:
        """The key under which its form is stored, the same in every session and position."""
        return f"{self.call_id}:{self.digest}"

    @property
    def text(self) -> str:
        # Parsed on demand: few results are ever read twice, and a long history stays small.
        content = loads(self.message_raw)["content"][self.position]["content"]
        return split_reminders(content if self.part is None else content[self.part]["text"])[0]


class LocatedResult(NamedTuple):
    """A tool result with its call and its place in the request."""

    result: ToolResult
    call: ToolCall
    index: int  # type: ignore[assignment]  # of its message


class Block(msgspec.Struct, frozen=True):
    """One content block of a message, reduced to its text, its size, its hashes and its cache mark."""

    type: str  # the API's, or "tool", "deferred_tool" and "attribution" in a request's head
    digest: str  # as the cache compares it: whatever its mark, and string or block form
    size: Size
    mark: Ttl | None = None
    # As a sweep compares it. Empty for reminders and thinking, which come and go.
    identity: str = ""
    name: str = ""  # of a declared tool
    call: ToolCall | None = None
    result: ToolResult | None = None
    signature: str = ""  # a digest of a thinking block's signature
    text: str = ""  # of a text or thinking block


class Message:
    """A message's bytes and blocks. A request's `tools` and `system` are read as messages too."""

    __slots__ = ("blocks", "id", "last_edit", "raw", "role", "size")

    def __init__(self, role: str, raw: bytes, blocks: tuple[Block, ...]) -> None:
        self.role = role
        self.raw = raw
        self.blocks = blocks
        self.id = digest(raw)
        self.size = sum((block.size for block in blocks), Size())
        self.last_edit: tuple[object, bytes] | None = None  # the splice's memo

    @classmethod
    def parse(cls, raw: bytes) -> "Message":
        return cls.of(loads(raw), raw)

    @classmethod
    def of(cls, data: Any, raw: bytes | None = None) -> "Message":
        """Build a message from parsed JSON. Raises `ValueError` if `data` is not shaped like one."""
        raw = raw or dumps(data)
        try:
            role = str(data["role"])
            content = as_blocks(data.get("content"))
            return cls(role, raw, tuple(_read(block, role, at, raw) for at, block in enumerate(content)))
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"not a Messages API message: {error!r}") from None

    @classmethod
    def section(cls, name: Literal["tools", "system"], raw: bytes) -> "Message":
        read = _read_tool if name == "tools" else _read_system
        try:
            return cls(name, raw, tuple(map(read, as_blocks(loads(raw)))))
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"`{name}` is malformed: {error!r}") from None

    @property
    def content(self) -> list[Json]:
        """The JSON of each of `blocks`, parsed anew."""
        data = loads(self.raw)
        return as_blocks(data.get("content") if isinstance(data, dict) else data)

    @property
    def text(self) -> str:
        return "\n".join(block.text for block in self.blocks if block.type in ("text", "attribution"))


def as_blocks(content: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or ())


def split_reminders(text: str) -> tuple[str, str]:
    """Split a text from its trailing reminders and whitespace, which change with the model."""
    body = text.rstrip()
    while body.endswith(_REMINDER_CLOSE) and (start := body.rfind(_REMINDER_OPEN)) >= 0:
        body = body[:start].rstrip()
    return body, text[len(body) :]


def mark_of(holder: Json) -> Ttl | None:
    control = holder.get("cache_control")
    if not isinstance(control, dict):
        return None
    return "1h" if control.get("ttl") == "1h" else "5m"


def _unmarked(block: Json) -> Json:
    return {name: value for name, value in block.items() if name != "cache_control"}


def _digest(block: Json) -> str:
    return digest(block["text"] if block.get("type") == "text" else dumps(_unmarked(block)))


def _read(block: Json, role: str, position: int, raw: bytes) -> Block:
    kind = str(block["type"])
    if kind == "tool_result":
        return _read_result(block, position, raw)
    seen, size, mark = _digest(block), size_of_block(_unmarked(block)), mark_of(block)
    if kind == "tool_use":
        arguments = block.get("input")
        by_code = (block.get("caller") or {}).get("type", "direct") != "direct"
        call = ToolCall(
            str(block["id"]), str(block["name"]), arguments if isinstance(arguments, dict) else {}, by_code
        )
        return Block(kind, seen, size, mark, identity=call.id, call=call)
    if kind in ("thinking", "redacted_thinking"):
        signature = digest(block.get("signature") or block.get("data") or seen)
        return Block(kind, seen, size, signature=signature, text=str(block.get("thinking") or ""))
    if kind == "text":
        said = split_reminders(block["text"])[0] if role != "system" else ""
        return Block(kind, seen, size, mark, identity=digest(said) if said else "", text=block["text"])
    return Block(kind, seen, size, mark, identity=seen if role != "system" else "")


def _read_result(block: Json, position: int, raw: bytes) -> Block:
    call_id, content = str(block["tool_use_id"]), block.get("content")
    is_error = bool(block.get("is_error")) or block.get("status") == "failed"  # the API takes either
    parts = as_blocks(content)
    texts = {at: split_reminders(part["text"]) for at, part in enumerate(parts) if part.get("type") == "text"}
    sizes = {at: _size_of_candidate(body) for at, (body, _) in texts.items()}
    size = size_of_block({"type": "tool_result"})
    for at, part in enumerate(parts):
        size += sizes[at] + size_of(texts[at][1]) if at in texts else size_of_block(part)
    result = None
    # Of several texts the longest is the candidate; the others are labels and reminders.
    at = max(texts, key=lambda at: len(texts[at][0]), default=0)
    if texts and texts[at][0]:
        where = None if isinstance(content, str) else at
        result = ToolResult(call_id, digest(texts[at][0]), sizes[at], is_error, position, where, raw)
    seen = digest(call_id, str(is_error), *map(_digest, parts))
    return Block("tool_result", seen, size, mark_of(block), result.key if result else call_id, result=result)


def _read_tool(tool: Json) -> Block:
    name = str(tool.get("name", ""))
    if tool.get("defer_loading"):
        return Block("deferred_tool", _digest(tool), Size(), name=name)
    return Block("tool", _digest(tool), size_of_tool(_unmarked(tool)), mark_of(tool), name=name)


def _read_system(block: Json) -> Block:
    # The provider strips this block before it caches or bills anything.
    if (text := block.get("text", "")).startswith(_ATTRIBUTION):
        return Block("attribution", _digest(block), Size(), text=text)
    return Block(block["type"], _digest(block), size_of_block(block), mark_of(block), text=text)
