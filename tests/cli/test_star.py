import json
import os
import pty
import subprocess
import sys

import pytest
from click.testing import CliRunner

from cgtui.cli import main
from cgtui.store.filters import FilterLibrary
from tests.histories import DROP_COPIES, sync_log, write_session
from tests.programs.samples import PYTEST
from tests.support import exchange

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
    verdict = json.loads(result.stdout)
    assert verdict.pop("tokens_before") > 4 * verdict.pop("tokens_after") and verdict.pop("form")
    assert verdict == {
        "put_back": [],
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
    assert (verdict["form"], verdict["tokens_after"]) == (PYTEST, verdict["tokens_before"])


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


def test_the_form_is_what_the_saved_filter_forwards(star, home):
    program = "OUTPUT = INPUT.splitlines()[0]"
    verdict = json.loads(star(program).stdout)
    FilterLibrary(home).save("mine", "*", program)
    home.config_file.write_text("pipeline: [programs]\n")
    assert verdict["form"] == CliRunner().invoke(main, ["reduce", "--command", "make"], input=PYTEST).stdout
    assert verdict["put_back"] and all(line in verdict["form"] for line in verdict["put_back"])


def test_a_backtest_takes_its_rule_from_the_program_or_the_flag(tmp_path):
    program = tmp_path / "mine.star"
    program.write_text(f"# applies to: mirror sync*\n{DROP_COPIES}")
    synced, checked = exchange(sync_log(0), "mirror sync"), exchange(sync_log(1), "mirror check")
    session = write_session(tmp_path / "a.jsonl", synced, checked, exchange("ok", "stat part_1_3.bin"))
    command = ["star", str(program), "--history", str(session)]
    sound = CliRunner().invoke(main, command)
    assert sound.exit_code == 0 and "fits 1 of 3 past outputs" in sound.stdout and "✓" in sound.stdout
    harmful = CliRunner().invoke(main, [*command, "--rule", "mirror*", "--json"])
    found = json.loads(harmful.stdout)
    assert (harmful.exit_code, found["fits"], found["harmed"], found["sound"]) == (1, 2, 1, False)
    assert found["outputs"][0]["used_lines"][0]["word"] == "part_1_3.bin"


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ([], "give either --input FILE or --history"),
        (["--history"], "a backtest needs a rule"),
        (["--input", __file__, "--rule", "x"], "need --history"),
    ],
)
def test_a_missing_or_stray_option_is_named(arguments, error):
    result = CliRunner().invoke(main, ["star", __file__, *arguments])
    assert result.exit_code == 2 and error in result.stderr
