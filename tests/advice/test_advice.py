import shutil
from dataclasses import replace
from itertools import pairwise
from textwrap import dedent

import pytest
from msgspec import structs

from cgtui.advice import suggestions
from cgtui.advice.advice import SAMPLE_BYTES, Advice, Adviser
from cgtui.advice.comparison import Saving
from cgtui.advice.profile import Habits
from cgtui.advice.what_if import Baseline, what_if
from cgtui.engine.config.edit import save_settings
from cgtui.engine.config.load import config_from, load_config
from cgtui.engine.config.settings import Config
from cgtui.engine.levers.contract import UserProfile
from cgtui.history import loading
from cgtui.history.corpus import Corpus
from cgtui.history.reader import read_session
from cgtui.ledger.ledger import Ledger
from cgtui.ledger.tools import ToolInventory, ToolUse
from cgtui.ledger.traffic import Traffic
from cgtui.model.client import ClientSetup
from cgtui.model.session.levers import Effect, LeverDecision
from cgtui.model.session.record import Decision
from cgtui.model.session.session import Turn
from cgtui.model.session.tracing import trace_of
from cgtui.paths import claude_dir
from cgtui.store.filters import FilterLibrary
from tests.advice.sessions import PRICES, READ, UNBOUND, WRITE, WRITE_1H, Invoice, arm, transcript
from tests.history.recording import record
from tests.history.scribe import START
from tests.support import MODEL, exchange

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
    *suggestions.component_suggestions(binds_thinking=False),
    suggestions.component_suggestions(binds_thinking=True)[-1],
]
OFF = Config(pipeline=())


def advised(home, folder, config=None, sample_bytes=SAMPLE_BYTES, **options):
    adviser = Adviser(Corpus.at(home, [folder]), config or Config(), **options)
    advisory = adviser.with_text(adviser.with_other_settings(adviser.recommend()), sample_bytes=sample_bytes)
    return advisory, {advice.suggestion.name: advice for advice in advisory.advice}


def replayed(home, folder, config):
    """What `cgtui replay` gives for one config."""
    return what_if(Corpus.at(home, [folder]), Baseline.of(config, "api-key"), {}, with_text=True).baseline


@pytest.mark.parametrize("lever", [*LEVERS, suggestions.together(LEVERS[::3])], ids=lambda lever: lever.name)
def test_a_levers_setting_is_what_was_priced_whether_pasted_or_saved(lever, tmp_path):
    bare, pasted, saved = Config(pipeline=()), tmp_path / "pasted.yaml", tmp_path / "saved.yaml"
    pasted.write_text(f"preset: 'off'\n{lever.how(bare)}")
    assert load_config(pasted).policy() == lever.applied(bare).policy()
    assert lever.is_on(load_config(pasted))
    assert not lever.is_on(bare)
    assert lever.undone(load_config(pasted)).policy() == bare.policy()

    saved.write_text("preset: max\nclear: {keep_last: 3}\nswitches: {compaction: false, mask: false}")
    own = load_config(saved)
    assert save_settings(saved, lever.changes(own)).policy() == lever.applied(own).policy()


def test_a_setting_keeps_the_users_other_components_on():
    [sweeps] = [lever for lever in LEVERS if lever.name == "sweeps"]
    expected = """\
        switches: {failed_run: true, mask: true}
        sweep: {cold: true, break_even: true}"""
    assert sweeps.how(Config(pipeline=("toon",))) == dedent(expected)


def test_unused_tools_are_named_but_never_an_essential_or_a_server_in_use():
    assert suggestions.removable_tools(INVENTORY) == ["mcp__idle", "mcp__busy__a", "NotebookEdit"]


def test_levers_are_ranked_and_overlapping_ones_are_replayed_together(home, tmp_path):
    transcript(tmp_path, turns=60, by=4000, pauses=range(10, 60, 10), pause=400)
    advisory, found = advised(home, tmp_path, OFF)
    saved = [advice.saving.money for advice in advisory.advice]
    assert saved == sorted(saved, reverse=True)
    best = advisory.recommended
    assert best == found["together"]
    assert "ttl_main_5m" not in found
    assert [part.name for part in best.suggestion.parts] == ["compaction_auto", "keep_alive"]
    parts = [found[part.name].saving.money for part in best.suggestion.parts]
    assert max(parts) < best.saving.money < sum(parts)
    assert best.saving.money == advisory.bill.recorded - replayed(
        home, tmp_path, best.suggestion.applied(OFF)
    )


