import pytest

from cgtui.engine.components.lines import numbered
from cgtui.engine.components.signals import (
    Protection,
    lost_lines,
    needed_whole,
    protected_lines,
    protection,
    reports_failure,
)
from cgtui.model.wire.message import ToolCall


@pytest.mark.parametrize(
    "line",
    [
        "Exit code 2",
        "a.ts(2,14): error TS2322: no",
        "error[E0425]: no value",
        "ValueError: bad",
        "E       assert 1 == 2",
        "--- FAIL: TestTax (0.00s)",
        "\x1b[31mFAILED\x1b[0m tests/a.py::b",
        "stat ./nowhere: directory not found",
        "npm ERR! code 1",
        "main.c:1: warning: unused",
        "===== 17 passed in 0.04s =====",
        "ok  \texample.com/shop\t(cached)",
        "ls: cannot access 'a': Input/output",
        "Can't locate Shop.pm in @INC",
        "2026-03-01 10:00:00 could not connect to the database",
        "... [3000 characters truncated] ...",
    ],
)
def test_a_line_that_reports_something_stays(line):
    assert protected_lines(numbered(line))
    assert [each.text for each in protected_lines(numbered(f"half a pair \ud83d\n{line}\nafter"))] == [line]


@pytest.mark.parametrize(
    "line", ["tests/a.py::test_error_page PASSED", "pkg/errors/errors.go", "Compiling thiserror v1"]
)
def test_a_name_reports_nothing(line):
    assert not protected_lines(numbered(line))


@pytest.mark.parametrize(
    "line",
    [
        "./a.go:1:2: undefined: helper1",
        "    tax_test.go:7: got 120, want 121",
        "src/a.py:3:1: F401 `os` imported but unused",
        "C:\\shop\\a.cs(4,9): CS0103 no name",
        "Makefile:12: missing separator",
        "#6 1.20 src/a.c:1:2: expected a name",
        " --> src/lib.rs:1:29",
        '  File "a.py", line 3, in main',
    ],
)
def test_a_diagnostic_is_a_failure_whatever_its_words(line):
    assert protection(line) is Protection.DIAGNOSTIC
    assert reports_failure(line)


@pytest.mark.parametrize(
    "line",
    [
        "60 passed",
        "Ran 60 tests in 0.1s",
        "12 examples",
        "All checks passed!",
        "BUILD SUCCESSFUL in 2s",
        " 60 pass",
        "[INFO] BUILD SUCCESS",
        "Passed: 60",
        "no tests ran in 0.01s",
    ],
)
def test_a_summary_is_protected_and_is_no_failure(line):
    assert protection(line) is Protection.SUMMARY
    assert not reports_failure(line)


@pytest.mark.parametrize(
    "line",
    [
        "Note that you can't rename a branch twice.",
        "A cart cannot hold two coupons, and we couldn't see why it should.",
        "src/a.py:12:def total(items):",
        "src/a.py:13:    return sum(items)",
        "10:00:01: started",
    ],
)
def test_prose_and_search_hits_are_not_protected(line):
    assert protection(line) is None


def test_one_of_many_identical_lines_is_enough():
    lines = numbered("warning: a\nerror: b\nwarning: a\n\x1b[31merror: b\x1b[0m\nerror: c\nfine")
    assert [line.number for line in protected_lines(lines)] == [1, 2, 5]
    assert [line.number for line in lost_lines([lines[3]], lines)] == [1, 5]
    assert [line.number for line in lost_lines([lines[3], lines[5]], lines)] == [1, 5]


@pytest.mark.parametrize("entry", [' M "docs/My File {}.md"', "\tmodified:   docs/My File {}.md"])
def test_a_status_of_paths_with_spaces_is_a_list_of_files(entry):
    listing = "\n".join(map(entry.format, range(40)))
    assert needed_whole(ToolCall("t1", "Bash", {}), listing) == "a list of files"
