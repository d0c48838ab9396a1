import json
import random

import pytest

from cgtui.components.extract_llm.acceptance import assess
from cgtui.components.extract_llm.selection import select
from cgtui.components.extract_llm.specimen import specimen_in
from cgtui.components.services import Fault, Run, Specimen
from cgtui.wire.message import ToolCall
from tests.components.extract_llm.programs import pytest_log
from tests.support import assistant, request, user

LOG = pytest_log()
FAILURE = "tests/test_cart.py::test_case_100 FAILED"
RECORDS = [{"id": n, "state": "broken" if n == 7 else "idle", "error": None} for n in range(60)]


@pytest.mark.parametrize(
    ("run", "reason", "detail"),
    [
        (Run(FAILURE), "", ""),
        (
            Run(fault=Fault.SYNTAX, message="no", line=4, column=7),
            "program_rejected",
            "program rejected: extract.star:4:7: no",
        ),
        (Run(fault=Fault.RUNTIME, message="no", line=2), "runtime_error", "run-time error: extract.star:2"),
        (Run(fault=Fault.BUDGET, message="steps"), "budget_exceeded", "budget exceeded: steps"),
        (Run(fault=Fault.NOT_A_STRING, message="list"), "output_not_a_string", "OUTPUT not a string"),
        (Run(" \n"), "output_empty", "empty"),
        (Run(f"{FAILURE}\nAll the others passed."), "output_invented", "line 2"),
        (Run(FAILURE[6:]), "output_invented", "line 1"),
        (Run(LOG), "output_saves_nothing", "with its markers"),
        (Run(LOG.partition("\n")[2]), "output_saves_nothing", "with its markers"),
        (Run("collected 200 items"), "error_line_dropped", FAILURE),
    ],
)
def test_each_failure_has_its_own_reason(run, reason, detail):
    found = assess(run, Specimen(LOG))
    assert found.reason == reason
    assert detail in found.detail
    assert (found.saved_tokens > 0) == (not reason)


def test_the_checklist_shows_every_failure_and_what_could_not_be_checked():
    def marks(output):
        return [check.passed for check in assess(Run(output), Specimen(LOG, identifiers=("case_7",))).checks]

    assert marks("collected 200 items") == [True, True, True, True, False, False]
    assert marks("made up") == [True, True, False, None, None, None]


def test_what_the_conversation_names_must_stay():
    said = [
        user("Why is `test_case_42` slow? See other_thing."),
        assistant("I will run test_cart.py."),
        user(" "),
    ]
    specimen = specimen_in(request(said), ToolCall("id", "Bash", {"command": "pytest"}), LOG)
    assert specimen.identifiers == ("test_case_42", "test_cart.py")
    assert assess(Run(FAILURE), specimen).detail == "no mention left of test_case_42"
    assert assess(Run(f"{FAILURE}\ntests/test_cart.py::test_case_42 PASSED"), specimen).accepted


def test_kept_lines_are_the_inputs_own_with_true_numbers():
    chance = random.Random(3)
    for _ in range(200):
        lines = [chance.choice(["", "  same " * 9, f"line {n} " * 9]) for n in range(chance.randint(1, 40))]
        wanted = [line for line in lines if chance.random() < 0.4]
        kept = select("\n".join(lines), "\n".join(line.strip() for line in wanted)).lines
        assert all(lines[line.number - 1] == line.text for line in kept)
        remaining = iter(line.text for line in kept)
        assert all(line in remaining for line in wanted)


def test_a_repeated_line_goes_with_the_block_that_it_heads():
    filler = "x" * 60
    text = f"Traceback\n{filler}\n{filler}\nTraceback\nthe one"
    assert select(text, "Traceback\nthe one").form == "[… 3 lines omitted: 1-3]\nTraceback\nthe one"


def test_records_keep_their_numbers_as_written_and_gaps_are_counted():
    text = '{"total": 1e2, "rows": [{"v": 1}, {"v": 2}, {"v": 1.10}, {"v": 4}]}'
    form = '{"total":1e2,"rows":["[… 2 records omitted: 1-2]",{"v": 1.10},"[… 1 record omitted: 4]"]}'
    assert select(text, '{"rows": [{"v": 1.1}], "total": 100}').form == form
    assert select(text, '[{"v": 1.1}]').form == form


def test_records_are_found_inside_an_envelope():
    text = json.dumps({"ok": True, "stdout": json.dumps({"tasks": RECORDS})})
    found = assess(Run(json.dumps([RECORDS[7]])), Specimen(text))
    assert found.accepted
    assert json.loads(json.loads(found.selection.form)["stdout"])["tasks"][1] == RECORDS[7]


@pytest.mark.parametrize("output", [[{"id": 7}], [{**RECORDS[7], "state": "idle"}], {"count": 60}, 60, "60"])
def test_a_changed_record_is_invented(output):
    assert assess(Run(json.dumps(output)), Specimen(json.dumps(RECORDS))).reason == "output_invented"


def test_a_record_that_holds_an_error_must_stay():
    text = json.dumps([*RECORDS, {"id": 60, "error": "disk full"}])
    found = assess(Run(json.dumps(RECORDS[:1])), Specimen(text))
    assert (found.reason, found.detail[:9]) == ("error_line_dropped", "1 dropped")
