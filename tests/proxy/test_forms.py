"""The first form sent is the form for ever, through the real proxy to a provider that signs thinking."""

import json
import os
import random
import threading
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from starlette.responses import StreamingResponse

from cgtui.demo.provider import error
from cgtui.model.session.record import Result
from tests.proxying import Agent, eventually, kill, launched, proxying, recorded, write_config
from tests.standin import standing_in
from tests.support import body, exchange, noisy_log, results_of, user


@pytest.fixture
def agent(shared_proxy, request):
    with standing_in() as provider:
        agent = Agent(launched(shared_proxy, provider.url), provider, request.node.name)
        agent.messages = [user(request.node.name)]
        agent.turns = lambda: [turn.record for turn in recorded(shared_proxy, request.node.name).turns]
        yield agent


def test_a_400_is_retried_once_with_only_the_new_forms_undone(agent):
    log = agent.provider.log
    agent.step(noisy_log(1))
    agent.step(noisy_log(2))
    agent.provider.replies.append(error(400, "not like that"))
    agent.step("ok")
    agent.step("ok")
    settled, refused, retried, following = (results_of(each.raw) for each in log[1:])
    assert refused[1] != noisy_log(2)
    assert retried == following[:2] == [settled[0], noisy_log(2)] != [noisy_log(1), noisy_log(2)]
    undone = agent.turns()[2]
    assert (undone.status, undone.refused_first, undone.decision.outcome) == (200, "not like that", "undone")
    assert Result.DISCARDED in [step.result for step in undone.decision.trails[0].steps]


def test_the_originals_of_a_retry_stand_before_its_reply_is_seen(agent):
    finish, log = threading.Event(), agent.provider.log

    def events():
        yield "event: ping\ndata: {}\n\n"
        finish.wait()

    agent.messages += exchange(noisy_log(80))
    agent.provider.replies += [error(400, "no"), StreamingResponse(events(), media_type="text/event-stream")]
    request = {"json": body(agent.messages, stream=True), "headers": agent.headers, "trust_env": False}
    try:
        with httpx.stream("POST", f"{agent.url}/v1/messages", **request):
            agent.fork("meanwhile").send()
    finally:
        finish.set()
    refused, retried, forked = (results_of(each.raw) for each in log)
    assert forked == retried == [noisy_log(80)] != refused


def test_a_launch_that_cannot_read_originals_gets_only_lossless_forms(shared_proxy):
    def acted(lossless):
        log, rows = noisy_log(70 + lossless), [{"id": n, "lossless": lossless} for n in range(300)]
        with standing_in() as provider:
            session = f"lossless-{lossless}"
            agent = Agent(launched(shared_proxy, provider.url, lossless=lossless), provider, session)
            agent.send(*exchange(log))
            agent.send(*exchange(json.dumps(rows, indent=2)))
        trails = (
            each for turn in recorded(shared_proxy, session).turns for each in turn.record.decision.trails
        )
        return {step.component for trail in trails for step in trail.steps if step.result is Result.ACTED}

    assert "extract" in acted(lossless=False)
    assert set() < acted(lossless=True) <= {"format", "toon"}


def test_if_the_retry_fails_too_the_first_error_is_relayed(agent):
    agent.provider.replies += [error(400, "first"), error(500, "second")]
    response = agent.send(*exchange(noisy_log()))
    assert (response.status_code, response.json()["error"]["message"]) == (400, "first")
    assert len(agent.provider.log) == 2


def test_a_400_with_nothing_to_undo_is_not_retried(agent):
    agent.send(*exchange(noisy_log()))
    agent.provider.replies.append(error(400, "prompt is too long"))
    assert agent.send(*exchange("ok")).status_code == 400
    assert len(agent.provider.log) == 2


def test_a_retry_sends_the_same_bytes_and_saves_once(agent):
    agent.provider.replies.append(error(529, "Overloaded"))
    agent.send(*exchange(noisy_log()))
    agent.send()
    first, again = agent.provider.log
    assert first.raw == again.raw
    assert [turn.decision.outcome for turn in agent.turns()] == ["failed", "reduced"]


def test_results_that_were_answered_before_cgtui_saw_them_stay_as_they_are(agent):
    agent.send(*exchange(noisy_log(1)), *exchange(noisy_log(2)))
    old, new = results_of(agent.provider.log[0].raw)
    assert (old == noisy_log(1), new == noisy_log(2)) == (True, False)


def test_a_placeholder_under_the_same_id_does_not_take_the_results_form(agent):
    agent.fork("aside").send(*exchange("[No result yet]", call_id="toolu_same"))
    agent.send(*exchange(noisy_log(), call_id="toolu_same"))
    (form,) = results_of(agent.provider.log[-1].raw)
    assert Path(form.rpartition(" in ")[2].rstrip("]")).read_text() == noisy_log()


def test_forms_outlive_the_off_switch_a_flip_observe_mode_a_restart_and_a_fork(home):
    with standing_in() as provider, proxying(home, provider.url) as proxy:
        agent = Agent(proxy.url, provider)
        agent.step(noisy_log(0))

        def observe():
            write_config(home, mode="observe")
            eventually(lambda: proxy.status().mode == "observe")

        changes = [
            lambda: None,
            lambda: proxy.steer("off", {"off": True}),
            lambda: proxy.steer("off", {"off": False}),
            lambda: proxy.steer("flip", {"name": "extract", "on": False}),
            lambda: (kill(proxy), proxy.revive()),
            lambda: proxy.steer("flip", {"name": "extract", "on": True}),
            observe,
        ]
        for number, change in enumerate(changes, 1):
            change()
            agent.step(noisy_log(number))
        agent.fork("s2").step("ok")
        observed, events = recorded(proxy, "s2").turns[0].record.decision, recorded(proxy).events
    reduced = [form != noisy_log(number) for number, form in enumerate(results_of(provider.log[-1].raw))]
    assert reduced == [True, False, True, False, False, True, False, False]
    for before, after in zip(provider.log[1:], provider.log[2:], strict=False):
        assert after.usage.cache_read == before.usage.cached
    assert observed.would_remove["extract"].first > 0
    assert [event.kind for event in events].count("flip") == 4


def test_kill_9_at_random_moments_changes_no_form_and_loses_no_older_turn(home):
    moments, finished, deaths = random.Random(9), {}, []
    with standing_in() as provider, proxying(home, provider.url) as proxy:
        agent = Agent(proxy.url, provider, stream=True)
        provider.pause = 0.001
        for _ in range(4):
            killer = threading.Timer(moments.uniform(0.1, 0.4) + 1.2 * (not deaths), os.kill, (proxy.pid, 9))
            killer.start()
            with suppress(httpx.TransportError):
                while killer.is_alive():
                    agent.step(noisy_log(len(agent.messages), 60))
                    finished[agent.reply.id] = time.monotonic()
            deaths.append(time.monotonic())
            provider.replies.clear()
            killer.join()
            proxy.status()  # answers once the supervisor has started the next
            assert proxy.is_up()
        agent.step("ok")
        stored = {turn.record.id for turn in recorded(proxy).turns}
    assert [each.refusal for each in provider.log if each.refusal] == []
    last = results_of(provider.log[-1].raw)
    assert all("full output in" in form for form in last)
    for sent in (results_of(each.raw) for each in provider.log if each.request):
        assert sent == last[: len(sent)]
    at_risk = {id for id, at in finished.items() if any(0 <= death - at < 1 for death in deaths)}
    assert finished.keys() - at_risk <= stored
