import os
import shutil
import subprocess
import time

import pytest

from cgtui.ui.launch import app_for
from cgtui.ui.model import home as home_state
from tests.advice.sessions import transcript
from tests.history.scribe import call
from tests.live import configure, costing, live, read_limit, tell
from tests.ui.pilot import HOSTILE, LARGE, SMALL, running, screen_text, until, walk


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr(home_state, "_LOOK_SECONDS", 0.05)


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_every_live_session_shows_what_it_does_and_when_it_goes_cold(size):
    live("first", 900, "")
    live("second", 120, "idle")
    live("third", 10, "busy")
    live("fourth", 5, "waiting", call("a", command="make deploy"), waiting_for="permission prompt")
    async with running(app_for(None), size) as pilot:
        await walk(pilot, ("", "3 live sessions · 1 waiting for you", "○ ended"))
        fourth, second, third, first = [row for row in screen_text(pilot.app).split("\n") if "200k" in row][
            :4
        ]
        assert all(words in fourth for words in ("▲ permission", "Bash: make deploy"))
        assert all(words in second for words in ("◐ done", "ask second", "cold in ", "$1.00"))
        assert all(words in third for words in ("● working", "ask third", "warm 5 min"))
        assert all(words in first for words in ("○ ended", "ask first", " cold "))
        await walk(
            pilot, ("j", "returning costs $1.00"), ("j enter", "reply third"), ("H", "3 live sessions")
        )


@pytest.mark.parametrize(("setting", "rings"), [("bell", 3), ("off", 0)])
async def test_each_change_that_needs_the_user_rings_once_also_behind_another_screen(home, setting, rings):
    configure(home, f"alert: {setting}")
    live("one", 5, "busy", call("a", command=HOSTILE))
    app, rung = app_for(None), []
    app.bell = lambda: rung.append(1)
    async with running(app) as pilot:
        await until(pilot, "● working")
        state = app.screen.state
        await walk(pilot, ("enter", "Turn 1 of 1"))
        changes = (
            ("waiting", "permission prompt", "permission"),
            ("busy", None, "working"),
            ("idle", None, "done"),
        )
        for status, waiting_for, shown in changes:
            tell("one", status, waiting_for)
            await until(pilot, lambda shown=shown: state.live and state.live[0].activity == shown)
        for percent in 81, 85:
            read_limit(home, round(time.time(), -2) + 600, (time.time(), percent))
            await until(pilot, lambda percent=percent: [each.used for each in state.gauges] == [percent])
        assert len(rung) == rings
        if rings:
            await until(pilot, "You have used 81% of your five hours")


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_a_limit_is_split_by_prompt_with_its_misses_and_the_rest_is_elsewhere(home, size):
    session, now = live("one", 4000, "idle"), time.time()
    session.at = now - 100
    session.user("after lunch")
    session.reply("m2", output=50_000, usage={"cache_creation_input_tokens": 200_000})
    session.save(home.data_dir.parent / ".claude/projects/shop/one.jsonl")
    live("two", 50, "idle", **costing(1))
    read_limit(home, now + 7200, (now - 120, 60), (now - 10, 72))
    configure(home, "budget: {month_usd: 40}")
    async with running(app_for(None), size) as pilot:
        await walk(
            pilot,
            ("", "72% full at", "~8%", "~4%", " of $40"),
            ("%", "This prompt took about 8% of your five hours, and its cache misses 4%.", "elsewhere"),
            ("enter", "Turn 2 of 2"),
            ("escape ]", "This session took about 8%"),
            ("p", "of your month's budget"),
        )


async def test_with_no_limit_it_says_how_to_get_one():
    async with running(app_for(None), SMALL) as pilot:
        await walk(pilot, ("", "No sessions yet"), ("% p left ] enter", "run `cgtui install`"))
        await walk(pilot, ("escape b p left ] enter", "None in this period"))


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
async def test_one_key_goes_to_the_sessions_pane(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("t")
    monkeypatch.setenv("TMUX_TMPDIR", str(folder))
    monkeypatch.setenv("TMUX", f"{folder}/s,1,0")

    def tmux(*command):
        return subprocess.check_output(["tmux", "-S", folder / "s", *command], text=True).strip()

    pid = int(tmux("new-session", "-dP", "-F", "#{pane_pid}", "sleep 60"))
    try:
        tmux("new-window", "sleep 60")
        live("inside", 9, "idle", pid=pid)
        live("outside", 5, "idle", pid=os.getpid())
        async with running(app_for(None)) as pilot:
            await walk(pilot, ("", "2 live sessions"), ("@",))
            await until(pilot, lambda: tmux("display", "-p", "#{pane_pid}") == str(pid))
            await walk(pilot, ("j @", "It is not in a tmux pane"))
    finally:
        tmux("kill-server")


async def test_home_says_in_one_line_what_advice_would_save(tmp_path):
    transcript(tmp_path, turns=100, by=6000)
    async with running(app_for(tmp_path), SMALL) as pilot:
        await walk(pilot, ("", "Save about $", "a month: “Compact", "a shows how"))
