"""A Messages API request, and a reader that parses only what it has not seen before."""

from dataclasses import dataclass, field
from typing import Literal

from cgtui.wire.history import EMPTY, History
from cgtui.wire.jsontext import Json, Span, digest, item_spans, loads, member_spans
from cgtui.wire.message import Message, Ttl, mark_of
from cgtui.wire.tokens import Family, Size, family_of

_OBJECT_OVERHEAD = 1500  # bytes that a parsed message holds beside its own
_MOST_MESSAGES = 50_000
_MOST_CONTAINERS = 2_000_000

NO_TOOLS = Message.section("tools", b"[]")
NO_SYSTEM = Message.section("system", b"[]")


@dataclass(frozen=True, slots=True)
class Request:
    """What the client asked for. Most transcripts do not record `tools` and `system`."""

    model: str
    history: History
    tools: Message = NO_TOOLS
    system: Message = NO_SYSTEM
    params: Json = field(default_factory=dict)  # every other top-level field

    @property
    def family(self) -> Family:
        return family_of(self.model)

    @property
    def head_size(self) -> Size:
        return self.tools.size + self.system.size

    @property
    def tokens(self) -> int:
        return (self.head_size + self.history.size).at(self.family)

    @property
    def ttl(self) -> Ttl | None:
        """The lifetime asked for its messages, or None if they are not cached."""
        return mark_of(self.params) or self.history.ttl

    @property
    def is_delta(self) -> bool:
        """Whether the provider holds the history, and `messages` has only what is new."""
        thread = self.params.get("thread")
        return isinstance(thread, dict) and thread.get("type") == "continue"

    def as_json(self) -> Json:
        head = {part.role: loads(part.raw) for part in (self.system, self.tools) if part.blocks}
        messages = [loads(message.raw) for message in self.history]
        return {"model": self.model, **self.params, **head, "messages": messages}


@dataclass(frozen=True, slots=True)
class Body:
    """A request with its bytes, and where its parts lie in them."""

    raw: bytes
    request: Request
    members: dict[str, Span]
    messages: list[Span]


class RequestReader:
    """Remembers the histories it has read, up to about `budget` bytes of them."""

    def __init__(self, budget: int = 12_000_000) -> None:
        self._budget = budget
        self._held = 0
        self._histories: dict[tuple[str, str], History] = {}
        self._sections: dict[tuple[str, str], Message] = {}

    def read(self, raw: bytes) -> Body:
        """Raises `ValueError` if `raw` is not a Messages API request."""
        if len(raw) > _MOST_CONTAINERS and raw.count(b"{") + raw.count(b"[") > _MOST_CONTAINERS:
            raise ValueError("the request has more parts than any model's context could hold")
        members = member_spans(raw)
        params = {
            name: loads(raw[start:end])
            for name, (start, end) in members.items()
            if name not in ("messages", "tools", "system")
        }
        model = params.pop("model", None)
        if "messages" not in members or not isinstance(model, str):
            raise ValueError("a request needs `model` and `messages`")
        if self._held > max(self._budget, 3 * len(raw)):
            self._held, self._histories, self._sections = 0, {}, {}
        spans = item_spans(raw, members["messages"])
        if len(spans) > _MOST_MESSAGES:
            raise ValueError(f"the request has more than {_MOST_MESSAGES:,} messages")
        history = EMPTY
        for start, end in spans:
            history = self._extend(history, raw[start:end])
        tools = self._section("tools", raw, members) or NO_TOOLS
        system = self._section("system", raw, members) or NO_SYSTEM
        return Body(raw, Request(model, history, tools, system, params), members, spans)

    def _extend(self, history: History, raw: bytes) -> History:
        key = (history.id, digest(raw))
        if key not in self._histories:
            self._histories[key] = history.then(Message.parse(raw))
            self._held += len(raw) + _OBJECT_OVERHEAD
        return self._histories[key]

    def _section(self, name: Literal["tools", "system"], body: bytes, at: dict[str, Span]) -> Message | None:
        if name not in at:
            return None
        raw = body[slice(*at[name])]
        key = (name, digest(raw))
        if key not in self._sections:
            self._sections[key] = Message.section(name, raw)
            self._held += len(raw)
        return self._sections[key]
