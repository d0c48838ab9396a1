"""Writes rollouts as Codex does, in today's format or in that of its older clients."""

import json
from collections import Counter
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

START = datetime(2026, 12, 7, 10, tzinfo=UTC).timestamp()
_serial = count(1)


def timed_id(at):
    stamp = f"{int(at * 1000):012x}"
    return f"{stamp[:8]}-{stamp[8:]}-7abc-9def-{next(_serial):012x}"


class Rollout:
    """One thread. `billed` adds up what its own requests cost."""

    def __init__(self, at=START, *, model="gpt-6.3-astra", records=True, cwd="/work/parser", **header):
        self.now, self.model, self.records, self.id = at, model, records, timed_id(at)
        self.rows, self.total, self.last, self.billed = [], Counter(), None, Counter()
        self.cwd, instructions = cwd, {"text": "You are a careful programmer."}
        header |= {"id": self.id, "timestamp": self._stamp(), "cwd": cwd, "base_instructions": instructions}
        self.add("session_meta", **header)

    def fork(self, *, subagent=False):
        """A thread that starts now. An older client's replays this one's lines."""
        header = {"forked_from_id": self.id}
        if subagent:
            spawn = {"parent_thread_id": self.id}
            header |= {"source": {"subagent": {"thread_spawn": spawn}}, "agent_role": "explorer"}
        elif self.records:
            header["history_base"] = {"thread_id": self.id, "end_byte_offset": len(self.text())}
        child = Rollout(self.now + 1, model=self.model, records=self.records, cwd=self.cwd, **header)
        child.total, child.last = Counter(self.total), self.last
        if subagent or not self.records:
            child.rows += [row | {"timestamp": child._stamp()} for row in self.rows]
        return child

    def add(self, kind, /, **payload):
        self.rows.append({"timestamp": self._stamp(), "type": kind, "payload": payload})
        return self

    def event(self, kind, /, **fields):
        return self.add("event_msg", type=kind, **fields)

    def message(self, role, text):
        kind = "output_text" if role == "assistant" else "input_text"
        return self.add("response_item", type="message", role=role, content=[{"type": kind, "text": text}])

    def prompt(self, text, *, after=5):
        self.now += after
        self.event("task_started", turn_id=timed_id(self.now), model_context_window=258_400)
        self.add("turn_context", model=self.model)
        return self.message("user", text).event("user_message", message=text)

    def run(self, command, printed, tokens, **bill):
        call = f"call_{next(_serial)}"
        self.now += 2
        self.add("response_item", type="reasoning", summary=[], encrypted_content="sealed")
        code = f"text((await tools.exec_command({json.dumps({'cmd': command})})).output)"
        self.add("response_item", type="custom_tool_call", call_id=call, name="exec", input=code)
        usage = self._record(tokens, **bill)
        parts = [{"type": "input_text", "text": text} for text in ("Script completed\n", printed)]
        self.add("response_item", type="custom_tool_call_output", call_id=call, output=parts)
        return self.count(usage)

    def answer(self, text, tokens, **bill):
        self.now += 2
        self.message("assistant", text).count(self._record(tokens, **bill))
        return self.event("task_complete", last_agent_message=text)

    def compact(self, tokens, output=900, **bill):
        """Only a current client says what the provider billed for this."""
        self.now += 2
        if self.records:
            self._record(tokens, output=output, **bill)
        kept = [row["payload"] for row in self.rows if row["payload"].get("role") == "user"]
        history = [*kept, {"type": "compaction", "encrypted_content": "sealed"}]
        name = self.rows[-1]["payload"].get("response_id")
        self.add("compacted", message="", replacement_history=history, compaction_response_id=name)
        self.last = {"input_tokens": 0, "total_tokens": 9000}
        return self.count()

    def count(self, usage=None, limits=None):
        """Without `usage`, the event repeats the one before."""
        self.total.update(usage or {})
        self.last = usage or self.last
        info = self.last and {"total_token_usage": dict(self.total), "last_token_usage": self.last}
        return self.event("token_count", info=info, rate_limits=limits)

    def text(self):
        return "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in self.rows)

    def save(self, folder=None):
        began = datetime.fromisoformat(self.rows[0]["timestamp"])
        folder = folder or Path.home() / f".codex/sessions/{began:%Y/%m/%d}"
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"rollout-{began:%Y-%m-%dT%H-%M-%S}-{self.id}.jsonl"
        path.write_text(self.text())
        return path

    def _record(self, tokens, cached=0, written=0, output=100):
        usage = {"input_tokens": tokens, "cached_input_tokens": cached, "output_tokens": output}
        usage |= {"cache_write_input_tokens": written} if self.records else {}
        self.billed.update(requests=1, cache_read=cached, cache_write_5m=written, output=output)
        self.billed.update(input=tokens - cached - written)
        if self.records:
            name = f"resp_0123456789abcdef{next(_serial):016x}"
            self.add("token_usage_record", thread_id=self.id, response_id=name, model=self.model, usage=usage)
        return usage

    def _stamp(self):
        return datetime.fromtimestamp(self.now, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
