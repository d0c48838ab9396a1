"""Replay against bills worked out here, from the price list or by really sending the changed requests."""

import pytest
from msgspec.structs import replace

from cgtui.advice.one_session import flip_difference
from cgtui.advice.rewriter import OverClaim, check_claims
from cgtui.history.export import read_export
from cgtui.ledger.labels import CacheLabel
from cgtui.ledger.ledger import Ledger
from cgtui.ledger.shadow import whole_bill_saving
from cgtui.ledger.traffic import Traffic
from cgtui.model.money.rates import usd
from cgtui.model.session.record import Decision, TokenCount
from cgtui.model.session.session import Turn
from cgtui.model.session.tracing import trace_of
from cgtui.model.wire.threads import Thread, ThreadKind
from cgtui.model.wire.tokens import size_of
from cgtui.paths import bundled
from tests.advice.sessions import (
    OUTPUT,
    PRICES,
    READ,
    SWEEPS,
    UNBOUND,
    WRITE,
    WRITE_1H,
    Invoice,
    arm,
    bill,
    played,
    script,
    source_file,
)
from tests.support import MODEL, exchange, noisy_log

LOG = noisy_log()
MASK_ALL = {"pipeline": ["mask"], "components": {"mask": {"keep_last": 0}}}


def recorded(session):
    return sum(PRICES.cost(turn.record.model, turn.record.usage) for turn in session.turns)


def removed_from(original, trail):
    return size_of(original).modern - size_of(trail.form.text).modern


def with_a_log(model=MODEL):
    invoice = Invoice(model).turn(write=2000).turn(*exchange(LOG), read=2000, write=6000)
    return invoice.turn(*exchange("ok"), read=8000, write=100)


def test_a_trim_saves_one_write_and_then_a_read_each_turn():
    arm = bill(with_a_log().session, pipeline=["extract"])
    gone = removed_from(LOG, arm.decisions[1].trails[0])
    assert gone > 3000
    assert arm.costs == [
        2000 * WRITE,
        2000 * READ + (6000 - gone) * WRITE,
        (8000 - gone) * READ + 100 * WRITE,
    ]


def test_after_an_expiry_a_removed_token_is_worth_twelve_and_a_half_warm_ones():
    session = with_a_log(UNBOUND).turn(*exchange("ok"), write=8200, after=900).session
    _, first, warm, cold = flip_difference(session, arm(), "extract")
    assert cold == first == 12.5 * warm > 0


def test_a_real_miss_that_no_setting_explains_is_in_every_arm():
    session = with_a_log().turn(*exchange("ok"), write=8200).session
    assert bill(session, cache_ttl={"main": "1h"}).costs[-1] == 8200 * WRITE_1H
    assert bill(session, keep_alive={"enabled": True}).steps[-1].usage.cache_read == 0
    assert bill(session, pipeline=["extract"]).steps[-1].usage.cache_read == 0


def test_a_broken_prefix_is_billed_as_a_rewrite_and_can_be_a_loss():
    file = source_file(1, lines=1500)
    invoice = Invoice().turn(write=2000).turn(*exchange(file), read=2000, write=30_000)
    for number in range(12):
        invoice.turn(*exchange("ok"), read=32_000 + 50 * number, write=50)
    arm = bill(invoice.session, **MASK_ALL, sweep={"break_even": True})
    [at] = [at for at, decision in enumerate(arm.decisions) if decision.sweep and not decision.sweep.gate]
    swept, gone = arm.steps[at], removed_from(file, arm.decisions[at].sweep.trails[0])
    context = swept.step.usage.context - gone
    head = invoice.session.turns[at].request.head_size.modern
    assert arm.costs[at] == head * READ + (context - head) * WRITE > swept.step.cost
    assert arm.costs[at + 1] == context * READ + 50 * WRITE

    del invoice.session.turns[at + 1 :]
    assert bill(invoice.session, **MASK_ALL, sweep={"break_even": True}).total > recorded(invoice.session)


