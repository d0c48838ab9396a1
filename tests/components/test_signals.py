import pytest

from cgtui.components.lines import numbered
from cgtui.components.signals import signals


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
        "... [3000 characters truncated] ...",
    ],
)
def test_a_line_that_reports_something_stays(line):
    assert signals(numbered(line))


@pytest.mark.parametrize(
    "line", ["tests/a.py::test_error_page PASSED", "pkg/errors/errors.go", "Compiling thiserror v1"]
)
def test_a_name_reports_nothing(line):
    assert not signals(numbered(line))


def test_a_warning_must_stay_once_and_an_error_always():
    lines = numbered("warning: a\nerror: b\nwarning: a\nerror: b\nwarning: c")
    assert [line.number for line in signals(lines)] == [1, 2, 4, 5]
