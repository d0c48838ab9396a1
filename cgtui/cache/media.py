"""Content that changes how a whole prompt is read, wherever in it that content stands."""

from typing import NamedTuple

from cgtui.wire.history import History
from cgtui.wire.message import Message, as_blocks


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
