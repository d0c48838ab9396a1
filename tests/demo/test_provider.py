import json

import httpx
import pytest

from cgtui.demo.provider import StandIn, error
from cgtui.model.wire.usage import read_usage
from tests.model.cache.prompts import INSTRUCTIONS, body, chat, mark, text, tool
from tests.standin import standing_in

UNBOUND = "bound to a different conversation"


def call(number):
    return {"type": "tool_use", "id": f"t{number}", "name": "Bash", "input": {"command": "ls", "timeout": 5}}


def thinker(request):
    return [{"type": "thinking", "thinking": f"Step {request.history.depth}."}, call(request.history.depth)]


async def post(provider, sent):
    async with httpx.AsyncClient(transport=httpx.ASGITransport(provider)) as client:
        return await client.post("http://stand-in/v1/messages", json=sent)


async def converse(contents, turns, **fields):
    """Each turn goes to a new stand-in, since a signature must outlive its maker."""
    for _ in range(turns):
        content = (await post(StandIn(thinker), body(contents, **fields))).json()["content"]
        result = {"type": "tool_result", "tool_use_id": content[-1]["id"], "content": "a.py\nb.py"}
        contents = [*contents, content, [result]]
    return contents


async def refusal(contents, **fields):
    response = await post(StandIn(), body(contents, **fields))
    return response.json()["error"]["message"] if response.status_code == 400 else ""


def without_thinking(contents, *indexes):
    return [content[1:] if at in indexes else content for at, content in enumerate(contents)]


def test_it_streams_over_a_socket_and_bills_by_its_own_clock():
    def billed(turn):
        response = httpx.post(f"{provider.url}/v1/messages?beta=true", json=body(chat(turn), stream=True))
        events = [json.loads(line[6:]) for line in response.text.splitlines() if line.startswith("data: ")]
        pieces = [event.get("delta", {}).get("partial_json", "") for event in events]
        assert json.loads("".join(pieces)) == call(0)["input"]
        assert events[-2]["delta"]["stop_reason"] == "tool_use"
        return read_usage(events[0]["message"]["usage"] | events[-2]["usage"])

    with standing_in(thinker) as provider:
        first, second = billed(1), billed(2)
        provider.now += 300
        third = billed(3)
    assert (second.cache_read, third.cache_read) == (first.cached, 0)
    assert [exchange.usage for exchange in provider.log] == [first, second, third]


async def test_a_scripted_failure_is_not_billed_or_cached():
    provider = StandIn()
    provider.replies += [error(529, "Overloaded", "overloaded_error"), "Now."]
    assert (await post(provider, body(chat(1)))).status_code == 529
    reply = (await post(provider, body(chat(1)))).json()
    assert (reply["content"], reply["usage"]["cache_read_input_tokens"]) == ([text("Now.")], 0)


async def test_a_prewarm_renews_the_cache_and_bills_no_output():
    provider = StandIn()
    for sent in (body(chat(1)), body(chat(1), max_tokens=0), body(chat(2))):
        await post(provider, sent)
        provider.now += 250
    first, ping, second = (exchange.usage for exchange in provider.log)
    assert (ping.output, ping.cache_read, second.cache_read) == (0, first.cached, first.cached)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"max_tokens": 0, "stream": True}, "stream"),
        ({"max_tokens": 0, "thinking": {"type": "enabled"}}, "thinking.type"),
        ({"max_tokens": 0, "tool_choice": {"type": "any"}}, "tool_choice"),
        ({"max_tokens": 0, "output_config": {"format": {"type": "json_schema"}}}, "format"),
        ({"system": [text(f"part {n}", "5m") for n in range(4)]}, "Found 5"),
        ({"system": [text(f"part {n}", "5m") for n in range(3)], **mark("5m")}, "Found 5"),
        ({"system": [text("rules", "5m")], "ttl": "1h"}, "must not come after"),
        ({"system": [text("", "5m")]}, "empty text"),
        (mark("1h"), "another ttl"),
        ({"model": None}, "needs `model`"),
    ],
)
async def test_it_refuses_what_the_provider_would(fields, reason):
    assert reason in await refusal(chat(1), **fields)


@pytest.mark.parametrize(("model", "refused"), [("claude-opus-5-6", True), ("claude-opus-5", False)])
async def test_shortening_a_sent_result_spoils_the_thinking_after_it(model, refused):
    contents = await converse(["Go."], 2, model=model)
    contents[4][0]["content"] = "a.py"
    assert await refusal(contents, model=model) == ""
    contents[2][0]["content"] = "a.py"
    message = await refusal(contents, model=model)
    assert (message.startswith("messages.3.content.0") and UNBOUND in message) == refused


async def test_tools_and_system_are_signed_but_not_their_order_or_marks():
    contents = await converse(["Go."], 2)
    assert UNBOUND in await refusal(contents, system="Other rules.")
    assert UNBOUND in await refusal(contents, tools=[tool("Read")])
    contents[1][1]["input"] = {"timeout": 5, "command": "ls"}
    contents[2][0]["content"] = [text(contents[2][0]["content"])]
    tools = [tool("Bash"), tool("Late", defer_loading=True), tool("Read")]
    assert await refusal(contents, ttl="1h", tools=tools, system=INSTRUCTIONS) == ""


@pytest.mark.parametrize(
    ("gone", "refused"), [((1,), False), ((5,), False), ((1, 3, 5), False), ((3,), True)]
)
async def test_thinking_may_go_from_either_end_but_not_from_the_middle(gone, refused):
    contents = without_thinking(await converse(["Go."], 3), *gone)
    assert (UNBOUND in await refusal(contents)) == refused


async def test_thinking_that_was_dropped_cannot_come_back():
    whole = await converse(["Go."], 1)
    onward = await converse(without_thinking(whole, 1), 1)
    assert await refusal(onward) == ""
    assert UNBOUND in await refusal(whole + onward[3:])


async def test_thinking_cannot_be_reworded_or_made_up():
    contents = await converse(["Go."], 1)
    contents[1][0]["thinking"] = "Something else."
    assert "cannot be modified" in await refusal(contents)
    contents[1][0]["signature"] = "made-up"
    assert "Invalid `signature`" in await refusal(contents)
