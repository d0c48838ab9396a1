"""The lifetime that reaches the provider, through the real proxy."""

import json

import pytest
from starlette.responses import JSONResponse

from cgtui.demo.provider import error
from tests.proxying import Agent, kill, proxying, recorded
from tests.standin import standing_in
from tests.support import prose

AUTO = {"preset": "off", "cache_ttl": {"main": "auto"}}


def worked(agent, turns=12):
    """A thread that has cost several times what its context does, in many short turns."""
    for number in range(turns):
        agent.step(prose(number, 200))
    for _ in range(turns - 1):
        agent.provider.replies.append(prose("answer", 900))
        agent.send()
    agent.step("ok")
    return agent


def after(agent, seconds):
    """The lifetime that the provider is asked for on a turn after that pause."""
    agent.provider.now += seconds
    agent.step("ok")
    return agent.provider.log[-1].request.ttl


def latest_decision(proxy):
    [decision] = recorded(proxy).turns[-1].record.decision.levers
    return decision


def test_it_switches_at_the_first_pause_changes_only_the_marks_and_outlives_a_restart(home):
    with standing_in() as provider:
        with proxying(home, provider.url, **AUTO) as proxy:
            agent = worked(Agent(proxy.url, provider))
            assert after(agent, 60) == "5m"
            assert latest_decision(proxy).gate == "no_pause_pays"
            assert after(agent, 900) == "1h"
            sent, asked = provider.log[-1], recorded(proxy).turns[-1].request
            assert json.loads(sent.raw.replace(b'"1h"', b'"5m"')) == asked.as_json()
            assert "extended-cache-ttl" in sent.headers["anthropic-beta"]
            kill(proxy)
        with proxying(home, provider.url, **AUTO) as proxy:
            agent.url = proxy.url
            assert after(agent.fork("forked"), 1800) == "1h"
            assert provider.log[-1].usage.cache_read > 0.9 * sent.usage.cached


@pytest.mark.parametrize("pause", [4000, 900])
def test_it_does_not_switch_for_a_pause_of_hours_or_on_a_thread_that_has_cost_little(home, pause):
    with standing_in() as provider, proxying(home, provider.url, **AUTO) as proxy:
        agent = worked(Agent(proxy.url, provider), 12 if pause > 3600 else 1)
        assert after(agent, pause) == "5m"
        assert latest_decision(proxy).gate == ("no_pause_pays" if pause > 3600 else "too_much_at_stake")


def ignoring_the_lifetime():
    usage = {"input_tokens": 1, "cache_creation_input_tokens": 30_000, "output_tokens": 1}
    content = [{"type": "text", "text": "Done."}]
    return JSONResponse({"id": "m", "model": "claude-opus-5-6", "content": content, "usage": usage})


@pytest.mark.parametrize("surprise", [ignoring_the_lifetime, lambda: error(400, "ttl: not permitted")])
def test_it_stands_down_if_the_provider_ignores_or_refuses_the_lifetime(home, surprise):
    with standing_in() as provider, proxying(home, provider.url, **AUTO) as proxy:
        agent = worked(Agent(proxy.url, provider))
        provider.now += 900
        provider.replies.append(surprise())
        assert agent.send().status_code == 200
        assert after(agent, 900) == "5m"
        assert latest_decision(proxy).gate == "stood_down"


def test_observe_mode_leaves_the_lifetime_alone(home):
    settings = {"mode": "observe", "cache_ttl": {"main": "1h"}}
    with standing_in() as provider, proxying(home, provider.url, **settings) as proxy:
        assert after(Agent(proxy.url, provider), 0) == "5m"
        assert latest_decision(proxy).gate == "observing"
