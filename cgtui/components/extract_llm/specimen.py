"""What a program is given of a result, and what a model is told of the conversation."""

import re
from collections.abc import Iterator
from itertools import islice

from cgtui.components.contract import Candidate
from cgtui.components.services import Specimen
from cgtui.wire.message import Message, ToolCall, split_reminders
from cgtui.wire.request import Request

_IDENTIFIER = re.compile(
    r"`([\w./:-]{4,80})`"
    r"|\b([\w/-]{2,80}\.[a-z]{1,4}|[A-Za-z]\w{0,40}_\w{1,80}|[A-Za-z][a-z]+[A-Z]\w{1,80}|[A-Z]{2,10}-\d+)\b"
)
_MOST_IDENTIFIERS = 12
_LOOK_BACK = 200  # messages, for the last thing that each side said
_RECENT_CHARACTERS = 2000  # of each message


def specimen_of(candidate: Candidate, request: Request) -> Specimen:
    """Programs read lines without gap markers, and never another component's encoding."""
    if candidate.lines is None:
        return specimen_in(request, candidate.call, candidate.original, recoded_tokens=candidate.tokens)
    return specimen_in(request, candidate.call, "\n".join(line.text for line in candidate.lines))


def specimen_in(request: Request, call: ToolCall, text: str, recoded_tokens: int = 0) -> Specimen:
    words = _last_words(request)
    named = dict.fromkeys(quoted or bare for quoted, bare in _IDENTIFIER.findall(words))
    identifiers = tuple(islice((name for name in named if name in text), _MOST_IDENTIFIERS))
    return Specimen(text, subject_of(call), identifiers, request.family, recoded_tokens)


def subject_of(call: ToolCall) -> str:
    return call.command or f"{call.name} {call.subject}".rstrip()


def conversation(request: Request, messages: int | None) -> str:
    """The last `messages`, clipped and without their results; or with None, everything."""
    said = []
    for prefix in islice(request.history.prefixes(), messages):
        text = "\n".join(_parts(prefix.message, with_results=messages is None))
        if text and prefix.message.role != "system":
            said.append(f"{prefix.message.role}: {text[: None if messages is None else _RECENT_CHARACTERS]}")
    return "\n\n".join(reversed(said))


def _parts(message: Message, with_results: bool) -> Iterator[str]:
    if prose := _prose(message):
        yield prose
    for block in message.blocks:
        if block.call:
            yield f"[{block.call.name}] {block.call.subject}"
        elif block.result and with_results:
            yield block.result.text


def _prose(message: Message) -> str:
    if not any(block.type == "text" for block in message.blocks):
        return ""
    texts = (split_reminders(block["text"])[0] for block in message.content if block["type"] == "text")
    return "\n".join(filter(None, texts))


def _last_words(request: Request) -> str:
    last: dict[str, str] = {}
    for prefix in islice(request.history.prefixes(), _LOOK_BACK):
        if not last.get(role := prefix.message.role):
            last[role] = _prose(prefix.message)[:_RECENT_CHARACTERS]
    return f"{last.get('user', '')}\n{last.get('assistant', '')}"
