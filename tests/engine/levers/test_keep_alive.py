"""When a ping is due. What pings cost and save over a session is in tests/advice/test_stake.py."""

import pytest

from cgtui.engine.levers.contract import Moment, Situation
from cgtui.engine.levers.keep_alive import KeepAlive
from cgtui.engine.levers.runner import advance, ask, combined
from cgtui.model.money.rates import Rates
from cgtui.model.wire.history import EMPTY
from cgtui.model.wire.request import Request
from cgtui.model.wire.threads import Thread, ThreadKind
from cgtui.model.wire.usage import Usage

RATES = Rates(5_000_000, 200_000, 6_250_000, 10_000_000, 25_000_000)
COSTLY = Usage(10, 10_000, 90_000, output=1_000_000)


def pings(ttl="5m", usage=COSTLY, rates=RATES, kind=ThreadKind.MAIN, stop_reason="end_turn", **params):
    """The pings of a pause that never ends."""
    mark = {"cache_control": {"type": "ephemeral", "ttl": ttl}} if ttl else {}
    request = Request("claude-opus-4-8", EMPTY, params=params | mark)
    situation = Situation(Thread(kind=kind), now=0, rates=rates, request=request, ttl=ttl)
    situation.state, sent = advance([], situation, [], usage, stop_reason), []
    while ping := combined(ask([KeepAlive()], Moment.PAUSE, situation)).ping:
        sent.append(ping)
        situation.state = situation.state.pinged(ping, situation.state.at + ping.after)
    return sent


def test_a_ping_is_due_shortly_before_expiry():
    assert [ping.after for ping in pings()] == [270] * 4
    assert pings("1h")[0].after == 3570


def test_fewer_pings_pay_where_a_read_costs_more():
    assert len(pings(rates=Rates(5_000_000, 500_000, 6_250_000, 10_000_000, 25_000_000))) == 2


def test_a_subagent_is_kept_alive_only_while_it_waits_for_a_tool():
    assert len(pings(kind=ThreadKind.SUBAGENT, stop_reason="tool_use")) == 12
    assert not pings(kind=ThreadKind.SUBAGENT)


@pytest.mark.parametrize(
    "case",
    [
        {"usage": Usage(cache_write_5m=100_000)},
        {"ttl": None},
        {"rates": None},
        {"kind": ThreadKind.SIDE},
        {"thinking": {"type": "enabled", "budget_tokens": 2000}},
        {"tool_choice": {"type": "any"}},
        {"output_config": {"format": {"type": "json_schema"}}},
    ],
)
def test_no_ping_is_sent_that_risks_too_much_or_would_be_refused(case):
    assert not pings(**case)


def test_a_ping_reads_all_that_its_request_left_in_the_cache():
    assert pings()[0].cost == 100_000 * 200_000 + 10 * 5_000_000


def test_a_ping_reads_one_prompt_of_a_turn_in_which_the_server_looped():
    searched_twice = Usage(30, 2100, 900, output=1_000_000, last_step_prompt=1000)
    assert pings(usage=searched_twice)[0].cost == 1000 * 200_000
