"""A rollout's items, as the blocks of messages that every screen can show.

What Codex itself adds to the conversation gets the role "system", whichever role it was sent in.
"""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from cgtui.agents.codex.remarks import as_parts, is_added, parts_of, without_editor_context
from cgtui.model.wire.jsontext import Json, dumps, loads

Said = tuple[str, Json]  # a role and a block

_COMMAND = re.compile(r"""\bcmd["']?\s*:\s*("(?:[^"\\]|\\.)*")""")  # in the JavaScript that runs tools
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$", re.MULTILINE)
_FAILED = re.compile(r"^(?:Process exited with code|Exit code:) -?[1-9]|\AScript failed", re.MULTILINE)
_DATA_URL = re.compile(r"data:([^;,]+);base64,")
_SUMMARY = "<compaction>The conversation so far, as a summary that only the provider can read.</compaction>"


def sent_in(item: Json) -> Iterator[Said]:
    """The blocks of an item that the model did not write."""
    kind = str(item.get("type"))
    if kind.endswith("_output"):
        output = item.get("output", item.get("tools"))
        blocks = list(map(_block, as_parts(output))) or [text_block(dumps(output).decode() if output else "")]
        failed = bool(_FAILED.search(blocks[0].get("text", "")[:200]))
        result = {"type": "tool_result", "tool_use_id": str(item.get("call_id")), "content": blocks}
        yield "user", result | {"is_error": failed}
    elif kind.startswith("compaction"):
        yield "system", text_block(_SUMMARY)
    else:
        for block in map(_block, parts_of(item)):
            text = block.get("text", "")
            is_typed = item.get("role") == "user" and not is_added(text)
            if is_typed and (typed := without_editor_context(text)) != text.strip():
                yield "system", text_block(text.rstrip().removesuffix(typed))
                block = text_block(typed)
            yield "user" if is_typed else "system", block


def replied_in(item: Json) -> list[Json]:
    """The blocks of an item that the model wrote."""
    if item.get("role") == "assistant":
        return list(map(_block, parts_of(item)))
    if item["type"] == "reasoning":
        parts = as_parts(item.get("summary")) + parts_of(item)
        thought = "\n\n".join(str(part.get("text", "")) for part in parts)
        sealed = item.get("encrypted_content")
        return [{"type": "thinking", "thinking": thought, "signature": str(sealed or "")}]
    name = str(item.get("name") or item["type"].removesuffix("_call"))
    if str(item.get("namespace")).startswith("mcp__"):
        name = f"{item['namespace'].rstrip('_')}__{name}"
    kind = "tool_use" if item.get("call_id") else "server_tool_use"
    return [{"type": kind, "id": str(item.get("call_id")), "name": name, "input": _arguments(item)}]


def _arguments(call: Json) -> Json:
    """A call's arguments, with its command or its file under the names that the screens look for."""
    given = call.get("arguments") or call.get("input") or call.get("action")
    if call["type"] == "function_call" and isinstance(given, str):
        with suppress(ValueError):
            given = loads(given)
    if isinstance(given, dict):
        match given.get("command"):  # the oldest clients give it as a list of words
            case [_, "-c" | "-lc", script]:
                return given | {"command": str(script)}
            case list(words):
                return given | {"command": shlex.join(map(str, words))}
        return given
    text = str(given or "")
    if patched := _PATCHED_FILE.search(text):
        return {"file_path": patched[1], "patch": text}
    with suppress(ValueError):
        if commands := [loads(quoted) for quoted in _COMMAND.findall(text)]:
            return {"command": "\n".join(commands), "code": text}
    return {"code": text}


def tools_in(declared: Any) -> Iterator[Json]:
    for tool in as_parts(declared):
        if tool.get("type") == "namespace":
            yield from tools_in(tool.get("tools"))
        else:
            yield tool | {"name": str(tool.get("name") or tool.get("type"))}


def _block(part: Json) -> Json:
    if isinstance(address := part.get("image_url"), str) and (found := _DATA_URL.match(address)):
        source = {"type": "base64", "media_type": found[1], "data": address[found.end() :]}
        return {"type": "image", "source": source}
    return text_block(text if isinstance(text := part.get("text"), str) else dumps(part).decode())


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}
