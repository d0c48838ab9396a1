"""No conversation waits for another's planning, and planning has a deadline."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from cgtui.proxy import planner as planning
from cgtui.proxy.exchange import Exchange
from cgtui.proxy.journal import Journal
from cgtui.proxy.lanes import Lanes
from cgtui.proxy.live_config import LiveConfig
from cgtui.proxy.pings import Pinger
from cgtui.proxy.relay import TURN_ROUTE, Relay
from cgtui.proxy.running import RunFile
from cgtui.proxy.upstream import Router, Routes, trust
from cgtui.store.captures import Captures
from cgtui.store.launches import Launch
from tests.proxy.raw import answering
from tests.proxying import Agent, launched, recorded
from tests.support import body, exchange, noisy_log, results_of, user


class InProcess:
    """A relay in this process, so that a test can hold up its planner."""

    def __init__(self, home, upstream):
        self.journal, authorities = Journal(home), trust()
        config, router = LiveConfig(home, RunFile(0), self.journal, None), Router(Routes(), authorities)
        self.config = config
        self.planner, self.upstream = planning.Planner(home, config, authorities), upstream
        pings = Pinger(home, router, config, self.planner, self.journal)
        self._relay = Relay(router, config, self.planner, self.journal, pings, simulated=False)

    async def __call__(self, scope, receive, send):
        await self._relay.forward(Exchange(scope, receive, send, Launch(self.upstream.url), "/"), TURN_ROUTE)

    async def send(self, messages, session="s1", agent=""):
        headers = {"x-claude-code-session-id": session, "x-claude-code-agent-id": agent}
        async with httpx.AsyncClient(transport=httpx.ASGITransport(self)) as client:
            response = await client.post("http://proxy", json=body(messages), headers=headers)
        assert response.status_code == 200
        return results_of(self.upstream.calls[-1].body)


@pytest.fixture
async def proxy(home):
    with answering() as upstream:
        proxy = InProcess(home, upstream)
        yield proxy
        await proxy.planner.lanes.drain()
        await proxy.journal.flush()


async def test_another_session_or_subagent_is_planned_while_one_is_held_up(proxy, monkeypatch):
    held, released, forms = threading.Event(), threading.Event(), proxy.planner.memory.forms

    def slow_at_first(keys):
        if not held.is_set():
            held.set()
            released.wait()
        return forms(keys)

    monkeypatch.setattr(proxy.planner.memory, "forms", slow_at_first)
    slow = asyncio.create_task(proxy.send([user("go"), *exchange(noisy_log(0), "make")]))
    await asyncio.to_thread(held.wait)
    for number, other in enumerate(({"session": "s2"}, {"agent": "a1"}), 1):
        (form,) = await proxy.send([user("go"), *exchange(noisy_log(number), "make")], **other)
        assert "full output in" in form
    assert not slow.done()
    released.set()
    assert "full output in" in (await slow)[0]


async def test_with_nothing_to_change_a_turn_leaves_first_and_is_recorded_afterwards(
    proxy, monkeypatch, home
):
    answers, forms = threading.Event(), proxy.planner.memory.forms
    proxy.config.set_off(True)
    await proxy.send(messages := [user("go"), *exchange(noisy_log(0), "make")])
    monkeypatch.setattr(proxy.planner.memory, "forms", lambda keys: answers.wait() and forms(keys))
    messages += exchange(noisy_log(1), "make")
    assert await proxy.send(messages) == [noisy_log(0), noisy_log(1)]
    answers.set()
    proxy.config.set_off(False)
    *whole, new = await proxy.send(messages + exchange(noisy_log(2), "make"))
    assert whole == [noisy_log(0), noisy_log(1)] and "full output in" in new
    await proxy.journal.flush()
    assert [len(turn.record.decision.trails) for turn in Captures(home).load("s1").turns] == [1, 1, 1]


async def test_a_branch_with_stored_forms_never_leaves_first(proxy):
    start = [user("go"), *exchange("ok", "ls")]
    branch = [*start, *exchange(noisy_log(0), "make"), *exchange("ok", "pwd")]
    await proxy.send(branch[:-2])
    trimmed = await proxy.send(branch)
    assert "full output in" in trimmed[1]
    proxy.config.set_off(True)
    await proxy.send(start)
    assert await proxy.send(branch) == trimmed


async def test_a_disk_that_never_answers_holds_up_one_request_for_a_time_and_no_later_one(proxy, monkeypatch):
    answers = threading.Event()
    monkeypatch.setattr(proxy.planner.memory, "forms", lambda keys: answers.wait() and {})
    for patience in (0.3, 3600):
        monkeypatch.setattr("cgtui.proxy.relay._PLAN_SECONDS", patience)
        await proxy.send(exchange("ok"))
    answers.set()
    assert [each.partition(",")[0] for each in proxy.journal.incidents] == ["Planning does not finish"]


async def test_a_result_that_misses_the_deadline_goes_whole_for_ever(proxy, monkeypatch):
    messages = [user("go"), *exchange(noisy_log(0), "make")]
    with monkeypatch.context() as late:
        late.setattr(planning, "_DEADLINE_SECONDS", -1)
        assert await proxy.send(messages) == [noisy_log(0)]
    assert await proxy.send(messages) == [noisy_log(0)]
    old, new = await proxy.send([*messages, *exchange(noisy_log(1), "make")])
    assert old == noisy_log(0) and "full output in" in new


async def test_one_conversations_work_keeps_its_order_and_a_lane_that_is_still_busy_gets_no_other():
    lanes, started, released, done = Lanes(), threading.Event(), threading.Event(), []

    async def work(name, slow=False):
        if slow:
            started.set()
            released.wait()
        done.append(name)

    abandoned = lanes.run("a", work("first", slow=True))
    await asyncio.to_thread(started.wait)
    abandoned.cancel()
    await asyncio.sleep(0)
    await lanes.run("b", work("other"))
    following = lanes.run("a", work("second"))
    released.set()
    await following
    assert done == ["other", "first", "second"]


def test_conversations_that_are_planned_at_once_each_keep_their_forms(shared_proxy):
    def converse(number):
        agent = Agent(url, session=f"at-once-{number}")
        for turn in range(3):
            agent.send(*exchange(noisy_log(1000 + number * 10 + turn), "make")).raise_for_status()

    with answering() as upstream, ThreadPoolExecutor(12) as pool:
        url = launched(shared_proxy, upstream.url)
        list(pool.map(converse, range(12)))
    forms = {form for call in upstream.calls for form in results_of(call.body)}
    assert len(forms) == 36 and all("full output in" in form for form in forms)
    assert len(recorded(shared_proxy, "at-once-11").turns) == 3
