from random import Random

import pytest
from msgspec.structs import replace

from cgtui.advice.proof import LEAST_SESSIONS, AppliedChange, SessionOutcome, outcome_of, weigh
from cgtui.engine.levers.runner import HELD_OUT
from cgtui.model.money.rates import DOLLAR
from cgtui.model.session.levers import LeverDecision
from cgtui.model.session.record import Decision
from cgtui.report.advice import verdict_of
from tests.advice.sessions import PRICES, Invoice
from tests.history.scribe import Scribe, call, result, text

APPLIED = AppliedChange(at=1000, title="Compact", predicted=0.3)


def sessions(count, at, dollars=1.0, seed=0, **fields):
    """Sessions of ten prompts, whose cost and requests vary by a fifth."""
    lot = Random(seed + at)
    return [
        SessionOutcome(
            "",
            at + number,
            at + number,
            cost=round(10 * dollars * lot.uniform(0.8, 1.2) * DOLLAR),
            prompts=10,
            requests=lot.randint(80, 120),
            paid=7 * DOLLAR,
            **fields,
        )
        for number in range(count)
    ]


def verdicts(contrast):
    return {change.measure.name: verdict_of(change) for change in contrast.changes}


def test_a_real_change_is_told_from_noise_and_from_too_few_events():
    since = sessions(10, 1000, 0.7, credited=3 * DOLLAR, reads=10, repeated_reads=9)
    since[0].interrupts = 3
    proof = weigh([*sessions(10, 0, reads=10, repeated_reads=5), *since], APPLIED)
    assert (proof.credited, proof.credited_share) == (30 * DOLLAR, 0.3)
    [contrast] = proof.contrasts
    assert list(verdicts(contrast).values()) == ["lower", "no clear change", "higher", "too few to tell"]
    low, high = contrast.changes[0].interval
    assert -0.5 < low < -0.3 < high < -0.1


def test_too_few_sessions_give_figures_but_no_verdict():
    outcomes = [*sessions(50, 0), *sessions(LEAST_SESSIONS - 1, 1000, 0.1, credited=0)]
    [contrast] = weigh(outcomes, APPLIED).contrasts
    assert set(verdicts(contrast).values()) == {"too few to tell"}
    assert contrast.changes[0].with_it == pytest.approx(0.1, rel=0.2)


def test_with_no_real_change_the_interval_seldom_claims_one():
    draws = ([*sessions(8, 0, seed=seed), *sessions(8, 1000, seed=seed, credited=0)] for seed in range(40))
    found = [
        verdict for each in draws for verdict in [*verdicts(weigh(each, APPLIED).contrasts[0]).values()][:2]
    ]
    assert found.count("no clear change") >= 0.93 * len(found)


def test_only_sessions_that_cgtui_acted_on_count_as_since():
    spanning = replace(sessions(1, 900, credited=DOLLAR)[0], ended=1100)
    outcomes = [*sessions(2, 0), spanning, *sessions(3, 1000), *sessions(4, 2000, credited=DOLLAR)]
    proof = weigh(outcomes, APPLIED)
    assert (proof.sessions, proof.under_cgtui, proof.credited) == (7, 4, 4 * DOLLAR)
    assert proof.contrasts[0][:3] == (False, 2, 4)


def test_the_control_group_is_set_against_the_sessions_of_its_own_time():
    asked = {"credited": 0, "levers_asked": True}
    earlier, control = sessions(3, 1000, 9, **asked), sessions(9, 2000, 2, held_out=True, **asked)
    proof = weigh([*sessions(9, 0, 0.2), *earlier, *control, *sessions(10, 3000, 1, **asked)], None)
    by_lot, by_time = proof.contrasts
    assert (proof.since, by_lot[:3], by_time[:3]) == (1000, (True, 9, 10), (False, 9, 13))
    assert verdicts(by_lot)["usd_per_prompt"] == "lower"
    assert weigh(sessions(9, 0), None) is None


def test_a_session_s_prompts_repeats_and_interrupts_are_counted(tmp_path):
    scribe = Scribe()
    scribe.user(text("Look at this."), text("And this."))
    for name, file in zip("abc", ("x.py", "y.py", "x.py"), strict=True):
        scribe.reply(name, call(name, "Read", file_path=file))
        scribe.user(result(name))
    scribe.user(text("[Request interrupted by user]"))
    scribe.user("No, the other one.")
    scribe.reply("d")
    found = outcome_of(PRICES, scribe.read(tmp_path))
    assert (found.prompts, found.requests, found.interrupts) == (2, 4, 1)
    assert (found.reads, found.repeated_reads) == (3, 1)
    assert (found.cost, found.credited, found.held_out) == (found.paid, None, False)


def test_the_lot_is_read_from_the_levers_gate():
    left_alone = Decision(levers=(LeverDecision(lever="compaction", gate=HELD_OUT.name),))
    assert outcome_of(PRICES, Invoice().turn(write=9, decision=left_alone).session).held_out
