"""The second job: stepping through a session that never passed through cgtui."""

import asyncio
import re
import threading
import time
from pathlib import Path

import pytest

from cgtui.advice import one_session
from cgtui.engine.components.contract import SwitchGroup
from cgtui.proxy.flags import ProxyFlags
from cgtui.ui import outside
from cgtui.ui.launch import app_for
from cgtui.ui.model.switchboard import members
from tests.history.scribe import Scribe, call, chat, result, text
from tests.support import noisy_log
from tests.ui.pilot import HOSTILE, LARGE, SMALL, gone, running, screen_text, typing, until, walk

LOG = f"{HOSTILE}\n{noisy_log()}"
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "A" * 8000}}

TO_DEDUP = "4 j j space"
TO_EXTRACT = f"{TO_DEDUP} j j j j"


def billed(read, written):
    return {"usage": {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}}


def turn_rows(pilot):
    return screen_text(pilot.app).partition("[1] Turns")[2].split("\n")[1:]


@pytest.fixture
def transcript(tmp_path):
    """A reduction in turn 2, a subagent in turns 3 and 4, and an expiry in turn 6."""
    log = Scribe(cwd=f"/home/{HOSTILE.replace('/', '')}")
    log.user(HOSTILE)
    thinking = {"type": "thinking", "thinking": "", "signature": "x"}
    log.reply("m1", thinking, call("t1", command=HOSTILE), **billed(0, 20_000))
    log.user(result("t1", LOG))
    errand = {"prompt": "look around", "subagent_type": "Explore", "description": HOSTILE}
    log.reply("m2", text(HOSTILE), call("t2", "Agent", **errand), **billed(20_000, 5000))
    agent = Scribe(at=log.at, isSidechain=True, agentId="a7")
    agent.user("look around")
    agent.reply("a1", call("t3", "Read", file_path="/src/pin.py"), **billed(0, 3000))
    agent.user(result("t3", "     1\tneedle = 1\n     2\tprint(needle)"))
    agent.reply("a2", **billed(3000, 100))
    agent.save(tmp_path / "s1/subagents/agent-a7.jsonl")
    log.at = agent.at
    log.user(result("t2", "nothing much"))
    log.reply("m3", **billed(25_000, 100))
    log.at += 4000
    log.user(text("Where is the needle?"), IMAGE)
    log.reply("m4", **billed(0, 26_000))
    return log.save(tmp_path / "s1.jsonl")


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_stepping_finding_and_reading(transcript, size):
    async with running(app_for(transcript), size) as pilot:
        await walk(
            pilot,
            ("", "Turn 1 of 6", "cgtui changed nothing here", "[/markup] ␛[31mred", "漢字 🙂 \ufffd"),
            ("T", "Turn 2 of 6", "✓ extract", "What-if", "would  save $"),
            ("] ] 3 z", "− waiting for the lock", "+ "),
            ("] ]", '"tool_use_id": "t1"'),
            ("escape escape escape j", "Turn 3 of 6 · Explore"),
            ("m", "Turn 6 of 6", "miss: ", "idle 67 min"),
            ("$", "most expensive turns: 1 of 6", "Turn 6 of 6"),
            ("$", "Turn 1 of 6"),
            (f"/ {typing('needle')}", "/needle: 1 of 2", "Turn 4 of 6", "   2 print(needle)"),
            ("n", "Turn 6 of 6", "/needle: 2 of 2"),
            ("2 j", "(image/png, 6 KB)"),
            (f"1 F t h tab e tab {typing('')}", "thread:expl", "2 of 6 turns"),
            (f"escape {TO_EXTRACT} enter", "would act 1"),
            ("j", "cached_prefix", "sent before"),
        )


async def test_a_gate_leads_to_its_candidates_and_a_frozen_result_to_its_decision(transcript):
    async with running(app_for(transcript)) as pilot:
        await walk(
            pilot,
            ("", "cgtui changed nothing here", "Trim output"),
            (f"{TO_DEDUP} enter j j", "fewer tokens than"),
            ("enter", "dedup at below_output_floor: 1 of 2", "Turn 4 of 6"),
            ("escape # 6 enter 2 g enter", "▾ 5 earlier messages"),
            ("j j j j", "cached_prefix", "decided in turn 2"),
            ("t", "Turn 2 of 6", "would act"),
            ("1 -", "▸ Explore", "2 turns"),
            ("? / f r o z e n enter", "/frozen", "sent again unchanged"),
        )


async def test_the_whole_value_is_copied_or_handed_over(transcript, monkeypatch):
    handed = []
    monkeypatch.setattr(outside, "open_file", lambda app, viewer, path: handed.append(path.read_text()))
    async with running(app_for(transcript), SMALL) as pilot:
        await walk(pilot, ("", "Turns"), ("T", "Turn 2 of 6"), ("y", "Sent"), ("o E",))
        whole = LOG.replace("\ud83d", "?")
        assert pilot.app.clipboard == handed[1] == whole
        assert handed[0].count("\n") == whole.count("\n") and "\x1b" not in handed[0]


async def test_a_flip_replays_the_session_turn_by_turn(transcript):
    async with running(app_for(transcript)) as pilot:
        await walk(
            pilot,
            ("", "would save $"),
            (f"{TO_EXTRACT} space", "extract off from the start: −$"),
        )
        await gone(pilot, "would save $")
        [first, second] = (row[:64] for row in turn_rows(pilot)[:2])
        assert "−$" not in first and "−$" in second


