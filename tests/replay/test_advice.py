from textwrap import dedent

import pytest
from msgspec import structs

from cgtui.analysis.ledger import Ledger
from cgtui.analysis.tools import ToolInventory, ToolUse
from cgtui.config.edit import save_settings
from cgtui.config.load import load_config
from cgtui.config.settings import Config
from cgtui.importers.corpus import Corpus
from cgtui.importers.load import SessionReader
from cgtui.levers.contract import UserProfile
from cgtui.paths import claude_dir
from cgtui.replay import suggestions
from cgtui.replay.advice import Adviser
from cgtui.replay.traffic import Traffic
from cgtui.replay.trial import Replayer
from cgtui.session.session import Turn
from tests.importers.recording import record
from tests.importers.scribe import START
from tests.replay.sessions import PRICES, UNBOUND, WRITE, WRITE_1H, Invoice, transcript
from tests.support import MODEL

INVENTORY = ToolInventory()
INVENTORY.tools.update(
    {
        "Edit": ToolUse(requests=9, cost=50),
        "NotebookEdit": ToolUse(requests=9, cost=10),
        "mcp__idle__a": ToolUse(requests=9, cost=40),
        "mcp__idle__b": ToolUse(requests=9, cost=30),
        "mcp__busy__a": ToolUse(requests=9, cost=20),
        "mcp__busy__b": ToolUse(requests=9, cost=20, calls=1),
        "mcp__deferred__a": ToolUse(),
    }
)
PROFILE = UserProfile(150_000, main_ttl="5m", subagent_ttl="1h", unused_tools=("NotebookEdit",))
LEVERS = [
    *suggestions.lever_suggestions(Config(), PROFILE),
    *suggestions.component_suggestions(binds_thinking=True),
]


def advised(home, folder, **options):
    advisory = Adviser(Corpus.at(home, [folder]), Config(), **options).advise()
    return advisory, {advice.lever.name: advice for advice in advisory.advice}


@pytest.mark.parametrize("lever", [*LEVERS, suggestions.together(LEVERS[::3])], ids=lambda lever: lever.name)
def test_a_levers_setting_is_what_was_priced_whether_pasted_or_saved(lever, tmp_path):
    bare, pasted, saved = Config(pipeline=()), tmp_path / "pasted.yaml", tmp_path / "saved.yaml"
    pasted.write_text(f"preset: 'off'\n{lever.how(bare)}")
    saved.write_text("preset: 'off'\n")
    assert load_config(pasted) == save_settings(saved, lever.changes(bare))
    assert load_config(pasted).policy() == lever.arm(bare).policy()
    assert lever.is_on(load_config(pasted))
    assert not lever.is_on(bare)


def test_a_setting_keeps_the_users_other_components_on():
    [sweeps] = [lever for lever in LEVERS if lever.name == "sweeps"]
    expected = """\
        switches: {failed_run: true, mask: true}
        sweep: {cold: true, break_even: true}"""
    assert sweeps.how(Config(pipeline=("toon",))) == dedent(expected)


def test_unused_tools_are_named_but_never_an_essential_or_a_server_in_use():
    assert suggestions.removable_tools(INVENTORY) == ["mcp__idle", "mcp__busy__a", "NotebookEdit"]


def test_levers_are_ranked_and_overlapping_ones_are_replayed_together(home, tmp_path):
    transcript(tmp_path, turns=60, by=6000)
    advisory, found = advised(home, tmp_path)
    saved = [advice.saving.money for advice in advisory.advice]
    assert saved == sorted(saved, reverse=True)
    assert list(found)[:2] == ["together", "compaction_window"]
    assert found["ttl_main_1h"].saving.money < 0
    assert "ttl_main_5m" not in found

    together, window, trim = (found[name].saving.money for name in ("together", "compaction_window", "trim"))
    assert window < together < window + trim
    trial = Replayer({"all": found["together"].lever.arm(Config())}, PRICES)
    [replayed] = Corpus.at(home, [tmp_path]).map(trial)
    assert replayed.saved("all") == together


