from dataclasses import replace

import pytest

from cgtui.engine.levers.contract import Moment, Situation
from cgtui.engine.levers.keep_alive import KeepAlive, ping_cost
from cgtui.engine.levers.runner import advance, ask, combined
from cgtui.model.money.rates import Rates
from cgtui.model.wire.history import EMPTY
from cgtui.model.wire.request import Request
from cgtui.model.wire.threads import Thread, ThreadKind
from cgtui.model.wire.usage import Usage

RATES = Rates(5_000_000, 500_000, 6_250_000, 10_000_000, 25_000_000)


def delay(
    ttl="1h", cached=100_000, rates=RATES, kind=ThreadKind.MAIN, stop_reason="end_turn", sent=0, **params
):
    mark = {"cache_control": {"type": "ephemeral", "ttl": ttl}} if ttl else {}
    request = Request("claude-opus-4-8", EMPTY, params=params | mark)
    situation = Situation(Thread(kind=kind), rates=rates, request=request, pings=sent)
    state = advance([], situation, [], Usage(cache_read=cached), stop_reason)
    return combined(ask([KeepAlive()], Moment.PAUSE, replace(situation, state=state))).ping_after


def test_a_ping_is_due_shortly_before_expiry_and_at_most_twice():
    assert [delay(sent=sent) for sent in range(3)] == [3570, 3570, None]


def test_a_second_ping_does_not_pay_where_a_rewrite_is_cheap():
    assert [delay("5m", sent=sent) for sent in range(2)] == [270, None]


def test_a_subagent_is_kept_alive_only_while_it_waits_for_a_tool():
    assert delay(kind=ThreadKind.SUBAGENT, stop_reason="tool_use") == 3570
    assert delay(kind=ThreadKind.SUBAGENT) is None


@pytest.mark.parametrize(
    "case",
    [
        {"cached": 1000},
        {"ttl": None},
        {"rates": None},
        {"kind": ThreadKind.SIDE},
        {"thinking": {"type": "enabled", "budget_tokens": 2000}},
        {"tool_choice": {"type": "any"}},
        {"output_config": {"format": {"type": "json_schema"}}},
    ],
)
def test_no_ping_is_sent_that_cannot_pay_or_would_be_refused(case):
    assert delay(**case) is None


def test_a_ping_reads_all_that_its_request_left_in_the_cache():
    assert ping_cost(Usage(10, 900, 100, output=500), RATES) == 1000 * 500_000 + 10 * 5_000_000


def test_a_ping_reads_one_prompt_of_a_turn_in_which_the_server_looped():
    searched_twice = Usage(30, 2900, 100, last_step_prompt=1000)
    state = advance([], Situation(request=Request("claude-opus-4-8", EMPTY)), [], searched_twice)
    assert ping_cost(state.usage, RATES) == 1000 * 500_000
