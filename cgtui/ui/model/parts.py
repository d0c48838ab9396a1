"""A turn's blocks, each with its region and its text as a person would read it."""

from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from cgtui.agents.claude import tools
from cgtui.model.session.forms import SessionForms
from cgtui.model.session.record import Origin, Trail
from cgtui.model.session.session import Turn
from cgtui.model.wire.history import EMPTY, History
from cgtui.model.wire.jsontext import Json, pretty
from cgtui.model.wire.message import Block, Message, ToolCall, as_blocks, split_reminders
from cgtui.model.wire.threads import ThreadKind, side_purpose
from cgtui.ui.highlight import language_of


class Region(StrEnum):
    """Whether a block was sent before, is new in the request, or is of the reply."""

    FROZEN = "frozen"
    ATTEMPTED = "attempted"
    REPLY = "reply"


class Part(Struct, frozen=True):
    """A block, with the message and the history that it stands in."""

    message: Message
    at: int  # the block's position in it
    before: History
    region: Region

    @property
    def block(self) -> Block:
        return self.message.blocks[self.at]

    @property
    def key(self) -> str:
        """A name for the block that is the same in every turn. A candidate's is the key of its form."""
        return self.block.identity or self.block.signature or self.block.digest

    @property
    def data(self) -> Json:
        return _content(self.message)[self.at]

    @property
    def call(self) -> ToolCall | None:
        """The tool call that the block makes or answers."""
        if self.block.type != "tool_result":
            return self.block.call
        wanted = self.block.result.call_id if self.block.result else self.block.identity
        calls = (block.call for prefix in self.before.prefixes() for block in prefix.message.blocks)
        return next((call for call in calls if call and call.id == wanted), None)

    @property
    def kind(self) -> str:
        kind, role = self.block.type, self.message.role
        if kind != "text":
            return _KINDS.get(kind, kind)
        return "reminder" if role == "user" and not self.block.identity else role

    @property
    def text(self) -> str:
        """The block's text, as the client sent it."""
        return _call_text(self.block.call) if self.block.call else _text(self.data)

    def language(self, text: str) -> str:
        call = self.call
        if call and self.block.call and call.command:
            return "bash"
        if call and self.block.call and "old_string" in call.input:
            return "diff"
        if call and call.name == (tools.WRITE if self.block.call else tools.READ):
            return language_of(text, str(call.input.get("file_path", "")))
        prose = self.kind in ("user", "assistant", "system", "thinking")
        return language_of(text) or ("markdown" if prose else "")


_KINDS = {
    "tool_use": "call",
    "tool_result": "result",
    "redacted_thinking": "thinking",
    "deferred_tool": "tool",
}


class ResultHistory(NamedTuple):
    """What became of a tool result, as of one turn."""

    original: str
    form: str | None  # None if it was left alone
    observed: bool = False  # the form was not sent
    trail: Trail | None = None
    decided_in: int | None = None  # the position of a turn

    @property
    def sent(self) -> str:
        return self.original if self.form is None or self.observed else self.form


def history_of(part: Part, turn: Turn, forms: SessionForms) -> ResultHistory:
    text = part.text
    if not part.block.result:
        return ResultHistory(text, None)
    position, trail = forms.decided(turn, part.key) or (None, None)
    form = forms.form(turn, part.key)
    changed = form.text if form else None
    if trail and trail.hook_original and form and form.origin is Origin.PLUGIN:
        text, changed = trail.hook_original, text
    return ResultHistory(text, changed, bool(form and form.origin is Origin.OBSERVED), trail, position)


def parts_of(message: Message, before: History, region: Region) -> list[Part]:
    return [Part(message, at, before, region) for at in range(len(message.blocks))]


def head_parts(turn: Turn) -> list[Part]:
    sections = (turn.request.tools, turn.request.system)
    return [part for section in sections for part in parts_of(section, EMPTY, Region.FROZEN)]


def message_parts(turn: Turn, start: int) -> Iterator[Part]:
    """The blocks of the request's messages from the index `start` on, then those of the reply."""
    frozen = turn.request.history.answered.depth
    for prefix in turn.request.history.since(start):
        region = Region.FROZEN if prefix.depth <= frozen else Region.ATTEMPTED
        yield from parts_of(prefix.message, prefix.parent, region)
    if turn.reply:
        yield from parts_of(turn.reply, turn.request.history, Region.REPLY)


def new_parts(turn: Turn) -> list[Part]:
    return [
        part
        for part in message_parts(turn, turn.request.history.answered.depth)
        if part.region is Region.ATTEMPTED
    ]


def purpose(turn: Turn) -> str:
    """What a turn was for, if it is no step of the conversation."""
    match turn.record.thread.kind:
        case ThreadKind.SIDE:
            return side_purpose(turn.request)
        case ThreadKind.PING:
            return "keep-alive ping"
        case ThreadKind.COMPACTION:
            ours = any(each.effect and each.effect.compact for each in turn.record.decision.levers)
            return "cgtui compacted" if ours else "compaction"
    return ""


@lru_cache(maxsize=64)
def _content(message: Message) -> list[Json]:
    return message.content


def _call_text(call: ToolCall) -> str:
    given = call.input
    if call.command:
        return call.command
    if call.name == tools.WRITE and isinstance(given.get("content"), str):
        return str(given["content"])
    if "old_string" in given:
        sides = (("-", given["old_string"]), ("+", given.get("new_string", "")))
        return "\n".join(sign + line for sign, text in sides for line in str(text).split("\n"))
    return "\n".join(f"{name}: {it if isinstance(it, str) else pretty(it)}" for name, it in given.items())


def _text(data: Json) -> str:
    match data:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "thinking" | "redacted_thinking"}:
            return str(data.get("thinking") or "(signed by the provider, which keeps its text)")
        case {"type": "image" | "document", "source": dict(source)}:
            size = f", {len(str(source['data'])) * 3 // 4000:,} KB" if "data" in source else ""
            return f"({source.get('media_type') or source.get('url') or data['type']}{size})"
        case {"type": "tool_result"}:
            texts = (split_reminders(_text(part))[0] for part in as_blocks(data.get("content")))
            return "\n".join(filter(None, texts))
        case {"description": str(description), "input_schema": schema}:
            return f"{description}\n\n{pretty(schema)}"
    return pretty(data)
