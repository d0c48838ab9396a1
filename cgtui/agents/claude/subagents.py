"""The threads beside the main one: subagents, and calls that the client makes for itself."""

from pathlib import Path
from typing import Any

from msgspec import structs

from cgtui.agents.claude.rows import ToolOutcome, TranscriptRow, row_of
from cgtui.model.wire.jsontext import Json, loads
from cgtui.model.wire.threads import MAIN, Thread, ThreadKind

OWN_CALLS = "model-calls"  # the agent under which the newest clients log compactions and the like


class Subagents:
    """A transcript's subagents, each with the call that started it, however the client recorded that."""

    def __init__(self) -> None:
        self._calls: dict[str, tuple[str, str]] = {}  # call id: its thread, and the type it asked for
        self._call_by_prompt: dict[str, str] = {}
        self._prompts: dict[str, str] = {}  # these three by agent
        self._started_by: dict[str, str] = {}
        self._types: dict[str, str] = {}
        self._own_calls: dict[str, Thread] = {}  # by reply id
        self._asked: dict[str, tuple[Any, Thread]] = {}  # by purpose: the latest call's model and thread

    def as_conversation(self, row: TranscriptRow) -> TranscriptRow:
        """Recast the log of a call of the client's own as rows that branch from the thread it read."""
        log = row.attachment
        if row.agent_id != OWN_CALLS or not log:
            return row
        purpose = str(log.get("source"))
        match log:
            case {"sent": {"model": model, "from": {"runs": [{"last": last} as run, _, *_]}}}:
                kind = ThreadKind.COMPACTION if purpose == "compact" else ThreadKind.SIDE
                self._asked[purpose] = (
                    model,
                    structs.replace(self.thread(str(run.get("agentId", MAIN))), kind=kind),
                )
                return _recast(row, type="system", parentUuid=last)
            case {"sent": {"model": model}}:
                self._asked[purpose] = model, Thread("side", ThreadKind.SIDE)
                return _recast(row, type="system", parentUuid=None)
            case {"came": {"requestId": str(name)}} if purpose in self._asked:
                model, self._own_calls[name] = self._asked[purpose]
                return own_reply(row, model) or row
        return row

    def note(self, row: TranscriptRow, thread: str, blocks: list[Json]) -> None:
        if thread != MAIN and row.type == "user" and thread not in self._prompts:
            self._prompts[thread] = row.text
        if row.printed_parent:
            self._started_by.setdefault(thread, row.printed_parent)
        if row.data and row.data.agent_id and row.parent_call:
            self._started_by.setdefault(row.data.agent_id, row.parent_call)
        outcome = row.tool_use_result
        for block in blocks:
            match block:
                case {"type": "tool_result"} if isinstance(outcome, ToolOutcome) and outcome.agent_id:
                    self._started_by.setdefault(str(outcome.agent_id), block["tool_use_id"])
                case {"type": "tool_use", "input": {"prompt": str(prompt)} as asked}:
                    self._calls[block["id"]] = (thread, str(asked.get("subagent_type", "")))
                    self._call_by_prompt[prompt] = block["id"]

    def note_file(self, path: Path) -> None:
        """Read the `.meta.json` beside a subagent's transcript, if there is a sound one."""
        agent = path.stem.removeprefix("agent-")
        try:
            meta = loads(path.with_suffix(".meta.json").read_bytes())
            self._types[agent] = str(meta.get("agentType", ""))
            self._started_by[agent] = str(meta["toolUseId"])
        except (OSError, ValueError, KeyError, AttributeError):
            return

    def thread(self, name: str, reply: str = "") -> Thread:
        if reply in self._own_calls:
            return self._own_calls[reply]
        if name == MAIN:
            return Thread()
        call = self._started_by.get(name) or self._call_by_prompt.get(self._prompts.get(name, ""), "")
        parent, asked_for = self._calls.get(call, (MAIN, ""))
        parent = MAIN if parent == name else parent
        return Thread(name, ThreadKind.SUBAGENT, parent, self._types.get(name) or asked_for, call)


def own_reply(row: TranscriptRow, model: Any) -> TranscriptRow | None:
    """The log of a reply to a call of the client's own, as a reply's row."""
    match row.attachment:
        case {"came": {"usage": usage, "requestId": str(name)} as came}:
            said = {"id": name, "model": model, "usage": usage, "stop_reason": came.get("stop_reason")}
            return _recast(row, type="assistant", message=said)
    return None


def _recast(row: TranscriptRow, **fields: Any) -> TranscriptRow:
    kept = {"uuid": row.uuid, "timestamp": row.timestamp, "isSidechain": True, "agentId": OWN_CALLS}
    return row_of(kept | fields)
