"""One script is billed by the stand-in with a lever and without. The ledger sees only the first bill."""

import os
from contextlib import contextmanager

import httpx
import pytest

from cgtui.ledger.bill_json import totals_json
from cgtui.ledger.ledger import Ledger
from cgtui.model.client import IDLE_TOKENS, ClientSetup, LaunchInfo
from cgtui.model.money.prices import PriceBook
from cgtui.paths import Home
from tests.engine.levers.client import LOW_WINDOW, ScriptedClient
from tests.proxying import Agent, eventually, launched, proxying, recorded
from tests.standin import standing_in
from tests.support import TOOLS

LUNCH = dict.fromkeys(range(2, 36, 2), 900) | {27: 5000}


@pytest.fixture(scope="module")
def provider():
    with standing_in() as provider:
        yield provider


@pytest.fixture(scope="module")
def proxy(provider, tmp_path_factory):
    home = Home.at(tmp_path_factory.mktemp("levers"))
    settings = {"cache_ttl": {"main": "auto"}, "compaction_window": "67k", "remove_tools": ["Workflow"]}
    with proxying(home, provider.url, preset="off", **settings) as proxy:
        yield proxy


def through(proxy, provider, session, own_window=None, **client):
    levers = LaunchInfo(ClientSetup(window=own_window), ClientSetup(window=client.get("window", own_window)))
    return ScriptedClient(launched(proxy, provider.url, levers=levers), provider, session, **client)


def totals_of(proxy, session):
    return Ledger(PriceBook(), recorded(proxy, session).turns).totals


@pytest.mark.parametrize(
    ("name", "turns", "pauses", "client"),
    [
        ("cache_ttl", 30, LUNCH, {}),
        ("compaction", 36, {}, {"window": LOW_WINDOW}),
        ("compaction", 30, LUNCH, {"window": LOW_WINDOW, "ttl": "1h"}),
        ("compaction", 36, {}, {"window": LOW_WINDOW, "rereads": 3}),
    ],
    ids=["pauses", "a window", "a window and pauses", "reading again"],
)
def test_a_levers_credit_is_the_difference_between_the_two_bills(
    proxy, provider, request, name, turns, pauses, client
):
    session = request.node.callspec.id
    without = (
        ScriptedClient(provider.url, provider, session, ttl=client.get("ttl", "5m")).run(turns, pauses).bill
    )
    billed = through(proxy, provider, session, **client).run(turns, pauses).bill
    totals = totals_of(proxy, session)
    assert totals.spend == billed
    assert abs(without - billed) > 0.02 * without
    assert totals.levers[name].net == totals.total_net == pytest.approx(without - billed, rel=0.05)


def test_the_wait_for_our_own_compaction_does_not_expire_the_shadows_cache(home, provider):
    class Slow(ScriptedClient):
        def compact(self):
            super().compact()
            self.wait(90)

    pauses, levers = dict.fromkeys(range(18), 240), LaunchInfo(setup=ClientSetup(window=LOW_WINDOW))
    without = ScriptedClient(provider.url, provider, "slow").run(18, pauses).bill
    with proxying(home, provider.url, preset="off", compaction_window="67k") as proxy:
        client = Slow(launched(proxy, provider.url, levers=levers), provider, "slow", window=LOW_WINDOW)
        assert client.run(18, pauses).compactions == 1
        assert totals_of(proxy, "slow").total_net == pytest.approx(without - client.bill, abs=0.01 * without)


def test_levers_that_overlap_add_up_to_the_whole_difference(proxy, provider):
    without = ScriptedClient(provider.url, provider, "both").run(36, LUNCH).bill
    billed = through(proxy, provider, "both", window=LOW_WINDOW).run(36, LUNCH).bill
    report = totals_json(totals_of(proxy, "both"))
    assert all(report["levers"][name]["acted"] for name in ("compaction", "cache_ttl"))
    assert report["total_net_usd"] == pytest.approx((without - billed) / 1e12, rel=0.05)
    assert report["net_usd"] == 0
    assert 'cg_lever_net_usd{lever="compaction"}' in httpx.get(f"{proxy.url}/metrics").text


def test_the_shadow_compacts_where_the_client_would_have_by_itself(proxy, provider):
    without = ScriptedClient(provider.url, provider, "own", window=140_000, rereads=2).run(44).bill
    billed = through(proxy, provider, "own", 140_000, window=LOW_WINDOW, rereads=2).run(44).bill
    # The size of a summary that was never written is an estimate, so the error is measured on the bill.
    assert totals_of(proxy, "own").total_net == pytest.approx(without - billed, abs=0.05 * without)


def test_a_compaction_just_before_the_end_is_a_loss(proxy, provider):
    client = through(proxy, provider, "late", window=LOW_WINDOW).run(14)
    assert client.compactions == 1
    assert totals_of(proxy, "late").levers["compaction"].net < 0


def test_a_compaction_that_the_user_asked_for_is_no_levers(proxy, provider):
    client = through(proxy, provider, "manual", window=LOW_WINDOW).run(6)
    client.compact("manual")
    client.read("README.md")
    account = totals_of(proxy, "manual").levers["compaction"]
    assert (account.acted, account.net) == (0, 0)


