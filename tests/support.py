"""Builders of conversations, shaped as Claude Code sends them."""

import asyncio
import copy
import itertools
from pathlib import PurePath

from cgtui.engine.engine import Engine
from cgtui.engine.policy import Conditions, Policy
from cgtui.model.money.rates import Rates
from cgtui.model.services import Services
from cgtui.model.session.memory import InMemory
from cgtui.model.wire.jsontext import dumps, loads
from cgtui.model.wire.request import RequestReader

MODEL = "claude-opus-5-6"
RATES = Rates(4_000_000, 200_000, 5_000_000, 8_000_000, 20_000_000)
ORIGINALS = PurePath("/data/originals")
TOOLS = [{"name": "Bash", "description": "Run a command. " * 200, "input_schema": {"type": "object"}}]
_ids = itertools.count(1)


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": [{"type": "text", "text": text}]}


def exchange(output, command="make", *, tool="Bash", is_error=False, call_id=None, **arguments):
    """A tool call and its result, as two messages."""
    call_id = call_id or f"toolu_{next(_ids):06}"
    use = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments or {"command": command}}
    result = {"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": is_error}
    return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]


def body(messages, model=MODEL, ttl="5m", **fields):
    """A request body with tools, a system prompt, and cache marks on the system and the last block."""
    messages = copy.deepcopy(messages)
    system = [{"type": "text", "text": "You are a careful coding agent. " * 40}]
    if ttl:
        mark = {"type": "ephemeral", "ttl": ttl}
        if isinstance(messages[-1]["content"], str):
            messages[-1]["content"] = [{"type": "text", "text": messages[-1]["content"]}]
        messages[-1]["content"][-1]["cache_control"] = system[0]["cache_control"] = mark
    return {
        "model": model,
        "messages": messages,
        "system": system,
        "tools": TOOLS,
        "max_tokens": 1000,
        **fields,
    }


def request(messages, **fields):
    return RequestReader().read(dumps(body(messages, **fields))).request


def noisy_log(seed=0, repeats=400):
    """Output that `extract` shrinks."""
    return "\n".join(
        [f"build {seed} started", *["waiting for the lock on the build directory"] * repeats, "done"]
    )


def prose(seed, lines=80):
    """Output that only a sweep shrinks."""
    return "\n".join(f"{each * 7919 % 1000} is what step {seed}.{each} found" for each in range(lines))


def results_of(raw):
    """The text of each tool result in a request body."""
    contents = (message["content"] for message in loads(raw)["messages"])
    blocks = (block for content in contents if isinstance(content, list) for block in content)
    return [block["content"] for block in blocks if block["type"] == "tool_result"]


async def decide(components, *exchanges, services=None, **fields):
    """Send the exchanges through the engine one turn each, and return the last turn's decision."""
    engine = Engine(InMemory(ORIGINALS))
    conditions = Conditions(Policy(tuple(components)), now=0, rates=RATES, services=services or Services())
    messages = [user("Fix the build.")]
    for pair in exchanges:
        messages += pair
        plan = await engine.plan(request(messages, **fields), conditions)
        engine.settle(plan, None)
    return plan.decision


def run(components, *exchanges, **options):
    """The trail of the last exchange's result. For tests that are not async."""
    return asyncio.run(decide(components, *exchanges, **options)).trails[-1]