def test_figures_are_for_the_model_that_the_user_ran_last(home, tmp_path):
    transcript(tmp_path, "old", turns=3, model=UNBOUND)
    transcript(tmp_path, "new", turns=3, at=START + 9000)
    transcript(tmp_path, "odd", turns=1, at=START + 9900, model="unknown-model")
    advisory, found = advised(home, tmp_path)
    old, new, _ = advisory.bill.sessions
    assert advisory.bill.model == MODEL
    assert old.baseline == new.baseline == new.recorded < old.recorded
    assert "sweeps_dropping_thinking" in found
    assert "sweeps_dropping_thinking" not in advised(home, tmp_path, as_model=UNBOUND)[1]


def test_the_other_lifetime_is_priced_against_the_one_in_use_now(home):
    record(home, "old", Invoice().turn(write=1000).session.turns[0])
    record(home, "new", Invoice(ttl="1h").turn(write=3000, after=9000).session.turns[0])
    advice = Adviser(Corpus.recorded(home), Config()).advise().advice
    lifetimes = {lever.name: saving.money for lever, saving, _ in advice if lever.name.startswith("ttl")}
    assert lifetimes == {"ttl_main_5m": 4000 * (WRITE_1H - WRITE)}


def test_a_long_history_is_read_whole_and_its_slow_levers_are_priced_on_a_sample(home, tmp_path):
    size = max(transcript(tmp_path, f"s{number}", turns=25).stat().st_size for number in range(4))
    (exact, whole), (advisory, sampled) = advised(home, tmp_path), advised(home, tmp_path, sample_bytes=size)
    assert (advisory.sampled_sessions, advisory.bill.baseline) == (1, exact.bill.baseline)
    assert sampled["compaction_window"] == whole["compaction_window"]
    for name in ("trim", "together"):
        assert (sampled[name].sampled, whole[name].sampled) == (True, False)
        assert sampled[name].saving.money == pytest.approx(whole[name].saving.money, rel=0.001)


def test_progress_rises_to_the_end(home, tmp_path):
    for name in "ab":
        transcript(tmp_path, name, turns=3)
    told = []
    Adviser(Corpus.at(home, [tmp_path]), Config()).advise(told.append)
    assert told == sorted(told)
    assert 0 < told[0] < told[-1] == pytest.approx(1)


def test_a_capture_and_the_transcript_of_one_session_are_merged_by_reply(home):
    folder = claude_dir() / "projects" / "shop"
    transcript(folder, "direct", turns=2, at=START - 999)
    *_, last = SessionReader(transcript(folder, "both", turns=61)).session.turns
    # The proxy has a clock of its own, and also sees the calls that a transcript leaves out.
    resumed = structs.replace(last.record, uid="captured", started=last.record.started + 0.2)
    title = structs.replace(resumed, uid="title", id="msg_title", started=resumed.started + 1)
    for each in (resumed, title):
        record(home, "both", Turn(each, last.request))
    corpus = Corpus.everything(home)
    direct, both = corpus.map(lambda session: session)
    assert (len(corpus), direct.source, both.source) == (2, "transcript", "recorded")
    uids = [turn.record.uid for turn in both.turns]
    assert uids == [*(f"msg_both_{number}" for number in range(60)), "captured", "title"]
    assert Traffic(both, PRICES).recorded == Ledger(PRICES, both.turns).totals.spend


def test_a_fork_s_copies_of_captured_replies_count_once(home):
    folder = claude_dir() / "projects" / "shop"
    original = transcript(folder, "original", turns=3)
    for turn in SessionReader(original).session.turns:
        record(home, "original", Turn(structs.replace(turn.record, seconds=0.5), turn.request))
    (folder / "the-fork.jsonl").write_bytes(original.read_bytes())
    assert list(Corpus.everything(home).map(lambda session: len(session.turns))) == [3, 0]


def test_workers_give_what_one_process_gives(home, tmp_path):
    for name in "ab":
        transcript(tmp_path, name, turns=3)
    corpus, trial = Corpus.at(home, [tmp_path]), Replayer({"default": Config()}, PRICES)
    assert list(corpus.map(trial, workers=2)) == list(corpus.map(trial, workers=1))
