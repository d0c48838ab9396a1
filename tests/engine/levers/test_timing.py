"""When a compaction that the client offers is held back."""

import pytest

from cgtui.engine.levers.compaction import Compaction
from cgtui.engine.levers.contract import LaunchOptions, Situation, UserProfile
from cgtui.engine.levers.runner import set_up
from cgtui.engine.levers.timing import answer, credit
from cgtui.model.client import ClientSetup, LaunchInfo
from cgtui.model.money.rates import DOLLAR
from cgtui.model.session.levers import ThreadState
from cgtui.model.wire.usage import Usage
from tests.support import RATES

TIMED = ClientSetup(window=67_000, asks_first=True, idle_tokens=100_000)


def situation(context, idle=5, own=None, **state):
    state = ThreadState(
        **{"turns": 50, "at": 0, "ttl": "1h", "usage": Usage(context), "fixed": 25_000} | state
    )
    return Situation(
        state=state, now=idle, rates=RATES, context=context, launch=LaunchInfo(own or ClientSetup(), TIMED)
    )


def goes_ahead(window, situation, limit=1_000_000, results=1):
    levers = [Compaction(compaction_window=window)] if window else []
    return answer(levers, situation, limit=limit, results=results).go_ahead


def test_it_is_held_back_until_the_window():
    assert [goes_ahead("200k", situation(context)) for context in (199_999, 200_000)] == [False, True]


@pytest.mark.parametrize(
    ("context", "limit", "results"), [(780_000, 1_000_000, 1), (145_000, 200_000, 0), (70_000, 200_000, 4)]
)
def test_it_is_never_held_back_where_the_request_might_not_fit(context, limit, results):
    assert goes_ahead("967k", situation(context), limit, results)


def test_it_is_never_held_back_for_a_thread_of_unknown_size():
    assert goes_ahead("967k", situation(0, turns=0))


def test_an_idle_compaction_goes_ahead_but_a_late_return_is_not_one():
    assert [goes_ahead("300k", situation(120_000, idle)) for idle in (600, 3240, 7200)] == [
        False,
        True,
        False,
    ]


def test_a_return_after_54_minutes_on_the_5m_cache_is_no_idle_compaction():
    assert not goes_ahead("300k", situation(120_000, 3240, ttl="5m"))


@pytest.mark.parametrize("state", [{}, {"held_out": True}], ids=["off", "held out"])
def test_with_no_lever_timing_it_the_client_compacts_where_it_would_have(state):
    own, window = ClientSetup(window=300_000), "100k" if state else None
    assert [goes_ahead(window, situation(size, own=own, **state)) for size in (299_000, 300_000)] == [
        False,
        True,
    ]
    assert not goes_ahead(window, situation(500_000, **state))


def test_auto_waits_longer_in_mid_task_than_at_a_new_prompt():
    cost = (
        150_000 * RATES.cache_read + 6000 * RATES.output + 23_000 * (RATES.cache_write_1h - RATES.cache_read)
    )

    def due(times, stop_reason, spent=20 * DOLLAR):
        paid = round(times * cost)
        return goes_ahead(
            "auto", situation(150_000, carrying_cost=paid, stop_reason=stop_reason, spent=spent)
        )

    assert [due(times, "end_turn") for times in (1.4, 1.6)] == [False, True]
    assert [due(times, "tool_use") for times in (1.9, 2.1)] == [False, True]
    assert not due(2.1, "end_turn", spent=2 * DOLLAR)


def test_a_thread_with_a_large_fixed_prompt_is_not_compacted_for_nothing():
    assert not goes_ahead("100k", situation(120_000, fixed=90_000))
    assert not goes_ahead("100k", situation(120_000, restarted=110_000))


def test_without_hooks_the_client_gets_a_plain_window():
    options = LaunchOptions(hooks=False, profile=lambda: UserProfile(window=175_000))
    windows = [
        set_up([Compaction(compaction_window=each)], ClientSetup(), options) for each in ("auto", "300k")
    ]
    assert windows == [ClientSetup(window=175_000), ClientSetup(window=300_000)]


@pytest.mark.parametrize(
    ("context", "idle", "levers"),
    [
        (150_000, 5, ["compaction"]),
        (150_000, 3240, ["idle_compaction"]),
        (250_000, 3240, []),
        (970_000, 5, []),
    ],
)
def test_a_compaction_is_credited_only_if_the_client_would_not_have_made_it(context, idle, levers):
    assert [each.lever for each in credit(situation(context, idle), limit=1_000_000)] == levers
