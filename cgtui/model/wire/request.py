"""A Messages API request, and a reader that parses only what it has not seen before."""

import re
import threading
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from cgtui.model.wire.history import EMPTY, History
from cgtui.model.wire.jsontext import Json, Span, digest, item_spans, loads, member_spans
from cgtui.model.wire.message import Message, Ttl, mark_of
from cgtui.model.wire.tokens import Family, Size, family_of

_OBJECT_OVERHEAD = 1500  # bytes that a parsed message holds beside its own
_ALWAYS_KEPT = 4  # conversations
_MOST_MESSAGES = 50_000
_MOST_CONTAINERS = 2_000_000
_MESSAGES_OPEN = re.compile(rb'"messages"\s*:\s*\[\s*')
_BETWEEN_MESSAGES = re.compile(rb"\s*,\s*")

NO_TOOLS = Message.section("tools", b"[]")
NO_SYSTEM = Message.section("system", b"[]")


@dataclass(frozen=True, slots=True)
class Request:
    """A request as the client sent it. Most transcripts do not record `tools` and `system`."""

    model: str
    history: History
    tools: Message = NO_TOOLS
    system: Message = NO_SYSTEM
    params: Json = field(default_factory=dict)  # every other top-level field
    unlisted_tokens: int = 0  # of the parts that are known only by their size

    @property
    def family(self) -> Family:
        return family_of(self.model)

    @property
    def head_size(self) -> Size:
        return self.tools.size + self.system.size

    @property
    def tokens(self) -> int:
        return (self.head_size + self.history.size).at(self.family) + self.unlisted_tokens

    @property
    def ttl(self) -> Ttl | None:
        """The lifetime asked for its messages, or None if they are not cached."""
        return mark_of(self.params) or self.history.ttl

    @property
    def is_delta(self) -> bool:
        """Whether the provider holds the history, and `messages` has only what is new."""
        thread = self.params.get("thread")
        return isinstance(thread, dict) and thread.get("type") == "continue"

    @property
    def context_edits(self) -> list[Json]:
        """What the provider is asked to change in the history before the model reads it."""
        match self.params.get("context_management"):
            case {"edits": list(edits)}:
                return [edit for edit in edits if isinstance(edit, dict)]
        return []

    @property
    def clears_results(self) -> bool:
        """Whether the provider is asked to hide old tool results from the model."""
        return any(str(edit.get("type")).startswith("clear_tool_uses") for edit in self.context_edits)

    def as_json(self) -> Json:
        head = {part.role: loads(part.raw) for part in (self.system, self.tools) if part.blocks}
        messages = [loads(message.raw) for message in self.history]
        return {"model": self.model, **self.params, **head, "messages": messages}


class Body(Struct, frozen=True):
    """A request with its bytes, and where its parts lie in them."""

    raw: bytes
    request: Request
    members: dict[str, Span]
    messages: list[Span]


