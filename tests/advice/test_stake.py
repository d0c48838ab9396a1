"""Pings, and the one stake that all of a thread's bets share."""

from random import Random

import pytest

from cgtui.engine.levers.keep_alive import LONG_PING
from tests.advice.sessions import READ, WRITE, WRITE_1H, Invoice, bill, cost
from tests.support import exchange, user

PINGS = {"keep_alive": {"enabled": True}}
BETS = {"compaction_window": "auto", "idle_compaction": "auto", "cache_ttl": {"main": "auto"}}


def paused(seconds, spent=20, **record):
    """A thread of 200k tokens that has cost a little over `spent` dollars, and then pauses."""
    invoice = Invoice().turn(write=200_000, output=spent * 50_000, **record)
    return invoice.turn(*exchange("ok"), write=201_000, after=seconds, **record).session


@pytest.mark.parametrize(
    ("seconds", "pings", "returning"),
    [
        (500, 1, 200_000 * READ + 1000 * WRITE),
        (1300, 4, 200_000 * READ + 1000 * WRITE),
        (1400, 4, 201_000 * WRITE),
    ],
)
def test_every_ping_is_charged_whether_or_not_it_saves_the_cache(seconds, pings, returning):
    arm = bill(paused(seconds), **PINGS)
    after_the_end = 4 * 201_000 * READ
    assert arm.costs[1] == pings * 200_000 * READ + returning + after_the_end


def test_an_open_tool_call_gets_more_pings():
    assert bill(paused(3500, spent=60, stop_reason="tool_use"), **PINGS).steps[-1].usage.cache_read == 200_000


@pytest.mark.parametrize("spent", [0, 2, 5, 9])
def test_pings_that_save_nothing_lose_at_most_two_percent(spent):
    session = paused(9000, spent)
    assert 0 <= bill(session, **PINGS).total - bill(session).total <= 0.0205 * bill(session).total


def test_pings_stop_at_the_daily_cap_and_never_use_a_subscription_or_observe_mode():
    assert bill(paused(900), keep_alive={"enabled": True, "daily_cap_usd": 0.05}).pings == 1
    assert bill(paused(900, subscription=True), **PINGS).pings == 0
    assert bill(paused(900), mode="observe", **PINGS).pings == 0


def test_one_ping_bridges_an_hour_only_where_the_probe_has_passed():
    assert bill(paused(3000), **PINGS).steps[-1].usage.cache_read == 0
    assert (
        bill(paused(3000), probed=[LONG_PING], **PINGS).costs[1]
        == 400_000 * READ + 1000 * WRITE + 4 * 201_000 * READ
    )


def test_pings_take_the_place_of_the_1h_cache():
    invoice = Invoice().turn(write=50_000, output=500_000)
    for _ in range(4):
        invoice.turn(user("Go on."), write=50_000, after=2000)
    assert bill(invoice.session, **BETS).steps[-1].sent.ttl == "1h"
    assert bill(invoice.session, **BETS, **PINGS).steps[-1].sent.ttl == "5m"


def test_the_turn_that_switches_to_the_1h_cache_adds_nothing_to_the_stake():
    invoice = Invoice().turn(write=50_000, output=500_000).turn(user("Go on."), write=51_000, after=2000)
    switched = bill(invoice.session, cache_ttl={"main": "auto"}).steps[-1]
    assert (switched.sent.ttl, switched.state.balance) == ("1h", -51_000 * (WRITE_1H - WRITE))


def test_a_large_fixed_prompt_does_not_stop_compaction():
    session = Invoice().grow(400, by=1500, start=69_000).session
    contexts = [each.usage.prompt for each in bill(session, compaction_window="auto").steps]
    assert max(contexts[200:]) < 250_000


@pytest.mark.parametrize("client", ["api-key", "subscription"])
@pytest.mark.parametrize("seed", range(4))
def test_a_session_loses_little_wherever_it_ends(client, seed):
    random, context = Random(seed), 40_000
    invoice = Invoice(ttl="1h").turn(write=context)
    for _ in range(150):
        pause, growth = random.choices([10, 600, 2000, 9000], [90, 5, 3, 2])[0], random.randrange(4000)
        read = context if pause < 3600 else 0
        invoice.turn(user("Go on."), read=read, write=context + growth - read, output=600, after=pause)
        context += growth
    session, shares = invoice.session, []
    while session.turns:
        shares.append(1 - cost(session, client, **BETS, **PINGS) / cost(session, client))
        del session.turns[-6:]
    assert min(shares) > -0.12
    assert max(shares) > 0.02
