"""Keep-alive pings, on the stand-in's clock."""

import os
import subprocess
import sys
import time

import pytest

from cgtui.demo.provider import error
from cgtui.engine.levers.keep_alive import LONG_PING
from cgtui.ledger.ledger import Ledger
from cgtui.model.money.prices import PriceBook
from cgtui.store.charges import Charges
from cgtui.store.probes import ProbeResults
from tests.proxying import KEY, Agent, eventually, launched, proxying, recorded
from tests.standin import standing_in
from tests.support import exchange, prose, user


def waiting(proxy, provider, session, pid=None, lines=8000, **headers):
    agent = Agent(launched(proxy, provider.url, pid=pid or os.getpid()), provider, session, stream=True)
    agent.messages, agent.headers = [user(session)], agent.headers | headers
    provider.replies.append(prose("a costly answer", lines))
    agent.send(*exchange(prose(0, lines)))
    return agent


def later(proxy, provider, seconds):
    """The proxy reads the clock from a request, so another session sends one."""
    provider.now += seconds
    Agent(proxy.url, provider, "clock").send()


def pings(provider):
    return [each for each in provider.log if each.usage and each.request.params["max_tokens"] == 0]


def test_two_pings_bridge_a_pause_and_only_where_they_may_and_would_pay(home):
    with standing_in() as provider, proxying(home, provider.url, keep_alive={"enabled": True}) as proxy:
        with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as client:
            waiting(proxy, provider, "exited", pid=client.pid)
            client.communicate(b"\n")
        waiting(proxy, provider, "small", lines=50)
        waiting(proxy, provider, "login", **{"x-api-key": "", "authorization": "Bearer sk-ant-oat01-x"})
        waiting(proxy, provider, "unknown", **{"x-api-key": "", "authorization": "Bearer opaque"})
        agent = waiting(proxy, provider, "s1", **{"x-api-key": "", "authorization": f"Bearer {KEY}"})
        cached = provider.log[-1].usage.cached
        for count in (1, 2):
            later(proxy, provider, 275)
            eventually(lambda count=count: len(recorded(proxy).turns) == 1 + count)
        later(proxy, provider, 280)
        time.sleep(1.5)  # a third ping would leave within the proxy's one-second tick
        agent.send(*exchange("ok"))
        session = recorded(proxy)
    assert [each.headers["x-claude-code-session-id"] for each in pings(provider)] == ["s1", "s1"]
    assert provider.log[-1].usage.cache_read == cached
    billed = sum(PriceBook().cost(each.request.model, each.usage) for each in pings(provider))
    assert Ledger(PriceBook(), session.turns).totals.overall.overhead == billed
    assert Charges(home, "s1", budget="pings").totals().today == billed


@pytest.mark.parametrize("passed", [False, True])
def test_a_ping_has_a_1h_mark_only_where_the_probe_has_passed(home, passed):
    with standing_in() as provider, proxying(home, provider.url, keep_alive={"enabled": True}) as proxy:
        ProbeResults().save_with(home, provider.url, {LONG_PING: passed}, own="")
        waiting(proxy, provider, "s1")
        later(proxy, provider, 275)
        eventually(lambda: len(recorded(proxy).turns) == 2)
    assert [each.request.ttl for each in pings(provider)] == ["1h" if passed else "5m"]


def test_a_thread_that_has_spoken_again_is_not_pinged_for_its_earlier_turn(home):
    with standing_in() as provider, proxying(home, provider.url, keep_alive={"enabled": True}) as proxy:
        spoke = waiting(proxy, provider, "spoke")
        provider.replies.append(error(529, "busy"))
        spoke.send(*exchange("ok"))
        provider.now += 2
        waiting(proxy, provider, "s1")
        later(proxy, provider, 275)
        eventually(lambda: len(recorded(proxy).turns) == 2)
    assert [each.headers["x-claude-code-session-id"] for each in pings(provider)] == ["s1"]


def test_no_ping_passes_the_daily_cap(home):
    settings = {"enabled": True, "daily_cap_usd": 0.001}
    with standing_in() as provider, proxying(home, provider.url, keep_alive=settings) as proxy:
        waiting(proxy, provider, "s1")
        later(proxy, provider, 275)
        assert "daily_cap_usd" in eventually(lambda: proxy.status().incidents)[0]
    assert not pings(provider)