class RequestReader:
    """A request parser that reuses the messages that it has read before. Threads may share it.

    It remembers about `budget` bytes of histories, and the latest few whatever their size.
    """

    def __init__(self, budget: int = 6_000_000) -> None:
        self._budget = self._limit = budget
        self._held = 0
        self._latest: dict[str, History] = {}  # by how the conversation opens, the least recent first
        self._longer: dict[str, list[History]] = {}  # by a history's id, those with one more message
        self._sections: dict[tuple[str, str], Message] = {}
        self._changing = threading.Lock()  # for `_latest`; a race over the rest costs only a second parse

    def read(self, raw: bytes) -> Body:
        """Parse a request's body. Raises `ValueError` if it is not a Messages API request."""
        with self._changing:
            if self._held > self._limit:
                self._forget()
        history, spans, cut = self._known_start(raw)
        try:
            members, new = _outline(raw, cut)
        except ValueError:  # what was recognised may have been nested in something else
            if not spans:
                raise
            history, spans, (members, new) = EMPTY, [], _outline(raw, (0, 0))
        if len(spans) + len(new) > _MOST_MESSAGES:
            raise ValueError(f"the request has more than {_MOST_MESSAGES:,} messages")
        params = {
            name: loads(raw[start:end])
            for name, (start, end) in members.items()
            if name not in ("messages", "tools", "system")
        }
        if not isinstance(model := params.pop("model", None), str):
            raise ValueError("a request needs `model`")
        for start, end in new:
            history = self._extend(history, raw[start:end])
        tools = self._section("tools", raw, members) or NO_TOOLS
        system = self._section("system", raw, members) or NO_SYSTEM
        spans += new
        opening = digest(raw[slice(*spans[0])]) if spans else ""
        with self._changing:
            self._latest.pop(opening, None)
            self._latest[opening] = history
        return Body(raw, Request(model, history, tools, system, params), members, spans)

    def _known_start(self, raw: bytes) -> tuple[History, list[Span], Span]:
        """The leading messages that were read before, the span of each, and of them all with their commas."""
        opening = _MESSAGES_OPEN.search(raw)
        history, spans = EMPTY, []
        start = position = opening.end() if opening else 0
        while longer := self._follower(history, raw, position):
            end = position + len(longer.message.raw)
            if (comma := _BETWEEN_MESSAGES.match(raw, end)) is None:
                break
            spans.append((position, end))
            history, position = longer, comma.end()
        return history, spans, (start, position) if spans else (0, 0)

    def _follower(self, history: History, raw: bytes, position: int) -> History | None:
        # A message is a whole JSON object, so none is the start of another.
        for longer in reversed(self._longer.get(history.id, ())):
            if raw.startswith(longer.message.raw, position):
                return longer
        return None

    def _extend(self, history: History, raw: bytes) -> History:
        if (longer := self._follower(history, raw, 0)) is None:
            longer = history.then(Message.parse(raw))
            self._remember(longer)
        return longer

    def _remember(self, history: History) -> None:
        self._longer.setdefault(history.parent.id, []).append(history)
        self._held += len(history.message.raw) + _OBJECT_OVERHEAD

    def _forget(self) -> None:
        """Keep only where each recent conversation stands, since its next turn goes on from there."""
        kept: dict[str, History] = {}
        latest = self._latest
        self._held, self._longer, self._sections = 0, {}, {}
        while latest and (len(kept) < _ALWAYS_KEPT or self._held < self._budget // 2):
            opening, history = latest.popitem()
            kept[opening] = history
            for prefix in history.prefixes():
                self._remember(prefix)
        self._latest = dict(reversed(kept.items()))
        self._limit = self._held + self._budget // 2

    def _section(self, name: Literal["tools", "system"], body: bytes, at: dict[str, Span]) -> Message | None:
        if name not in at:
            return None
        raw = body[slice(*at[name])]
        key = (name, digest(raw))
        if (section := self._sections.get(key)) is None:
            section = self._sections[key] = Message.section(name, raw)
            self._held += len(raw)
        return section


def _outline(raw: bytes, cut: Span) -> tuple[dict[str, Span], list[Span]]:
    """Locate the request's members, and its messages after `cut`, without rereading earlier bytes."""
    rest, length = raw[: cut[0]] + raw[cut[1] :], cut[1] - cut[0]
    if len(rest) > _MOST_CONTAINERS and rest.count(b"{") + rest.count(b"[") > _MOST_CONTAINERS:
        raise ValueError("the request has more parts than any model's context could hold")
    members = member_spans(rest)
    messages = item_spans(rest, members["messages"]) if "messages" in members else None
    if messages is None or (length and [start for start, _ in messages[:1]] != [cut[0]]):
        raise ValueError("a request needs `messages`")

    def in_raw(span: Span) -> Span:
        start, end = (each + length * (each >= cut[0]) for each in span)
        return start, end

    return {name: in_raw(span) for name, span in members.items()}, list(map(in_raw, messages))