@contextmanager
def switched_on(proxy, *names):
    for name in names:
        proxy.steer("flip", {"name": name, "on": True})
    try:
        yield
    finally:
        for name in names:
            proxy.steer("flip", {"name": name, "on": False})


def assert_credited(proxy, without, client, *levers):
    totals = totals_of(proxy, client.session)
    assert abs(without - client.bill) > 0.02 * without
    assert totals.total_net == pytest.approx(without - client.bill, rel=0.05)
    assert {name for name, account in totals.levers.items() if account.net} == set(levers)


@pytest.mark.parametrize(
    ("levers", "client"),
    [
        (["clear"], {"ttl": "1h"}),
        (["clear"], {"ttl": "1h", "rereads": 1}),
        (["clear", "compaction"], {"ttl": "1h", "window": 100_000}),
    ],
    ids=["clearing", "reading a cleared file again", "clearing and then compacting"],
)
def test_clearing_is_credited_with_the_difference(proxy, provider, request, levers, client):
    session, turns, pauses = request.node.callspec.id, 23, {14: 5000, 17: 5000}
    without = ScriptedClient(provider.url, provider, session, ttl="1h").run(turns, pauses).bill
    with switched_on(proxy, "clear"):
        assert_credited(
            proxy, without, through(proxy, provider, session, **client).run(turns, pauses), *levers
        )


def test_a_fork_is_credited_for_the_set_that_it_takes_over(proxy, provider):
    def forked(client):
        client.run(15, {14: 5000})
        fork = ScriptedClient(client.url, provider, "fork", ttl="1h")
        fork.messages = client.messages
        fork.read("README.md")
        return fork

    without = forked(ScriptedClient(provider.url, provider, "trunk", ttl="1h")).bill
    with switched_on(proxy, "clear"):
        assert_credited(proxy, without, forked(through(proxy, provider, "trunk", ttl="1h")), "clear")


def long_reader(url, provider, session, **client):
    """It passes 100k with three files, and 200k with five."""
    reader = ScriptedClient(url, provider, session, **client)
    reader.lines = 2200
    return reader


@pytest.mark.parametrize("pause", [3400, 4000, 9000])
def test_an_idle_compaction_is_credited_with_the_difference(proxy, provider, pause):
    session, own = f"idle {pause}", ClientSetup(idle_tokens=IDLE_TOKENS)
    without = long_reader(provider.url, provider, session, ttl="1h").run(6, {4: pause}).bill
    url = launched(proxy, provider.url, levers=LaunchInfo(own, ClientSetup(idle_tokens=100_000)))
    client = long_reader(url, provider, session, ttl="1h", idle=100_000).run(6, {4: pause})
    assert_credited(proxy, without, client, "idle_compaction")


def test_the_1h_cache_is_credited_with_the_idle_compaction_that_it_arms(home, provider):
    without = long_reader(provider.url, provider, "armed").run(7, {6: 9000}).bill
    levers = LaunchInfo(*(ClientSetup(idle_tokens=IDLE_TOKENS, main_ttl=ttl) for ttl in (None, "1h")))
    with proxying(home, provider.url, preset="off", cache_ttl={"main": "1h"}) as proxy:
        url = launched(proxy, provider.url, levers=levers)
        client = long_reader(url, provider, "armed", ttl="1h", idle=IDLE_TOKENS).run(7, {6: 9000})
        assert client.compactions == 1
        assert_credited(proxy, without, client, "cache_ttl")


def test_removed_tools_are_credited_at_the_size_at_which_they_were_last_seen(proxy, provider):
    unused = [{**TOOLS[0], "name": name} for name in ("Workflow", "mcp__wiki__read", "mcp__wiki__write")]
    without = through(proxy, provider, "all tools", ttl="1h", tools=TOOLS + unused).run(5, {3: 5000}).bill
    setup = ClientSetup(denied_tools=("Workflow", "mcp__wiki", "NeverSeen"))
    url = launched(proxy, provider.url, levers=LaunchInfo(setup=setup))
    client = ScriptedClient(url, provider, "few tools", ttl="1h").run(5, {3: 5000})
    assert_credited(proxy, without, client, "remove_tools")


@pytest.mark.parametrize("levers", [[], ["clear"]], ids=["pings", "pings of a cleared prompt"])
def test_pings_are_credited_with_the_difference(proxy, provider, request, levers):
    def wait(seconds):
        if seconds == 5000:
            provider.now += 3575
            Agent(proxy.url, provider, "clock").send()  # the proxy reads the clock from a request
            provider.log.remove(next(each for each in provider.log if "clock" in each.headers.values()))
            eventually(lambda: recorded(proxy, session).turns[-1].record.thread.kind == "ping")
            seconds -= 3575
        provider.now += seconds

    session, pauses = request.node.callspec.id, {14: 9000, 15: 5000}
    without = ScriptedClient(provider.url, provider, session, ttl="1h").run(16, pauses).bill
    client = ScriptedClient(launched(proxy, provider.url, pid=os.getpid()), provider, session, ttl="1h")
    client.wait = wait
    with switched_on(proxy, "keep_alive", *levers):
        client.run(16, pauses)
    assert totals_of(proxy, session).components["keep_alive"].net > 0
    assert_credited(proxy, without, client, *levers)
