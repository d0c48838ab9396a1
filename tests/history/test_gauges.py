from datetime import datetime

import pytest

from cgtui.history import gauges
from cgtui.history.corpus import Corpus
from cgtui.history.spending import billed_sessions
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import DOLLAR
from cgtui.paths import claude_dir
from cgtui.report.alerts import new_alerts
from cgtui.report.status import forecast
from cgtui.store.launched import LaunchedSessions
from tests.history.scribe import Scribe
from tests.live import costing, read_limit

NOON = datetime(2026, 6, 10, 12).timestamp()
RESET = NOON + 5 * 3600


def minute(count):
    return NOON + 60 * count


def prompts(name, *bills):
    """A session with a prompt for each minute after noon and its dollars."""
    session = Scribe(name)
    for at, dollars in bills:
        session.at = minute(at)
        session.user(f"ask {at}")
        session.reply(f"{name}{at}", **costing(dollars))
    session.save(claude_dir() / f"projects/shop/{name}.jsonl")


def sessions(home):
    return list(billed_sessions(Corpus.everything(home), PriceBook()))


def windows(home, now, *points, resets_at=RESET):
    read_limit(home, resets_at, *((minute(at), percent) for at, percent in points))
    return gauges.limits(sessions(home), LaunchedSessions(home), minute(now))


def shares(gauge):
    return {(name[-7], prompt): round(points, 1) for (name, prompt), points in gauge.shares.items()}


def test_a_rise_is_shared_by_cost_and_what_came_before_is_elsewhere(home):
    prompts("a", (61, 3), (65, 2))
    prompts("b", (62, 1))
    (gauge,) = windows(home, 70, (60, 20), (63, 28), (66, 32))
    assert shares(gauge) == {("a", 1): 6, ("b", 1): 2, ("a", 2): 4}
    assert (gauge.used, gauge.elsewhere, gauges.points_per_dollar([gauge], "claude")) == (32, 20, 2)


def test_a_prompts_spend_includes_what_no_rise_covers(home):
    prompts("a", (59, 3), (61, 1), (68, 2))
    (gauge,) = windows(home, 70, (60, 20), (63, 28))
    assert (gauge.costs.total(), gauge.spend.total()) == (DOLLAR, 6 * DOLLAR)


def test_a_rise_over_a_quiet_hour_is_mostly_elsewhere(home):
    prompts("a", (1, 4), (62, 1))
    (gauge,) = windows(home, 70, (0.5, 0), (2, 8), (63, 48))
    assert (shares(gauge), gauge.elsewhere) == ({("a", 1): 8, ("a", 2): 3}, 37)


def test_spend_alone_makes_no_limit(home):
    prompts("a", (1, 400))
    assert windows(home, 70) == []


@pytest.mark.parametrize(
    ("points", "now", "said"),
    [
        ([(at, at / 2) for at in range(1, 101)], 100, "full at 15:19, resets 17:00"),
        ([(at, at / 4) for at in range(1, 101)], 100, "will last, resets 17:00"),
        ([(10, 60)], 100, "will last, resets 17:00, as of 90 min ago"),
        ([(100, 50)], 100, "full at 15:20, resets 17:00"),
        ([(200, 40), (202, 55)], 202, "full at 15:40, resets 17:00"),
        ([(1, 2)], 2, "resets 17:00"),
        ([(50, 90), (60, 100), (64, 100)], 65, "full since 13:00, resets 17:00"),
    ],
)
def test_the_forecast_goes_by_the_present_pace(home, points, now, said):
    (gauge,) = windows(home, now, *points)
    assert forecast(gauge, minute(now)).plain == said


def test_a_late_reading_is_dropped_and_a_reset_starts_a_window(home):
    assert [each.used for each in windows(home, 290, (280, 80), (281, 79))] == [80]
    assert gauges.current(windows(home, 305), minute(305)) == []
    found = windows(home, 320, (310, 3), resets_at=minute(610))
    assert [each.used for each in found] == [80, 3]
    assert gauges.current(windows(home, 320, (315, 80)), minute(320)) == found[1:]


def test_a_budget_counts_its_own_period_and_alerts_once_at_each_level(home):
    def alerts(now, *bills):
        prompts("a", (-24 * 60, 30), *bills)
        found = list(gauges.budgets(sessions(home), {"day": 10, "month": 100}, minute(now)))
        return [each.used for each in found], new_alerts(home, found, minute(now), "app")

    assert alerts(5, (1, 7)) == ([70, 37], [])
    assert alerts(5, (1, 7), (2, 1))[1] == [
        "You have used 80% of your day's budget: $8.00 of $10, full at 12:56."
    ]
    assert alerts(5, (1, 7), (2, 1), (3, 1))[1] == []
    assert alerts(5, (1, 7), (2, 1), (3, 1), (4, 2))[1][0].startswith("You have used 110%")
    assert alerts(5, (1, 7), (2, 1), (3, 1), (4, 2))[1] == []
    assert len(alerts(1500, (1, 7), (2, 1), (3, 1), (4, 2), (1450, 9))[1]) == 1


def test_a_budget_does_not_take_an_unpriced_model_as_free(home):
    session = Scribe("a", at=minute(1))
    session.user("ask")
    session.reply("a1", model="house-model")
    session.save(claude_dir() / "projects/shop/a.jsonl")
    (gauge,) = gauges.budgets(sessions(home), {"day": 10}, minute(5))
    assert forecast(gauge, minute(5)).plain == "$0.00 of $10, plus unpriced models"


def test_two_accounts_keep_their_own_windows_and_each_alerts_once(home):
    alerts = []
    for at in range(100, 106):
        found = windows(home, at, (at, at - 15), resets_at=RESET - 3600 * (at % 2))
        alerts += new_alerts(home, shown := gauges.current(found, minute(at)), minute(at), "app")
        assert [each.used for each in shown] == [at - 15]
    assert (len(found), len(alerts)) == (2, 2)


@pytest.mark.parametrize(
    ("at", "percent", "resets_at"),
    [(1, 50, 1e18), (1, 50, -5), (1, -1, RESET), (1, 1e9, RESET), (1e9, 5, None)],
)
def test_an_impossible_reading_is_left_out(home, at, percent, resets_at):
    assert windows(home, 5, (at, percent), resets_at=resets_at) == []
