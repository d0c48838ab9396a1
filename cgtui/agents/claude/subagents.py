"""The threads beside the main one: subagents, and calls that the client makes for itself."""

from pathlib import Path
from typing import Any

from msgspec import structs

from cgtui.agents.claude.layout import SUBAGENT_PREFIX
from cgtui.agents.claude.rows import CallInput, ToolOutcome, TranscriptRow, read_row
from cgtui.model.wire.jsontext import dumps, loads
from cgtui.model.wire.threads import MAIN, SIDE, Thread, ThreadKind

OWN_CALLS = "model-calls"  # the agent under which the newest clients log compactions and the like
_MAIN_THREAD = Thread()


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
        if (log := row.attachment) is None:
            return row
        purpose = str(log.source)
        match log.sent, log.came:
            case {"model": model, "from": {"runs": [{"last": last} as run, _, *_]}}, _:
                kind = ThreadKind.COMPACTION if purpose == "compact" else ThreadKind.SIDE
                thread = self.thread(str(run.get("agentId", MAIN)))
                self._asked[purpose] = model, structs.replace(thread, kind=kind)
                return _recast(row, type="system", parentUuid=last)
            case {"model": model}, _:
                self._asked[purpose] = model, Thread(SIDE, ThreadKind.SIDE)
                return _recast(row, type="system", parentUuid=None)
            case _, {"requestId": str(name), "usage": usage} if purpose in self._asked:
                model, self._own_calls[name] = self._asked[purpose]
                said = {
                    "id": name,
                    "model": model,
                    "usage": usage,
                    "stop_reason": log.came.get("stop_reason"),
                }
                return _recast(row, type="assistant", message=said)
        return row

    def note(self, row: TranscriptRow, thread: str) -> None:
        """Keep whatever a row says of which call started which subagent."""
        if row.printed_parent:
            self._started_by.setdefault(thread, row.printed_parent)
        if row.type == "assistant":
            for block in row.blocks:
                if isinstance(asked := block.input, CallInput) and isinstance(asked.prompt, str) and block.id:
                    self._calls[block.id] = (thread, str(asked.subagent_type))
                    self._call_by_prompt[asked.prompt] = block.id
        elif row.type == "user":
            if thread != MAIN and thread not in self._prompts:
                self._prompts[thread] = row.text
            if isinstance(outcome := row.tool_use_result, ToolOutcome) and outcome.agent_id:
                for call in filter(None, (block.tool_use_id for block in row.blocks)):
                    self._started_by.setdefault(str(outcome.agent_id), call)
        elif row.data and row.data.agent_id and row.parent_call:
            self._started_by.setdefault(row.data.agent_id, row.parent_call)

    def note_file(self, path: Path) -> None:
        """Read the `.meta.json` beside a subagent's transcript, if there is a sound one."""
        agent = path.stem.removeprefix(SUBAGENT_PREFIX)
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
            return _MAIN_THREAD
        call = self._started_by.get(name) or self._call_by_prompt.get(self._prompts.get(name, ""), "")
        parent, asked_for = self._calls.get(call, (MAIN, ""))
        parent = MAIN if parent == name else parent
        return Thread(name, ThreadKind.SUBAGENT, parent, self._types.get(name) or asked_for, call)


def _recast(row: TranscriptRow, **fields: Any) -> TranscriptRow:
    kept = {"uuid": row.uuid, "timestamp": row.timestamp, "isSidechain": True, "agentId": OWN_CALLS}
    return read_row(dumps(kept | fields))
