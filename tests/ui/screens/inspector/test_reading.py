"""A session read by prompt, under its verdict."""

import pytest

from cgtui.engine.config.load import load_config
from cgtui.paths import bundled
from cgtui.ui.launch import app_for
from tests.advice.sessions import transcript
from tests.story import story
from tests.ui.pilot import HOSTILE, LARGE, SMALL, gone, running, screen_text, typing, until, walk


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_a_transcript_opens_on_its_prompts_which_lead_to_misses_and_turns(tmp_path, size):
    app = app_for(story(tmp_path, answer=f"It is **fixed**. {HOSTILE}"))
    async with running(app, size, on_turns=False) as pilot:
        await walk(
            pilot, ("", "of the $0.53", "prompt 1 of 3"), ("minus", "Read cart.py", "It is fixed. [/markup]")
        )
        assert "Be brief" not in screen_text(pilot.app)
        await walk(
            pilot,
            ("$", "prompt 2 of 3 · $0.33", "Explore: Find callers"),
            ("G", "idle 15 min", "prompt 3 of 3"),
            ("minus", "▸", "Who calls it?"),
        )
        await gone(pilot, "Read cart.py")
        await walk(pilot, ("v", "Turn 9 of 9"))


async def test_the_choice_of_view_is_remembered_and_a_reduced_session_opens_on_its_turns(tmp_path):
    reduced, untouched = bundled("sample_sessions") / "rounding-bug.cgtui", story(tmp_path)
    for path, steps in (
        (reduced, [("", "Turn 1 of 37")]),
        (untouched, [("", "prompt 1 of 3"), ("v", "Turn 1 of 9")]),
        (untouched, [("", "Turn 1 of 9")]),
    ):
        async with running(app_for(path), on_turns=False) as pilot:
            await walk(pilot, *steps)


async def test_a_file_in_the_context_leads_to_each_read_and_a_notice_is_not_shown_as_a_prompt(tmp_path):
    async with running(app_for(story(tmp_path))) as pilot:
        await walk(pilot, ("", "Most expensive file: cart.py", "8 The build finished"))
        await walk(pilot, ("V G enter", "cart.py  2 reads"), ("j enter", "Turn 2 of 9"), ("n", "Turn 3 of 9"))


async def test_the_verdicts_change_can_be_turned_on(tmp_path):
    async with running(app_for(transcript(tmp_path, turns=150, by=2400))) as pilot:
        await walk(pilot, ("", "Turn it on"), ("V space", "Save this in"), ("y", "It is on now"))
    assert load_config().compaction_window


async def test_the_app_exports_a_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with running(app_for(story(tmp_path))) as pilot:
        await walk(pilot, ("", "Turn 1 of 9"), ("X", "s1.html"), (typing("a.txt"), "must end in"))
        await pilot.press(*typing("a.md").split())
        await until(pilot, "Exported")
    assert "Who calls it?" in (tmp_path / "a.md").read_text("utf-8")
