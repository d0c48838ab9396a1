import asyncio

import pytest

from cgtui.ledger.ledger import Ledger
from cgtui.model.money.prices import PriceBook
from cgtui.ui.app import Shell
from cgtui.ui.screens.cache import CacheScreen
from cgtui.ui.screens.help import HelpScreen
from tests.ledger.rehearsal import Rehearsal
from tests.model.cache.prompts import INSTRUCTIONS, chat, request, text
from tests.ui.pilot import HOSTILE, LARGE, SMALL, running, screen_text, state_of, until


def troubled():
    rehearsal = Rehearsal().send(request(chat(2))).send(request(chat(3)), 330)
    changed = request(chat(4), system=[text(f"{INSTRUCTIONS}\n{HOSTILE}", "5m")])
    rehearsal.send(changed, status=400, error=f"The block is bound to a different conversation. {HOSTILE}")
    return rehearsal.send(changed)


async def screen_of(rehearse, selected=0):
    rehearsal = await asyncio.to_thread(rehearse)
    return CacheScreen(state_of(rehearsal.session, rehearsal.ledger, selected))


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_keys_lead_from_the_list_of_misses_to_a_diff_and_on_to_its_turn(size):
    app, chosen = Shell(HelpScreen([])), []
    async with running(app, size) as pilot:
        await app.push_screen(await screen_of(troubled), chosen.append)
        await until(pilot, "turn 1, last used 6 min before")
        assert "2 misses" in screen_text(app)
        await pilot.press("j")
        await until(pilot, "The provider refused a thinking block")
        await pilot.press("j")
        await until(pilot, "+[/markup] ␛[31mred")
        await pilot.press("tab", "tab")
        await until(pilot, "Cost of error")
        await pilot.press("tab", "enter")
        await until(pilot, lambda: chosen == [3])


async def test_it_opens_at_the_selected_turns_miss():
    async with running(Shell(await screen_of(troubled, selected=3))) as pilot:
        await until(pilot, "turn 2, last used 20 s before")


async def test_a_session_with_no_miss_says_so():
    async with running(Shell(await screen_of(lambda: Rehearsal().send(request(chat(1))))), SMALL) as pilot:
        await until(pilot, "Every turn that could read the cache did")
        await until(pilot, "The predictor has no record yet")


async def test_it_keeps_up_with_a_live_session(monkeypatch):
    monkeypatch.setattr("cgtui.ui.screens.following._SECONDS_BETWEEN_UPDATES", 0.05)
    session = (await asyncio.to_thread(troubled)).session
    ledger = Ledger(PriceBook({}), session.turns[:1])
    async with running(Shell(CacheScreen(state_of(session, ledger))), SMALL) as pilot:
        await until(pilot, "0 misses")
        ledger.add(session.turns[1])
        await until(pilot, "turn 1, last used 6 min before")