async def test_a_growing_file_is_followed_until_the_reader_moves_away(tmp_path):
    log, path = chat("s1", "m1", "m2", at=time.time()), tmp_path / "s1.jsonl"

    def append(name):
        written = len(log.bytes())
        log.user(f"ask {name}")
        log.reply(name)
        with path.open("ab") as file:
            file.write(log.bytes()[written:])

    async with running(app_for(log.save(path))) as pilot:
        await walk(pilot, ("", "Turn 2 of 2", "changed nothing"))
        append("m3")
        await walk(pilot, ("", "Turn 3 of 3"), ("k",))
        append("m4")
        await walk(pilot, ("", "Turn 2 of 4"), ("f", "Turn 4 of 4"))


async def test_a_match_deep_in_an_enormous_line_is_brought_into_view(tmp_path):
    log = Scribe()
    log.user("go")
    log.reply("m1", call("t1"))
    log.user(result("t1", "word " * 100_000 + "the-needle"))
    log.reply("m2")
    async with running(app_for(log.save(tmp_path / "s1.jsonl")), SMALL) as pilot:
        await walk(pilot, ("", "Turn 1 of 2"), (f"/ {typing('needle')}", "the-needle"))
        for size in ((20, 6), (250, 70)):
            await pilot.resize_terminal(*size)
        await until(pilot, "Turn 2 of 2")


async def test_rebound_keys_work_and_are_named_and_the_palette_runs_an_action(transcript, home):
    home.create()
    home.config_file.write_text("keys:\n  finding.miss: ctrl+k\n")
    async with running(app_for(transcript)) as pilot:
        await walk(pilot, ("", "ctrl+k miss"), ("m", "Turn 1 of 6"), ("ctrl+k", "Turn 6 of 6"))
        await walk(pilot, (": f i l l s", "inspector.context"), ("enter", "tokens billed"))
        await walk(pilot, ("h v", "Turn 5 of 6"))


@pytest.mark.parametrize(("config", "cause"), [("", "notes.jsonl"), ("pipeline: [tuon]", "`toon`")])
async def test_what_cannot_be_opened_ends_the_app_with_its_cause(tmp_path, home, config, cause):
    home.create()
    home.config_file.write_text(config)
    (tmp_path / "notes.jsonl").write_text("shopping list")
    app = app_for(tmp_path / "notes.jsonl")
    await app.run_async(headless=True)
    assert cause in str(app.failure)


async def test_quitting_stops_a_flips_replay(transcript, monkeypatch):
    started, ended = threading.Event(), threading.Event()

    def endless(session, config, name, tell):
        started.set()
        try:
            for _ in range(3000):
                tell(0)
                time.sleep(0.01)
        except asyncio.CancelledError:
            ended.set()

    monkeypatch.setattr(one_session, "flip_difference", endless)
    async with running(app_for(transcript)) as pilot:
        await walk(pilot, ("", "would save $"), ("space space space", "replaying…"))
        await until(pilot, started.is_set)
    assert await asyncio.to_thread(ended.wait, 20)


async def test_a_long_reply_fills_the_zoomed_pane_and_a_cut_is_marked(tmp_path):
    log = Scribe()
    log.user("go")
    log.reply("m1", text("\n".join(f"point {number}" for number in range(1, 200))))
    async with running(app_for(log.save(tmp_path / "s1.jsonl"))) as pilot:
        await walk(pilot, ("", "point 6 …"), ("2 z", "point 30"))
        assert re.search(r"point 3\d …", screen_text(pilot.app))
        await walk(pilot, ("j enter G", "point 199"))


async def test_rewinds_and_interrupts_have_rows_where_they_happened(tmp_path):
    log = Scribe()
    log.user("first")
    first = log.reply("m1", **billed(1000, 0))
    log.user("second")
    log.reply("m2", **billed(1000, 0))
    log.tip = first
    log.user("second, put better")
    log.reply("m3", **billed(1000, 0))
    log.user(text("[Request interrupted by user]"))
    log.user("not like that")
    log.reply("m4", **billed(1000, 0))
    log.tip = None
    log.user("afresh")
    log.reply("m5", **billed(1000, 0))
    async with running(app_for(log.save(tmp_path / "s1.jsonl"))) as pilot:
        await until(pilot, "Turn 1 of 5")
        rows = [row[2:34].strip() for row in turn_rows(pilot)[:8]]
    assert rows == [
        "1 ❯ first",
        "2 ❯ second",
        "◆ rewound to the end of turn 1",
        "3 ❯ second, put better",
        "◆ interrupted by you",
        "4 ❯ not like that",
        "◆ rewound to the start",
        "5 ❯ afresh",
    ]


async def test_a_preset_before_open_is_the_config_of_the_what_ifs(transcript):
    async with running(app_for(transcript, ProxyFlags(preset="max"))) as pilot:
        await walk(pilot, ("", "Trim output"), (TO_DEDUP, "[x] mask"))
        assert "needs a sweep" not in screen_text(pilot.app)


async def test_a_recording_shows_its_switches_as_they_ran_and_the_groups_add_up(home):
    home.create()
    home.config_file.write_text("preset: 'off'\nkeep_alive: {enabled: true}\n")
    async with running(app_for(Path("sample_sessions/rounding-bug.cgtui"))) as pilot:
        await walk(pilot, ("", "Compact sooner      1 of 2 on"), ("4 space", "[x] compaction"))
        await walk(pilot, ("j j space", "[x] cachesplit", "[ ] keep_alive"))
        view = pilot.app.screen.state.view
    saved = [view.saved_by(*members(group, view)) for group in SwitchGroup]
    assert sum(saved) == view.ledger.totals.total_net > max(saved)
