import json
import os
import pty
import subprocess
import sys

import pytest
from click.testing import CliRunner

from cgtui.cli import main
from tests.sandbox.samples import PYTEST

FILTER = 'OUTPUT = "\\n".join(line for line in INPUT.split("\\n") if "PASSED" not in line)\n'


@pytest.fixture
def star(tmp_path):
    def invoke(program, text=PYTEST, *, encoding="utf-8", newline="\n"):
        for name, content in (("filter.star", program), ("input.txt", text)):
            (tmp_path / name).write_text(content, encoding, newline=newline)
        paths = [str(tmp_path / "filter.star"), "--input", str(tmp_path / "input.txt")]
        return CliRunner().invoke(main, ["star", *paths, "--json"])

    return invoke


@pytest.mark.parametrize("saved_as", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}])
def test_an_accepted_program_exits_with_0_and_shows_its_repairs(star, saved_as):
    result = star(FILTER, **saved_as)
    before = '(line for line in INPUT.split("\\n") if "PASSED" not in line)'
    assert result.exit_code == 0
    assert json.loads(result.stdout) == {
        "verdict": "accepted",
        "reason": "",
        "line": None,
        "column": None,
        "repairs": [
            {"name": "generator expression", "line": 1, "before": before, "after": f"([{before[1:-1]}])"}
        ],
        "output": "\n".join(line for line in PYTEST.split("\n") if "PASSED" not in line),
    }


def test_blank_lines_at_the_end_are_no_part_of_the_input(star):
    assert star(FILTER, PYTEST + "\n \n").stdout == star(FILTER).stdout


@pytest.mark.parametrize(
    ("program", "reason", "line", "column"),
    [
        ("x = 1\nif x:\n  class A: pass", "program rejected: extract.star:3:3: cannot use reserved", 3, 3),
        ("OUTPUT = [][0]", "run-time error: extract.star:1:10: Index", 1, 10),
        ("while True: pass", "budget exceeded", 1, 1),
        ("OUTPUT = 1", "OUTPUT not a string", 1, 1),
        ("", "OUTPUT not a string: OUTPUT was never set", None, None),
        ("OUTPUT = 'all good'", "output_invented: ", None, None),
        ("OUTPUT = INPUT", "output_saves_nothing: ", None, None),
    ],
)
def test_a_rejected_program_exits_with_1_and_says_why(star, program, reason, line, column):
    result = star(program)
    verdict = json.loads(result.stdout)
    assert (result.exit_code, verdict["verdict"]) == (1, "rejected")
    assert verdict["reason"].startswith(reason)
    assert (verdict["line"], verdict["column"]) == (line, column)


def test_a_file_that_is_not_text_is_an_error_and_no_verdict(star):
    result = star(FILTER, encoding="utf-16")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "filter.star:1: this is not UTF-8 text" in result.stderr


def test_with_a_screen_but_no_keyboard_it_prints_the_verdict(tmp_path):
    (tmp_path / "filter.star").write_text(FILTER)
    (tmp_path / "input.txt").write_text(PYTEST)
    command = [sys.executable, "-m", "cgtui", "star", "filter.star", "--input", "input.txt"]
    screen, tty = pty.openpty()
    subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, stdout=tty, check=True, timeout=30)
    assert b'"verdict": "accepted"' in os.read(screen, 100)
    for end in (screen, tty):
        os.close(end)
