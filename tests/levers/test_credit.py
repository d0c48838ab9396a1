"""One script is billed by the stand-in with a lever and without. The ledger sees only the first bill."""

import httpx
import pytest

from cgtui.analysis.ledger import Ledger
from cgtui.levers.client import ClientSetup, LaunchInfo
from cgtui.money.prices import PriceBook
from cgtui.paths import Home
from cgtui.report.bill_json import totals_json
from tests.levers.client import LOW_WINDOW, ScriptedClient
from tests.proxying import launched, proxying, recorded
from tests.standin import standing_in

LUNCH = dict.fromkeys(range(2, 36, 2), 900) | {27: 5000}


@pytest.fixture(scope="module")
def provider():
    with standing_in() as provider:
        yield provider


@pytest.fixture(scope="module")
def proxy(provider, tmp_path_factory):
    home = Home.at(tmp_path_factory.mktemp("levers"))
    with proxying(
        home, provider.url, preset="off", cache_ttl={"main": "auto"}, compaction_window="67k"
    ) as proxy:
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
