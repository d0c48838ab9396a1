"""The bill screen: where a session's money went, and what the switches saved."""

from bisect import bisect_right
from collections.abc import Iterator

from rich.text import Text
from textual.app import ComposeResult

from cgtui.ledger.conversation import Conversation
from cgtui.model.text import plain, rule
from cgtui.report.bill import figures_of, main_tables, more_tables
from cgtui.report.context import prompts_table
from cgtui.report.table import Row, Table
from cgtui.ui.actions import bindings
from cgtui.ui.background import in_background
from cgtui.ui.model.finding import Matches
from cgtui.ui.model.state import InspectorState
from cgtui.ui.screens.context.screen import ContextScreen
from cgtui.ui.screens.following import FollowingPage
from cgtui.ui.screens.page import Hints
from cgtui.ui.widgets.lines import LineList

_MORE = Row((plain("More: how the savings are counted, why switches declined, and other diagnostics"),), None)


class BillScreen(FollowingPage):
    """The bill's tables, one below the other."""

    BINDINGS = bindings("bill")

    def __init__(self, state: InspectorState) -> None:
        super().__init__(state)
        self._tables: list[Table] = []
        self._diagnostics: list[Table] = []
        self._shows_diagnostics = False
        self._lines: list[tuple[Text, Row | None]] = []  # each with the row that it shows, if any
        self._titles: list[int] = []  # the line of each table's title
        self._list = LineList(classes="pane")

    def compose_body(self) -> ComposeResult:
        self.set_heading("Bill", self.view.session.project or self.view.session.id)
        self._list.show(0, self._draw, empty="Adding up…")
        yield self._list

    async def catch_up(self) -> None:
        session, ledger, entries = self.view.snapshot(), self.view.ledger, list(self.view.entries)

        def add_up() -> tuple[list[Table], list[Table]]:
            summary = figures_of(session, ledger)
            total, *details = main_tables(summary)
            return [total, prompts_table(Conversation(session, entries)), *details], more_tables(summary)

        self._tables, self._diagnostics = await in_background(add_up)
        self._lay_out()

    def on_resize(self) -> None:
        if self._tables:
            self._lay_out()

    def _lay_out(self) -> None:
        width, self._lines, self._titles = self.size.width - 4, [], []
        for table in self._tables + self._diagnostics if self._shows_diagnostics else self._tables:
            if table.rows:
                self._titles.append(len(self._lines))
                self._lines += _lines_of(table, width)
        if not self._shows_diagnostics:
            self._titles.append(len(self._lines))
            self._lines.append((plain("▸ ", "accent") + _MORE.cells[0], _MORE))
        self._list.show(len(self._lines), self._draw)

    def _draw(self, index: int, width: int) -> Text:
        return self._lines[index][0]

    def leading_hints(self) -> Hints:
        row = self._lines[self._list.cursor][1] if self._lines else None
        if row is _MORE:
            return {"list.choose": "show more"}
        return {"list.choose": "go there"} if row and row.turn is not None else {}

    def on_line_list_moved(self) -> None:
        self.key_hints.redraw()

    def on_line_list_chosen(self, chosen: LineList.Chosen) -> None:
        if (row := self._lines[chosen.index][1]) is _MORE:
            self._shows_diagnostics = True
            self._lay_out()
            self.action_table(0)
        elif row:
            self._leave_for(row.turn)

    def _leave_for(self, place: int | Matches | None) -> None:
        if place is not None:
            self.dismiss(place)

    def action_table(self, direction: int) -> None:
        if self._titles:
            at = bisect_right(self._titles, self._list.cursor) - 1 + direction
            title = self._titles[max(min(at, len(self._titles) - 1), 0)]
            self._list.step(title - self._list.cursor)
            self._list.scroll_to(y=title, animate=False, immediate=True)

    def action_context(self) -> None:
        self.app.push_screen(ContextScreen(self.state), self._leave_for)


def _lines_of(table: Table, width: int) -> Iterator[tuple[Text, Row | None]]:
    headings, *rows = table.lines(width)
    yield rule(plain(table.title, "heading"), width), None
    if headings.plain.strip():
        yield headings, None
    yield from zip(rows, table.rows, strict=True)
    for line in table.note_lines(width):
        yield line, None
    yield Text(), None