def test_a_change_is_recommended_only_if_it_also_wins_on_the_later_half(home, tmp_path):
    for name, (long, short) in {"early": (0, 10_000), "late": (99_000, 10_000)}.items():
        transcript(tmp_path / name, "long", turns=160, by=2000, at=START + long)
        for number in range(12):
            transcript(tmp_path / name, f"s{number}", turns=2, by=200_000, at=START + short + number, noisy=0)
    early, late = (Adviser(Corpus.at(home, [tmp_path / name]), OFF).recommend() for name in ("early", "late"))
    assert early.advice[0].saving.money == late.advice[0].saving.money > 0
    assert (early.recommended, late.recommended.suggestion.name) == (None, "compaction_auto")
    low, high = late.interval
    assert low < late.recommended.saving.money < high


def test_a_change_with_a_large_loss_in_one_session_is_never_recommended():
    lever, gaining = LEVERS[0], Saving(money=100, share=0.3, worst=-0.05, later=50)
    assert Advice(lever, gaining).is_worthwhile
    assert not Advice(lever, replace(gaining, worst=-0.2)).is_worthwhile


def test_misses_inside_the_lifetime_have_the_ledgers_price(home):
    invoice = Invoice().grow(3, by=10_000).turn(*exchange("ok"), write=41_000, miss_reason="tools_changed")
    invoice.turn(*exchange("ok"), read=5000, write=37_000).turn(*exchange("ok"), write=43_000, after=900)
    for turn in invoice.session.turns:
        record(home, "missing", turn)
    misses = Adviser(Corpus.recorded(home), OFF).recommend().spending.misses
    assert {cause: total.misses for cause, total in misses.items()} == {"tools": 1, "cannot_tell": 1}
    by_ledger = Ledger(PRICES, invoice.session.turns).totals.miss_cost["prefix_change"]
    assert sum(total.cost for total in misses.values()) == by_ledger == 76_000 * (WRITE - READ)


def test_a_riskier_change_is_ranked_but_never_chosen_for_the_user(home, tmp_path):
    transcript(tmp_path, turns=3)
    advisory, found = advised(home, tmp_path)
    assert advisory.advice[0] == found["fixed_prompt"]
    assert advisory.advice[0].saving.share > 0.05
    assert advisory.recommended is None


def test_the_baseline_is_the_config_as_it_is(home, tmp_path):
    transcript(tmp_path, turns=40, by=6000)
    bare, before = advised(home, tmp_path)
    present, after = advised(home, tmp_path, config_from({"compaction_window": "auto"}))
    gain = before["compaction_auto"].saving.money
    assert (present.bill.recorded, present.bill.baseline) == (bare.bill.recorded, bare.bill.baseline - gain)
    assert (after["compaction_auto"].saving.money, after["compaction_auto"].saves_now) == (0, gain)
    assert after["trim"].saves_now > 0
    assert present.predicted_share(after["compaction_auto"]) == pytest.approx(gain / bare.bill.recorded)


def test_the_baseline_has_the_window_that_the_user_set_in_the_client(home, tmp_path):
    transcript(tmp_path, turns=30, by=6000)
    own, plain = ClientSetup(window=100_000), replayed(home, tmp_path, OFF)
    expected = replayed(home, tmp_path, arm(compaction_window="100k"))
    assert advised(home, tmp_path, own=own)[0].bill.baseline == expected
    assert advised(home, tmp_path, own=own, as_client="api-key")[0].bill.baseline == plain != expected


def test_a_history_is_repriced_for_another_model_only_on_request(home, tmp_path):
    transcript(tmp_path, "old", turns=3, model=UNBOUND)
    transcript(tmp_path, "new", turns=4, at=START + 9000)
    transcript(tmp_path, "odd", turns=1, at=START + 9900, model="claude-haiku-4-5")
    advisory, found = advised(home, tmp_path)
    assert (advisory.bill.model, advisory.model) == (None, MODEL)
    assert advisory.bill.baseline == advisory.bill.recorded
    assert ("sweeps_dropping_thinking" in found, "sweeps" in found) == (True, False)
    repriced, found = advised(home, tmp_path, as_model=UNBOUND)
    assert repriced.bill.baseline > repriced.bill.recorded == advisory.bill.recorded
    assert ("sweeps_dropping_thinking" in found, "sweeps" in found) == (False, True)


def test_the_other_lifetime_is_priced_against_the_one_in_use_now(home):
    record(home, "old", Invoice().turn(write=1000).session.turns[0])
    record(home, "new", Invoice(ttl="1h").turn(write=3000, after=9000).session.turns[0])
    adviser = Adviser(Corpus.recorded(home), Config())
    advice = adviser.with_other_settings(adviser.recommend()).advice
    lifetimes = {
        each.suggestion.name: each.saving.money for each in advice if each.suggestion.lever == "cache_ttl"
    }
    assert lifetimes == {"ttl_main_5m": 4000 * (WRITE_1H - WRITE)}


