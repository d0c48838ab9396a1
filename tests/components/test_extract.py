import pytest

from cgtui.components.extract import Extract
from tests.components.samples import captured, form, gate, source
from tests.support import exchange, noisy_log

EXTRACT = Extract(min_tokens=1)


def test_a_repeated_line_keeps_its_first_and_last():
    line = "waiting for the lock on the build directory"
    expected = ["build 0 started", line, "[… 398 lines omitted: 3-400]", line, "done"]
    assert form(EXTRACT, exchange(noisy_log())).split("\n") == expected


def test_a_block_that_repeats_further_down_can_be_recognised():
    block = source(12)
    text = form(EXTRACT, exchange("\n".join([*block, "between", *block])))
    assert text.split("\n")[12:] == ["between", *block[:2], "[… 9 lines omitted: 16-24]", block[-1]]


def test_escapes_go_and_the_words_stay():
    coloured = "\n".join(f"\x1b[1;32m{line}\x1b[0m" for line in source(40))
    assert form(EXTRACT, exchange(coloured)) == "\n".join(source(40))


def test_a_redrawn_line_shows_its_last_state():
    text = form(EXTRACT, captured("git-pass"))
    assert "\nResolving deltas: 100% (39/39), done." in text
    assert "\r" not in text


def test_progress_on_lines_of_its_own_keeps_the_last_of_each_file():
    lines = [f"Downloading part{part}.tar {n}%" for part in (1, 2) for n in range(101)]
    assert form(EXTRACT, exchange("\n".join(lines))).split("\n")[1::2] == [lines[100], lines[-1]]


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("\r".join(f"name{n},town" for n in range(99)), "./export"),
        ("10%\r" * 99 + "error: disk full at 11%\r12%", "./copy"),
        ("\n".join(f"2026-01-{n:02} cpu {n}%" for n in range(1, 31)), "./usage"),
        ("src/a.py: import os\n" * 50, "grep -r import ."),
        ('{"levels": [\n' + "  1000,\n" * 99, "./dump | head"),
    ],
)
def test_data_that_looks_like_noise_stays(text, command):
    assert gate(EXTRACT, exchange(text, command)) == "no_obvious_noise"


def test_every_error_stays():
    assert gate(EXTRACT, exchange("error: connection lost\n" * 50)) == "little_to_gain"
