"""What the user typed, told apart from what Claude Code adds to a conversation in the user's name."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from cgtui.agents.claude.tools import SKILL
from cgtui.model.session.session import Turn
from cgtui.model.wire.history import EMPTY, History

if TYPE_CHECKING:
    from cgtui.agents.claude.rows import BlockHead
    from cgtui.model.wire.message import Block

_REMINDERS = re.compile(r"<system-reminder>(?s:.*?)(?:</system-reminder>|\Z)")
# The client's tags have two words, which tells them from pasted HTML.
_TAGGED = re.compile(r"<([a-z]+(?:[-_][a-z]+)+)>")
# What the IDE or a local command put before a prompt, in the same block.
_PREAMBLE = re.compile(
    r"\A<(?:ide_|local-command-|command-).*</(?:ide_|local-command-)\w+>\s*(?=\S)", re.DOTALL
)
_NOTICES = ("task-notification", "ci-monitor-event", "teammate-message")
_UNSPOKEN = ("local-command-", "bash-std", "ide_", "user-prompt-submit-hook", "session-start-hook")
_INTERRUPTED = "[Request interrupted by user"
_SUMMARY = "This session is being continued from a previous conversation"
_HOOK = "Stop hook feedback"
_ATTACHED = ("image", "document")


class Remark(NamedTuple):
    """A text block that is new in a turn, in the user's role."""

    kind: Literal["typed", "notice", "interrupt"]
    text: str
    key: str  # of its block
    lineage: str  # equal where a retry sends it again


def last_reply(history: History) -> History:
    """The history up to its last assistant message. What follows that is new."""
    return next((prefix for prefix in history.prefixes() if prefix.message.role == "assistant"), EMPTY)


def remarks(turn: Turn) -> Iterator[Remark]:
    """The prompts, notices and interrupts that are new in this turn.

    Reminders, and what a command or a skill expands to, are left out.
    """
    history = turn.request.history
    reply = last_reply(history)
    expanding = any(block.call and block.call.name == SKILL for block in reply.message.blocks)
    for prefix in history.since(reply.depth):
        blocks = prefix.message.blocks
        if prefix.message.role != "user" or all(block.type == "tool_result" for block in blocks):
            continue
        counted = (at for at, block in enumerate(blocks) if block.identity)
        for at, lineage in zip(counted, prefix.lineages, strict=True):
            block = blocks[at]
            if block.type in _ATTACHED and not expanding:
                yield Remark("typed", f"[{block.type}]", block.identity, lineage)
            elif block.type == "text":
                text = _REMINDERS.sub("", block.text).strip()
                if not (expanding and _is_plain(text)) and (read := _read(text)):
                    yield Remark(*read, block.identity, lineage)
                expanding = text.startswith("<command-") and "<local-command-stdout>" not in text


def typed_in(blocks: Iterable["BlockHead | Block"]) -> str:
    """The last thing that the user typed in these blocks, or the kind of what they attached."""
    typed = ""
    for block in blocks:
        if block.type in _ATTACHED:
            typed = typed or f"[{block.type}]"
        elif block.text and (read := _read(_REMINDERS.sub("", block.text).strip())) and read[0] == "typed":
            typed = read[1]
    return typed


def _is_plain(text: str) -> bool:
    return not text.startswith((_INTERRUPTED, "<command-"))


def _read(text: str) -> tuple[Literal["typed", "notice", "interrupt"], str] | None:
    text = _PREAMBLE.sub("", text)
    tag = found[1] if (found := _TAGGED.match(text)) else ""
    if text.startswith(_INTERRUPTED):
        return "interrupt", "interrupted by you"
    if text.startswith(_SUMMARY):
        return "notice", "the conversation so far, as a summary"
    if tag in _NOTICES or text.startswith(_HOOK):
        return "notice", _inside("summary", text) or _inside(tag, text) or text
    if tag.startswith("command-"):
        return "typed", f"{_inside('command-name', text)} {_inside('command-args', text)}".strip()
    if tag == "bash-input":
        return "typed", f"! {_inside(tag, text)}"
    if tag.startswith(_UNSPOKEN):
        return None
    return ("typed", text) if text else None


def _inside(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
