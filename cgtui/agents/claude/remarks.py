"""What the user typed, told apart from what Claude Code adds to a conversation in the user's name."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from cgtui.agents.claude.tools import INSTRUCTING, SKILL

if TYPE_CHECKING:
    from cgtui.agents.claude.rows import BlockHead
    from cgtui.model.session.session import Turn
    from cgtui.model.wire.history import History
    from cgtui.model.wire.message import Block, Message, ToolCall

RemarkKind = Literal["typed", "answer", "notice", "interrupt"]

QUEUED = "The user sent a new message while you were working:"
# The client's reminders start a line. A tag in the middle of one is the user's.
_REMINDERS = re.compile(r"^(?:<system-reminder>.*?</system-reminder>[ \t]*)+", re.DOTALL | re.MULTILINE)
# The client ends a queued prompt with one paragraph of its own.
_QUEUED = re.compile(rf"(?:\A|^<system-reminder>\n){QUEUED}\n(.*?)(?:\n</system-reminder>|\Z)", re.S | re.M)
# The client's tags have two words, which tells them from pasted HTML.
_TAGGED = re.compile(r"<([a-z]+(?:[-_][a-z]+)+)(?: [^<>]*)?>")
_ANSWERED = ("User has answered your question", "Your questions have been answered")
_ANSWER = re.compile(r'"="(.*?)"(?=, "|\.?\Z|\. You can now| selected preview| user notes)', re.DOTALL)
_REFUSED, _REASON = "The user doesn't want to", "the user said:\n"
_IN_RESULTS = [each.encode() for each in (QUEUED, _REFUSED, *_ANSWERED)]
# What the IDE or a local command put before a prompt, in the same block.
_PREAMBLE = re.compile(
    r"\A<(?:ide_|local-command-|command-).*</(?:ide_|local-command-)\w+>\s*(?=\S)", re.DOTALL
)
_NOTICES = ("task-notification", "ci-monitor-event")
_UNSPOKEN = ("local-command-", "bash-std", "ide_", "user-prompt-submit-hook", "session-start-hook")
_INTERRUPTED = "[Request interrupted by user"
_SUMMARY = "This session is being continued from a previous conversation"
_HOOK = "Stop hook feedback"
_ATTACHED = ("image", "document")


class Remark(NamedTuple):
    """Words that are new in a turn, in the user's role. An "answer" came through a tool call."""

    kind: RemarkKind
    text: str
    key: str  # of its block
    lineage: str  # equal where a retry sends it again


def last_reply(history: "History") -> "History":
    """The history up to its last assistant message. What follows that is new."""
    while history.depth and history.message.role != "assistant":
        history = history.parent
    return history


def remarks(turn: "Turn") -> Iterator[Remark]:
    """The prompts, answers, notices and interrupts that are new in this turn.

    Reminders, and what a command or a skill expands to, are left out.
    """
    history = turn.request.history
    reply = last_reply(history)
    expanding = any(block.call and block.call.name == SKILL for block in reply.message.blocks)
    for prefix in history.since(reply.depth):
        message, lineages = prefix.message, iter(prefix.lineages)
        for at, block in enumerate(message.blocks):
            lineage = next(lineages) if block.identity else prefix.lineage + block.digest
            said: Iterable[tuple[RemarkKind, str]] = ()
            if block.type == "tool_result":
                said = _said_in_result(message, at)
            elif block.type in _ATTACHED and not expanding:
                said = [("typed", f"[{block.type}]")]
            elif message.role != "user" or not block.identity or block.text.startswith(QUEUED):
                said = _queued_in(block.text)
            elif block.type == "text":
                text = _REMINDERS.sub("", block.text).strip()
                said = () if expanding and _is_plain(text) else said_in(block.text)
                expanding = text.startswith("<command-") and "<local-command-stdout>" not in text
            yield from (Remark(*each, block.identity or block.digest, lineage) for each in said)


def typed_in(blocks: Iterable["BlockHead | Block"]) -> str:
    """The last thing that the user typed in these blocks, or the kind of what they attached."""
    typed = ""
    for block in blocks:
        if block.type in _ATTACHED:
            typed = typed or f"[{block.type}]"
        for kind, text in said_in(block.text or ""):
            typed = text if kind == "typed" else typed
    return typed


def said_in(text: str) -> Iterator[tuple[RemarkKind, str]]:
    """What a text in the user's role says, and who says it."""
    yield from _queued_in(text)
    if not text.startswith(QUEUED) and (read := _read(_REMINDERS.sub("", text).strip())):
        yield read


def answer_in(result: str) -> str:
    """The user's words in a tool result: the answers to questions, or the reason for refusing a call."""
    if result.startswith(_ANSWERED):
        return "\n".join(_ANSWER.findall(_REMINDERS.sub("", result).strip()))
    return _REMINDERS.sub("", result).partition(_REASON)[2].strip() if result.startswith(_REFUSED) else ""


def put_to_user(call: "ToolCall") -> str:
    """The questions that a call asks the user, or the plan that it asks them to approve."""
    match call.input if call.name in INSTRUCTING else {}:
        case {"plan": str(plan)}:
            return plan
        case {"questions": list(questions)}:
            return "\n\n".join(str(each.get("question", "")) for each in questions if isinstance(each, dict))
    return ""


def is_refusal(result: str) -> bool:
    """Whether a tool result says that the user declined the call."""
    return result.startswith(_REFUSED)


def _queued_in(text: str) -> Iterator[tuple[RemarkKind, str]]:
    queued = _QUEUED.findall(text) if QUEUED in text else ()
    return filter(None, (_read(each.rpartition("\n\n")[0].strip()) for each in queued))


def _said_in_result(message: "Message", at: int) -> Iterator[tuple[RemarkKind, str]]:
    """For some models the client adds a queued prompt to the end of a result, as a reminder."""
    from cgtui.model.wire.message import as_blocks, split_reminders

    if any(marker in message.raw for marker in _IN_RESULTS):
        for part in as_blocks(message.content[at].get("content")):
            output, reminders = split_reminders(part.get("text", ""))
            if answer := answer_in(output):
                yield "answer", answer
            yield from _queued_in(reminders)


def _is_plain(text: str) -> bool:
    return not text.startswith((_INTERRUPTED, "<command-"))


def _read(text: str) -> tuple[RemarkKind, str] | None:
    text = _PREAMBLE.sub("", text)
    tag = found[1] if (found := _TAGGED.match(text)) else ""
    if text.startswith(_INTERRUPTED):
        return "interrupt", "interrupted by you"
    if text.startswith(_SUMMARY):
        return "notice", "the conversation so far, as a summary"
    if tag == "teammate-message":
        return "notice", f"from a teammate: {_inside(tag, text)}"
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
    return text.partition(f"<{tag}")[2].partition(">")[2].partition(f"</{tag}>")[0].strip()
