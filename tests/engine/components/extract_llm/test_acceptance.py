import json
import random

import pytest

from cgtui.engine.components.extract_llm.acceptance import assess, most_saving, select
from cgtui.engine.components.extract_llm.prompt import input_in
from cgtui.model.services import Fault, ProgramInput, Run
from cgtui.model.wire.message import ToolCall
from tests.engine.components.extract_llm.programs import pytest_log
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
        (Run("{}"), "output_empty", "empty"),
    ],
)
def test_each_failure_has_its_own_reason(run, reason, detail):
    found = assess(run, ProgramInput(LOG))
    assert found.reason == reason
    assert detail in found.detail
    assert (found.saved_tokens > 0) == (not reason)


def test_the_checklist_shows_every_failure_and_what_could_not_be_checked():
    def marks(output):
        return [
            check.passed for check in assess(Run(output), ProgramInput(LOG, identifiers=("case_7",))).checks
        ]

    assert marks("collected 200 items") == [True] * 6
    assert marks(LOG) == [True, True, True, False, True, True]
    assert marks("made up") == [True, True, False, None, None, None]


def test_what_the_conversation_names_must_stay():
    said = [
        user("Why is `test_case_42` slow? See other_thing."),
        assistant("I will run test_cart.py."),
        user(" "),
    ]
    program_input = input_in(request(said), ToolCall("id", "Bash", {"command": "pytest"}), LOG)
    assert program_input.identifiers == ("test_case_42", "test_cart.py")
    found = assess(Run(FAILURE), program_input)
    assert found.accepted and "test_case_42 PASSED" in found.selection.form
    assert assess(Run(f"{FAILURE}\ntests/test_cart.py::test_case_42 PASSED"), program_input).accepted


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
    found = assess(Run(json.dumps([RECORDS[7]])), ProgramInput(text))
    assert found.accepted
    assert json.loads(json.loads(found.selection.form)["stdout"])["tasks"][1] == RECORDS[7]


@pytest.mark.parametrize(
    "output", [[{"id": 70}], [{"ID": 7}], [{**RECORDS[7], "state": "idle"}], {"count": 60}, 60, "60"]
)
def test_a_changed_record_is_invented(output):
    assert assess(Run(json.dumps(output)), ProgramInput(json.dumps(RECORDS))).reason == "output_invented"


def test_a_record_or_key_that_holds_an_error_or_a_name_in_play_is_put_back():
    records = [*RECORDS, {"id": 60, "error": "disk full"}, {"id": 61, "state": "job_nine"}]
    given = ProgramInput(json.dumps(records), identifiers=("job_nine",))
    for output in (RECORDS[:1], [{"id": record["id"]} for record in records]):
        found = assess(Run(json.dumps(output)), given)
        assert found.accepted and len(found.restored) == 2
        assert all(record in json.loads(found.selection.form) for record in records[-2:])


@pytest.mark.parametrize("printed", ["    a_test.go:12: got 1, want 2\n", "ok  \tpkg/a\t0.1s\n", "x\nFAIL\n"])
def test_a_protected_line_inside_a_json_string_is_put_back(printed):
    records = [
        *({"Output": f"step {n} is under way\n", "state": "ok"} for n in range(100)),
        {"Output": printed},
    ]
    found = assess(Run(json.dumps(records[:1])), ProgramInput(json.dumps(records)))
    assert json.loads(found.selection.form) == [records[0], "[… 99 records omitted: 2-100]", records[-1]]


def test_dropped_keys_are_named_once_by_their_paths():
    rows = [{"id": n, "url": "u", "user": {"name": "a", "avatar": "v"}} for n in range(3)]
    kept = [{"id": n, "user": {"name": "a"}} for n in (0, 2)]
    form = select(json.dumps({"rows": rows, "etag": "e"}), json.dumps({"rows": kept})).form
    marker = "[… keys omitted from records above: url, user.avatar]"
    assert json.loads(form) == {
        "rows": [kept[0], "[… 1 record omitted: 2]", kept[1], marker],
        "…": "[… keys omitted: etag]",
    }


@pytest.mark.parametrize(
    "line", [FAILURE, "./a.go:1:2: undefined: helper1", "==== 60 passed in 1.2s ====", "warning: unused x"]
)
def test_a_dropped_protected_line_is_put_back_and_the_rest_accepted(line):
    text = "\n".join(["start", *(f"copying part {n} of the tree" for n in range(80)), line])
    found = assess(Run("start"), ProgramInput(text))
    assert found.accepted and found.selection.form == f"start\n[… 80 lines omitted: 2-81]\n{line}"
    assert [each.number for each in found.restored] == [82]


def test_a_program_that_drops_only_what_must_be_put_back_is_rejected_for_that():
    text = "\n".join(["start", *(f"./a.go:{n}:2: undefined: helper{n}" for n in range(59))])
    found = assess(Run("start"), ProgramInput(text))
    assert (found.reason, found.detail[:21]) == ("error_line_dropped", "put back 59 protected")


def test_copies_of_an_error_and_prose_about_what_cannot_be_may_go():
    error, prose = "error: connection refused", "Note that you can't use both options at once."
    found = assess(Run(error), ProgramInput("\n".join([*[error] * 80, prose])))
    assert found.accepted and not found.restored and prose not in found.selection.form


@pytest.mark.parametrize(
    ("text", "saves"),
    [
        (LOG, True),
        (json.dumps({f"key{n}": "value " * 9 for n in range(40)}), True),
        (json.dumps({"body": "word " * 2000}), False),
        (json.dumps([{"error": f"disk {n} is full"} for n in range(3)]), False),
        ("word " * 2000, False),
        ("\n".join(f"a.go:{n}:2: undefined: x" for n in range(200)), False),
    ],
    ids=["log", "keys", "one value", "failed records", "one line", "diagnostics"],
)
def test_it_is_known_beforehand_when_no_program_could_save(text, saves):
    assert (most_saving(ProgramInput(text)) > 0) == saves
