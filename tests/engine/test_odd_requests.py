"""Requests that other clients and gateways send, and failures at awkward moments."""

import shutil
from dataclasses import replace

import pytest

from cgtui.engine.components.dedup import Dedup
from cgtui.engine.components.extract import Extract
from cgtui.engine.engine import Engine
from cgtui.engine.policy import Conditions, Policy
from cgtui.model.session.memory import InMemory, Unavailable
from cgtui.model.wire.jsontext import dumps
from cgtui.model.wire.request import RequestReader
from cgtui.model.wire.splice import splice
from cgtui.store.forms import StoredMemory
from tests.support import ORIGINALS, body, decide, exchange, noisy_log, request, results_of, run, user

CONDITIONS = Conditions(Policy((Dedup(), Extract())), now=0)
START = [user("Fix the build.")]


async def sent(engine, messages, *, succeeds=True):
    read = RequestReader().read(dumps(body(messages)))
    plan = await engine.plan(read.request, CONDITIONS)
    if succeeds:
        engine.settle(plan, None)
    return results_of(splice(read, plan.edits))


@pytest.mark.parametrize(("caller", "changed"), [("direct", True), ("code_execution_20250825", False)])
async def test_a_result_that_code_will_parse_is_no_candidate(caller, changed):
    pair = exchange(noisy_log())
    pair[0]["content"][0]["caller"] = {"type": caller}
    assert (await sent(Engine(InMemory(ORIGINALS)), START + pair) != [noisy_log()]) == changed


async def test_a_reused_id_changes_no_earlier_form_even_across_a_restart():
    memory, pair = InMemory(ORIGINALS), exchange(noisy_log(), call_id="call_0")
    (first,) = await sent(running := Engine(memory), START + pair)
    for engine in (running, Engine(memory)):
        assert await sent(engine, START + pair * 2) == [first, noisy_log()]
    assert first != noisy_log()


async def test_a_copy_that_a_failed_request_shortened_is_no_target():
    engine, (call, result), (second_call, second) = (
        Engine(InMemory(ORIGINALS)),
        *map(exchange, [noisy_log()] * 2),
    )
    call["content"] += second_call["content"]
    await sent(engine, [*START, call, result], succeeds=False)
    assert "identical to" not in (await sent(engine, [*START, call, result, second]))[1]


async def test_a_settlement_that_the_memory_refused_is_made_with_the_next():
    class Locked(InMemory):
        locked = True

        def settle(self, settlement):
            if self.locked:
                raise Unavailable("locked")
            super().settle(settlement)

    engine, messages = Engine(memory := Locked(ORIGINALS)), START + exchange(noisy_log())
    refused = await engine.plan(request(messages), CONDITIONS)
    with pytest.raises(Unavailable):
        engine.settle(refused.without_provisional_changes(), None)
    memory.locked = False
    await sent(engine, [user("Another session.")])
    assert await sent(Engine(memory), messages) == [noisy_log()]


async def test_a_message_with_no_content_does_not_stop_forms_from_replaying():
    engine, messages = Engine(InMemory(ORIGINALS)), START + exchange(noisy_log())
    forms = await sent(engine, messages)
    read = RequestReader().read(dumps(body([*messages, {"role": "system"}, user("Go on.")])))
    assert dumps(forms[0]) in splice(read, engine.replay_only(read.request))


@pytest.mark.parametrize("argument", ["filePath", "absolute_path", "cmd"])
async def test_an_original_is_never_trimmed_whatever_the_tool_that_reads_it(argument):
    trimmed = exchange(noisy_log())
    path = f"{ORIGINALS}/{(await decide([Extract()], trimmed)).trails[0].form.original}.txt"
    decision = await decide([Extract()], trimmed, exchange(noisy_log(), tool="open", **{argument: path}))
    assert decision.trails[0].steps[0].gate == "reads_original"


@pytest.mark.parametrize(
    "call", [{"tool": "read", "at": "a"}, {"tool": "read_file", "at": "a"}, {"tool": "exec", "cmd": "cat a"}]
)
def test_the_file_tools_of_other_clients_give_edit_anchors(call):
    assert run([Extract()], exchange(noisy_log(), **call)).steps[0].gate == "skip_file_reads"


async def test_past_the_deadline_new_results_go_as_they_are_and_are_stored_so():
    engine, messages = Engine(InMemory(ORIGINALS)), [user("Fix it."), *exchange(noisy_log())]
    late = await engine.plan(request(messages), replace(CONDITIONS, overdue=lambda: True))
    assert {step.gate for step in late.decision.trails[0].steps} == {"past_deadline"}
    assert not (await engine.plan(request(messages), CONDITIONS)).edits.messages


async def test_an_original_that_was_deleted_is_written_again(home):
    engine, messages = Engine(StoredMemory(home)), [user("Fix it."), *exchange(noisy_log())]
    engine.settle(await engine.plan(request(messages), CONDITIONS), None)
    [original] = home.originals.iterdir()
    shutil.rmtree(home.originals)
    await engine.plan(request([*messages, *exchange("ok")]), CONDITIONS)
    assert original.read_text() == noisy_log()
