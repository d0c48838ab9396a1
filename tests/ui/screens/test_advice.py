import pytest

from cgtui.engine.config.load import load_config
from cgtui.paths import claude_dir
from cgtui.ui.app import Shell
from cgtui.ui.launch import app_for
from cgtui.ui.screens.advice import AdviceScreen
from cgtui.ui.screens.replay import ReplayScreen
from tests.advice.sessions import UNBOUND, Invoice, transcript
from tests.ui.pilot import LARGE, SMALL, running, screen_text, state_of, until


@pytest.fixture
def history():
    return transcript(claude_dir() / "projects" / "shop", turns=150, by=2400)


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_a_lever_shows_its_setting_and_can_be_saved(history, home, size):
    app = Shell(AdviceScreen(state_of()))
    async with running(app, size) as pilot:
        await until(pilot, "You paid $")
        await until(pilot, "cgtui claude --compact-at")
        await pilot.press("S")
        await until(pilot, "Save this in")
        await pilot.press("y")
        await until(pilot, "It has acted on no session since")
        window = load_config().compaction_window // 1000
        assert "on now, saves $" in next(
            row for row in screen_text(app).splitlines() if f"Compact at {window}k " in row
        )


async def test_with_no_history_advice_says_what_is_missing(home):
    async with running(Shell(AdviceScreen(state_of()))) as pilot:
        await until(pilot, "no priced history yet")
        await pilot.press("S", "j", "enter")
    assert not home.config_file.exists()


async def test_a_file_that_cannot_be_read_is_named():
    transcript(claude_dir() / "projects" / "shop", turns=2).with_name("torn.jsonl").write_text("not JSON")
    async with running(Shell(AdviceScreen(state_of())), LARGE) as pilot:
        await until(pilot, "1 file could not be read")
        await until(pilot, "skipped:")


async def test_with_no_history_advice_is_from_what_was_opened(tmp_path):
    async with running(app_for(transcript(tmp_path))) as pilot:
        await until(pilot, "Turn 1")
        await pilot.press("a")
        await until(pilot, "You paid $2.94")


async def test_the_what_if_opens_from_the_inspector_and_reprices(history):
    app = app_for(history)
    async with running(app) as pilot:
        await until(pilot, "Turn 1")
        await pilot.press("w")
        await until(pilot, "extra compactions")
        await until(pilot, "◀")
        await pilot.press("underscore")
        await until(pilot, "floors at 1")
        await pilot.press("M", "x", "enter")
        await until(pilot, "no price is known for `x`")
        await pilot.press("M")
        app.screen.query_one("Input").value = UNBOUND
        await pilot.press("enter")
        await until(pilot, "without cgtui as opus-4-8")


async def test_a_session_with_no_turn_has_nothing_to_replay():
    async with running(Shell(ReplayScreen(state_of(Invoice().session))), SMALL) as pilot:
        await until(pilot, "no priced request")
