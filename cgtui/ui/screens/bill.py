"""The bill screen: where a session's money went, and what the switches saved."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.worker import Worker

from cgtui.ledger.conversation import Conversation
from cgtui.model.text import plain, rule
from cgtui.report.bill import figures_of, main_tables, more_tables
from cgtui.report.context import prompts_table
from cgtui.report.table import Table
from cgtui.report.wrapping import wrap
from cgtui.ui.actions import bindings
from cgtui.ui.background import in_background
from cgtui.ui.model.finding import Matches
from cgtui.ui.model.state import InspectorState
from cgtui.ui.screens.context.screen import ContextScreen
from cgtui.ui.screens.page import Hints, Page, Pane
from cgtui.ui.widgets.lines import LineList, StaticLines

_SECONDS_BETWEEN_UPDATES = 2
_NOTE_WIDTH = 100  # cells
_MORE = Table("More…", ["<"], "How the savings are counted, why switches declined, and other diagnostics.")


class BillScreen(Page[int | Matches]):
    """The bill, a table at a time. It is dismissed with the turn of a row that was chosen."""

    BINDINGS = bindings("bill")
    CSS = """
    BillScreen {
        #contents { width: 20; scrollbar-size-vertical: 0; }
        &.-wide #contents { width: 26; }
        #sheet { width: 1fr; }
        #headings { padding-left: 1; }
        #rows { height: 999fr; }
        #rest { height: 1fr; padding: 0 1; }
        #note { padding: 0 1; }
    }
    """

    def __init__(self, state: InspectorState) -> None:
        super().__init__()
        self._state, self._session, self._ledger = state, state.view.session, state.view.ledger
        self._main: list[Table] = []
        self._more: list[Table] = []
        self._shows_more = False
        self._summed = -1  # how many turns the tables cover
        self._adding: Worker[None] | None = None
        self._contents, self._rows = LineList(id="contents", classes="pane"), LineList(id="rows")
        self._headings, self._note = StaticLines(id="headings"), StaticLines(id="note")
        self._following = StaticLines()  # the next tables, in whatever room is left
        rest = Vertical(self._following, id="rest")
        self._sheet = Pane(self._headings, self._rows, self._note, rest, id="sheet")
        self._lines: dict[int, list[Text]] = {}  # of the open table, by width

    def compose_body(self) -> ComposeResult:
        yield Horizontal(self._contents, self._sheet)

    def on_mount(self) -> None:
        self.set_heading("Bill")
        self._contents.show(0, self._draw_title, empty="Adding up…")
        self._catch_up()
        self.set_interval(_SECONDS_BETWEEN_UPDATES, self._catch_up)

    def _catch_up(self) -> None:
        if self._summed != len(self._ledger.entries) and not (self._adding and self._adding.is_running):
            self._summed = len(self._ledger.entries)
            self._adding = self._add_up()

    @work(group="bill")
    async def _add_up(self) -> None:
        # A live session grows while the thread reads it.
        session, entries = replace(self._session, turns=list(self._session.turns)), list(self._ledger.entries)

        def add_up() -> tuple[list[Table], list[Table]]:
            summary = figures_of(session, self._ledger)
            total, *details = main_tables(summary)
            return [total, prompts_table(Conversation(session, entries)), *details], more_tables(summary)

        self._main, self._more = await in_background(add_up)
        self.set_heading("Bill", self._session.project or self._session.id)
        self._list_tables()

    @property
    def _tables(self) -> list[Table]:
        more = [table for table in self._more if table.rows] if self._shows_more else [_MORE]
        return self._main + more if self._main else []

    def _list_tables(self) -> None:
        self._contents.show(len(self._tables), self._draw_title)
        self._open()

    def leading_hints(self) -> Hints:
        table = self._tables[self._contents.cursor] if self._tables else None
        if not (table and self._rows.has_focus):
            return {"list.choose": "show more" if table is _MORE else "its rows"}
        return {"list.choose": "go there"} if any(row.turn is not None for row in table.rows) else {}

    def _open(self) -> None:
        table, self._lines = self._tables[self._contents.cursor], {}
        self._sheet.border_title = table.title
        self._rows.show(
            len(table.rows), self._draw_row, empty="" if table is _MORE else "Nothing in this session."
        )
        self._headings.show(self._draw_headings)
        self._note.show(lambda width: _note_lines(table, width))
        self._note.display = bool(table.note)
        self._headings.display = bool(table.rows and "".join(table.headings).strip("<"))
        self._rows.styles.max_height = max(len(table.rows), 1)
        self._following.show(self._draw_following)

    def _draw_following(self, width: int) -> Iterator[Text]:
        room = self.app.size.height
        tables = (table for table in self._tables[self._contents.cursor + 1 :] if table.rows)
        return islice((line for table in tables for line in _preview(table, width, room)), room)

    def _draw_headings(self, width: int) -> list[Text]:
        width -= 1  # the rows have a scroll bar
        hidden = self._tables[self._contents.cursor].hides_figures(width)
        hint = f"{self.shell.key_for('list.choose')}, {self.shell.key_for('page.zoom')}: more columns"
        self._sheet.border_subtitle = plain(hint if hidden and not self.maximized else "")
        return self._laid_out(width)[:1]

    def _laid_out(self, width: int) -> list[Text]:
        if width not in self._lines:
            self._lines[width] = self._tables[self._contents.cursor].lines(width)
        return self._lines[width]

    def _draw_title(self, index: int, width: int) -> Text:
        return plain(self._tables[index].title, "" if self._tables[index].rows else "faint")

    def _draw_row(self, index: int, width: int) -> Text:
        return self._laid_out(width)[index + 1]

    @on(LineList.Moved, "#contents")
    def _turn_page(self) -> None:
        self._rows.place(0)
        self._open()
        self.key_hints.redraw()

    @on(LineList.Chosen, "#contents")
    def _enter_table(self) -> None:
        if self._tables[self._contents.cursor] is _MORE:
            self._shows_more = True
            self._list_tables()
        else:
            self._rows.focus()

    @on(LineList.Chosen, "#rows")
    def _go_to_turn(self, chosen: LineList.Chosen) -> None:
        self._leave_for(self._tables[self._contents.cursor].rows[chosen.index].turn)

    def _leave_for(self, place: int | Matches | None) -> None:
        if place is not None:
            self.dismiss(place)

    def action_table(self, direction: int) -> None:
        self._contents.step(direction)

    def action_context(self) -> None:
        self.app.push_screen(ContextScreen(self._state), self._leave_for)


def _note_lines(table: Table, width: int) -> Iterator[Text]:
    return wrap(plain(table.note, "muted"), min(width, _NOTE_WIDTH))


def _preview(table: Table, width: int, height: int) -> Iterator[Text]:
    yield from (Text(), rule(plain(table.title, "muted"), width))
    yield from replace(table, rows=table.rows[:height]).lines(width)
    yield from _note_lines(table, width) if table.note else ()
