import pytest

from cgtui.demo.provider import error
from cgtui.engine.config.load import config_from
from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Session, Source, Turn
from cgtui.store.charges import Charges
from cgtui.ui.app import Shell
from cgtui.ui.model.workbench import STARTER
from cgtui.ui.screens.asking import ProgramAsker
from cgtui.ui.screens.calls import CallsScreen, open_on_result
from cgtui.ui.screens.workbench.screen import Workbench
from tests.engine.components.extract_llm.programs import ACCEPTED, REJECTED, REPAIRED, fenced, pytest_log
from tests.standin import standing_in
from tests.support import exchange, request, user
from tests.ui.pilot import HOSTILE, LARGE, SMALL, running, screen_text, state_of, until

pytest_plugins = ["tests.engine.components.extract_llm.fixtures"]


async def session_with_calls(world):
    world.configure(fire_on="size", model={"model": "claude-sonnet-4-6"})
    world.provider.replies += [*map(fenced, (ACCEPTED, REJECTED, REJECTED, REPAIRED)), error(429, HOSTILE)]
    session = Session("one", Source.RECORDED)
    for uid in "abcd":
        decision = await world.turn(exchange(pytest_log(), f"pytest -v {uid} {HOSTILE}"))
        session.turns.append(Turn(TurnRecord(uid=uid, model="m", decision=decision), request(world.messages)))
    return session


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_calls_are_counted_by_outcome_and_a_rejection_leads_to_the_workbench(world, size):
    session = await session_with_calls(world)
    app = Shell(CallsScreen(state_of(session)))
    async with running(app, size) as pilot:
        await until(pilot, "program_rejected ×2")
        assert "against advice $" in screen_text(app)
        await pilot.press("j")
        await until(pilot, "program rejected: extract.star:3:5")
        await pilot.press("tab", "z")
        await until(pilot, "▶  3     try:")
        await pilot.press("z", "e")
        await until(pilot, lambda: isinstance(app.screen, Workbench))
        assert app.screen.editor.text == REJECTED.strip()
        await pilot.press("escape", "tab", "g")
        await until(pilot, "status 429: [/markup]")
        assert "\x1b" not in screen_text(app)


def press_x(app, asker):
    sent = request([user("Run the tests."), *exchange(pytest_log(), "pytest -v")])
    call, result = sent.history.parent.message.blocks[0].call, sent.history.message.blocks[0].result
    app.run_worker(open_on_result(app, asker, sent, result, call))


def idle_app():
    return Shell(CallsScreen(state_of(Session("one", Source.TRANSCRIPT))))


async def test_asking_quotes_a_price_asks_once_and_records_the_charge(home, monkeypatch):
    with standing_in(lambda request: fenced(ACCEPTED)) as provider:
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-api03-test")
        asker = ProgramAsker(home, config_from({"upstream": provider.url}), session="one")
        async with running(app := idle_app()) as pilot:
            for key, calls in (("n", 0), ("y", 1), ("", 2)):
                press_x(app, asker)
                if key:
                    await until(pilot, "This call costs about $0.000")
                    assert not provider.log
                    await pilot.press(key)
                await until(pilot, lambda: isinstance(app.screen, Workbench))
                assert len(provider.log) == calls
                assert app.screen.editor.text == (ACCEPTED.strip() if calls else STARTER)
                await pilot.press("escape")
            await until(pilot, "accepted ×2")
    charges = Charges(home, "one")
    assert charges.totals().today == sum(call.cost for call in charges.asked()) > 0


async def test_with_no_model_it_says_how_to_get_one_and_opens_a_starter(home):
    asker = ProgramAsker(home, config_from({}))
    async with running(app := idle_app()) as pilot:
        await until(pilot, "No call yet")
        press_x(app, asker)
        await until(pilot, "ANTHROPIC_API_KEY")
        await until(pilot, lambda: isinstance(app.screen, Workbench))
        assert app.screen.editor.text == STARTER
