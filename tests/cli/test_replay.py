import json
import time

import pytest
from click.testing import CliRunner

from cgtui.cli import advise, main
from cgtui.model.session.levers import Effect, LeverDecision
from cgtui.model.session.record import Decision
from cgtui.paths import bundled, claude_dir
from tests.advice.sessions import MODEL, UNBOUND, Invoice, played, script, transcript
from tests.history.recording import record
from tests.history.scribe import START, Scribe, call, result
from tests.support import body, exchange, noisy_log, user
from tests.ui.pilot import HOSTILE


def run(*arguments, status=0, typed=None):
    done = CliRunner().invoke(main, list(map(str, arguments)), typed, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return json.loads(done.stdout) if "--json" in arguments else done.output


@pytest.fixture
def folder(tmp_path):
    transcript(tmp_path / "history", "long", turns=150, by=2400)
    transcript(tmp_path / "history", "short", turns=3)
    return tmp_path / "history"


def test_each_preset_and_each_config_is_an_arm(folder, tmp_path):
    (tmp_path / "hour.yaml").write_text("pipeline: []\ncache_ttl: {main: 1h}")
    arguments = ("--preset", "off", "--preset", "max", "--config", tmp_path / "hour.yaml", "--json")
    found = run("replay", folder, *arguments)
    off, most, hour = found["arms"]
    assert [arm["name"] for arm in found["arms"]] == ["off", "max", "hour.yaml"]
    assert off["usd"] == found["baseline_usd"] == found["recorded_usd"]
    assert off["usd"] == run("report", folder, "--json")["spend_usd"]
    assert hour["saved_share"] < off["saved_share"] == 0 < most["saved_share"]
    assert most["saved_share"] == pytest.approx(1 - most["usd"] / off["usd"])
    assert most["usd"] == pytest.approx(sum(session["arms_usd"]["max"] for session in found["sessions"]))
    assert run("replay", folder, *arguments) == found


def test_two_configs_of_one_name_stay_apart(folder, tmp_path):
    for name, preset in (("a", "lossless"), ("b", "default")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "c.yaml").write_text(f"preset: {preset}")
    arms = run(
        "replay", folder, "--config", tmp_path / "a/c.yaml", "--config", tmp_path / "b/c.yaml", "--json"
    )
    assert [arm["saved_share"] > 0 for arm in arms["arms"]] == [False, True]


def test_the_table_compares_arms_by_component_by_session_and_in_total(folder):
    rows = {line.split("  ")[0]: line.split() for line in run("replay", folder).splitlines()}
    assert {"saved", "median session", "worst session", "extra compactions", "long", "short"} <= set(rows)
    assert rows["extract"][1].startswith("+$")


def test_lifting_the_floors_counts_the_turns_rescued(tmp_path):
    path = transcript(tmp_path, turns=3)
    (tmp_path / "high.yaml").write_text("components: {extract: {min_tokens: 90000}}")
    high, lifted = run("replay", path, "--config", tmp_path / "high.yaml", "--lift-floors", "--json")["arms"]
    assert (high["saved_share"], lifted["rescued"]) == (0, 1)
    assert lifted["saved_share"] > 0


def test_with_no_path_it_replays_what_was_recorded(home):
    for turn in played(script(turns=4), preset="default").turns:
        record(home, "s1", turn)
    found = run("replay", "--preset", "off", "--preset", "default", "--json")
    off, default = (arm["usd"] for arm in found["arms"])
    assert found["recorded_usd"] < found["baseline_usd"] == off
    assert default == pytest.approx(found["recorded_usd"], rel=0.05)


def test_it_reuses_recorded_replies_and_counts_those_that_are_missing(tmp_path):
    config = tmp_path / "llm.yaml"
    config.write_text(
        "pipeline: [extract_llm]\n"
        "components: {extract_llm: {fire_on: size, allow_on_caching_backend: true, per_output: true}}"
    )
    [recorded] = run(
        "replay", bundled("sample_sessions") / "rounding-bug.cgtui", "--config", config, "--json"
    )["arms"]
    [never_asked] = run("replay", transcript(tmp_path, turns=3), "--config", config, "--json")["arms"]
    assert recorded["components_usd"]["extract_llm"] != 0
    assert (never_asked["unanswered"], never_asked["saved_share"]) == (1, 0)


def llm_arm(tmp_path, session, settings):
    config = tmp_path / "llm.yaml"
    config.write_text(f"pipeline: [extract_llm]\ncomponents: {{extract_llm: {{{settings}}}}}")
    return run("replay", session, "--config", config, "--json")["arms"][0]


def test_the_economic_gate_goes_by_an_endpoint_s_own_prices(tmp_path):
    session = transcript(tmp_path, turns=3)
    model = "model: {source: openai, base_url: 'http://localhost:1', model: own, prices: %s}"
    cheap, dear = ("{input: 0.01, output: 0.01}", "{input: 900, output: 900}")
    assert [llm_arm(tmp_path, session, model % each)["unanswered"] for each in (cheap, dear)] == [1, 0]


def test_options_before_the_command_s_name_count_too(folder, tmp_path):
    (config := tmp_path / "dear.yaml").write_text(f"prices: {{{MODEL}: {{input: 400, output: 2000}}}}")
    for command in ("report", "advise", "replay"):
        after = run(command, folder, "--config", config, "--json")
        assert run("--config", config, command, folder, "--json") == after != run(command, folder, "--json")
    assert [arm["name"] for arm in run("--preset", "off", "replay", folder, "--json")["arms"]] == ["off"]


def test_advice_needs_no_argument_and_no_proxy():
    transcript(claude_dir() / "projects" / "shop", turns=60, by=6000)
    found = run("advise", "--json")
    best, text = found["advice"][0], run("advise", "--all")
    assert {"lever", "saved_usd", "saved_share", "how", "tradeoff"} <= set(best)
    assert best["saved_usd"] == pytest.approx(best["saved_share"] * found["spend_usd"])
    assert all(line in text for line in best["how"].splitlines())
    assert "loses" in next(line for line in text.splitlines() if line.startswith("1h cache for"))
    assert "◀" in text


def test_advice_says_what_was_paid_whatever_it_is_priced_for(tmp_path):
    transcript(tmp_path, "old", turns=3, model=UNBOUND, by=90_000)
    transcript(tmp_path, "new", turns=4, at=START + 9000)
    paid = run("report", tmp_path, "--json")["spend_usd"]
    assert f"--as-model {MODEL}` prices it all" in run("advise", tmp_path)
    repriced = run("advise", tmp_path, "--as-model", MODEL, "--json")
    assert repriced["baseline_usd"] < repriced["spend_usd"] == paid
    text = run("advise", tmp_path, "--as-model", MODEL)
    assert f"You paid ${paid:.2f} for 2 sessions" in text
    assert f"${repriced['baseline_usd']:.2f}" in text


def test_advice_says_which_sessions_gain(folder):
    row = next(line for line in run("advise", folder, "--all").splitlines() if line.startswith("Compact at"))
    assert "sessions over 370k" in row


def test_apply_shows_the_change_and_saves_it_only_when_told_to(folder, home, monkeypatch):
    home.create()
    home.config_file.write_text(own := "# Mine.\ntheme: nord  # at night\n")
    how = "compaction_window: auto"
    shown = run("advise", folder, "--apply", status=2)
    assert (f"+ {how}" in shown, "add --yes" in shown, "loses detail" in shown) == (True, True, True)
    monkeypatch.setattr(advise, "is_interactive", lambda: True)
    run("advise", folder, "--apply", typed="n\n")
    assert home.config_file.read_text() == own
    assert "Saved." in run("advise", folder, "--apply", typed="y\n")
    assert home.config_file.read_text() == f"{own}{how}\n"
    assert "stays as it is" in run("advise", folder, "--apply", "--yes")


def test_undo_takes_back_each_change_but_keeps_what_the_user_edited_since(folder, home):
    home.create()
    home.config_file.write_text(own := "# Mine.\ntheme: nord  # at night\n")
    run("advise", folder, "--apply", "--yes")
    first = home.config_file.read_text()
    run("advise", folder, "--apply", "--yes", "--lever", "keep_alive")
    run("advise", folder, "--undo", "--yes")
    assert home.config_file.read_text() == first != own
    assert run("advise", "--undo", "--json") == {"undone": "Compact when it pays"}
    assert home.config_file.read_text() == own
    assert "nothing to undo" in run("advise", "--undo", status=2)

    run("advise", folder, "--apply", "--yes")
    home.config_file.write_text(edited := first.replace("auto", "300k"))
    assert "`compaction_window` has been changed since" in run("advise", "--undo")
    assert home.config_file.read_text() == edited


def test_the_answer_fits_one_screen_and_outlives_the_transcripts(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    long = transcript(claude_dir() / "projects" / "shop", "long", turns=150, by=2400)
    transcript(long.parent, "short", turns=3)
    answer = run("advise")
    assert answer.startswith("Turn on “Compact when it pays”.")
    assert len(answer.splitlines()) < 24
    long.unlink()
    assert run("advise") == answer


def test_apply_takes_the_name_of_a_change(tmp_path):
    apply = ("advise", transcript(tmp_path, turns=3), "--apply", "--yes", "--lever")
    assert "did you mean `keep_alive`?" in run(*apply, "keepalive", status=2)
    assert "/effort low" in run(*apply, "effort", status=2)
    assert run(*apply, "keep_alive", "--json")["applied"] == "keep_alive"
    assert "on already" in run(*apply, "keep_alive")
    assert "go with --apply" in run("advise", "--yes", status=2)


def test_afterwards_advice_says_whether_it_worked(home):
    transcript(claude_dir() / "projects" / "shop", turns=8, pauses=(2, 4, 6))
    before = run("advise", "--apply", "--yes", "--lever", "ttl_main_1h", "--json")
    assert before["proof"] is None
    assert "It has acted on no session since" in run("advise")

    given = Decision(levers=(LeverDecision(lever="cache_ttl", effect=Effect(ttl="1h")),))
    since = Invoice(ttl="1h")
    since.now = time.time()
    since.turn(write=50_000, decision=given).turn(*exchange("ok"), read=50_000, after=900, decision=given)
    for turn in since.session.turns:
        record(home, "since", turn)
    proof = run("advise", "--json")["proof"]
    [applied] = (each for each in before["advice"] if each["lever"] == "ttl_main_1h")
    assert proof["predicted_share"] == pytest.approx(applied["saved_usd"] / before["spend_usd"])
    assert proof["credited_usd"] == run("report", "--json")["total_net_usd"] > 0
    assert proof["against_before"]["requests_per_prompt"] == {
        "without": 8,
        "with": 2,
        "interval": None,
        "verdict": "too few to tell",
    }
    assert "too few to tell" in run("advise", "--all")


def test_advice_names_unused_tools_and_warns_when_tool_search_is_off(tmp_path):
    tools = [{"name": name, "description": "Does a thing. " * 300} for name in ("Bash", "mcp__tickets__find")]
    line = {"request": body([user("hi")], tools=tools), "usage": {"cache_creation_input_tokens": 4000}}
    (tmp_path / "wire.jsonl").write_text(json.dumps(line | {"ts": 1_800_000_000}))
    text = run("advise", tmp_path, "--all")
    assert "remove_tools: [mcp__tickets]" in text
    assert "ENABLE_TOOL_SEARCH=true" in text
    assert "never" in next(line for line in text.splitlines() if line.startswith("mcp__tickets "))


@pytest.mark.parametrize(("command", "empty"), [("replay", "sessions"), ("advise", "advice")])
def test_a_new_user_is_told_what_is_missing(command, empty):
    assert "name a" in run(command)
    assert run(command, "--json")[empty] == []


@pytest.mark.parametrize("command", ["replay", "advise"])
def test_an_unpriced_model_is_named_and_cannot_be_asked_for(command, tmp_path):
    path = transcript(tmp_path, turns=2, model="mystery-1")
    assert "mystery-1: unpriced" in run(command, path)
    assert run(command, path, "--as-model", MODEL, "--json")["unpriced_models"] == []
    assert "no price is known for `opus`" in run(command, path, "--as-model", "opus", status=2)


def test_a_mistyped_preset_is_refused(folder):
    assert "did you mean `max`?" in run("replay", folder, "--preset", "maxx", status=2)


def test_recorded_text_stays_text(folder):
    scribe = Scribe(HOSTILE, cwd=HOSTILE)
    scribe.user("hi")
    scribe.reply("a", call("c", HOSTILE))
    scribe.user(result("c", noisy_log()))
    scribe.reply("b", model=HOSTILE)
    scribe.save(folder / "hostile.jsonl")
    assert "\x1b" not in run("replay", folder) + run("advise", folder)