def test_a_longer_lifetime_turns_an_expiry_into_a_read():
    session = Invoice().turn(write=50_000).turn(*exchange("ok"), write=51_000, after=900).session
    costs = bill(session, cache_ttl={"main": "1h"}).costs
    assert costs == [50_000 * WRITE_1H, 50_000 * READ + 1000 * WRITE_1H]


def test_a_shorter_lifetime_turns_a_read_into_an_expiry():
    session = Invoice(ttl="1h").turn(write=50_000).turn(*exchange("ok"), read=50_000, write=1000, after=900)
    assert bill(session.session, cache_ttl={"main": "5m"}).costs == [50_000 * WRITE, 51_000 * WRITE]


def test_subagents_have_a_lifetime_of_their_own():
    session = Invoice().turn(write=50_000, thread=Thread("a1", ThreadKind.SUBAGENT, "main")).session
    assert bill(session, cache_ttl={"main": "1h"}).total == 50_000 * WRITE
    assert bill(session, cache_ttl={"subagent": "1h"}).total == 50_000 * WRITE_1H


def test_the_baseline_has_the_expiry_that_a_recorded_ping_prevented():
    invoice = Invoice().turn(write=200_000).turn(read=200_000, after=270, thread=Thread(kind=ThreadKind.PING))
    session = invoice.turn(*exchange("ok"), read=200_000, write=1000, after=200).session
    assert bill(session).total == 401_000 * WRITE
    assert Ledger(PRICES, session.turns).totals.total_net == 200_000 * (WRITE - 2 * READ)


def with_a_search(model=MODEL, write=6000, after=10):
    """The server ran the second turn's prompt three times, and billed the sum."""
    invoice = (
        Invoice(model)
        .turn(write=100_000)
        .turn(*exchange(LOG), read=318_000 - write, write=write, after=after)
    )
    looped = invoice.session.turns[1]
    usage = replace(looped.record.usage, last_step_prompt=106_000)
    invoice.session.turns[1] = Turn(replace(looped.record, usage=usage), looped.request)
    return invoice


def test_the_reads_of_a_server_s_loop_do_not_hide_an_expiry():
    _, expired = Ledger(PRICES, with_a_search(write=106_000, after=900).session.turns).entries
    assert (expired.label, expired.miss_cost) == (CacheLabel.TTL_EXPIRY, 100_000 * (WRITE - READ))


def test_a_trim_after_such_a_turn_saves_a_whole_read():
    session = with_a_search().turn(*exchange("ok"), read=106_000, write=100).session
    arm = bill(session, pipeline=["extract"])
    gone = removed_from(LOG, arm.decisions[1].trails[0])
    assert arm.costs[2] == (106_000 - gone) * READ + 100 * WRITE


def test_such_a_turn_keeps_its_recorded_bill_in_a_long_context_tier():
    session = Invoice("claude-sonnet-4-5").turn(read=600_000, write=210_000).session
    [turn] = session.turns
    usage = replace(turn.record.usage, input=9, last_step_prompt=210_003, fast=True)
    session.turns = [Turn(replace(turn.record, usage=usage), turn.request)]
    assert bill(session).total == recorded(session)


def test_a_newer_tokenizer_counts_more_tokens_in_such_a_turn_too():
    first, looped = Traffic.of(
        trace_of(with_a_search("claude-opus-4-6").session), PRICES, MODEL
    ).steps.values()
    assert looped.usage.context / first.usage.context == pytest.approx(1.06, abs=0.001)


def test_model_calls_stop_at_the_daily_cap():
    sample = read_export(bundled("sample_sessions") / "rounding-bug.cgtui")

    def spent(cap):
        settings = {"extract_llm": {"min_tokens": 3000, "llm_max_usd_per_day": cap}}
        turns = bill(sample, pipeline=["extract_llm"], components=settings).decisions
        return usd(sum(call.cost for decision in turns for call in decision.calls))

    assert 0 < spent(0.0015) <= 0.0015 < spent(1)


