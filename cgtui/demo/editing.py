"""The provider's context editing, under each reading of the rules that its documents leave open."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from cgtui.engine.levers.clear import BETA, CLEAR_THINKING, CLEAR_USES, is_short
from cgtui.model.cache.prefix import THINKING
from cgtui.model.wire.history import EMPTY
from cgtui.model.wire.jsontext import Json
from cgtui.model.wire.message import Message
from cgtui.model.wire.request import Request

_PLACEHOLDER = "[cleared]"

Places = dict[int, frozenset[int]]  # by a message's index, the positions of its blocks that go


@dataclass(frozen=True, slots=True)
class ContextEditor:
    """Carries out a request's `context_management`."""

    # Past the trigger, clear down to `keep` and wait for the trigger again; or always keep just `keep`.
    moves: Literal["in steps", "sliding"] = "in steps"
    # Whether excluded tools and very short results count towards `trigger` and `keep`.
    counts: Literal["clearable uses", "all uses"] = "clearable uses"
    thinking_turn: Literal["tool loop", "reply"] = "tool loop"

    def edit(self, request: Request) -> tuple[Request, list[Json]]:
        """The request as the model reads it, and the reply's `applied_edits`."""
        applied = []
        for edit in request.context_edits:
            if edit.get("type") == CLEAR_THINKING:
                unit, (count, places) = "cleared_thinking_turns", self._old_thinking(request, edit)
            elif edit.get("type") == CLEAR_USES:
                unit, (count, places) = "cleared_tool_uses", self._old_uses(request, edit)
            else:
                continue
            edited = _without(request, places) if count else request
            freed = request.tokens - edited.tokens
            if count and freed >= (edit.get("clear_at_least") or {}).get("value", 0):
                request = edited
                applied.append({"type": edit["type"], unit: count, "cleared_input_tokens": freed})
        return request, applied

    def _old_thinking(self, request: Request, edit: Json) -> tuple[int, Places]:
        keep = edit.get("keep", {"value": 1})
        if keep == "all" or "value" not in keep:
            return 0, {}
        turns: list[Places] = [{}]
        for index, message in enumerate(request.history):
            prompts = all(block.type != "tool_result" for block in message.blocks)
            if message.role == "user" and (prompts or self.thinking_turn == "reply"):
                turns.append({})
            elif found := [at for at, block in enumerate(message.blocks) if block.type in THINKING]:
                turns[-1][index] = frozenset(found)
        old = list(filter(None, turns))[: -keep["value"]]
        return len(old), {index: found for turn in old for index, found in turn.items()}

    def _old_uses(self, request: Request, edit: Json) -> tuple[int, Places]:
        calls: dict[str, tuple[str, int, int]] = {}
        uses: list[list[tuple[int, int]]] = []  # where each one's blocks are; empty if it cannot be cleared
        for index, message in enumerate(request.history):
            for at, block in enumerate(message.blocks):
                if block.call:
                    calls[block.call.id] = block.call.name, index, at
                elif block.type == "tool_result" and (result := message.content[at])["tool_use_id"] in calls:
                    name, call_index, call_at = calls[result["tool_use_id"]]
                    stays = name in edit.get("exclude_tools", ()) or is_short(result)
                    inputs = [(call_index, call_at)] if edit.get("clear_tool_inputs") else []
                    if not stays or self.counts == "all uses":
                        uses.append([] if stays else [(index, at), *inputs])
        trigger = edit.get("trigger", {"type": "input_tokens", "value": 100_000})
        keep, by_uses = edit.get("keep", {"value": 3})["value"], trigger["type"] == "tool_uses"
        if (len(uses) if by_uses else request.tokens) <= trigger["value"]:
            return 0, {}
        step = max(trigger["value"] + 1 - keep, 1) if by_uses and self.moves == "in steps" else 1
        old = list(filter(None, uses[: max(len(uses) - keep, 0) // step * step]))
        places: Places = {}
        for index, at in (place for use in old for place in use):
            places[index] = places.get(index, frozenset()) | {at}
        return len(old), places


def edit_refusal(request: Request, betas: str) -> str:
    kinds = [edit.get("type") for edit in request.context_edits]
    if CLEAR_USES in kinds and BETA not in betas:
        return "context_management: Extra inputs are not permitted"
    return f"{CLEAR_THINKING} must be the first edit." if CLEAR_THINKING in kinds[1:] else ""


def _without(request: Request, places: Places) -> Request:
    history = EMPTY
    for index, message in enumerate(request.history):
        history = history.then(_edited(message, places[index]) if index in places else message)
    return replace(request, history=history)


@lru_cache(maxsize=4096)
def _edited(message: Message, positions: frozenset[int]) -> Message:
    emptied: dict[str, Json] = {"tool_use": {"input": {}}, "tool_result": {"content": _PLACEHOLDER}}
    content = [
        block | emptied[block["type"]] if at in positions else block
        for at, block in enumerate(message.content)
        if at not in positions or block["type"] in emptied
    ]
    return Message.of({"role": message.role, "content": content})
