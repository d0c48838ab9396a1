"""The texts that a search can find in a line of a Claude Code transcript, or in a capture."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import msgspec

from cgtui.agents.agent import SearchText
from cgtui.agents.claude.remarks import answer_in, said_in
from cgtui.model.jsonl import epoch
from cgtui.model.wire.jsontext import mended, strings_in

if TYPE_CHECKING:
    from cgtui.model.session.session import Turn


class _Row(msgspec.Struct, rename="camel", gc=False):
    """A row without `toolUseResult`, which repeats the tool's output."""

    type: Any = None
    uuid: Any = None
    timestamp: Any = None
    message: Any = None
    attachment: Any = None
    data: Any = None
    is_meta: Any = None
    is_sidechain: Any = None


_decode = msgspec.json.Decoder(_Row).decode


def texts_in_line(line: bytes) -> list[SearchText]:
    """Raises `ValueError` for a line that is not a JSON object."""
    try:
        try:
            row = _decode(line)
        except ValueError:  # msgspec refuses half a surrogate pair
            row = _decode(mended(line))
        return list(_texts_in_row(row))
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def _texts_in_row(row: _Row) -> Iterator[SearchText]:
    match row:
        case _Row(type="progress", data={"type": "agent_progress", "message": dict(nested)}):
            yield from _texts_in_row(msgspec.convert(nested | {"isSidechain": True}, _Row))
            return
        case _Row(type="user" | "assistant", message={"content": content}) if not row.is_meta:
            pass
        case _Row(attachment={"type": "queued_command", "prompt": content}):
            pass
        case _:
            return
    role, name = "assistant" if row.type == "assistant" else "user", str(row.uuid or row.timestamp)
    yield from _texts_in(role, content, name, epoch(row.timestamp), is_main=not row.is_sidechain)


def texts_in_turns(turns: "Iterable[Turn]") -> Iterator[SearchText]:
    """The texts of a capture. Each is named for what was said before it, as a fork's copy of it is too."""
    read: set[str] = set()
    for turn in (each for each in turns if each.record.thread.kind.advances):
        history, record = turn.request.history, turn.record
        whole = history.then(turn.reply) if turn.reply else history
        for prefix in reversed(list(takewhile(lambda each: each.key not in read, whole.prefixes()))):
            read.add(prefix.key)
            if (message := prefix.message).role != "system":
                name, is_main = prefix.parent.lineage, record.thread.kind == "main"
                yield from _texts_in(message.role, message.content, name, record.started, is_main=is_main)


def _texts_in(role: str, content: Any, name: str, at: float | None, *, is_main: bool) -> Iterator[SearchText]:
    """The texts in the content of a message. A subagent's task is left to the call that gave it."""
    for block in content if isinstance(content, list) else [content]:
        match block:
            case str(text) | {"type": "text", "text": str(text)} if role == "assistant":
                yield SearchText("reply", text, name, at)
            case str(text) | {"type": "text", "text": str(text)} if is_main:
                for kind, said in said_in(text):
                    if kind != "interrupt":
                        yield SearchText("prompt" if kind == "typed" else "result", said, name, at)
            case {"type": "tool_use", "id": str(call), "input": arguments}:
                yield SearchText("call", "\n".join(strings_in(arguments)), call, at)
            case {"type": "tool_result", "tool_use_id": str(call), "content": output}:
                parts = output if isinstance(output, list) else [output]
                text = "\n".join(strings_in([it.get("text") if isinstance(it, dict) else it for it in parts]))
                answer = answer_in(text)
                yield SearchText("prompt" if answer else "result", answer or text, call, at)
