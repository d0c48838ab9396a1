"""Answers the client's PostToolUse hook, so that its own transcript holds the short form."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec.structs import replace

from cgtui.engine.policy import Conditions
from cgtui.model.wire.jsontext import Json
from cgtui.model.wire.message import ToolCall, split_reminders
from cgtui.proxy.live_config import LiveConfig
from cgtui.proxy.planner import Planner

# Past these the client sends only a short preview and a path, which no form of ours should replace.
_MOST_BASH_CHARS = 29_000
_MOST_GREP_CHARS = 19_000
_MOST_MCP_CHARS = 45_000


class ToolOutput(NamedTuple):
    """The text that the client would have sent, and how to put another in the tool's own shape."""

    text: str
    rebuilt: Callable[[str], Any]


async def answer_hook(event: Json, planner: Planner, live_config: LiveConfig) -> Json:
    """An empty answer leaves the output as it is. Runs on a lane."""
    name, session = str(event.get("tool_name")), str(event.get("session_id"))
    output = _output_of(name, event.get("tool_response"))
    if event.get("hook_event_name") != "PostToolUse" or output is None or live_config.policy.observe:
        return {}
    call = ToolCall(str(event["tool_use_id"]), name, dict(event.get("tool_input") or {}))
    model = str(event.get("model") or "")
    # The client waits only seconds for a hook, which is too short to pay a model in.
    services = planner.model_services.services(live_config.config.with_flip("extract_llm", False), session)
    conditions = Conditions(
        live_config.policy, session=session, rates=live_config.prices.rates(model), services=services
    )
    trail = await planner.engine.reduce(output.text, call, conditions, model)
    if trail is None:
        return {}
    original, reminders = split_reminders(output.text)
    planner.memory.keep_hooked(call.id, replace(trail, hook_original=original if trail.form.text else ""))
    if trail.form.text is None:
        return {}
    updated = output.rebuilt(trail.form.text + reminders)
    return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": updated}}


def _output_of(tool: str, response: Any) -> ToolOutput | None:
    match tool, response:
        case "Bash", {"stdout": str(stdout)} if len(stdout) <= _MOST_BASH_CHARS:
            if any(map(response.get, ("persistedOutputPath", "isImage", "interrupted", "backgroundTaskId"))):
                return None
            return ToolOutput(re.sub(r"\A\s*\n", "", stdout), lambda form: {**response, "stdout": form})
        case "Grep", {"content": str(content)} if len(content) <= _MOST_GREP_CHARS:
            return ToolOutput(content, lambda form: {**response, "content": form})
        case _, str(text) if tool.startswith("mcp__") and len(text) <= _MOST_MCP_CHARS:
            return ToolOutput(text, lambda form: form)
        case _, [{"type": "text", "text": str(text)} as block] if (
            tool.startswith("mcp__") and len(text) <= _MOST_MCP_CHARS
        ):
            return ToolOutput(text, lambda form: [{**block, "text": form}])
    return None
