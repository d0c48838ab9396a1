import asyncio
import json
import re

import pytest
from click.testing import CliRunner

from cgtui.cli import main
from cgtui.engine.components.extract import Extract
from cgtui.engine.policy import Policy
from cgtui.store.recorder import Recorder, SessionHeader
from tests.history.scribe import Scribe
from tests.ledger.turns import growing, played
from tests.support import body, exchange, noisy_log, user
from tests.ui.pilot import HOSTILE


def report(*arguments):
    result = CliRunner().invoke(main, ["report", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.output


@pytest.fixture
def capture(tmp_path):
    """A cold start, a hit with a 1h write, a turn on an unknown model, and a line that is cut short."""
    opening = [user("Fix the build.")]
    longer = [*opening, *exchange(noisy_log(), f"make {HOSTILE}")]
    long_write = {"cache_creation_input_tokens": 5000, "cache_creation": {"ephemeral_1h_input_tokens": 5000}}
    turns = [
        (body(opening), {"cache_creation_input_tokens": 2000, "output_tokens": 100}),
        (body(longer, ttl="1h"), {"cache_read_input_tokens": 2000, **long_write}),
        (body(opening, model=f"odd {HOSTILE}", ttl=None), {"input_tokens": 7}),
    ]
    lines = [
        json.dumps({"ts": 1.8e9 + at, "request": sent, "usage": usage})
        for at, (sent, usage) in enumerate(turns)
    ]
    path = tmp_path / "capture.jsonl"
    path.write_text("\n".join([lines[0], '{"ts": 1, "requ', *lines[1:], ""]))
    return path


def test_a_file_is_billed_from_its_usage_and_saved_nothing(capture):
    found = report(capture, "--json")
    assert (found["requests"], found["skipped_lines"]) == (3, 1)
    assert found["unpriced_models"] == [f"odd {HOSTILE}"]
    tokens = {"input": 7, "cache_read": 2000, "cache_write_5m": 2000, "cache_write_1h": 5000, "output": 100}
    assert found["usage"] == tokens
    assert found["spend_usd"] == 0.0524
    turns = [(turn["cache"], turn["spend_usd"]) for turn in found["turns"]]
    assert turns == [("cold_start", 0.012), ("hit", 0.0404), ("uncached", None)]
    assert [found[name] for name in ("saved_usd", "llm_cost_usd", "overhead_usd", "net_usd")] == [0] * 4


def test_observing_a_file_shows_apart_what_would_have_been_saved(capture):
    found = report(capture, "--observe", "--json")
    extract = found["components"]["extract"]
    assert (found["saved_usd"], extract["acted"], extract["would_act"]) == (0, 0, 1)
    assert found["would_save_usd"] > 0
    assert re.search(
        r"Component +Would save +First +Replay\nextract +\$0\.0", report(capture, "--observe", "--more")
    )


def test_the_tables_name_what_is_unpriced_and_print_no_escape(capture):
    shown = report(capture, "--more")
    assert all(text in shown for text in ("$0.052", "Unpriced, so left out: odd [/markup]", "Bash make"))
    assert "\x1b" not in shown


def test_the_first_skipped_line_is_named_with_its_fault(capture):
    assert "skipped 1 unreadable line; the first is capture.jsonl:2: it is not JSON" in report(capture)


def test_a_transcripts_miss_takes_the_reason_that_the_provider_gave(tmp_path):
    log = Scribe()
    for name in ("m1", "m2"):
        log.user("Go on.")
        log.reply(name, usage={"cache_creation_input_tokens": 30_000})
    log.rows[-1]["message"]["diagnostics"] = {"cache_miss_reason": {"type": "tools_changed"}}
    (miss,) = report(log.save(tmp_path / "s1.jsonl"), "--json")["misses"]
    assert (miss["turn"], miss["cause"], miss["by"], miss["extra_usd"]) == (2, "tools", "client", 0.144)


def test_prices_come_from_the_config(capture, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("prices:\n  claude-opus-5-6: {input: 2, output: 10}\n")
    assert report(capture, "--config", config, "--json")["spend_usd"] == 0.0262


async def test_with_no_path_it_reports_what_was_recorded(home):
    assert "nothing is recorded yet" in report()
    assert report("--json")["turns"] == []
    recorder = Recorder(home)
    for name in ("one", "two"):
        for turn in (await played(Policy((Extract(),)), growing([noisy_log(name), "ok"]))).turns:
            recorder.record(SessionHeader(name), turn)
    found = await asyncio.to_thread(report, "--json")
    extract, value = found["components"]["extract"], found["valuation"]
    assert (found["sessions"], extract["acted"], extract["gates"]["cached_prefix"]) == (2, 2, 2)
    assert [turn["outcome"] for turn in found["turns"]] == ["no_tool_results", "reduced", "replayed"] * 2
    assert found["net_usd"] == extract["net_usd"] == value["billed_tier_usd"] > 0
    assert sum(found["saved_by_tier_usd"].values()) == pytest.approx(found["saved_usd"])
    assert value["whole_bill_usd"] == pytest.approx(found["saved_usd"], rel=0.01)


def test_the_total_comes_last_and_a_long_ranking_is_cut(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    messages = [user("Fix the build.")]
    for number in range(12):
        messages += exchange("output " * 50, f"program{number} {'long ' * 40}")
    line = {"ts": 0, "request": body(messages), "usage": {"input_tokens": 10**6}}
    (tmp_path / "x.jsonl").write_text(json.dumps(line))
    shown = report(tmp_path / "x.jsonl", "--more")
    assert "and 2 more, which --json lists" in shown
    assert shown.strip().split("\n\n")[-1].startswith("The bill\nspent  $4.00  1 request in 1 session")
    assert max(map(len, shown.splitlines())) <= 80


async def test_what_was_saved_on_an_unpriced_model_is_unpriced_not_nothing(home):
    script = [(at, messages, {"model": "other"}) for at, messages in growing([noisy_log()])]
    for turn in (await played(Policy((Extract(),)), script)).turns:
        Recorder(home).record(SessionHeader("one"), turn)
    shown = await asyncio.to_thread(report)
    assert re.findall(r"^(\w+) +unpriced", shown.split("The bill")[-1], re.MULTILINE) == ["spent", "saved"]
