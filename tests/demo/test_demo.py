"""The demo through the real proxy, and the sample files that are made from its scripts."""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from contextlib import closing

import pytest
import zstandard
from click.testing import CliRunner

from cgtui.cli import main
from cgtui.demo.history import stage_history
from cgtui.demo.player import Player
from cgtui.demo.script import DEMO, Script
from cgtui.demo.stage import staged
from cgtui.engine.config.load import load_config
from cgtui.history.export import read_export
from cgtui.ledger.cache_review import CacheReview
from cgtui.ledger.ledger import Ledger
from cgtui.model.money.prices import PriceBook
from cgtui.model.session.record import Result
from cgtui.paths import bundled
from cgtui.proxy.flags import ProxyFlags
from cgtui.proxy.starter import RunningProxy
from cgtui.store.captures import Captures

SAMPLES = bundled("sample_sessions")


def assert_shows_everything(session):
    records = [turn.record for turn in session.turns]
    assert session.simulated
    assert all(record.succeeded for record in records)
    assert {record.thread.kind for record in records} == {"main", "subagent", "compaction"}
    steps = [step for record in records for trail in record.decision.trails for step in trail.steps]
    acted = {step.component for step in steps if step.result is Result.ACTED}
    assert acted >= {"cmdfilter", "toon", "searchfold", "extract", "extract_llm"}
    calls = [call for record in records for call in record.decision.calls if not call.retry]
    verdicts = [(call.reason, bool(call.run.repairs)) for call in calls]
    assert verdicts == [("", False), ("program_rejected", False), ("", True)]
    labels = Ledger(PriceBook({}), session.turns).totals.labels
    assert (bool(labels["ttl_expiry"]), labels["prefix_change"]) == (True, 0)


def test_the_demo_passes_through_the_real_proxy_and_leaves_none_running(tmp_path, home):
    player = Player(Script.load(*DEMO), started=1_800_000_000)
    with staged(player.provider, tmp_path, ProxyFlags()) as stage:
        player.plugin = stage.plugin(player.session)
        asyncio.run(player.play(stage.url))
        config = load_config()
    assert (config.port, config.upstream) == (0, stage.flags.upstream)
    assert (RunningProxy.running(stage.home), os.environ["CGTUI_HOME"]) == ([], str(home.data_dir))
    with closing(Captures(stage.home)) as captures:
        session = captures.load(player.session)
    assert_shows_everything(session)
    billed = [exchange.usage for exchange in player.provider.log if exchange.request.tools.blocks]
    assert [turn.record.usage for turn in session.turns] == billed
    totals = Ledger(PriceBook({}), session.turns).totals
    without = totals.total_net / totals.total_share
    assert 0.20 < totals.levers_net / without < 0.45, "as on real sessions"
    assert 0.01 < totals.overall.net / without < 0.03


def test_with_no_terminal_it_prints_the_report_and_keeps_nothing(tmp_path, home):
    dead = "http://127.0.0.1:9"
    environment = os.environ | {"TMPDIR": str(tmp_path), "HTTP_PROXY": dead, "HTTPS_PROXY": dead}
    command = [sys.executable, "-m", "cgtui", "demo"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert "37 requests in 1 session" in done.stdout
    assert "simulated" in done.stdout
    assert (list(tmp_path.iterdir()), list(home.data_dir.parent.iterdir())) == ([], [])


def test_it_refuses_another_upstream():
    result = CliRunner().invoke(main, ["demo", "--upstream", "http://127.0.0.1:9"])
    assert (result.exit_code, "takes no --upstream" in result.output) == (2, True)


def test_the_sample_of_the_demo_shows_everything():
    assert_shows_everything(read_export(SAMPLES / "rounding-bug.cgtui"))


def test_the_sample_of_misses_has_five_causes_and_a_refusal():
    session = read_export(SAMPLES / "cache-misses.cgtui")
    review = CacheReview.of(session, Ledger(PriceBook({}), session.turns), margin=60)
    causes = [miss.finding.cause for miss in review.misses]
    assert causes == ["settings", "idle_time", "system", "tools", "model"]
    assert [(each.finding.cause, each.finding.by) for each in review.refusals] == [("system", "client")]


def test_the_folder_reports_cleanly_and_as_simulated():
    result = CliRunner().invoke(main, ["report", str(SAMPLES), "--json"])
    report = json.loads(result.stdout)
    assert (report["sessions"], report["simulated_sessions"], report["skipped_lines"]) == (3, 3, 0)
    assert (report["failed_requests"], report["requests_without_usage"]) == (1, 0)
    assert (len(report["misses"]), result.stderr) == (10, "")


@pytest.mark.parametrize("name", ["rounding-bug.cgtui", "cache-misses.cgtui", "transcript.jsonl"])
def test_a_sample_names_only_made_up_places(name):
    with (zstandard.open if name.endswith(".cgtui") else open)(SAMPLES / name, "rb") as file:
        places = set(re.findall(rb"/(?:home|Users|root|tmp|usr|var|opt|work)/[\w-]+", file.read()))
    assert places - {b"/tmp/cgtui-demo"} == {b"/home/dev"}


def test_its_staged_history_has_sessions_that_wait_and_a_limit_that_will_not_last(home):
    stage_history(home, time.time())
    status = json.loads(CliRunner().invoke(main, ["status", "--json"]).stdout)
    assert [each["state"] for each in status["sessions"]] == ["permission", "done", "working"]
    five_hours, week = status["limits"]
    assert (five_hours["used_percent"], bool(five_hours["full_at"]), week["full_at"]) == (71, True, None)
    assert five_hours["elsewhere_percent"] == pytest.approx(4, abs=2)
