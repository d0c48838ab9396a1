from cgtui.components.dedup import Dedup
from cgtui.components.extract import Extract
from tests.components.samples import captured, form, gate, read, source
from tests.support import exchange, noisy_log, run


def test_a_repeat_points_at_the_first_copy():
    first = read(source(40))
    trail = run([Dedup()], first, read(source(40)), read(source(40)))
    assert trail.form.points_at.startswith(first[0]["content"][0]["id"])
    assert trail.form.text.split("\n")[:2] == [
        "[cgtui: identical to the output of an earlier Read call (/shop/cart.py)]",
        "[… 40 lines omitted: 1-40]",
    ]


def test_a_repeated_failure_still_reads_as_one():
    text = form(Dedup(), captured("pytest-fail"), captured("pytest-fail"))
    assert "Exit code 1\n" in text
    assert "1 failed, 17 passed" in text
    assert "test_total_bulk" not in text


def test_a_near_copy_is_left_alone():
    assert gate(Dedup(), read(source(40)), read(source(41))) == "no_earlier_identical_output"


def test_a_shortened_copy_is_no_target():
    trail = run([Dedup(), Extract()], exchange(noisy_log()), exchange(noisy_log()))
    assert trail.steps[0].gate == "earlier_copy_not_whole"


def test_a_copy_that_the_provider_hides_from_the_model_is_no_target():
    compaction = [{"role": "assistant", "content": [{"type": "compaction", "content": "So far."}]}]
    compacted = run([Dedup()], read(source(40)), compaction + read(source(40)))
    clearing = {"edits": [{"type": "clear_tool_uses_20250919"}]}
    cleared = run([Dedup()], read(source(40)), read(source(40)), context_management=clearing)
    assert compacted.steps[0].gate == cleared.steps[0].gate == "earlier_copy_not_whole"
