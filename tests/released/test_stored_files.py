"""The files that the latest release wrote open whole.

`home.zip` is that release's home folder after the demo's session, with the session's export and a config
that it saved. The expected figures are those that it reported.
"""

import json
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from cgtui.cli import main
from cgtui.engine.config.load import load_config
from cgtui.engine.engine import Engine
from cgtui.history.export import read_export
from cgtui.store.captures import Captures
from cgtui.store.forms import StoredMemory
from cgtui.store.launched import LaunchedSessions

SESSION = "17f15114-e749-4d4f-9cb8-d76dfc8053a1"
REPORTED = {
    "requests": 37,
    "usage": {
        "input": 54,
        "cache_read": 2_044_835,
        "cache_write_5m": 734_078,
        "cache_write_1h": 12_453,
        "output": 3548,
    },
    "spend_usd": 4.250157,
    "saved_usd": 0.1838306,
    "llm_cost_usd": 0.0023269,
}


@pytest.fixture
def released(home):
    home.create()
    with zipfile.ZipFile(Path(__file__).with_name("home.zip")) as archive:
        archive.extractall(home.data_dir)
    return home


def stored_session(home):
    with closing(Captures(home)) as captures:
        return captures.load(SESSION)


@pytest.mark.parametrize("exported", [False, True])
def test_the_store_and_the_export_report_what_they_did(released, exported):
    paths = [str(released.data_dir / "session.cgtui")] if exported else []
    report = json.loads(CliRunner().invoke(main, ["report", *paths, "--json"]).stdout)
    assert {name: report[name] for name in REPORTED} == REPORTED
    assert {name: report["levers"][name]["acted"] for name in ("compaction", "cache_ttl")} == {
        "compaction": 1,
        "cache_ttl": 17,
    }


def test_the_store_and_the_export_hold_the_same_turns_with_their_programs(released):
    stored, exported = stored_session(released), read_export(released.data_dir / "session.cgtui")
    assert [(turn.request.history.id, turn.record.decision) for turn in stored.turns] == [
        (turn.request.history.id, turn.record.decision) for turn in exported.turns
    ]
    calls = [call for turn in stored.turns for call in turn.record.decision.calls]
    assert calls
    assert all(call.program and call.program_input.text for call in calls)


def test_each_stored_form_is_replayed_and_its_original_is_there(released):
    engine, changed = Engine(StoredMemory(released)), 0
    for turn in stored_session(released).turns:
        edits = engine.replay_only(turn.request).messages.values()
        replayed = {text for edit in edits for _, text in edit.forms}
        for form in (trail.form for trail in turn.record.decision.trails if trail.form.spliced):
            assert form.spliced in replayed
            assert (released.originals / f"{form.original}.txt").exists()
            changed += 1
    assert changed >= 7


def test_the_config_keeps_its_settings_and_flips(released):
    config = load_config(released.config_file)
    policy = config.policy()
    assert [each.name for each in policy.components] == (
        "dedup format cmdfilter extract_llm extract searchfold".split()
    )
    assert {"cachesplit", "clear", "compaction", "cache_ttl"} <= {each.name for each in policy.levers}
    assert (config.compaction_window, config.idle_compaction) == (275_000, 100_000)
    assert (config.cache_ttl.main, config.component("extract_llm").min_tokens) == ("auto", 3000)
    assert (config.status_line, config.exit_bill, config.upstream) == (
        False,
        False,
        "https://gateway.example",
    )


def test_a_launched_sessions_file_moves_into_the_log(released):
    [file] = (released.data_dir / "launched").iterdir()
    stored = json.loads(file.read_bytes())
    with closing(LaunchedSessions(released)) as log:
        moved = log.find(stored["id"])
    assert (moved.transcript, moved.since) == (stored["transcript"], stored["since"])
    assert (moved.launch.own.idle_tokens, moved.launch.setup.idle_tokens) == (200_000, 100_000)
    assert not file.parent.exists()