def test_a_removed_server_takes_its_tools_out_of_every_request():
    tools = [
        {"name": name, "description": "Does a thing. " * 300} for name in ("Bash", "mcp__a__x", "mcp__a__y")
    ]
    session = Invoice(tools=tools).grow(2, by=100).session
    size = sum(block.size.modern for block in session.turns[0].request.tools.blocks[1:])
    costs = bill(session, remove_tools=["mcp__a"]).costs
    assert costs == [(20_000 - size) * WRITE, (20_000 - size) * READ + 100 * WRITE]


SCENES = {
    "trims": ({}, {"preset": "default"}),
    "trims and an expiry": ({"pauses": [8]}, {"preset": "default"}),
    "a cold sweep": ({"pauses": [13], "turns": 16}, SWEEPS),
    "warm sweeps": ({"turns": 50, "model": MODEL}, SWEEPS | {"components": {"mask": {"keep_last": 2}}}),
    "dropped thinking": (
        {"pauses": [13], "turns": 16, "thinking": True, "model": MODEL},
        SWEEPS | {"sweep": {"cold": True, "thinking": "drop"}},
    ),
}


@pytest.mark.parametrize("scene", SCENES)
def test_replay_gives_the_bill_of_really_sending_it_both_ways(scene, monkeypatch):
    monkeypatch.setenv("CGTUI_HOME", "/data")  # markers name it, so it has a price
    requests, settings = script(**SCENES[scene][0]), SCENES[scene][1]
    direct, proxied = played(requests), played(requests, **settings)
    saved = recorded(direct) - recorded(proxied)
    assert saved > 0.02 * recorded(direct)
    assert recorded(direct) - bill(direct, **settings).total == pytest.approx(saved, rel=0.005)
    assert whole_bill_saving(proxied, PRICES) == pytest.approx(saved, rel=0.005)
    assert bill(proxied, **settings).total == pytest.approx(recorded(proxied), rel=0.001)
    assert bill(proxied).total == pytest.approx(recorded(direct), rel=0.001)


@pytest.mark.parametrize("settings", [{}, {"pipeline": ["toon"]}], ids=["off", "an idle component"])
def test_an_arm_that_changes_nothing_has_the_recorded_bill(settings):
    invoice = with_a_log().turn(*exchange("ok"), read=500, write=7777, output=90)
    session = invoice.turn(*exchange("ok"), read=8277, write=13, after=4000).session
    failed = session.turns[-1]
    session.turns.append(Turn(replace(failed.record, uid="failed", status=529, usage=None), failed.request))
    assert bill(session, **settings).total == 15_890 * WRITE + 18_777 * READ + 90 * OUTPUT


def test_another_model_brings_its_rates_and_its_thinking_rules():
    session = played(script(pauses=[13], thinking=True))
    assert bill(session, **SWEEPS).decisions[13].sweep.gate == ""
    repriced = bill(session, MODEL, **SWEEPS)
    assert repriced.decisions[13].sweep.gate == "thinking_bound"
    usages = [turn.record.usage for turn in session.turns]
    assert repriced.total == sum(usage.cache_read * READ + usage.cache_write * WRITE for usage in usages)


def test_a_newer_tokenizer_counts_more_tokens():
    session = played(script(model="claude-opus-4-6"))
    before, after = (bill(session, model).steps[-1].usage.context for model in (None, MODEL))
    assert 1.1 < after / before < 1.6


def test_an_arm_that_claims_more_than_it_attempted_fails_loudly():
    check_claims(Decision(attempted_tokens=50, removed={"extract": TokenCount(total=900, first=50)}), "t")
    with pytest.raises(OverClaim, match="newly removed 51 tokens of 50 attempted"):
        check_claims(Decision(attempted_tokens=50, removed={"extract": TokenCount(total=900, first=51)}), "t")
