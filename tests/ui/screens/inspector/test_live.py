"""The first job: beside an agent that works through the real proxy."""

import asyncio
import json
import os
import signal
import subprocess
import threading
import time
from contextlib import asynccontextmanager

import httpx
import pytest
from starlette.responses import JSONResponse, StreamingResponse

from cgtui.demo.provider import error
from cgtui.engine.config.load import load_config
from cgtui.model.client import LaunchInfo
from cgtui.proxy.flags import ProxyFlags
from cgtui.store.launched import LaunchedSession, LaunchedSessions
from cgtui.ui.launch import app_for, live_app
from cgtui.ui.model.feeds import LiveFeed
from cgtui.ui.screens.inspector.screen import InspectorScreen
from tests.proxying import Agent, launched, offer, proxying, recorded, started
from tests.standin import standing_in
from tests.support import MODEL, body, exchange, noisy_log, prose, results_of, user
from tests.ui.pilot import HOSTILE, LARGE, SMALL, gone, running, screen_text, until, walk


@asynccontextmanager
async def watching(home, size=LARGE, **settings):
    with standing_in(lambda request: HOSTILE) as provider, proxying(home, provider.url, **settings) as proxy:
        async with running(live_app(ProxyFlags(proxy.port, provider.url)), size) as pilot:
            await walk(pilot, ("", "cgtui claude"), ("4", "Switches"))
            yield pilot, proxy, Agent(proxy.url, provider)


async def send(agent, *messages):
    agent.provider.now += 5
    await asyncio.to_thread(agent.send, *messages)
    return agent.provider.log[-1]


