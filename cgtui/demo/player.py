"""Plays both sides of a script: the agent that sends each request, and the model that answers it."""

import asyncio
import uuid
from collections import defaultdict
from itertools import islice

import httpx

from cgtui.demo.plugin import ScriptedPlugin
from cgtui.demo.provider import Reply, StandIn
from cgtui.demo.script import Call, Script, ScriptStep
from cgtui.errors import UserError
from cgtui.model.wire.jsontext import Json, digest, dumps
from cgtui.model.wire.reply import ReplyReader
from cgtui.model.wire.request import Request
from cgtui.model.wire.threads import MAIN

_MARK = {"cache_control": {"type": "ephemeral"}}
_SUMMARISE = "Summarise the conversation so far, so that work can go on from the summary alone."
_SUMMARY_SECONDS = 20
# For a result that the script has no program for, as when the user asks for one.
_ANY_PROGRAM = """\
lines = INPUT.splitlines()
kept = []
for number, line in enumerate(lines):
    if number < 8 or number >= len(lines) - 8 or re.search("(?i)error|fail|warn", line):
        kept.append(line)
OUTPUT = "\\n".join(kept)
"""


class Player:
    """The agent and the model of one script."""

    def __init__(self, script: Script, started: float) -> None:
        self.provider = StandIn(self._answer)
        self.provider.now = started
        self.session = str(uuid.UUID(digest(script.name, str(started)), version=4))
        self.plugin: ScriptedPlugin | None = None
        self._script, self._step, self._unplayed = script, ScriptStep(), iter(script.turns)
        self._system, self._tools = dict(script.system), script.tools
        self._params: Json = {"model": script.model, "max_tokens": 32000, "thinking": {"type": "adaptive"}}
        self._histories: dict[str, list[Json]] = defaultdict(list)
        self._calls: dict[str, dict[str, Call]] = defaultdict(dict)  # that await their results, by id
        self._said: dict[str, str] = {}

    async def play(self, url: str, pause: float = 0, turns: int | None = None) -> None:
        """Send the next `turns`, or all that are left, to `url`, `pause` real seconds apart."""
        async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as client:
            for step in islice(self._unplayed, turns):
                await asyncio.sleep(pause)
                self.provider.now += step.wait
                try:
                    if await asyncio.to_thread(self._compacts_before, step):
                        await self._take_turn(
                            client, ScriptStep(compacts=True, user=_SUMMARISE, text=step.summary)
                        )
                        self.provider.now += _SUMMARY_SECONDS
                    await self._take_turn(client, step)
                except httpx.HTTPError as error:
                    raise UserError(f"the demo could not go on: {error!r}") from None

    def _compacts_before(self, step: ScriptStep) -> bool:
        return bool(step.summary and self.plugin and self.plugin.begin(step.user))

    async def _take_turn(self, client: httpx.AsyncClient, step: ScriptStep) -> None:
        self._step = step
        self._apply_changes(step)
        history = self._histories[step.agent]
        history.append({"role": "user", "content": self._results(step.agent) + _text(step.user)})
        if self.plugin and step.compacts:
            await asyncio.to_thread(self.plugin.compacting, automatic=step.user == _SUMMARISE)
        elif self.plugin:
            await asyncio.to_thread(self.plugin.request, self._params["model"], step.agent)
        response = await self._send(client, step)
        if response.status_code == 400:  # Claude Code's answer to a refused signature
            for message in history:
                message["content"] = [block for block in message["content"] if block["type"] != "thinking"]
            response = await self._send(client, step)
        response.raise_for_status()
        if self.plugin and step.compacts:
            await asyncio.to_thread(self.plugin.compacted)
        elif self.plugin and (usage := self.provider.log[-1].usage):
            await asyncio.to_thread(self.plugin.billed, usage, step.agent)
        self._said[step.agent] = step.text
        if step.compacts:
            history[:] = [{"role": "user", "content": _text(f"The conversation so far:\n\n{step.text}")}]
        else:
            history.append({"role": "assistant", "content": _content_of(response)})

    def _apply_changes(self, step: ScriptStep) -> None:
        self._params |= step.change
        self._tools = [tool for tool in self._tools if tool["name"] != step.remove_tool]
        self._system[MAIN] += step.instruct

    def _results(self, agent: str) -> list[Json]:
        results: list[Json] = []
        for call_id, call in self._calls.pop(agent, {}).items():
            text = self._said[call.agent] if call.agent else call.printed
            failed = text.startswith("Exit code")
            results.append(
                {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": failed}
            )
        return results

    async def _send(self, client: httpx.AsyncClient, step: ScriptStep) -> httpx.Response:
        role = MAIN if step.agent == MAIN else "subagent"
        messages = list(self._histories[step.agent])
        # A compaction's own prompt is never read again, so the mark goes before it.
        marked = -2 if step.compacts else -1
        *blocks, last = messages[marked]["content"]
        messages[marked] = {**messages[marked], "content": [*blocks, last | _MARK]}
        system = [{"type": "text", "text": self._system[role], **_MARK}]
        body = {**self._params, "messages": messages, "system": system, "tools": self._tools, "stream": True}
        headers = {
            "content-type": "application/json",
            "anthropic-version": "2023-06-01",
            "x-api-key": "simulated",
            "x-cgtui-clock": str(self.provider.now),
            "x-claude-code-session-id": self.session,
            "x-claude-code-request-class": "compaction" if step.compacts else role,
        }
        if step.user == _SUMMARISE:
            headers["x-claude-code-compaction"] = "auto"
        if step.agent != MAIN:
            headers |= {"x-claude-code-agent-id": step.agent, "x-claude-code-agent-type": "explore"}
        return await client.post("v1/messages", content=dumps(body), headers=headers)

    def _answer(self, request: Request) -> Reply:
        step = self._step
        if not request.tools.blocks:
            return f"```python\n{self._program_for(request.history.message.text)}```"
        moment = str(self.provider.now)
        calls = {f"toolu_{digest(moment, str(at))[:20]}": call for at, call in enumerate(step.calls)}
        self._calls[step.agent] = calls
        return [
            *([{"type": "thinking", "thinking": step.thinking}] if step.thinking else []),
            *_text(step.text),
            *({"type": "tool_use", "id": id, "name": c.tool, "input": c.input} for id, c in calls.items()),
        ]

    def _program_for(self, task: str) -> str:
        programs = self._script.programs
        return next((programs[each] for each in programs if f"<command>\n{each}\n" in task), _ANY_PROGRAM)


def _content_of(response: httpx.Response) -> list[Json]:
    reader = ReplyReader(response.headers)
    reader.feed(response.content)
    message = reader.finish().message
    return message.content if message else []


def _text(text: str) -> list[Json]:
    return [{"type": "text", "text": text}] if text else []
