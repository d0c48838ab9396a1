"""The bill screen: where a session's money went, what filled its context, and what the components saved."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.worker import Worker

from cgtui.ledger.anatomy import dissect
from cgtui.ledger.conversation import Conversation
from cgtui.ledger.sources import ContextSource, ContextSources, sources_of
from cgtui.model.text import plain, rule
from cgtui.report.bill import figures_of, report_tables
from cgtui.report.context import COMMANDS, FILES, context_tables, short_path
from cgtui.report.table import Table
from cgtui.report.wrapping import wrap
from cgtui.ui.actions import bindings
from cgtui.ui.model.finding import Matches, Place
from cgtui.ui.model.state import InspectorState
from cgtui.ui.screens.page import Hints, Page, Pane
from cgtui.ui.screens.pictures import PicturesScreen, headline
from cgtui.ui.widgets.lines import LineList, StaticLines

_SECONDS_BETWEEN_UPDATES = 2
_NOTE_WIDTH, _BESIDE_A_PATH, _NAME_IN_A_TITLE = 100, 85, 30  # cells


class BillScreen(Page[int | Matches]):
    """The report, a table at a time. It is dismissed with the turn or the reads of a row that was chosen."""

    BINDINGS = bindings("bill")
    CSS = """
    BillScreen {
        #contents { width: 24; scrollbar-size-vertical: 0; }
        #sheet { width: 1fr; }
        #headings { padding-left: 1; }
        #rows { height: 999fr; }
        #rest { height: 1fr; padding: 0 1; }
        #note { padding: 0 1; }
    }
    """

    def __init__(self, state: InspectorState, table: str = "") -> None:
        """Open on the sum of the bill, or in the rows of the table with that title."""
        super().__init__()
        self._wanted = table
        self._sources: dict[str, list[ContextSource]] = {}  # behind the rows of a table, by its title
        self._state, self._session, self._ledger = state, state.view.session, state.view.ledger
        self._tables: list[Table] = []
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
        session = replace(self._session, turns=list(self._session.turns))
        entries, width = list(self._ledger.entries), self.app.size.width - _BESIDE_A_PATH

        def add_up() -> tuple[ContextSources, list[Table], list[Table]]:
            sources = sources_of(dissect(entries), session.project)
            own = context_tables(Conversation(session, entries), sources, width)
            return sources, own, report_tables(figures_of(session, self._ledger))

        sources, own, usual = await asyncio.to_thread(add_up)
        self._sources = {FILES: sources.files, COMMANDS: sources.commands}
        self._show([*own, *usual], self._wanted or usual[0].title)

    def _show(self, tables: list[Table], first: str) -> None:
        is_new, self._tables = not self._tables, tables
        self.set_heading("Bill", self._session.project or self._session.id, headline(self._ledger.totals))
        self._contents.show(len(tables), self._draw_title)
        if is_new:
            self._contents.place([table.title for table in tables].index(first))
            self.set_focus(self._rows if self._wanted else self._contents)
        self._open()

    def leading_hints(self) -> Hints:
        if not (self._tables and self._rows.has_focus):
            return {"list.choose": "its rows"}
        table = self._tables[self._contents.cursor]
        if table.title in self._sources:
            return {"list.choose": "each read" if table.title == FILES else "each run"}
        return {"list.choose": "go there"} if any(row.turn is not None for row in table.rows) else {}

    def _open(self) -> None:
        table, self._lines = self._tables[self._contents.cursor], {}
        self._sheet.border_title = table.title
        self._rows.show(len(table.rows), self._draw_row, empty="Nothing in this session.")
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
        self._rows.focus()

    @on(LineList.Chosen, "#rows")
    def _go_to_turn(self, chosen: LineList.Chosen) -> None:
        table = self._tables[self._contents.cursor]
        if table.title not in self._sources:
            self._leave_for(table.rows[chosen.index].turn)
            return
        source = self._sources[table.title][chosen.index]
        noun = "runs" if table.title == COMMANDS else "reads" if source.reads else "edits"
        places = [Place(each.position, each.key) for each in source.reads or source.edits]
        self.dismiss(Matches(f"{noun} of {short_path(source.name, _NAME_IN_A_TITLE)}", places, ranked=True))

    def _leave_for(self, turn: int | None) -> None:
        if turn is not None:
            self.dismiss(turn)

    def action_table(self, direction: int) -> None:
        self._contents.step(direction)

    def action_pictures(self) -> None:
        self.app.push_screen(PicturesScreen(self._state), self._leave_for)


def _note_lines(table: Table, width: int) -> Iterator[Text]:
    return wrap(plain(table.note, "muted"), min(width, _NOTE_WIDTH))


def _preview(table: Table, width: int, height: int) -> Iterator[Text]:
    yield from (Text(), rule(plain(table.title, "muted"), width))
    yield from replace(table, rows=table.rows[:height]).lines(width)
    yield from _note_lines(table, width) if table.note else ()
