"""A request as the provider's cache sees it: one run of blocks, with a key at the end of each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cgtui.model.cache.models import traits_of
from cgtui.model.wire.history import History
from cgtui.model.wire.jsontext import Json, digest, dumps
from cgtui.model.wire.message import Block, Message, Ttl, as_blocks, mark_of
from cgtui.model.wire.request import Request
from cgtui.model.wire.splice import Edits, MessageEdit, forwarded
from cgtui.model.wire.tokens import Size

LOOK_BACK = 20  # positions that a read tries from each breakpoint, the breakpoint being the first
THINKING = ("thinking", "redacted_thinking")
_COUNTED_BY_RUN = ("tool_use", "tool_result")
_EMPTY_TEXT = digest("")
_NO_BLOCK = Block("", "", Size())


class Media(NamedTuple):
    """Whether a prompt holds images, and whether it has citations on."""

    images: bool = False
    citations: bool = False


class MediaIndex:
    """A lookup of each history's `Media`, which reads every message only once."""

    def __init__(self) -> None:
        self._known = {"": Media()}

    def of(self, history: History) -> Media:
        known = history
        while known.key not in self._known:
            known = known.parent
        media = self._known[known.key]
        for prefix in history.since(known.depth):
            media = self._known[prefix.key] = _with(media, prefix.message)
        return media


def _with(media: Media, message: Message) -> Media:
    if b'"image"' not in message.raw and b'"citations"' not in message.raw:
        return media
    blocks = message.content
    results = [block for block in blocks if block["type"] == "tool_result"]
    blocks += [part for result in results for part in as_blocks(result.get("content"))]
    return Media(
        media.images or any(block.get("type") == "image" for block in blocks),
        media.citations or any(block.get("citations") == {"enabled": True} for block in blocks),
    )


class Position(NamedTuple):
    """The end of one block."""

    key: str  # equal where the provider would take the prompts up to here as equal
    size: Size  # of the prompt up to here
    block: Block
    marks_before: int


def _positions(request: Request, media: Media) -> Iterator[Position]:
    """The end of each block, last first, computed lazily."""
    head = _head(request, media)
    scope = digest(head[-1].key if head else request.model, dumps(settings_of(request, media)))
    head_marks = sum(bool(position.block.mark) for position in head)
    for prefix in request.history.prefixes():
        before = prefix.parent
        key = digest(scope, before.key, prefix.message.role)
        start = Position(key, request.head_size + before.size, _NO_BLOCK, head_marks + before.marks)
        yield from reversed(_run(start, prefix.message.blocks))
    yield from reversed(head)


def settings_of(request: Request, media: Media) -> Json:
    """The parameters and switches whose change loses the cached messages."""
    params = request.params
    thinking = _object(params, "thinking")
    settings = {
        "speed": params.get("speed"),
        "tool_choice": params.get("tool_choice"),
        "thinking": {name: thinking[name] for name in ("type", "budget_tokens") if name in thinking},
        "effort": _object(params, "output_config").get("effort"),
        **media._asdict(),
    }
    return {name: value for name, value in settings.items() if value}


def is_cached(block: Block) -> bool:
    """Whether a block of a request's tools or system is part of its prefix."""
    return block.type not in ("deferred_tool", "attribution")


def can_carry_mark(block: Block) -> bool:
    return block.type not in THINKING and block.digest != _EMPTY_TEXT


def reachable(request: Request, media: Media) -> Iterator[tuple[Position, Ttl | None]]:
    """The positions where the cache is looked up, last first, each with its TTL if it is a breakpoint."""
    automatic = mark_of(request.params)  # it marks the last block that can carry a mark
    tries, later = 0, _NO_BLOCK
    for position in _positions(request, media):
        block = position.block
        ttl = (block.mark or automatic) if can_carry_mark(block) else None
        if ttl:
            automatic, tries = None, LOOK_BACK
        elif not (block.type == later.type and block.type in _COUNTED_BY_RUN):
            tries -= 1
        if tries > 0:
            yield position, ttl
        elif not position.marks_before and not automatic:
            return
        later = block


def as_read(request: Request) -> Request:
    """The request without the thinking that older models strip after a new user message."""
    keeps = "clear_thinking" in str(request.params.get("context_management"))
    if keeps or traits_of(request.model).keeps_thinking or "thinking" not in request.params:
        return request
    asked = next(filter(_ends_in_prompt, request.history.prefixes()), None)
    edits = {
        prefix.depth - 1: MessageEdit(dropped=dropped)
        for prefix in (asked.prefixes() if asked else ())
        if (dropped := tuple(at for at, block in enumerate(prefix.message.blocks) if block.type in THINKING))
    }
    return forwarded(request, Edits(edits))


def _ends_in_prompt(history: History) -> bool:
    message = history.message
    return message.role == "user" and any(block.type != "tool_result" for block in message.blocks)


def _head(request: Request, media: Media) -> list[Position]:
    tools = list(filter(is_cached, request.tools.blocks))
    # Web search is declared as a tool, but the provider writes it into the system prompt.
    search = [tool for tool in tools if tool.name == "web_search"]
    start = Position(request.model, Size(), _NO_BLOCK, 0)
    declared = _run(start, [tool for tool in tools if tool not in search])
    start = declared[-1] if declared else start
    start = start._replace(key=digest(start.key, str(request.params.get("speed")), str(media.citations)))
    return declared + _run(start, [*search, *filter(is_cached, request.system.blocks)])


def _run(position: Position, blocks: Sequence[Block]) -> list[Position]:
    run = []
    for block in blocks:
        marks = position.marks_before + bool(position.block.mark)
        position = Position(digest(position.key, block.digest), position.size + block.size, block, marks)
        run.append(position)
    return run


def _object(params: Json, name: str) -> Json:
    value = params.get(name)
    return value if isinstance(value, dict) else {}
