"""The status line: its words and its input."""

import json
import os
import subprocess
import sys
from contextlib import closing

import pytest

from cgtui.agents.claude.status_line import Figures, SharedFigures, StatusLine
from cgtui.engine.config.settings import Config
from cgtui.proxy.session_bill import SessionBill
from tests.history.scribe import Scribe

NOW = 1_800_000_000
STATUS = {
    "session_id": "s1",
    "cost": {"total_cost_usd": 6.123},
    "context_window": {
        "context_window_size": 1_000_000,
        "current_usage": {"input_tokens": 3, "cache_read_input_tokens": 161_000, "output_tokens": 9000},
    },
    "prompt_cache": {"expires_at": NOW + 230},
}


@pytest.fixture(autouse=True)
def plain(monkeypatch, tmp_path):
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.chdir(tmp_path)


def line(status, folder="", now=NOW):
    return str(StatusLine(json.dumps(status).encode(), str(folder), now))


def test_the_clients_status_is_enough():
    assert line(STATUS) == "ctx 161k of 1M · cache warm 4 min · $6.12"
    assert "cache cold in 1 min" in line(STATUS, now=NOW + 200)
    subscribed = STATUS | {"rate_limits": {"five_hour": {"used_percentage": 0}}}
    assert line(subscribed, now=NOW + 230).endswith("cache cold · $6.12 API-equivalent")


def test_the_server_adds_its_window_its_longer_cache_and_its_saving(tmp_path):
    shared = SharedFigures(str(tmp_path), "s1")
    money = {"spend": "$6.50", "saved": "saved $1.90 (23%)", "cold_turn": "$1.61"}
    shared.write(Figures(context=150_000, window=180_000, expires_at=NOW + 3000, **money))
    assert line(STATUS | {"session_id": "cleared"}, tmp_path) == line(STATUS)
    assert not shared.are_shown()
    assert line(STATUS, tmp_path) == "ctx 161k of 180k · cache warm 50 min · $6.50 · saved $1.90 (23%)"
    assert shared.are_shown()
    assert "cache cold, $1.61 to rewrite" in line(STATUS, tmp_path, NOW + 3000)
    next(tmp_path.rglob("*.json")).write_text('["$6')
    assert line(STATUS, tmp_path) == line(STATUS)


def test_an_older_client_leaves_the_rest_to_the_transcripts_tail(tmp_path):
    log = Scribe(at=NOW)
    log.user("x" * 2_000_000)
    long = {"cache_creation_input_tokens": 50_000, "cache_creation": {"ephemeral_1h_input_tokens": 50_000}}
    log.reply("m1", usage=long)
    log.at = NOW + 600
    log.reply("m2", usage={"cache_read_input_tokens": 52_000})
    log.reply("subagent", usage={"cache_creation_input_tokens": 9000}, isSidechain=True)
    path = tmp_path / "s1.jsonl"
    path.write_bytes(log.bytes() + b'{"message": {"usage": {"inp')
    assert line({"transcript_path": str(path)}, now=NOW + 650) == "ctx 52k · cache warm 59 min"


@pytest.mark.parametrize("section", ["cost", "context_window", "prompt_cache"])
@pytest.mark.parametrize(
    "odd", [None, "\x1b[2J", [1], {"current_usage": 7, "expires_at": "x", "total_cost_usd": "1"}]
)
def test_a_field_of_another_shape_costs_only_its_own_fact(section, odd):
    facts = line(STATUS | {section: odd}).split(" · ")
    assert len(facts) == 2
    assert set(facts) < set(line(STATUS).split(" · "))


def test_as_a_process_it_prints_no_error_and_imports_nothing_heavy(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    command = [sys.executable, "-X", "importtime", "-m", "cgtui", "statusline"]
    for given in (b"\xff[", json.dumps({"transcript_path": str(pipe)}).encode()):
        done = subprocess.run(command, input=given, capture_output=True, timeout=60)
        assert (done.returncode, done.stdout) == (0, b"\n")
        said = done.stderr.decode().splitlines()
        assert all(each.startswith("import time:") for each in said)
        assert {each.split()[-1] for each in said}.isdisjoint({"click", "platformdirs", "msgspec"})


def test_a_direct_launch_is_billed_from_its_transcript_as_that_grows(home, tmp_path):
    log, path = Scribe(), tmp_path / "s1.jsonl"
    log.user("Fix it")
    log.reply("m1", usage={"cache_creation_input_tokens": 200_000}, output=0)
    with closing(SessionBill(home, Config().price_book(), "s1", str(log.save(path)))) as bill:
        bill.catch_up()
        assert (bill.spend, bill.saved) == ("$1.00", "")
        log.at += 900
        log.user("Back again")
        log.reply("m2", usage={"cache_creation_input_tokens": 200_000}, output=0)
        log.save(path)
        bill.catch_up()
        assert bill.in_words() == "$2.00 for 2 turns, 1 cache miss cost $0.96. For more: cgtui open s1"
        assert bill.outlook.expires_at == pytest.approx(log.at + 300, abs=10)
