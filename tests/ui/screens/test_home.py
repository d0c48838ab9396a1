import asyncio
import time
from contextlib import closing
from datetime import date, datetime, timedelta

import pytest

from cgtui.paths import claude_dir
from cgtui.proxy.flags import ProxyFlags
from cgtui.store.captures import Captures
from cgtui.ui.launch import app_for, live_app
from tests.history.recording import record, reduced_turn
from tests.history.scribe import START, Scribe, chat
from tests.proxying import Agent, proxying
from tests.standin import standing_in
from tests.support import MODEL, exchange
from tests.ui.pilot import HOSTILE, LARGE, SMALL, running, screen_text, until, walk


@pytest.fixture
async def history(home):
    """One recorded session, which is in the client's history too, and two that are only there."""
    record(home, "rec", await reduced_turn("done", prompt=HOSTILE))
    projects = claude_dir() / "projects"
    recorded = Scribe("rec")
    recorded.user(HOSTILE)
    recorded.reply("m0")
    recorded.save(projects / "shop/rec.jsonl")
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
        await until(pilot, "+$")
        assert ["[/markup]" in row and "+$" in row for row in rows(app) if "●" in row] == [True]
        await pilot.press("O")
        assert "ask alpha" in rows(app)[0]
        await pilot.press("I")
        assert "ask alpha" in rows(app)[-1]
        await pilot.press("F", *"blog")
        await until(pilot, "1 of 3 sessions")
        assert "beta" in rows(app)[0]
        await pilot.press("enter", "enter")
        await until(pilot, "Turn 1 of 1")
        await pilot.press("escape")
        await until(pilot, "1 of 3 sessions")


async def test_a_session_is_deleted_only_after_a_yes_and_transcripts_never_are(history, home):
    app = app_for(None)
    async with running(app) as pilot:
        await until(pilot, "spent $")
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
        await pilot.press("enter", "d", "O", "escape")
        assert pilot.app.return_code is None


def billed(name, at, dollars):
    """A session of one turn, whose output alone costs that much."""
    session = Scribe(name, at=at)
    session.user(f"ask {name}")
    session.reply(name, output=round(dollars / 20 * 1e6), usage={"input_tokens": 0})
    session.save(claude_dir() / f"projects/shop/{name}.jsonl")


async def test_last_week_is_totalled_and_its_days_and_weeks_are_listed():
    monday = date.today() - timedelta(date.today().weekday())
    for name, days_before, dollars in ("sunday", 1, 2), ("monday", 7, 3), ("older", 8, 7):
        day = monday - timedelta(days_before)
        billed(name, datetime(day.year, day.month, day.day, 12).timestamp(), dollars)
    async with running(app_for(None)) as pilot:
        await walk(
            pilot,
            ("", "this week $0.00  last week $5.00", "3 sessions · spent $12.00"),
            ("left", "$2.00 on Sun", "ask sunday"),
            ("p", "$5.00 in the week of", "ask monday"),
            ("left", "$7.00 in the week of", "ask older"),
            ("right right", "$12.00 in all"),
            ("escape $", "3 sessions · spent $12.00"),
        )
        assert [row.split("ask ")[1].split()[0] for row in rows(pilot.app)] == ["older", "monday", "sunday"]


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_a_month_leads_down_to_its_most_expensive_prompt_and_to_its_misses(size):
    billed("small", START, 1)
    session = Scribe("large", cwd="/home/dev/[blog]")
    for name, dollars in ("first", 2), (HOSTILE, 6), ("last", 1):
        session.user(name)
        session.reply(f"m{dollars}", output=dollars * 50_000, usage={"cache_creation_input_tokens": 100_000})
        session.at += 4000 * (dollars == 6)
        session.rows[-1]["message"]["usage"] |= {"cache_read_input_tokens": 100_000} if dollars == 6 else {}
    session.save(claude_dir() / "projects/blog/large.jsonl")
    async with running(app_for(None), size) as pilot:
        await walk(
            pilot,
            ("", "2 sessions"),
            ("b", "$11.52 in May 2026", "▌$10.52    91%  [blog]", "█ [blog]  ▓ shop"),
            ("enter enter", "[blog] › first", "▌$6.52    62%  [blog]   [/markup]", "█ opus-5-6"),
            ("enter", "Turn 2 of 3"),
            ("escape escape escape [", "$11.52 in May 2026", "1  A pause let the cache expire"),
            ("enter enter", "Turn 3 of 3"),
            ("escape escape escape", "2 sessions"),
        )


async def test_a_session_that_opened_on_its_prompts_is_left_with_one_key():
    billed("only", START, 1)
    async with running(app_for(None), SMALL, on_turns=False) as pilot:
        await walk(pilot, ("", "1 session"), ("b $ enter", "Conversation ·"), ("escape", "$1.00 in May 2026"))
        await walk(pilot, ("enter", "Conversation ·"), ("H", "1 session"))
        assert len(pilot.app.screen_stack) == 2


async def test_a_resumed_chain_is_one_row_that_opens_its_latest_part():
    resumed = chat("second", "msg_01AbCdEfGhJkLmNpQr")
    resumed.save(claude_dir() / "projects/shop/first.jsonl")
    resumed.user("go on")
    resumed.reply("m2")
    resumed.save(claude_dir() / "projects/shop/second.jsonl")
    async with running(app_for(None)) as pilot:
        await walk(pilot, ("", "2 sessions"), ("enter", "Turn 1 of 1", "This is its latest part"))


async def test_the_live_app_goes_straight_to_an_only_session_and_else_lets_the_user_choose(home):
    with standing_in() as provider, proxying(home, provider.url) as proxy:
        provider.now, one = time.time(), Agent(proxy.url, provider)
        async with running(live_app(ProxyFlags(proxy.port, provider.url))) as pilot:
            await until(pilot, "and it opens here")
            await asyncio.to_thread(one.send, *exchange("ok", "in the first"))
            await until(pilot, "Turn 1 of 1")
        provider.now += 1
        await asyncio.to_thread(one.fork("another").send, *exchange("ok", "in the second"))
        async with running(live_app(ProxyFlags(proxy.port, provider.url))) as pilot:
            await walk(pilot, ("", "2 live sessions"), ("enter", "/2", "Turn 1 of 1"))
            assert pilot.app.screen.state.view.session.id == "s1"


async def test_savings_are_worked_out_again_when_the_prices_change(history, home):
    def saved():
        return sum(each.saved_in() for each in app.screen.state.listings)

    app = app_for(None)
    async with running(app) as pilot:
        await until(pilot, "+$")
        before = saved()
        home.config_file.write_text(f"prices: {{{MODEL}: {{input: 500, output: 500, cache_write_5m: 500}}}}")
        await walk(pilot, ("?",), ("escape",))
        await until(pilot, lambda: saved() > before)
