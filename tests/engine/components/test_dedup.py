import asyncio
import json

import pytest

from cgtui.engine.components.dedup import Dedup
from cgtui.engine.components.extract import Extract
from cgtui.engine.components.format import Format
from cgtui.engine.components.reread import Reread
from cgtui.engine.components.toon import Toon
from cgtui.engine.engine import Engine
from cgtui.engine.policy import Conditions, Policy
from cgtui.model.session.memory import InMemory
from cgtui.model.wire.message import ToolCall
from tests.engine.components.samples import captured, form, gate, read, source, tasks
from tests.support import ORIGINALS, RATES, decide, exchange, noisy_log, request, run, user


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


def test_a_repeated_failure_keeps_its_errors_though_the_command_also_shows_a_file():
    output = "\n".join(["Exit code 1", *source(40), "error: no such rate"])
    text = form(Dedup(), *(exchange(output, "cat cart.py && ./check", is_error=True) for _ in range(2)))
    assert text.split("\n")[1:] == ["Exit code 1", "[… 40 lines omitted: 2-41]", "error: no such rate"]


def test_a_near_copy_is_left_alone():
    assert gate(Dedup(), read(source(40)), read(source(41))) == "no_earlier_identical_output"


@pytest.mark.parametrize("together", [False, True], ids=["in two turns", "in one"])
def test_a_pointer_names_only_a_copy_that_was_sent_byte_for_byte(together):
    text = json.dumps(tasks(30), indent=2)
    turns = first, second = exchange(text, "./routes"), exchange(text, "cat routes.json")
    if together:
        turns = [[a | {"content": a["content"] + b["content"]} for a, b in zip(first, second, strict=True)]]
    trails = asyncio.run(decide([Dedup(), Format(), Toon()], *turns)).trails
    # Either the first copy stays as it is, or the second does.
    assert [trail.form.text is None for trail in trails] == ([True, False] if together else [True])


def test_a_pointer_cannot_be_taken_for_another_run_of_the_same_command():
    def pointer(*counts):
        return form(Dedup(), *(exchange("\n".join(source(count)), "./status") for count in counts))

    assert pointer(40, 41, 40) is None
    assert pointer(40, 41, 41).startswith(
        "[cgtui: identical to the output of the previous Bash call (./status)]"
    )


def test_a_shortened_copy_is_no_target():
    trail = run([Dedup(), Extract()], exchange(noisy_log()), exchange(noisy_log()))
    assert trail.steps[0].gate == "earlier_copy_not_whole"


def test_a_copy_that_the_provider_hides_from_the_model_is_no_target():
    compaction = [{"role": "assistant", "content": [{"type": "compaction", "content": "So far."}]}]
    compacted = run([Dedup()], read(source(40)), compaction + read(source(40)))
    clearing = {"edits": [{"type": "clear_tool_uses_20250919"}]}
    cleared = run([Dedup()], read(source(40)), read(source(40)), context_management=clearing)
    assert compacted.steps[0].gate == cleared.steps[0].gate == "earlier_copy_not_whole"


@pytest.mark.parametrize("component", [Dedup(), Reread()])
@pytest.mark.parametrize("answered", [True, False])
async def test_the_text_is_sent_once_a_summary_has_replaced_its_copy(component, answered):
    engine, conditions = Engine(InMemory(ORIGINALS)), Conditions(Policy((component,)), now=0, rates=RATES)
    first, second = read(source(60)), read(source(60))
    whole = request([user("Fix it."), *first, *second])
    plan = await engine.plan(whole, conditions)
    assert plan.decision.trails[-1].form.points_at
    if answered:
        engine.settle(plan, None)

    summarised = await engine.plan(request([user("A summary."), *second]), conditions)
    assert not summarised.forwarded.edits
    assert not summarised.forwarded.removed
    engine.settle(summarised, None)
    assert engine.replay_only(whole) == plan.edits  # a fork from before the summary keeps its cache


async def test_off_the_wire_a_pointer_declines_and_says_how_to_get_the_wire():
    call, conditions = ToolCall("c1", "Bash", {"command": "make"}), Conditions(Policy((Dedup(), Reread())))
    trail = await Engine(InMemory(ORIGINALS)).reduce(noisy_log(), call, conditions)
    assert [(step.gate, step.detail) for step in trail.steps] == [
        ("needs_wire", "run cgtui claude --no-hook")
    ] * 2
