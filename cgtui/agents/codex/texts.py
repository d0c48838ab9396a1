"""The texts in one line of a rollout that a search can find."""

from collections.abc import Iterator

from cgtui.agents.agent import SearchText
from cgtui.agents.codex.items import replied_in, sent_in
from cgtui.agents.codex.remarks import without_editor_context
from cgtui.agents.codex.rows import payload_of, read_row
from cgtui.model.jsonl import epoch
from cgtui.model.wire.jsontext import strings_in


def texts_in_line(line: bytes) -> Iterator[SearchText]:
    """Only items are read, since events and compactions repeat them. An older client's have no id."""
    if (row := read_row(line)).type != "response_item" or row.kind.type == "reasoning":
        return
    item, at = payload_of(line, dict), epoch(row.timestamp)
    name = str(item.get("id") or "")
    for said in [("assistant", each) for each in replied_in(item)] if row.kind.is_reply else sent_in(item):
        match said:
            case "assistant", {"text": text}:
                yield SearchText("reply", text, name, at)
            case "user", {"text": text}:
                yield SearchText("prompt", without_editor_context(text), name, at)
            case _, {"id": call, "input": arguments}:
                # A script holds the commands that were taken from it, and a patch names its file.
                whole = arguments.get("code") or arguments.get("patch") or arguments
                yield SearchText("call", "\n".join(strings_in(whole)), call, at)
            case _, {"tool_use_id": call, "content": blocks}:
                yield SearchText("result", "\n".join(each.get("text", "") for each in blocks), call, at)
