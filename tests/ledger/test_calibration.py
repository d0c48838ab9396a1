from cgtui.engine.components.mask import Mask
from cgtui.engine.policy import Policy, SweepSettings
from cgtui.ledger.cache_review import ConfusionCell
from cgtui.model.session.record import Decision
from tests import support
from tests.ledger.rehearsal import Rehearsal
from tests.model.cache.prompts import chat, request

PREMIUM = 4_800_000
WARM, MISSED, FALSE_ALARM, COLD = (
    ConfusionCell(False, False),
    ConfusionCell(False, True),
    ConfusionCell(True, False),
    ConfusionCell(True, True),
)


def calibrated(*gaps, warm=(), margin=60, **record):
    """A conversation with these gaps, of which the provider kept the cache through the `warm` ones."""
    rehearsal = Rehearsal().send(request(chat(1)), **record)
    for turn, gap in enumerate(gaps, 2):
        rehearsal.send(request(chat(turn)), gap, outlived=gap in warm, **record)
    return rehearsal.review(margin).calibration


def test_each_prediction_meets_its_bill_and_each_error_costs_a_rewrite():
    calibration = calibrated(20, 330, 400, 900, warm=[400])
    assert calibration.turns == {WARM: 1, MISSED: 1, FALSE_ALARM: 1, COLD: 1}
    rewrites = {MISSED: request(chat(2)).tokens * PREMIUM, FALSE_ALARM: request(chat(3)).tokens * PREMIUM}
    assert (calibration.cost, calibration.unjudged) == (rewrites, 1)


def test_a_gap_exactly_at_the_threshold_is_called_cold():
    assert calibrated(360).turns == {COLD: 1}
    assert calibrated(359.5).turns == {MISSED: 1}


def test_a_recorded_prediction_stands_and_an_imported_turn_takes_the_present_margin():
    assert calibrated(330, margin=0).turns == {MISSED: 1}
    assert calibrated(330, margin=0, decision=Decision()).turns == {COLD: 1}


def test_the_supported_margin_is_the_one_whose_errors_cost_least():
    calibration = calibrated(305, 320, 335, 350, 380, 2000, warm=[305, 320])
    assert (calibration.supported_margin(60), calibration.errors_at(30)) == (30, (0, 0))
    assert (calibration.errors_at(0).turns, calibration.errors_at(60).turns) == (2, 2)


def test_a_margin_that_does_as_well_as_any_is_kept():
    assert calibrated(305, 306, 500, 510, 520, warm=[305, 306]).supported_margin(45) == 45


def test_too_few_close_calls_support_no_margin():
    assert calibrated(310, 320, 330, 340, 5000, 6000).supported_margin(60) is None


def test_a_turn_that_swept_is_not_judged_by_the_rewrite_it_caused():
    rehearsal, messages = Rehearsal(Policy((Mask(),), sweep=SweepSettings(cold=True))), [support.user("Go.")]
    for number in range(14):
        messages += support.exchange(support.noisy_log(number))
        rehearsal.send(support.request(messages), 900 if number == 13 else 10)
    assert rehearsal.session.turns[-1].record.decision.sweeps
    assert rehearsal.review().calibration.turns == {WARM: 12}