def held_stream(words, finish):
    def events():
        delta = {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": words}}
        start = {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
        for event in ({"type": "message_start", "message": {"id": "m", "content": []}}, start, delta):
            yield f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
        finish.wait()

    return StreamingResponse(events(), media_type="text/event-stream")


def noisy(seed):
    return exchange(f"{HOSTILE}\n{noisy_log(seed)}", HOSTILE)


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_watching_and_flipping_while_the_agent_works(home, size):
    async with watching(home, size, pipeline=["extract"]) as (pilot, _, agent):
        agent.messages = [user(HOSTILE)]
        first = await send(agent, *noisy(1))
        await walk(pilot, ("", "Turn 1 of 1", "✓ extract", "[/markup]", "saved +$", "warm ", "if cold"))

        await walk(
            pilot,
            (
                "space j j space space",
                "extract off",
                "extract*",
                "from the start: −$",
                "◆ extract off",
            ),
        )
        second = await send(agent, *noisy(2))
        assert results_of(second.raw) == [*results_of(first.raw), noisy(2)[1]["content"][0]["content"]]
        assert second.usage.cache_read == first.usage.cached
        assert load_config().enabled == ("extract",)
        await walk(pilot, ("S", "Saved in"))
        assert load_config().enabled == ()

        await walk(pilot, ("space", "extract on"), ("0", "Switches · all off"))
        third = await send(agent, *noisy(3))
        assert len(results_of(third.raw)[-1]) > len(noisy_log())
        await walk(pilot, ("0", "On again", "Turn 3 of 3"), ("1 g", "Turn 1 of 3"))

        fourth = await send(agent, *noisy(4))
        assert len(results_of(fourth.raw)[-1]) < len(noisy_log())
        await walk(pilot, ("", "Turn 1 of 4", "3 later turns"), ("f", "Turn 4 of 4"))


async def test_trouble_is_shown_and_the_inspector_outlives_the_proxy(home):
    async with watching(home, pipeline=["mask"]) as (pilot, proxy, agent):
        await until(pilot, "mask ! needs a sweep")
        agent.provider.replies.append(error(529, HOSTILE, "overloaded_error"))
        await send(agent, *exchange("ok"))
        await walk(pilot, ("", "✗ 529", "[/markup]"))

        home.config_file.write_text("pipeline:\n  - extrakt\n")
        await until(pilot, "did you mean `extract`?")
        home.config_file.write_text("pipeline: [extract]\n")
        await walk(pilot, ("", "Config reloaded: extract on"))
        await gone(pilot, "the last good config applies")

        pid = proxy.pid
        await asyncio.to_thread(os.kill, pid, signal.SIGKILL)
        await until(pilot, lambda: pilot.app.screen.state.live.status.pid != pid)
        await send(agent)
        await until(pilot, "Turn 2 of 2")

        await send(agent.fork("another"), *exchange("ok", "in the other session"))
        await walk(pilot, ("", "session 2/2", "in the other session"), ("}", "session 1/2", "✗ 529"))


async def test_a_sweep_shows_its_arithmetic_and_a_reply_shows_as_it_streams(home):
    settings = {"pipeline": ["mask"], "components": {"mask": {"keep_last": 1}}, "sweep": {"cold": True}}
    async with watching(home, **settings) as (pilot, _, agent):
        for seed in range(3):
            await send(agent, *exchange(prose(seed)))
        agent.provider.now += 900
        await send(agent, *exchange("ok"))
        await walk(pilot, ("", "↳ cold sweep", "miss: idle 15 min", "repaid by turn 4", "expected cold"))

        finish = threading.Event()
        agent.provider.replies.append(held_stream("still being written", finish))
        sending = asyncio.create_task(send(agent, *exchange("ok")))
        try:
            await walk(pilot, ("", "is arriving", "still being written"))
        finally:
            finish.set()
        await sending
        await gone(pilot, "is arriving")


async def test_a_subscription_sees_its_limits_and_is_warned_before_a_large_cache_expires(home):
    reply = {"id": "m", "role": "assistant", "model": MODEL, "content": []}
    limits = {"anthropic-ratelimit-unified-5h-utilization": "0.93"}
    async with watching(home, SMALL, notify=True) as (pilot, _, agent):
        agent.headers = {"authorization": "Bearer sk-ant-oat01-made-up", "x-claude-code-session-id": "s1"}
        for usage in ({"cache_creation_input_tokens": 2000}, {"cache_creation_input_tokens": 400_000}):
            agent.provider.replies.append(JSONResponse(reply | {"usage": usage}, headers=limits))
            await send(agent, *exchange("ok"))
        await walk(pilot, ("", "API-equivalent $2.01", "5h 93%", "warm "))

        agent.provider.now += 230
        agent.headers["x-claude-code-agent-id"] = "a1"  # moves the clock, and renews nothing
        await send(agent, user("meanwhile"))
        await walk(pilot, ("", "The cache expires in", "returning cold costs $2.00"))


async def test_an_opened_capture_grows_while_the_proxy_records_it(home):
    with standing_in() as provider, proxying(home, provider.url) as proxy:
        agent = Agent(proxy.url, provider)
        await send(agent, *exchange("ok"))
        recorded(proxy)
        async with running(app_for("s1")) as pilot:
            await until(pilot, "Turn 1 of 1")
            await send(agent, *exchange("ok"))
            await until(pilot, " of 2")


async def test_a_plugins_result_an_incident_and_a_ping_are_shown(home):
    async with watching(home, keep_alive={"enabled": True}) as (pilot, proxy, agent):
        agent.url = launched(proxy, agent.provider.url, wire=False, pid=os.getpid())
        plugin = await asyncio.to_thread(started, proxy, "s1", agent.url)
        shortened = await asyncio.to_thread(offer, plugin, noisy_log(), call_id="t1")
        agent.provider.replies.append(prose("a costly answer", 8000))
        await send(agent, user(prose(1, 8000)), *exchange(shortened, call_id="t1"))
        await walk(pilot, ("", "plugin: extract", "before the client stored it", "− waiting for the lock"))

        agent.provider.now += 275
        clock = {"x-cgtui-clock": str(agent.provider.now)}
        async with httpx.AsyncClient(trust_env=False) as client:
            await client.post(f"{proxy.url}/v1/messages", content=b"not JSON", headers=clock)
        await walk(pilot, ("", "✗ A request was too large or malformed", "keep-alive ping"), ("escape",))
        await gone(pilot, "✗ A request")


async def test_the_config_is_the_proxys_own_whichever_command_gave_it_its_flags(home, tmp_path):
    (file := tmp_path / "other.yaml").write_text("preset: max\nsweep: {cold: false, break_even: false}\n")
    with standing_in() as provider, proxying(home, provider.url) as proxy:
        proxy.steer("switch", {"config": str(file), "preset": "max"})
        async with running(live_app(ProxyFlags(proxy.port))) as pilot:
            await walk(pilot, ("", "Home"), ("4", "Switches"), ("4 j j space", "[x] mask"))
            state = pilot.app.screen.state
            assert state.config == load_config(file, "max")
            assert "needs a sweep" not in screen_text(pilot.app)

            file.write_text("notify: true\n")  # which changes nothing in the proxy's status
            await until(pilot, lambda: state.config.notify)
            await walk(pilot, ("space", "*"))
            assert state.source.latest().enabled == proxy.status().enabled != load_config(file, "max").enabled


async def test_a_reply_that_is_cut_off_and_a_client_that_has_exited_say_so(home):
    async with watching(home) as (pilot, proxy, agent):
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as launcher:
            agent.url = launched(proxy, agent.provider.url, project="/home/dev/shop", pid=launcher.pid)
            finish = threading.Event()
            agent.provider.replies.append(held_stream("half a", finish))
            request = {"json": body(agent.messages, stream=True), "headers": agent.headers}
            try:
                client = httpx.AsyncClient(trust_env=False)
                async with client, client.stream("POST", f"{agent.url}/v1/messages", **request):
                    await until(pilot, "half a")
                await until(pilot, "✗ interrupted before the reply ended")
            finally:
                finish.set()
            pilot.app.screen.state.tick()
            await until(pilot, "● live")
        await until(pilot, "○ client exited")


async def test_a_chosen_session_with_no_turn_yet_opens_beside_others(home):
    async with watching(home) as (pilot, _, agent):
        for name in "one", "two":
            agent.headers["x-claude-code-session-id"] = name
            await send(agent)
        feed = LiveFeed(home, pilot.app.connect, "blocked in its first reply")
        feed._opened += 60  # so that neither seems to have begun since, by the stand-in's clock
        await pilot.app.push_screen(screen := InspectorScreen(feed, pilot.app.config))
        await until(pilot, lambda: len(screen.state.views) == 2)
        await until(pilot, "Waiting for a first turn")


async def test_a_running_client_has_not_exited_just_because_a_launch_in_its_folder_has(home):
    async with watching(home) as (pilot, proxy, agent):
        with subprocess.Popen(["true"]) as launcher:
            agent.url = launched(proxy, agent.provider.url, project="/home/dev/shop", pid=launcher.pid)
        agent.headers["x-claude-code-session-id"] = "plain"
        await send(agent)
        await until(pilot, "○ client exited")
        LaunchedSessions(home).save(LaunchedSession("plain", "", LaunchInfo(plugin=True), seen=time.time()))
        await until(pilot, "● live")
