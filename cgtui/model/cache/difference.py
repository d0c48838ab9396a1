"""The first place at which a request stops matching the prefix that an earlier one cached."""

import difflib
import json
from collections.abc import Iterator
from enum import StrEnum
from itertools import islice, takewhile, zip_longest
from typing import NamedTuple

from cgtui.model.cache.prefix import LOOK_BACK, MediaIndex, as_read, is_cached, reachable, settings_of
from cgtui.model.wire.history import History
from cgtui.model.wire.jsontext import Json, pretty
from cgtui.model.wire.message import Block, Message, as_blocks
from cgtui.model.wire.request import Request

_CONTEXT, _WIDEST = 200, 600  # characters that a diff shows before the change, and of one line
_COMPARED_LINES = 200


class Cause(StrEnum):
    """Why a cached prefix was lost. The causes that a comparison finds are listed in prompt order."""

    IDLE = "idle_time"
    MODEL = "model"
    TOOLS = "tools"
    SYSTEM = "system"
    SETTINGS = "settings"
    MESSAGE = "edited_message"
    LOOK_BACK = "look_back"
    UNKNOWN = "cannot_tell"


class Difference(NamedTuple):
    """The first place at which a request differs from the one that it should have read from."""

    cause: Cause
    what: str  # in a few words, with the block's path
    place: tuple[int, ...] = ()  # the indexes in that path
    before: str = ""
    after: str = ""

    def precedes(self, other: "Difference") -> bool:
        order = list(Cause)
        return (order.index(self.cause), self.place) < (order.index(other.cause), other.place)

    def diff(self) -> tuple[str, ...]:
        """A diff of the lines around the first change."""
        if self.before == self.after:
            return ()
        parted = next(at for at, (a, b) in enumerate(zip_longest(self.before, self.after)) if a != b)
        start = max(parted - _CONTEXT, 0)
        cut = "…" if start else ""
        old, new = (
            (cut + text[start:]).split("\n")[:_COMPARED_LINES] if text else []
            for text in (self.before, self.after)
        )
        hunks = islice(difflib.unified_diff(old, new, lineterm="", n=1), 3, None)  # past the headers
        first = list(takewhile(lambda line: not line.startswith("@@"), hunks))
        return tuple(line if len(line) <= _WIDEST else f"{line[:_WIDEST]}…" for line in first)


class _Placed(NamedTuple):
    place: tuple[int, ...]
    block: Block
    message: Message

    @property
    def content(self) -> Json:
        return self.message.content[self.place[-1]]

    @property
    def path(self) -> str:
        if len(self.place) == 2:
            return "messages.{}.content.{} ({})".format(*self.place, self.block.type)
        return f"{self.message.role}.{self.place[0]}" + (f" ({self.block.name})" if self.block.name else "")


def first_difference(before: Request, after: Request) -> Difference | None:
    """The first difference that loses cached tokens, or None. Parts that a capture lacks are skipped."""
    if before.model != after.model:
        return Difference(Cause.MODEL, "the model changed", (), before.model, after.model)
    if is_whole(before) and is_whole(after):
        found = _in_section(Cause.TOOLS, before.tools, after.tools)
        found = found or _in_section(Cause.SYSTEM, before.system, after.system)
        if found := found or _in_settings(before, after):
            return found
    return None if before.is_delta or after.is_delta else _in_messages(as_read(before), as_read(after))


def is_whole(request: Request) -> bool:
    """Whether the request has its tools or system prompt, which most transcripts leave out."""
    return bool(request.tools.blocks or request.system.blocks or request.params.keys() - {"cache_control"})


def _in_section(cause: Cause, before: Message, after: Message) -> Difference | None:
    old, new = _cached(before), _cached(after)
    for was, now in zip_longest(old, new):
        if was and now and was.block.digest == now.block.digest:
            continue
        if was and len(new) < len(old) and was.block.digest not in (kept.block.digest for kept in new):
            now = None
        elif now and len(new) > len(old) and now.block.digest not in (kept.block.digest for kept in old):
            was = None
        return _of_blocks(cause, was, now)
    return None


def _in_settings(before: Request, after: Request) -> Difference | None:
    media = MediaIndex()
    old, new = (settings_of(request, media.of(request.history)) for request in (before, after))
    if not (changed := [name for name in old | new if old.get(name) != new.get(name)]):
        return None
    was, now = ("\n".join(f"{name}: {json.dumps(side.get(name))}" for name in changed) for side in (old, new))
    return Difference(Cause.SETTINGS, f"{' and '.join(changed)} changed", (), was, now)


def _in_messages(before: Request, after: Request) -> Difference | None:
    media = MediaIndex().of(after.history)
    cached = next((position for position, ttl in reachable(before, media) if ttl), None)
    if cached is None:
        return None
    shared = before.history.shared_with(after.history)
    size = before.head_size + shared.size
    for was, now in zip_longest(_blocks(before.history, shared), _blocks(after.history, shared)):
        if was is None or size.modern >= cached.size.modern:
            break  # the rest was never cached
        if now is None or (was.place, was.block.digest) != (now.place, now.block.digest):
            gone = now is None or (was.place, was.block.type) != (now.place, now.block.type)
            return _of_blocks(Cause.MESSAGE, was, None if gone else now)
        size += was.block.size
    end = cached.size - before.head_size
    if any(position.size - after.head_size == end for position, _ in reachable(after, media)):
        return None
    return Difference(Cause.LOOK_BACK, f"no cache mark is within {LOOK_BACK} blocks of the cached prefix")


def _blocks(history: History, shared: History) -> Iterator[_Placed]:
    for prefix in history.since(shared.depth):
        for at, block in enumerate(prefix.message.blocks):
            yield _Placed((prefix.depth - 1, at), block, prefix.message)


def _cached(section: Message) -> list[_Placed]:
    return [_Placed((at,), block, section) for at, block in enumerate(section.blocks) if is_cached(block)]


def _of_blocks(cause: Cause, was: _Placed | None, now: _Placed | None) -> Difference:
    named = was or now
    assert named is not None
    old, new = (_readable(side.content) if side else "" for side in (was, now))
    if was and now and old == new:
        old, new = pretty(was.content), pretty(now.content)
    verb = "was added" if was is None else "is gone" if now is None else "changed"
    return Difference(cause, f"{named.path} {verb}", named.place, old, new)


def _readable(block: Json) -> str:
    if block.get("type") == "tool_result":
        return "\n".join(map(_readable, as_blocks(block.get("content"))))
    shown = {name: value for name, value in block.items() if name != "cache_control"}
    return str(block.get("text") or block.get("thinking") or pretty(shown))
