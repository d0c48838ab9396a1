import json
import subprocess
import sys
import time
from datetime import datetime

import pytest
from click.testing import CliRunner

from cgtui.cli import main
from cgtui.paths import claude_dir
from cgtui.store.launched import LaunchedSessions
from tests.history.scribe import call
from tests.live import configure, costing, live, read_limit


def status(*arguments):
    done = CliRunner().invoke(main, ["status", *arguments], catch_exceptions=False)
    return json.loads(done.stdout) if "--json" in arguments else done.output


def test_a_new_user_has_nothing_to_see():
    assert status("--json") == {"sessions": [], "limits": [], "budgets": []}
    assert status() == "No session is live.\n"


def test_those_that_need_the_user_come_first_with_the_limits_and_budgets(home):
    now = round(time.time())
    live("busy", 4, "busy", call("a"), **costing(1))
    live("ended", 5, "", **costing(0))
    live("stuck", 3, "waiting", call("b", command="rm\x1b[2J"), waiting_for="permission prompt", **costing(3))
    read_limit(home, now + 7200, (now - 60, 70), (now, 78))
    configure(home, "budget: {month_usd: 50}")
    found = status("--json")
    figures = ("id", "state", "spend_usd", "estimated_percent")
    assert [[each[name] for name in figures] for each in found["sessions"]] == [
        ["stuck", "permission", 3, {"5h": 6}],
        ["busy", "working", 1, {"5h": 2}],
    ]
    (limit,), (budget,) = found["limits"], found["budgets"]
    assert (limit["agent"], limit["window"], limit["used_percent"]) == ("claude", "5h", 78)
    assert datetime.fromisoformat(limit["resets_at"]).timestamp() == now + 7200
    assert datetime.fromisoformat(limit["full_at"]).timestamp() == pytest.approx(now + 990, abs=60)
    assert (budget["period"], budget["limit_usd"], budget["spend_usd"]) == ("month", 50, 4)
    assert all(words in status() for words in ("▲ permission", "Bash: rm␛[2J", "78%", "$4.00 of $50"))


def test_a_budget_must_be_a_positive_number(home):
    configure(home, "budget: {day_usd: -5}")
    assert "budget.day_usd" in status()


def test_the_status_line_keeps_each_new_figure_with_the_time_of_its_reply(home):
    def show(name, percent):
        limits = {"five_hour": {"used_percentage": percent, "resets_at": 2e9}, "seven_day": "odd"}
        path = str(claude_dir() / f"projects/shop/{name}.jsonl")
        given = json.dumps({"session_id": name, "transcript_path": path, "rate_limits": limits})
        subprocess.run([sys.executable, "-m", "cgtui", "statusline"], input=given.encode(), check=True)

    active, _ = live("active", 60, "idle"), live("idle", 3000, "idle")
    for name, percent in ("active", 40), ("active", 40), ("idle", 12):
        show(name, percent)
    assert LaunchedSessions(home).limits() == [(pytest.approx(active.at), "5h", 40, 2e9, "active")]
