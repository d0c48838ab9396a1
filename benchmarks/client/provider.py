"""The stand-in provider, playing an agent that works through scripted tasks under a context limit."""

import json
import re
import time
import uuid
from collections.abc import Callable

from starlette.responses import Response

from cgtui.demo.provider import LoggedRequest, Reply, StandIn, error
from cgtui.model.wire.request import Request

Step = list[dict]  # the tool calls of one reply

# A prompt names its task, and a summary or a call says how far that has come.
_PROGRESS = re.compile(r"TASK:(\w+)(?::(\d+))?|toolu_([a-z]+)_(\d+)_")


def bash(command: str) -> dict:
    return {"name": "Bash", "input": {"command": command, "description": "A step"}}


def read(path: object) -> dict:
    return {"name": "Read", "input": {"file_path": str(path)}}


def delegate(task: str) -> dict:
    arguments = {"prompt": f"TASK:{task}", "subagent_type": "general-purpose", "run_in_background": False}
    return {"name": "Agent", "input": {"description": "A part of the work", **arguments}}


class ScriptedAgent(StandIn):
    """Answers a prompt that says `TASK:name` with that task's steps, each after some signed thinking."""

    def __init__(self) -> None:
        super().__init__(self._reply)
        self.tasks: dict[str, list[Step]] = {}
        self.limit = 1_000_000  # tokens that a request may hold
        self.before_step: Callable[[int], None] = lambda number: None
        self.finished: set[str] = set()
        self._summarised: set[str] = set()  # histories, so that a request that is sent again counts once
        self.steps: list[LoggedRequest] = []  # the requests that a task answered

    @property
    def compactions(self) -> int:
        return len(self._summarised)

    def respond(self, exchange: LoggedRequest) -> Response:
        exchange.at = self.now = time.time()
        return super().respond(exchange)

    def _reply(self, request: Request) -> Reply:
        text = b"".join(message.raw for message in request.history).decode()
        latest = b"".join(message.raw for message in list(request.history)[-2:])
        task, done = _progress(text)
        if request.tokens > self.limit:
            return error(400, f"prompt is too long: {request.tokens} tokens > {self.limit} maximum")
        if b"<summary>" in latest and b"TEXT ONLY" in latest:
            self._summarised.add(request.history.key)
            return f"<summary>Go on with TASK:{task}:{done}</summary>"
        if schema := (request.params.get("output_config") or {}).get("format", {}).get("schema"):
            return json.dumps(dict.fromkeys(schema.get("properties", ()), "A title"))
        if task not in self.tasks or not request.tools.blocks or b"SUGGESTION MODE" in latest:
            return "Nothing to do."
        self.steps.append(self.log[-1])
        self.before_step(done)
        thinking = {"type": "thinking", "thinking": f"Step {done} comes next."}
        if done >= len(self.tasks[task]):
            self.finished.add(task)
            return [thinking, {"type": "text", "text": f"Finished {task}."}]
        calls = [
            {"type": "tool_use", "id": f"toolu_{task}_{done + 1}_{uuid.uuid4().hex[:12]}", **call}
            for call in self.tasks[task][done]
        ]
        return [thinking, *calls]


def _progress(conversation: str) -> tuple[str, int]:
    """The latest task in a conversation, and how many of its steps have been taken."""
    task, done = "", 0
    for named, summarised, calling, step in _PROGRESS.findall(conversation):
        task, done = named or calling, int(summarised or step or 0)
    return task, done
