import pytest

from cgtui.ui.launch import app_for
from tests.history.scribe import call, result, text
from tests.search.test_search import resumed, saved, worked
from tests.ui.pilot import HOSTILE, LARGE, SMALL, gone, running, screen_text, typing, until, walk


def long_session(folder):
    scribe = worked("first", f"Plant {HOSTILE}", cwd=str(folder))
    for number in range(6):
        scribe.user(f"Step {number}.")
        scribe.reply(f"m{number}", call(f"c{number}", command=f"check {number}"), stop="tool_use")
        rare = "the quince has canker" if number == 3 else "a canker on some quince"
        scribe.user(result(f"c{number}", "line\n" * 80 + f"{rare} {HOSTILE}"))
        scribe.reply(f"n{number}", text("Noted."))
    return scribe


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_a_phrase_in_old_output_is_found_opened_and_resumed(tmp_path, size):
    saved(long_session(tmp_path))
    async with running(app := app_for(None), size, on_turns=False) as pilot:
        await until(pilot, "Plant")
        await walk(pilot, ("slash", "Type words"), ("q u i n", "6 hits in 1 session"))
        await walk(pilot, (typing("ce has canker"), "the quince has canker", "R resume"))
        await until(pilot, lambda: getattr(app.screen.state, "matches", None))
        assert (app.screen.state.view.selected, app.screen.state.block.key[:3]) == (9, "c3:")
        await until(pilot, "the quince has canker")
        await walk(pilot, ("R", "Its cache is cold"), ("enter",))
    assert app.next_command == ["resume", "--", "first"]


async def test_a_resumed_chain_is_one_group_whose_latest_session_is_forked(tmp_path):
    saved(first := long_session(tmp_path))
    saved(resumed(first, "second", "Burn the quince."))
    saved(other := worked("other", cwd="/gone", output="quince jam"))
    async with running(app := app_for(None)) as pilot:
        await until(pilot, "Plant")
        await walk(pilot, ("slash q u i n c e", "8 hits in 2 sessions", "and 4 more"))
        await walk(pilot, ("down j j j enter",))
        await gone(pilot, "and 4 more")
        await walk(pilot, ("G R", "/gone, does not exist"))
        other.user("More quince, live.")
        saved(other)
        await walk(pilot, ("g", "9 hits"), ("j j R", "Resume it?"), ("f",))
    assert app.next_command == ["resume", "--fork", "--", "second"]


async def test_ctrl_q_quits_from_a_dialog():
    saved(worked(prompt="Plant it."))
    async with running(app := app_for(None)) as pilot:
        await until(pilot, "Plant it.")
        await walk(pilot, ("d", "Delete this session?"), ("ctrl+q",))
        await until(pilot, lambda: app._exit, seconds=2)


async def test_home_offers_once_to_keep_transcripts_and_opens_a_kept_one(home):
    path = saved(worked(prompt="Plant it.", reply="Planted deep."))
    async with running(app_for(None), first_run=True) as pilot:
        await until(pilot, "Keep your history?")
    async with running(app := app_for(None), on_turns=False, first_run=True) as pilot:
        await until(pilot, "Plant it.")
        assert not app._notifications
        await walk(pilot, ("Y", "Keep transcripts?"), ("y", "keep_text: true"))
    path.unlink()
    async with running(app := app_for(None)) as pilot:
        await until(pilot, "Plant it.")
        assert "kept copy" in screen_text(app)
        await walk(
            pilot, ("enter l", "Planted deep."), ("escape d", "Delete this session?"), ("y", "No sessions")
        )
    assert not list(home.data_dir.glob("kept/*"))
