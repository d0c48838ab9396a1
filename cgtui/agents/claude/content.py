"""The content blocks that a transcript's row adds to the conversation."""

from typing import Any

from cgtui.agents.claude.remarks import QUEUED
from cgtui.model.wire.jsontext import Json, dumps

# Older clients do not record how they worded an attachment, only these fields that they quoted.
_QUOTED = {
    "agent_listing_delta": "addedLines",
    "deferred_tools_delta": "addedLines",
    "edited_text_file": "snippet",
    "file": "content",
    "hook_additional_context": "content",
    "mcp_instructions_delta": "addedBlocks",
    "queued_command": "prompt",
    "skill_listing": "content",
}
_NEEDED = {"text": ("text",), "tool_use": ("id", "name"), "tool_result": ("tool_use_id",)}


def blocks_of(row: Json) -> list[Json]:
    """A row's blocks, as the client would send them."""
    match row:
        case {"rendered": [_, *_] as parts}:
            return [
                block for part in parts if isinstance(part, dict) for block in _sound(part.get("content"))
            ]
        case {"attachment": dict(attachment)} if attachment:
            quoted = text_in(attachment.get(_QUOTED.get(str(attachment.get("type")), "")))
            if quoted and attachment["type"] == "queued_command":
                quoted = f"{QUEUED}\n{quoted}\n\n"
            return _sound(f"<system-reminder>\n{quoted}\n</system-reminder>") if quoted else []
        case {"type": "user" | "assistant", "message": {"content": content}}:
            return [] if row.get("isApiErrorMessage") else _sound(content)
    return []


def _sound(content: Any) -> list[Json]:
    """Content as a list of blocks. A malformed one becomes text, so that requests can be built on it."""
    if content is None:
        return []
    parts = content if isinstance(content, list) else [content]
    return [part if _is_block(part) else {"type": "text", "text": _as_text(part)} for part in parts]


def _is_block(block: Any) -> bool:
    if not isinstance(block, dict) or not isinstance(kind := block.get("type"), str):
        return False
    inner = block.get("content") if kind == "tool_result" else None
    return (
        all(isinstance(block.get(name), str) for name in _NEEDED.get(kind, ()))
        and isinstance(block.get("signature") or block.get("data") or "", str)
        and (all(map(_is_block, inner)) if isinstance(inner, list) else isinstance(inner, str | None))
    )


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else dumps(value).decode()


def text_in(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(filter(None, map(text_in, value)))
    if isinstance(value, dict):
        return text_in(value.get("text") or value.get("file") or value.get("content"))
    return value if isinstance(value, str) else ""
