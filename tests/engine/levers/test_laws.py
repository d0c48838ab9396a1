"""The simulator's two laws. One script is billed by the stand-in with a lever, and again without cgtui.

Only the first run is recorded. Simulated under its own config it must cost what it did, and with
everything off what the second run did. The lever's credit is the difference.
"""

import os
from contextlib import contextmanager

import httpx
import pytest
from msgspec.structs import replace

from cgtui.advice.what_if import Baseline, what_if
from cgtui.engine.levers import timing
from cgtui.ledger.bill_json import totals_json
from cgtui.ledger.compactions import CompactionBills
from cgtui.ledger.ledger import Ledger
from cgtui.model.client import IDLE_TOKENS, ClientSetup, LaunchInfo
from cgtui.model.money.prices import PriceBook
from cgtui.model.session.record import Decision
from cgtui.model.session.session import Turn
from cgtui.model.text import dollars
from cgtui.model.wire.threads import UNLOGGED, Thread, ThreadKind
from cgtui.paths import Home
from cgtui.report.pages import page_of
from tests.advice.sessions import READ, WRITE, Invoice, arm
from tests.engine.levers.client import LOW_WINDOW, ScriptedClient
from tests.proxying import Agent, eventually, launched, proxying, recorded
from tests.standin import standing_in
from tests.support import TOOLS, assistant, user

LUNCH = dict.fromkeys(range(2, 36, 2), 900) | {27: 5000}
CLEAR, PINGS = {"clear": {"enabled": True}}, {"keep_alive": {"enabled": True}}
AUTO_TTL = {"cache_ttl": {"main": "auto"}}
SETTINGS = AUTO_TTL | {"compaction_window": "67k", "remove_tools": ["Workflow"]}


@pytest.fixture(scope="module")
def provider():
    with standing_in() as provider:
        yield provider


@pytest.fixture(scope="module")
def proxy(provider, tmp_path_factory):
    home = Home.at(tmp_path_factory.mktemp("levers"))
    with proxying(home, provider.url, preset="off", **SETTINGS) as proxy:
        yield proxy


def through(proxy, provider, session, own_window=None, **client):
    levers = LaunchInfo(ClientSetup(window=own_window), ClientSetup(window=client.get("window", own_window)))
    return ScriptedClient(launched(proxy, provider.url, levers=levers), provider, session, **client)


def totals_of(proxy, session):
    return Ledger(PriceBook(), recorded(proxy, session).turns).totals


def assert_laws(proxy, without, client, settings, own=None):
    """`settings` are those that the client ran under, and `own` is the client's set-up without cgtui."""
    session, config = recorded(proxy, client.session), arm(**settings)
    with_text = any(lever.needs_text for lever in config.policy().levers)
    baseline = Baseline(config, PriceBook(), own=own or ClientSetup())
    bill = what_if(session, baseline, {"off": arm()}, with_text=with_text)
    totals = totals_of(proxy, client.session)
    assert totals.spend == bill.recorded == client.bill
    assert abs(without - client.bill) > 0.02 * without
    assert bill.baseline == pytest.approx(client.bill, rel=0.002)
    assert bill.total("off").cost == pytest.approx(without, rel=0.01)
    assert totals.total_net == pytest.approx(without - client.bill, rel=0.05)
    assert totals.total_net == pytest.approx(-bill.saving("off").money, rel=0.005)
    return {name for name, account in totals.levers.items() if account.net}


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
    steered = through(proxy, provider, session, **client).run(turns, pauses)
    settings = {"compaction_window": "67k"} if "window" in client else {}
    assert assert_laws(proxy, without, steered, settings | AUTO_TTL) == {name}


def test_the_exchange_that_the_client_keeps_out_of_a_summary_stays_in_the_shadow(proxy, provider):
    without = ScriptedClient(provider.url, provider, "kept").run(36).bill
    client = through(proxy, provider, "kept", window=LOW_WINDOW)
    client.kept = 2
    assert_laws(proxy, without, client.run(36), {"compaction_window": "67k"})


@pytest.mark.parametrize("summary", [50, 7000])
def test_a_summarising_call_that_only_the_clients_totals_show_is_billed_once(summary):
    asked = Decision(levers=timing.caused_by("compaction", 120_000, 967_000))
    invoice = Invoice().grow(2, by=100_000).turn(thread=Thread(kind=ThreadKind.COMPACTION), decision=asked)
    call = invoice.session.turns[-1]
    invoice.session.turns[-1] = Turn(replace(call.record, usage=None), call.request)
    invoice.restart().turn(write=25_000).turn(read=120_000, output=summary, thread=UNLOGGED)
    bill = what_if(invoice.session, Baseline.of(arm(compaction_window="120k")), {"off": arm()})
    without = 120_000 * WRITE + 140_000 * READ
    assert (bill.baseline, bill.total("off").cost) == (bill.recorded, pytest.approx(without))
    assert Ledger(PriceBook(), invoice.session.turns).totals.total_net == pytest.approx(
        without - bill.recorded
    )


