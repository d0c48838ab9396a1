from contextlib import closing

import pytest

from cgtui.paths import claude_dir
from cgtui.store.captures import Captures
from cgtui.ui.launch import app_for
from tests.importers.recording import record, reduced_turn
from tests.importers.scribe import Scribe, chat
from tests.ui.pilot import HOSTILE, LARGE, SMALL, running, screen_text, until


@pytest.fixture
async def history(home):
    """One recorded session, which is in the client's history too, and two that are only there."""
    record(home, "rec", await reduced_turn("done", prompt=HOSTILE))
    projects = claude_dir() / "projects"
    chat("rec", "m0").save(projects / "shop/rec.jsonl")
    chat("long", "alpha", "m2", "m3").save(projects / "shop/long.jsonl")
    blog = Scribe("short", cwd="/home/dev/blog")
    blog.user("<command-name>/clear</command-name>")
    blog.user("<ide_opened_file>a.md</ide_opened_file>beta")
    blog.reply("m4")
    blog.save(projects / "blog/short.jsonl")
    return projects


def rows(app):
    return [line for line in screen_text(app).split("\n")[2:] if "●" in line or "○" in line]


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_sessions_are_totalled_sorted_searched_and_picked(history, size):
    app = app_for(None)
    async with running(app, size) as pilot:
        await until(pilot, "spent $")
        assert len(rows(app)) == 3
        assert ["[/markup]" in row and "+$" in row for row in rows(app) if "●" in row] == [True]
        await pilot.press("s")
        assert "ask alpha" in rows(app)[0]
        await pilot.press("r")
        assert "ask alpha" in rows(app)[-1]
        await pilot.press("/", *"blog")
        await until(pilot, "1 of 3 sessions")
        assert "beta" in rows(app)[0]
        await pilot.press("enter", "enter")
        await until(pilot, "reply m4")
        await pilot.press("escape")
        await until(pilot, "1 of 3 sessions")


async def test_only_a_recording_can_be_deleted_and_only_after_a_yes(history, home):
    app = app_for(None)
    async with running(app) as pilot:
        await until(pilot, "spent $")
        await pilot.press("d")
        await until(pilot, "deletes only what it recorded")
        await pilot.press("G", "d", "n")
        assert "●" in rows(app)[-1]
        await pilot.press("d", "y")
        await until(pilot, lambda: rows(app) and all("○" in row for row in rows(app)))
    with closing(Captures(home)) as captures:
        assert captures.sessions() == []
    assert len(list(history.rglob("*.jsonl"))) == 3


async def test_a_damaged_file_says_so_and_the_rest_are_totalled(tmp_path):
    chat("s1", "m1").save(tmp_path / "s1.jsonl")
    (tmp_path / "cut.cgtui").write_bytes(b"\x28\xb5\x2f\xfd...")
    async with running(app_for(tmp_path)) as pilot:
        await until(pilot, "spent $0.0")
        await until(pilot, "is damaged")


async def test_a_new_user_is_told_what_to_run():
    async with running(app_for(None), SMALL) as pilot:
        await until(pilot, "Run `cgtui claude`")
        await pilot.press("enter", "d", "s", "escape")
        assert pilot.app.return_code is None
