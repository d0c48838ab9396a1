import pytest

from cgtui.engine.components.extract import Extract
from tests.engine.components.samples import captured, form, gate, output_of, source
from tests.support import exchange, noisy_log

EXTRACT = Extract(min_tokens=1)


def tqdm(label, step, extra=""):
    bar = ("█" * (step // 5)).ljust(10)
    return f"{label}: {step * 2:3}%|{bar}| {step}/50 [00:{step:02}<00:{50 - step:02}, 1.{step}it/s{extra}]"


def manifest(user):
    settings = [f"  setting_{n}: a value that all the services share" for n in range(24)]
    return ["---", "kind: Deployment", *settings[:12], f"  runAsUser: {user}", *settings[12:]]


def test_a_repeated_line_keeps_its_first_and_last():
    line = "waiting for the lock on the build directory"
    expected = ["build 0 started", line, "[… 398 lines omitted: 3-400, the same as line 2]", line, "done"]
    assert form(EXTRACT, exchange(noisy_log())).split("\n") == expected


def test_a_block_that_follows_itself_is_shown_once():
    text = form(EXTRACT, exchange("\n".join(source(3) * 9)))
    assert text.split("\n")[3] == "[… 23 lines omitted: 4-26, the same as lines 1-3 repeated]"


def test_a_block_that_repeats_further_down_names_its_first_copy():
    block = source(12)
    text = form(EXTRACT, exchange("\n".join([*block, "between", *block])))
    marker = "[… 9 lines omitted: 16-24, the same as lines 3-11]"
    assert text.split("\n")[12:] == ["between", *block[:2], marker, block[-1]]


def test_what_tells_near_identical_documents_apart_stays():
    users = [1000, 0, 1000, 0, 0]
    text = form(EXTRACT, exchange("\n".join(line for user in users for line in manifest(user))))
    assert [int(line.split()[1]) for line in text.split("\n") if "runAsUser" in line] == users


def test_one_of_many_identical_errors_is_enough():
    text = form(EXTRACT, exchange("\n".join(["error: connection lost"] * 50)))
    assert text.split("\n")[:2] == [
        "error: connection lost",
        "[… 48 lines omitted: 2-49, the same as line 1]",
    ]


def test_colours_go_and_the_words_stay():
    coloured = "\n".join(f"\x1b[1;32m{line}\x1b[0m" for line in source(40))
    assert form(EXTRACT, exchange(coloured)) == "\n".join(source(40))


def test_a_red_line_loses_only_the_escapes_that_show_nothing():
    red = [f"\x1b[31mhost-{n}\x1b[0m" for n in range(40)]
    text = "\n".join(f"\x1b]0;checking hosts\x07{line}\x1b[K" for line in red)
    assert form(EXTRACT, exchange(text)).split("\n") == red


def test_a_redrawn_line_shows_its_last_state_and_counts_the_others():
    text = form(EXTRACT, exchange(output_of(captured("git-pass")), "./fetch"))
    assert "\n[… 40 earlier states of the next line omitted]\nResolving deltas: 100% (39/39), done." in text
    assert "\r" not in text


def test_each_epoch_keeps_its_own_last_state():
    epochs = [[tqdm(f"Epoch {n}", step, f", loss=0.{n}") for step in range(51)] for n in range(12)]
    text = form(EXTRACT, exchange("\n".join("\r" + "\r".join(states) for states in epochs)))
    assert text.split("\n")[1::2] == [states[-1] for states in epochs]


ROWS = {
    "jobs": [f"{4100 + n}  downloading  {n * 37 % 101}%" for n in range(40)],
    "jobs, sorted": [f"{4100 + n}  downloading  {n}%" for n in range(60, 101)],
    "histogram": [f"{n * 10}-{n * 10 + 9} ms |{'#' * n:<40}| {n}%" for n in range(3, 40)],
    "finished epochs": [tqdm("train", 50, f", loss=0.{99 - n}") for n in range(12)],
    "a loss for each step": [tqdm("train", step, f", loss=0.{99 - step}") for step in range(51)],
    "dates": [f"{n // 28 + 1}/{n % 28 + 1}/2026,rent,500" for n in range(60)],
    "days up to the month's own": [f"{n}/12/2026,rent for the shop on the corner" for n in range(1, 13)],
    "days without a year": [f"{n}/12 rent for the shop on the corner" for n in range(1, 13)],
    "a time series": [f"10:{n:02},battery,{41 + n}%" for n in range(60)],
    "sizes": [f"volume,{n}%,{n * 7 % 50}GB" for n in range(50, 101)],
    "scores": [f"the share that was answered rightly: {n * 7 % 100}%" for n in range(40)] + ["100%"],
    "a share that falls": [f"free space on the volume {n}%" for n in (*range(99, 50, -1), 100)],
    "an unfinished count": [f"seats taken in the hall {n}/90" for n in range(60)],
    "items": [f"[{n}/60] INV-{2000 + n} {n * 13}.50 EUR" for n in range(1, 61)],
}


@pytest.mark.parametrize("separator", ["\n", "\r", "\r\n"], ids=["LF", "CR", "CRLF"])
@pytest.mark.parametrize("name", ROWS)
def test_rows_that_look_like_progress_all_stay(name, separator):
    assert gate(EXTRACT, exchange(separator.join(ROWS[name]), "./report")) == "no_obvious_noise"


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("10%\r" * 99 + "error: disk full at 11%\r100%", "./copy"),
        ("the battery is at 100%\r" * 60, "./poll"),
        ("src/a.py: import os\n" * 50, "grep -r import ."),
        ('{"levels": [\n' + "  1000,\n" * 99, "./dump | head"),
        ("\n".join(f"\x1b[31mhost-{n}\x1b[0m" for n in range(99)), "./status"),
        ("\n".join(f"got \x1b[41m{n}\x1b[0m7" for n in range(99)), "./compare"),
        ("\n".join(f"{n}\x1b[20G{n}" for n in range(99)), "./columns"),
        ("\n".join(f"\x1b]8;;https://example.com/{n}\x07run {n}\x1b]8;;\x07" for n in range(99)), "./runs"),
    ],
    ids=["error", "no advance", "hits", "JSON", "red", "highlight", "cursor", "link"],
)
def test_data_that_looks_like_noise_stays(text, command):
    assert gate(EXTRACT, exchange(text, command)) == "no_obvious_noise"
