"""Codex's misses follow its own provider's rules, and advice offers it only its own window."""

import json

import pytest
from click.testing import CliRunner

from cgtui.advice.one_session import lever_savings
from cgtui.cli import main
from cgtui.engine.config.settings import Config
from cgtui.history.export import read_export, write_export
from cgtui.history.reader import read_session
from cgtui.ledger.labels import CacheLabel
from cgtui.ledger.ledger import Ledger
from cgtui.ledger.misses import Diagnosis
from cgtui.model.client import CompactionSizes
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import DOLLAR
from cgtui.paths import claude_dir
from cgtui.report.remedies import remedy
from tests.history.scribe import chat
from tests.rollouts import Rollout

FIXED, GROWTH = 12_000, 1000


def run(*arguments):
    return json.loads(CliRunner().invoke(main, [*arguments, "--json"], catch_exceptions=False).stdout)


def long_session(model="gpt-6.3-astra", window=None):
    """The same work, by a client that compacts at `window` and then does what the simulator assumes."""
    rollout, sizes = Rollout(model=model).prompt("Port the parser"), CompactionSizes()

    def billed(context, cached):
        return {"cached": cached, "written": context - cached if model != "gpt-5.5" else 0}

    context, cached = FIXED, 0
    for _ in range(240):
        if window and context >= window:
            rollout.compact(context, output=sizes.summary, **billed(context, cached))
            context, cached = FIXED + sizes.carried, FIXED
            for _ in range(int(sizes.lookups)):
                rollout.run("cat lexer.rs", "…", context, cached=context, output=0)
        rollout.run("cargo test", "ok", context, **billed(context, cached))
        context, cached = context + GROWTH, context
    return rollout.save()


@pytest.mark.parametrize("model", ["gpt-6.3-astra", "gpt-5.5"])
def test_the_saving_of_a_window_is_what_a_client_with_that_window_is_billed_less(model):
    paid = run("usage", str(long_session(model)))["spend_usd"]
    (advice,) = run("advise")["advice"]
    window = int(advice["how"].rpartition("model_auto_compact_token_limit = ")[2])
    with_window = run("usage", str(long_session(model, window)))["spend_usd"]
    assert with_window < 0.9 * paid
    assert advice["saved_usd"] == pytest.approx(paid - with_window, rel=0.001)


def test_levers_are_priced_on_claude_codes_sessions_alone():
    chat("s1", "m1", "m2").save(claude_dir() / "projects/shop/s1.jsonl")
    alone = run("advise")
    path = long_session()
    both = run("advise")
    assert [each for each in both["advice"] if each["lever"] != "codex_window"] == alone["advice"]
    assert both["spend_usd"] == pytest.approx(run("usage")["spend_usd"])
    assert {arm["saved_share"] for arm in run("replay", str(path))["arms"]} == {0}


def test_a_sessions_verdict_has_the_same_saving_also_from_its_export(tmp_path):
    write_export(read_session(long_session()), tmp_path / "one.cgtui")
    (saving,) = lever_savings(read_export(tmp_path / "one.cgtui"), Config())
    assert run("advise", str(tmp_path / "one.cgtui"))["advice"] == run("advise")["advice"]
    assert saving.saved / DOLLAR == pytest.approx(run("advise")["advice"][0]["saved_usd"])


@pytest.mark.parametrize(
    ("minutes", "cached", "label", "advised"),
    [
        (10, 49_920, CacheLabel.HIT, None),
        (50, 49_920, CacheLabel.HIT, None),
        (10, 0, CacheLabel.PREFIX_CHANGE, "Nothing: the provider decides what it keeps."),
        (50, 0, CacheLabel.TTL_EXPIRY, "Run /compact before a long break, or /clear after it."),
    ],
)
def test_a_miss_is_put_down_to_a_pause_only_after_half_an_hour(minutes, cached, label, advised):
    rollout = Rollout(model="gpt-5.5").prompt("Hello").answer("Hello.", 50_000)
    session = read_session(
        rollout.prompt("Again", after=60 * minutes).answer("Hi.", 51_000, cached=cached).save()
    )
    ledger = Ledger(PriceBook(), session.turns)
    miss = Diagnosis(session, ledger).miss(ledger.entries[1])
    assert [entry.label for entry in ledger.entries] == [CacheLabel.COLD_START, label]
    assert (miss and remedy(miss)) == advised
    assert ledger.entries[1].miss_cost / DOLLAR == pytest.approx(0.05 * (5 - 0.5) if advised else 0)
