from contextlib import asynccontextmanager

import pytest

from cgtui.engine.components.extract_llm.prompt import ProgramTask
from cgtui.engine.config.load import load_config
from cgtui.model.services import ProgramInput
from cgtui.store.filters import FilterLibrary
from cgtui.ui.app import Shell
from cgtui.ui.model.workbench import WorkbenchState
from cgtui.ui.screens.workbench.screen import Workbench
from tests.programs.samples import PYTEST
from tests.standin import standing_in
from tests.ui.pilot import HOSTILE, LARGE, SMALL, running, screen_text, until

GOOD = """kept = []
for line in INPUT.splitlines():
    if "PASSED" not in line:
        kept.append(line)
print(len(kept), "kept")
OUTPUT = "\\n".join(kept)
"""
GUARDED = (
    "import re\ntry:\n    "
    + GOOD.rstrip().replace("\n", "\n    ")
    + "\nexcept Exception:\n    OUTPUT = INPUT\n"
)


@asynccontextmanager
async def bench(program, text=PYTEST, size=LARGE, **options):
    screen = Workbench(
        WorkbenchState(
            ProgramTask(program_input=ProgramInput(text, "pytest -v tests/")), program=program, **options
        )
    )
    async with running(Shell(screen), size) as pilot:
        await until(
            pilot, lambda: any(word in screen_text(pilot.app) for word in ("✓ accepted", "✗ rejected"))
        )
        yield pilot, screen.editor


async def test_a_rejection_is_explained_fixed_and_saved_on_a_small_screen(home):
    home.create()
    home.config_file.write_text("pipeline: [format]\n")
    async with bench(GUARDED, size=SMALL) as (pilot, editor):
        for text in (
            "extract.star:2:1: cannot use reserved keyword",
            "has no exceptions",
            "The Starlark way",
        ):
            await until(pilot, text)
        assert editor.cursor_location == (1, 0)
        await pilot.press("r", "s")
        await until(pilot, "So it is untested")
        await pilot.press("enter")
        await until(pilot, "Filter saved")
        await pilot.press("u")
        assert editor.text == GUARDED
    [saved] = FilterLibrary(home).filters()
    assert (saved.name, saved.rule, saved.program) == ("pytest", "pytest*", f"# applies to: pytest*\n{GOOD}")
    assert "programs" in load_config(home.config_file).enabled


async def test_saving_a_filter_for_a_files_contents_says_that_it_will_be_skipped():
    async with bench(GOOD, "1\tone\n2\ttwo\n3\tthree\n4\tfour") as (pilot, _):
        await pilot.press("s")
        await until(pilot, "Filters skip file contents")


async def test_it_reruns_as_you_type_and_marks_kept_dropped_and_lost_lines():
    async with bench(GOOD, token_worth=10**8) as (pilot, editor):
        for text in (
            " 2 + collected 62",
            " 4 − tests/test_auth",
            "[… 31 lines omitted",
            "✓ keeps protected",
            "+$0.1",
        ):
            await until(pilot, text)
        await pilot.press("e")
        editor.move_cursor((2, 31))
        await pilot.press("enter", *"break")
        assert "line:\n        break\n" in editor.text
        await until(pilot, "OUTPUT is empty")
        editor.put("OUTPUT = INPUT.splitlines()[0]")
        await until(pilot, "35 ! tests/test_auth.py::test_refresh")
        await until(pilot, "cgtui put back ")


async def test_stepping_shows_variables_and_follows_the_input():
    async with bench(GOOD) as (pilot, _):
        for keys, text in (
            ("lll", "Step 3 of 168  before line 3"),
            ("n", '"collected 62 items"'),
            ("h", '● line   "collected 62 items"'),
            (">", "printed  14 kept"),
            ("<", "Step 1 of 168"),
            ("]", "│ 14 kept"),
        ):
            await pilot.press(*keys)
            await until(pilot, text)
        await pilot.press("G", "k", "enter")
        await until(pilot, '● line   "FAILED tests/test_auth.py::test_refresh')


async def test_moving_the_focus_never_types_into_the_program():
    async with bench(GOOD) as (pilot, editor):
        for key in ["tab"] * 5 + ["shift+tab"] * 5:
            await pilot.press(key, "j")
        await pilot.press("e", "#", "tab", "j", "i", "escape", "j")
        assert editor.text == f"#{GOOD}"


async def test_the_trace_of_a_failure_opens_where_it_failed():
    async with bench('for line in INPUT.splitlines():\n    word = line.split()[0]\nOUTPUT = ""') as (
        pilot,
        _,
    ):
        await pilot.press("l")
        await until(pilot, "before line 2, which fails")
        await until(pilot, 'line   ""')


async def test_it_follows_its_file_and_writes_it_back(tmp_path):
    file = tmp_path / "mine.star"
    file.write_text(GOOD)
    async with bench(GOOD, file=file) as (pilot, editor):
        (tmp_path / "new").write_text(GUARDED)
        (tmp_path / "new").replace(file)
        await until(pilot, "✗ rejected")
        await pilot.press("r")
        await until(pilot, "mine.star (not written)")
        await pilot.press("escape")
        await until(pilot, "Leave without writing?")
        await pilot.press("n", "W")
        await until(pilot, lambda: file.read_text() == editor.text == GOOD)


async def test_asking_again_sets_the_attempts_side_by_side(monkeypatch):
    with standing_in() as provider:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-api-test")
        provider.replies.extend(["I would rather not.", f"```python\n{GOOD}```"])
        async with bench(GUARDED, token_worth=10**8) as (pilot, editor):
            await pilot.press("x")
            await until(pilot, "Ask a model for a program")
            await pilot.press("enter")
            await until(pilot, "Allow model calls?")
            await pilot.press("y")
            await until(pilot, "no program in reply: I would rather not.")
            await pilot.press("x")
            await until(pilot, "Ask a model for a program")
            pilot.app.screen.query_one("Input").value = "claude-sonnet-5-6"
            await pilot.press("tab", "enter", "down", "enter", "tab", "Z", "ctrl+s")
            await until(pilot, "▸2 retry  ✓ accepted")
            rows = [row for row in screen_text(pilot.app).split("\n") if "medium" in row or "high" in row]
            assert "no_program_in_reply" in rows[0] and "−$" in rows[0]
            assert all(text in rows[1] for text in ("1.7k tok", "+$0.1", "sonnet-5-6", "high"))
            assert editor.text == GOOD.rstrip()
    second = provider.log[1].raw.decode()
    assert "ZYou write" in second and "reserved keyword `try`" in second


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_recorded_text_is_only_text(size):
    program = f"# {HOSTILE}\nprint(INPUT)\nfor line in INPUT.splitlines():\n    OUTPUT = line\nfail(line)"
    async with bench(program, f"{HOSTILE}\n{'x' * 100_000}\n{HOSTILE}", size) as (pilot, _):
        for key in "n]]]":
            await pilot.press(key)
            shown = screen_text(pilot.app)
            assert "[/markup]" in shown and "\x1b" not in shown and "\ud83d" not in shown
