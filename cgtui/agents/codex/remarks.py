"""What the user typed, told apart from what Codex adds to a conversation in the user's name."""

import re
from typing import Any

from cgtui.model.wire.jsontext import Json

# The client's tags have two words, which tells them from pasted HTML, and enclose the whole text.
_ADDED = re.compile(
    r"<([a-z]+(?:[ _][a-z]+)+|skill)>.*</\1>\Z|</?image\b[^>]*>\Z|# AGENTS\.md instr", re.DOTALL
)
_AFTER_EDITOR_CONTEXT = "## My request for Codex:"


def parts_of(item: Json) -> list[Json]:
    """The parts of a message's content."""
    return as_parts(item.get("content"))


def as_parts(content: Any) -> list[Json]:
    if isinstance(content, list):
        return [part for part in content if isinstance(part, dict)]
    return [{"text": content}] if isinstance(content, str) else []


def is_added(text: str) -> bool:
    """Whether the client wrote a text that it sent in the user's role."""
    return bool(_ADDED.match(text.strip()))


def typed_in(item: Json) -> str:
    """The last thing that the user typed in a message, or the kind of what they attached."""
    typed = ""
    for part in parts_of(item):
        if not isinstance(text := part.get("text"), str):
            typed = typed or "[image]"
        elif text.strip() and not is_added(text):
            typed = without_editor_context(text)
    return typed


def without_editor_context(text: str) -> str:
    """A prompt without the list of open files that an editor puts before it."""
    return text.rpartition(_AFTER_EDITOR_CONTEXT)[2].strip()
