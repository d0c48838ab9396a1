"""Puts forms into a request, and leaves every other byte as it came."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cgtui.model.wire.jsontext import Json, Span, dumps, item_spans, loads, member_spans
from cgtui.model.wire.message import Message, Ttl, mark_of, split_reminders
from cgtui.model.wire.request import Body, Request


class MessageEdit(NamedTuple):
    """The changes to one message."""

    forms: tuple[tuple[int, str], ...] = ()  # a tool result's position, and its candidate's form
    dropped: tuple[int, ...] = ()  # positions of thinking blocks


class SystemSplit(NamedTuple):
    """Where a block of the system prompt is cut in two."""

    block: int  # not counting the attribution block, which comes and goes
    offset: int  # the text before it keeps the block's cache mark

    def position_in(self, system: Message) -> int:
        return [at for at, block in enumerate(system.blocks) if block.type != "attribution"][self.block]


@dataclass(frozen=True, slots=True)
class Edits:
    """Everything by which the forwarded request differs from the client's."""

    messages: dict[int, MessageEdit] = field(default_factory=dict)  # by index
    split: SystemSplit | None = None
    ttl: Ttl | None = None  # of every cache mark
    params: Json = field(default_factory=dict)  # top-level fields to set


def splice(body: Body, edits: Edits) -> bytes:
    """The bytes to forward."""
    request, ttl = body.request, edits.ttl
    changes: list[tuple[Span, bytes]] = []
    for section in (request.tools, request.system):
        raw = _split_system(section, edits.split) if edits.split and section.role == "system" else section.raw
        raw = _with_marks(raw, None, ttl) if ttl and _has_other_mark(section, ttl) else raw
        if raw is not section.raw:
            changes.append((body.members[section.role], raw))
    for prefix in request.history.prefixes() if edits.messages or ttl else ():
        index, message = prefix.depth - 1, prefix.message
        raw = edit_message(message, edit) if (edit := edits.messages.get(index)) else message.raw
        if raw and ttl and prefix.marks > prefix.parent.marks and _has_other_mark(message, ttl):
            raw = _with_marks(raw, member_spans(raw)["content"], ttl)
        if raw is not message.raw:
            changes.append((body.messages[index] if raw else _with_comma(body.messages, index), raw))
    params = edits.params
    if ttl and mark_of(request.params) not in (None, ttl):
        params = {"cache_control": request.params["cache_control"] | {"ttl": ttl}} | params
    changes += (_set_member(body, name, value) for name, value in params.items())
    return _overwrite(body.raw, changes) if changes else body.raw


def can_prewarm(request: Request) -> bool:
    """Whether it can become a ping. The provider refuses `max_tokens: 0` beside some parameters."""
    match request.params:
        case (
            {"thinking": {"type": "enabled"}}
            | {"output_config": {"format": dict()}}
            | {"tool_choice": {"type": "any" | "tool"}}
        ):
            return False
    return not request.is_delta


def as_prewarm(raw: bytes) -> bytes:
    """The request changed into a keep-alive ping, which only reads its cache."""
    members = member_spans(raw)
    values = {"max_tokens": b"0", "stream": b"false"}
    return _overwrite(raw, [(members[name], value) for name, value in values.items() if name in members])


def forwarded(request: Request, edits: Edits) -> Request:
    """The request's content as the provider reads it. Lifetimes and top-level fields stay as they were."""
    if edits.split:
        request = replace(
            request, system=Message.section("system", _split_system(request.system, edits.split))
        )
    if not edits.messages:
        return request
    changed = request.history.since(min(edits.messages))
    history = changed[0].parent
    for prefix in changed:
        if (edit := edits.messages.get(prefix.depth - 1)) is None:
            history = history.then(prefix.message)
        elif edited := edit_message(prefix.message, edit):
            history = history.then(Message.parse(edited))
    return replace(request, history=history)


def edit_message(message: Message, edit: MessageEdit) -> bytes:
    """The message's bytes after the edit; empty if no block is left of it."""
    if message.last_edit is None or message.last_edit[0] != edit:
        message.last_edit = (edit, _edit(message, edit))
    return message.last_edit[1]


def _edit(message: Message, edit: MessageEdit) -> bytes:
    raw = message.raw
    content = member_spans(raw)["content"]
    blocks = item_spans(raw, content)
    if edit.dropped:
        kept = [raw[start:end] for at, (start, end) in enumerate(blocks) if at not in edit.dropped]
        return _overwrite(raw, [(content, b"[" + b",".join(kept) + b"]")]) if kept else b""
    changes = []
    for position, form in edit.forms:
        result = message.blocks[position].result
        assert result is not None
        span = member_spans(raw, blocks[position])["content"]
        if result.part is not None:
            span = member_spans(raw, item_spans(raw, span)[result.part])["text"]
        reminders = split_reminders(loads(raw[slice(*span)]))[1]
        changes.append((span, dumps(form + reminders)))
    return _overwrite(raw, changes)


def _split_system(system: Message, split: SystemSplit) -> bytes:
    at = split.position_in(system)
    block = system.content[at]
    stable = {**block, "text": block["text"][: split.offset]}
    volatile = {"type": "text", "text": block["text"][split.offset :]}
    return _overwrite(system.raw, [(item_spans(system.raw)[at], dumps([stable, volatile])[1:-1])])


def _has_other_mark(message: Message, ttl: Ttl) -> bool:
    return any(block.mark not in (None, ttl) for block in message.blocks)


def _with_marks(raw: bytes, blocks: Span | None, ttl: Ttl) -> bytes:
    """`raw` with `ttl` set in each cache mark of the array at `blocks`."""
    spans = filter(None, (member_spans(raw, block).get("cache_control") for block in item_spans(raw, blocks)))
    marks = ((span, loads(raw[slice(*span)])) for span in spans)
    return _overwrite(raw, [(span, dumps(mark | {"ttl": ttl})) for span, mark in marks if mark])


def _set_member(body: Body, name: str, value: object) -> tuple[Span, bytes]:
    if name in body.members:
        return body.members[name], dumps(value)
    end = max(body.members.values())[1]
    return (end, end), b"," + dumps({name: value})[1:-1]


def _with_comma(spans: list[Span], index: int) -> Span:
    # Only an assistant message is ever removed, and one of those is never first.
    return spans[index - 1][1], spans[index][1]


def _overwrite(raw: bytes, changes: Iterable[tuple[Span, bytes]]) -> bytes:
    view, position = memoryview(raw), 0
    pieces: list[bytes | memoryview] = []
    for (start, end), new in sorted(changes):
        pieces += (view[position:start], new)
        position = end
    return b"".join([*pieces, view[position:]])
