"""The 400s that the provider gives for misplaced cache marks and for a pre-warm it cannot serve."""

from cgtui.cache.prefix import can_carry_mark
from cgtui.wire.jsontext import Json
from cgtui.wire.message import mark_of
from cgtui.wire.request import Request

MAX_MARKS = 4


def mark_refusal(request: Request) -> str:
    blocks = [block for part in (request.tools, request.system, *request.history) for block in part.blocks]
    if any(block.mark and not can_carry_mark(block) for block in blocks):
        return "cache_control cannot be set for empty text blocks."
    marks = [block.mark for block in blocks if block.mark]
    if automatic := mark_of(request.params):
        last = next((block.mark for block in reversed(blocks) if can_carry_mark(block)), None)
        if last not in (None, automatic):
            return "The top-level cache_control has another ttl than the last block's."
        marks.append(automatic)
    if len(marks) > MAX_MARKS:
        return f"A maximum of {MAX_MARKS} blocks with cache_control may be provided. Found {len(marks)}."
    if "5m" in marks and "1h" in marks[marks.index("5m") :]:
        return "A ttl='1h' cache_control block must not come after a ttl='5m' cache_control block."
    return ""


def prewarm_refusal(params: Json) -> str:
    conflicts = {
        "stream": params.get("stream"),
        "thinking.type: enabled": (params.get("thinking") or {}).get("type") == "enabled",
        "output_config.format": (params.get("output_config") or {}).get("format"),
        "a forced tool_choice": (params.get("tool_choice") or {}).get("type") in ("any", "tool"),
    }
    found = [name for name, is_set in conflicts.items() if is_set]
    return f"max_tokens: 0 cannot be used with {found[0]}." if found and params.get("max_tokens") == 0 else ""