def test_another_window_is_priced_as_the_stand_in_bills_it(proxy, provider):
    """A user who has followed the advice must not be told that a loss is a saving."""
    larger = ScriptedClient(provider.url, provider, "other", window=130_000, rereads=2).run(56).bill
    billed = through(proxy, provider, "other", window=LOW_WINDOW, rereads=2).run(56).bill
    present = Baseline.of(arm(compaction_window="67k"))
    bill = what_if(recorded(proxy, "other"), present, {"larger": arm(compaction_window="130k")})
    assert bill.saving("larger").money == pytest.approx(billed - larger, abs=0.03 * larger)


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
    client = through(proxy, provider, "both", window=LOW_WINDOW).run(36, LUNCH)
    assert_laws(proxy, without, client, AUTO_TTL | {"compaction_window": "67k"})
    report = totals_json(totals_of(proxy, "both"))
    assert all(report["levers"][name]["acted"] for name in ("compaction", "cache_ttl"))
    assert report["total_net_usd"] == pytest.approx((without - client.bill) / 1e12, rel=0.05)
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
        steered = through(proxy, provider, session, **client).run(turns, pauses)
    settings = CLEAR | ({"compaction_window": client["window"]} if "window" in client else {})
    assert assert_laws(proxy, without, steered, settings) == set(levers)


def test_a_fork_is_credited_for_the_set_that_it_takes_over(proxy, provider):
    def forked(client):
        client.run(15, {14: 5000})
        fork = ScriptedClient(client.url, provider, "fork", ttl="1h")
        fork.messages = client.messages
        fork.read("README.md")
        return fork

    without = forked(ScriptedClient(provider.url, provider, "trunk", ttl="1h")).bill
    with switched_on(proxy, "clear"):
        fork = forked(through(proxy, provider, "trunk", ttl="1h"))
    assert totals_of(proxy, "fork").levers["clear"].net == pytest.approx(without - fork.bill, rel=0.05)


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
    assert assert_laws(proxy, without, client, {"idle_compaction": "100k"}) == {"idle_compaction"}


def test_the_shadow_compacts_in_a_pause_where_the_client_would_have(proxy, provider):
    def billed(url, window=None):
        client = long_reader(url, provider, "lunch", ttl="1h", idle=IDLE_TOKENS, window=window).run(6)
        client.send(assistant("Done.")["content"])
        client.messages += [assistant("Done."), user([{"type": "text", "text": "Go on."}])]
        client.pause(9000)
        client.read("README.md")
        assert client.compactions == 1
        return client.bill

    without = billed(provider.url)
    steered = billed(
        launched(proxy, provider.url, levers=LaunchInfo(setup=ClientSetup(window=150_000))), 150_000
    )
    assert totals_of(proxy, "lunch").total_net == pytest.approx(without - steered, abs=0.1 * without)


def test_the_1h_cache_is_credited_with_the_idle_compaction_that_it_arms(home, provider):
    without = long_reader(provider.url, provider, "armed").run(7, {6: 9000}).bill
    levers = LaunchInfo(*(ClientSetup(idle_tokens=IDLE_TOKENS, main_ttl=ttl) for ttl in (None, "1h")))
    with proxying(home, provider.url, preset="off", cache_ttl={"main": "1h"}) as proxy:
        url = launched(proxy, provider.url, levers=levers)
        client = long_reader(url, provider, "armed", ttl="1h", idle=IDLE_TOKENS).run(7, {6: 9000})
        assert client.compactions == 1
        assert assert_laws(proxy, without, client, {"cache_ttl": {"main": "1h"}}) == {"cache_ttl"}


def test_removed_tools_are_credited_at_the_size_at_which_they_were_last_seen(proxy, provider):
    unused = [{**TOOLS[0], "name": name} for name in ("Workflow", "mcp__wiki__read", "mcp__wiki__write")]
    without = through(proxy, provider, "all tools", ttl="1h", tools=TOOLS + unused).run(5, {3: 5000}).bill
    setup = ClientSetup(denied_tools=("Workflow", "mcp__wiki", "NeverSeen"))
    url = launched(proxy, provider.url, levers=LaunchInfo(setup=setup))
    client = ScriptedClient(url, provider, "few tools", ttl="1h").run(5, {3: 5000})
    assert assert_laws(proxy, without, client, {"remove_tools": list(setup.denied_tools)}) == {"remove_tools"}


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
    assert assert_laws(proxy, without, client, PINGS | (CLEAR if levers else {})) == set(levers)


def test_a_compaction_has_its_own_bill(proxy, provider):
    without = ScriptedClient(provider.url, provider, "billed").run(19).bill
    client = through(proxy, provider, "billed", window=LOW_WINDOW, rereads=2).run(12)
    session = recorded(proxy, "billed")
    bills, ledger = CompactionBills(session, PriceBook()), Ledger(PriceBook(), session.turns)
    [call] = (each for each in ledger.entries if each.turn.record.thread.kind == "compaction")
    bill = bills.before(ledger.entries[call.position + 1])
    assert (bill.call, bill.files, bill.paid_at) == (call.spend, ["src/file8.py", "src/file9.py"], None)
    assert bill.price > -bill.net > 0
    page = repr(page_of(session, arm(), "").conversation)
    assert all(
        each in page for each in (f"cost {dollars(bill.price)}", "src/file8.py, src/file9.py", "not paid")
    )

    client.window = None
    for number in range(12, 19):
        client.pause(10)
        client.read(f"src/file{number}.py")
    session.turns += recorded(proxy, "billed").turns[len(session.turns) :]
    assert bills.before(ledger.entries[call.position + 1]).net == pytest.approx(
        without - client.bill, abs=0.01 * without
    )
