"""Puts forms into a request, and leaves every other byte as it came."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cgtui.wire.jsontext import Span, dumps, item_spans, loads, member_spans
from cgtui.wire.message import Message, split_reminders
from cgtui.wire.request import Body, Request


class MessageEdit(NamedTuple):
    forms: tuple[tuple[int, str], ...] = ()  # a tool result's position, and its candidate's form
    dropped: tuple[int, ...] = ()  # positions of thinking blocks


class SystemSplit(NamedTuple):
    block: int  # not counting the attribution block, which comes and goes
    offset: int  # the text before it keeps the block's cache mark

    def position_in(self, system: Message) -> int:
        return [at for at, block in enumerate(system.blocks) if block.type != "attribution"][self.block]


@dataclass(frozen=True, slots=True)
class Edits:
    """Everything by which the forwarded request differs from the client's."""

    messages: dict[int, MessageEdit] = field(default_factory=dict)  # by index
    split: SystemSplit | None = None

    def __bool__(self) -> bool:
        return bool(self.messages or self.split)


def splice(body: Body, edits: Edits) -> bytes:
    if not edits:
        return body.raw
    changes: list[tuple[Span, bytes]] = []
    if edits.split:
        changes.append((body.members["system"], _split_system(body.request.system, edits.split)))
    for prefix in body.request.history.prefixes():
        index = prefix.depth - 1
        if edit := edits.messages.get(index):
            edited = edit_message(prefix.message, edit)
            changes.append((body.messages[index] if edited else _with_comma(body.messages, index), edited))
    return _overwrite(body.raw, changes)


def as_prewarm(raw: bytes) -> bytes:
    """The same request, asking only that its cache be read."""
    members = member_spans(raw)
    values = {"max_tokens": b"0", "stream": b"false"}
    return _overwrite(raw, [(members[name], value) for name, value in values.items() if name in members])


def forwarded(request: Request, edits: Edits) -> Request:
    """The request as the provider reads it."""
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
