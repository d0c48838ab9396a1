"""The guarantees that hold whatever a component does."""

import pytest

from cgtui.engine.components.contract import Component, Line, Recode, Repeat, Replace, Trim
from cgtui.engine.components.dedup import Dedup
from cgtui.engine.components.extract import Extract
from cgtui.model.session.record import Outcome, Result
from cgtui.model.wire.tokens import Family, size_of
from tests.support import ORIGINALS, decide, exchange, noisy_log, run

LOG = "\n".join(f"line number {number} of a long and dull log" for number in range(1, 101))


def component(judge, name="probe", **traits):
    members = {"name": name, "judge": lambda self, candidate, offer: judge(candidate), **traits}
    return type(name, (Component,), {"__module__": __name__, **members})()


def keeping(wanted, name="probe"):
    return component(
        lambda each: Trim([line for line in each.lines if wanted(line.number)], ""), name, lossy=True
    )


@pytest.mark.parametrize(
    ("judge", "why"),
    [
        (lambda each: 1 / 0, "raised"),
        (lambda each: Recode("short", ""), "not_verified"),
        (lambda each: Trim([Line(1, "All tests passed")], ""), "not_verified"),
        (lambda each: Trim(each.lines[5::-1], ""), "not_verified"),
        (lambda each: Trim(each.lines[:1], "", [Repeat(2, 402, 1)]), "not_verified"),
        (lambda each: Replace(each.text[:-20], ""), "no_saving"),
    ],
)
def test_a_bad_change_is_reverted_and_the_next_component_still_runs(judge, why):
    trail = run([component(judge), Extract()], exchange(noisy_log()))
    assert [(step.result, step.gate) for step in trail.steps] == [(Result.REVERTED, why), (Result.ACTED, "")]
    assert list(trail.form.removed) == ["extract"]


def test_two_trims_share_true_line_numbers_and_one_footer():
    trail = run(
        [keeping(lambda n: n <= 50 or n == 100, "a"), keeping(lambda n: n in (1, 100), "b")], exchange(LOG)
    )
    assert trail.form.text.split("\n") == [
        "line number 1 of a long and dull log",
        "[… 98 lines omitted: 2-99]",
        "line number 100 of a long and dull log",
        f"[cgtui: full output in {ORIGINALS}/{trail.form.original}.txt]",
    ]
    assert sum(step.removed for step in trail.steps) == trail.tokens - size_of(trail.form.text).at(
        Family.MODERN
    )


def test_the_states_that_any_component_takes_from_a_line_are_counted():
    last_state = component(lambda each: Trim([Line(1, "c")], ""), lossy=True)
    text = run([last_state], exchange(f"a\rb\rc\n{LOG}")).form.text
    assert text.startswith("[… 2 earlier states of the next line omitted]\nc\n")


def test_a_gap_shorter_than_its_marker_is_not_made():
    trail = run([keeping(lambda n: n in (1, 3))], exchange(f"a\nb\nc\n{LOG}"))
    assert trail.form.text.startswith("a\nb\nc\n[… 100 lines omitted: 4-103]")


def test_a_floor_gives_its_numbers():
    trail = run([Extract(min_tokens=40_000)], exchange(noisy_log()))
    assert (trail.steps[0].gate, trail.steps[0].detail) == (
        "below_output_floor",
        f"{trail.tokens:,} < 40,000 tokens",
    )


@pytest.mark.parametrize(
    ("line", "count", "detail"),
    [("a", 100_001, "100,001 > 100,000 lines"), ("a" * 999, 4001, "4,000,999 > 1,000,000 characters")],
    ids=["lines", "characters"],
)
def test_a_result_past_the_limit_is_offered_to_no_component(line, count, detail):
    trail = run([Extract()], exchange("\n".join([line] * count)))
    assert (trail.form.text, trail.steps[0].gate, trail.steps[0].detail) == (None, "too_large", detail)


async def test_a_pointers_target_is_not_trimmed_later_in_the_same_turn():
    first, second = exchange(LOG), exchange(LOG)
    together = [
        {"role": a["role"], "content": a["content"] + b["content"]}
        for a, b in zip(first, second, strict=True)
    ]
    target, pointer = (await decide([Dedup(), keeping(lambda n: n == 1)], together)).trails
    assert (target.form.text, target.steps[1].gate) == (None, "pointer_target")
    assert (pointer.form.points_at, pointer.steps[1].gate) == (target.form.key, "already_replaced")


async def test_reading_an_original_back_is_never_trimmed_and_is_charged():
    trimmed = exchange(noisy_log())
    path = f"{ORIGINALS}/{(await decide([Extract()], trimmed)).trails[0].form.original}.txt"
    decision = await decide([Extract()], trimmed, exchange(noisy_log(), f"tail -n 500 {path}"))
    (trail,) = decision.trails
    assert (trail.form.text, trail.steps[0].gate) == (None, "reads_original")
    assert decision.read_back["extract"].first == decision.read_back["extract"].total == trail.tokens


@pytest.mark.parametrize(
    ("components", "turns", "outcome"),
    [
        ([Extract()], [[]], Outcome.NO_TOOL_RESULTS),
        ([Extract()], [exchange("ok"), []], Outcome.ALL_FROZEN),
        ([Extract()], [exchange(LOG)], Outcome.NOTHING_REDUCIBLE),
        # It is below the floor, but the floor did not decide: there is nothing to remove at any size.
        ([Extract()], [exchange("ok")], Outcome.NOTHING_REDUCIBLE),
        ([Extract(min_tokens=40_000)], [exchange(noisy_log())], Outcome.BELOW_FLOOR),
        ([], [exchange(noisy_log())], Outcome.OFF),
        ([Extract()], [exchange(noisy_log())], Outcome.REDUCED),
        ([Extract()], [exchange(noisy_log()), exchange("ok")], Outcome.REPLAYED),
    ],
)
async def test_a_turn_names_the_reason_that_decided_it(components, turns, outcome):
    assert (await decide(components, *turns)).outcome is outcome
