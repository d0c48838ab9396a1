import pytest
from textual.screen import Screen

from cgtui.engine.components.extract import Extract
from cgtui.engine.policy import Policy
from cgtui.ledger.ledger import Ledger
from cgtui.model.session.session import Event
from cgtui.report.table import Table
from cgtui.ui.app import Shell
from cgtui.ui.screens.bill import BillScreen
from cgtui.ui.screens.context.screen import ContextScreen
from cgtui.ui.widgets.charts import BarLayout, Glyph, stacked
from tests.ledger.turns import PRICES, growing, played, prose, session_of, talk, turn
from tests.support import noisy_log
from tests.ui.pilot import HOSTILE, LARGE, SMALL, running, screen_text, state_of, until, walk


@pytest.fixture
async def session():
    script = growing([noisy_log(), "ok", prose(1), "ok", "ok", "ok"], {5: 900}, command=f"run {HOSTILE}")
    return await played(Policy((Extract(),)), script)


def opened(app, kind, session):
    """Push a screen, and return the list that gets what it is dismissed with."""
    chosen = []
    app.push_screen(kind(state_of(session, Ledger(PRICES, session.turns))), chosen.append)
    return chosen


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_the_bill_leads_from_a_costly_block_to_its_turn(session, size):
    app = Shell(Screen())
    async with running(app, size) as pilot:
        chosen = opened(app, BillScreen, session)
        await until(pilot, "7 requests in 1 session")
        assert "Gates" not in screen_text(app)
        await walk(pilot, ("] ] ] ]", "Trim output"), ("] enter ] ]", "gross, at the fresh rate"))
        await walk(pilot, ("[ [", "call Bash run [/"), ("j j enter",))
        await until(pilot, lambda: chosen == [3])


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_the_cursor_of_the_charts_is_the_selected_turn(session, size):
    session.events.append(Event(at=1015, kind="flip", text="extract off"))
    app = Shell(Screen())
    async with running(app, size) as pilot:
        chosen = opened(app, ContextScreen, session)
        await walk(
            pilot,
            ("", "turn 7 of 7", "tokens billed"),
            ("<", "turn 1 of 7", "No earlier turn"),
            ("n", "turn 3 of 7", "Since turn 2", "nothing cached has changed"),
            ("space l l", "Since turn 3, pinned"),
            ("space n", "read 0", "cache miss, +$", "idle 15 min"),
            ("h v",),
        )
        await until(pilot, lambda: chosen == [4])


@pytest.mark.parametrize(
    ("kind", "empty", "later"),
    [(BillScreen, "0 requests", "1 request "), (ContextScreen, "No turns yet", "turn 1 of 1")],
)
async def test_an_empty_session_says_so_and_fills_in_as_turns_arrive(kind, empty, later):
    ledger = Ledger(PRICES)
    async with running(Shell(kind(state_of(session_of(), ledger))), SMALL) as pilot:
        await until(pilot, empty)
        await pilot.press("l", "t", "n", "enter")
        ledger.add(turn(talk(0), status=500, usage=None))
        await until(pilot, later)


@pytest.mark.parametrize(("count", "width"), [(1, 70), (69, 70), (71, 70), (5000, 152)])
def test_every_turn_falls_in_exactly_one_bar(count, width):
    columns = BarLayout(count, width)
    assert [(bar, at) for bar in range(columns.bars) for at in columns.turns_of(bar)] == [
        (columns.bar_of(at), at) for at in range(count)
    ]
    assert columns.bars * columns.bar_width <= width


def test_a_sliver_never_fills_a_cell():
    read, fresh = Glyph("r"), Glyph("f")
    assert stacked([(249, read), (2, fresh)], top=1000, height=10) == [read] * 3


def test_a_narrow_table_squeezes_words_before_it_drops_figures():
    table = Table("", ["<Name", "Count", "Cost"])
    table.add("a name that is much too long", 1200, "$3.00")
    assert table.lines(30)[1].plain == "a name that is …  1,200  $3.00"
    assert table.lines(22)[1].plain == "a name that is…  1,200"