def test_a_lifetime_that_a_lever_gave_is_not_taken_for_the_client_s_own():
    given = Decision(levers=(LeverDecision(lever="cache_ttl", effect=Effect(ttl="1h")),))
    for record_fields, own in (({}, "1h"), ({"decision": given}, "5m")):
        assert Habits.of(trace_of(Invoice(ttl="1h").turn(write=9, **record_fields).session)).main_ttls == [
            own
        ]


def test_levers_are_priced_on_every_session_and_components_on_a_sample(home, tmp_path):
    for number in range(3):
        transcript(tmp_path, f"s{number}", turns=9, at=START + number, noisy=9, pauses=(2, 4, 6, 8)[number:])
    exact, whole = advised(home, tmp_path, OFF)
    advisory, sampled = advised(home, tmp_path, OFF, sample_bytes=1)
    assert (advisory.sampled_sessions, advisory.bill.baseline) == (1, exact.bill.baseline)
    assert sampled["ttl_main_1h"] == whole["ttl_main_1h"]
    assert advisory.recommended == exact.recommended
    assert (sampled["trim"].sampled, whole["trim"].sampled) == (True, False)
    assert sampled["trim"].saving.money == pytest.approx(whole["trim"].saving.money, rel=0.2)


def test_a_session_keeps_its_lot_as_the_history_grows(home, tmp_path):
    drawn = []
    for number in range(12):
        transcript(tmp_path, f"s{number}", turns=1, at=START + number)
        drawn += [each.id for each in Corpus.at(home, [tmp_path]).sample(1).sessions]
    assert all(now in (before, f"s{at}") for at, (before, now) in enumerate(pairwise(drawn), 1))


def test_only_a_session_that_changed_is_read_again_and_the_answer_is_a_cold_read_s(
    home, tmp_path, monkeypatch
):
    read, real = [], loading.read_session
    monkeypatch.setattr("cgtui.history.index._FINE_TICK", 0)  # a file that was just written is never cached
    monkeypatch.setattr(
        loading, "read_session", lambda files, **how: read.append(files.path.stem) or real(files, **how)
    )

    def warm_and_cold(config, **options):
        read.clear()
        warm, sessions = advised(home, tmp_path / "h", config, **options)[0], set(read)
        shutil.rmtree(home.data_dir / "index")
        assert warm == advised(home, tmp_path / "h", config, **options)[0]
        return sessions

    transcript(tmp_path / "h", "still", turns=5, by=40_000)
    transcript(tmp_path / "h", "growing", turns=2, at=START + 999)
    advised(home, tmp_path / "h")
    assert warm_and_cold(config_from({"theme": "nord"})) == set()
    transcript(tmp_path / "h", "growing", turns=3, at=START + 999)
    assert warm_and_cold(Config()) == {"growing"}
    FilterLibrary(home).save("mine", "nothing*", "OUTPUT = INPUT")
    assert "still" in warm_and_cold(Config())
    settings = {}
    for change in (
        {"components": {"extract": {"min_tokens": 90_000}}},
        {"compaction_window": "100k"},
        {"prices": {MODEL: {"input": 1, "output": 2}}},
    ):
        settings |= change
        assert "still" in warm_and_cold(config_from(settings))
    assert "still" in warm_and_cold(config_from(settings), as_client="subscription")
    assert "still" in warm_and_cold(config_from(settings), as_client="subscription", as_model=UNBOUND)


def test_progress_rises_to_the_end(home, tmp_path):
    for name in "ab":
        transcript(tmp_path, name, turns=3)
    told = []
    Adviser(Corpus.at(home, [tmp_path]), Config()).recommend(told.append)
    assert told == sorted(told)
    assert 0 < told[0] < told[-1] == pytest.approx(1)


def test_a_capture_and_the_transcript_of_one_session_are_merged_by_reply(home):
    folder = claude_dir() / "projects" / "shop"
    transcript(folder, "direct", turns=2, at=START - 999)
    *_, last = read_session(transcript(folder, "both", turns=61)).turns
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
    assert Traffic.of(trace_of(both), PRICES).recorded == Ledger(PRICES, both.turns).totals.spend


def test_a_fork_s_copies_of_captured_replies_count_once(home):
    folder = claude_dir() / "projects" / "shop"
    original = transcript(folder, "original", turns=3)
    for turn in read_session(original).turns:
        record(home, "original", Turn(structs.replace(turn.record, seconds=0.5), turn.request))
    (folder / "the-fork.jsonl").write_bytes(original.read_bytes())
    assert list(Corpus.everything(home).map(lambda session: len(session.turns))) == [3, 0]
