"""Every miss with its cause and diff, beside the cold predictor's record."""

from collections.abc import Iterator

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from cgtui.analysis.cache_review import CacheReview
from cgtui.analysis.ledger import Ledger
from cgtui.analysis.misses import Miss, Refusal
from cgtui.engine.session import Session
from cgtui.ui.cache_text import finding_lines, findings_table, review_tables
from cgtui.ui.screens.page import Page
from cgtui.ui.text import counted, dollars, plain, share
from cgtui.ui.widgets.lines import LineList, Readout, TextView


class CacheScreen(Page[int]):
    """It is dismissed with the position of the turn that the user chose."""

    CSS_PATH = "cache.tcss"

    def __init__(self, session: Session, ledger: Ledger, selected: int, margin: float) -> None:
        super().__init__()
        self._spend, self._margin = ledger.totals.spend, margin
        self._review = CacheReview.of(session, ledger, margin)
        items: list[Miss | Refusal] = [*self._review.misses, *self._review.refusals]
        self._items = sorted(items, key=lambda item: item.position or 0)
        self._nearest = sum((item.position or 0) < selected for item in self._items)
        self._table = findings_table(self._items)
        self._lines: dict[int, list[Text]] = {}  # of the table, by width

    def compose_body(self) -> ComposeResult:
        with Container(id="body"):
            with Vertical(id="findings"):
                with Vertical(id="misses", classes="pane") as misses:
                    misses.border_title = "Misses"
                    yield Readout(id="columns")
                    yield LineList()
                yield TextView(id="why", classes="pane")
            yield TextView(id="tables", classes="pane")

    def on_mount(self) -> None:
        self.set_heading("Cache", figures=self._figures())
        self.set_class(not self._items, "-no-misses")
        rows, tables = self.query_one(LineList), self.query_one("#tables", TextView)
        empty = "None. Every turn that could read the cache did."
        rows.show(len(self._items), lambda index, width: self._line(index + 1, width), empty=empty)
        rows.styles.height = min(max(len(self._items), 1), self.app.size.height // 4)
        self.query_one("#columns", Readout).show(lambda width: [Text(" ") + self._line(0, width - 2)])
        tables.border_title = "Predictor and totals"
        tables.show(self._table_lines)
        if self._items:
            rows.place(self._nearest)
            self._explain(rows.cursor)

    def on_line_list_moved(self, event: LineList.Moved) -> None:
        self._explain(event.index)

    def on_line_list_chosen(self, event: LineList.Chosen) -> None:
        if (position := self._items[event.index].position) is not None:
            self.dismiss(position)

    def _explain(self, index: int) -> None:
        why = self.query_one("#why", TextView)
        why.border_title = "Why"
        why.border_subtitle = f"{self.shell.key_for('list.choose')} goes to the turn"
        why.show(lambda width: finding_lines(self._items[index]))

    def _line(self, index: int, width: int) -> Text:
        if width not in self._lines:
            self._lines[width] = self._table.lines(width)
        return self._lines[width][index]

    def _figures(self) -> Text:
        misses, refusals = self._review.misses, self._review.refusals
        figures = plain(counted(len(misses), "miss", "misses"))
        if cost := sum(miss.cost or 0 for miss in misses):
            figures.append(f" cost {dollars(cost)}, {share(cost, self._spend)} of the bill")
        if refusals:
            figures.append(f"  {counted(len(refusals), 'thinking 400')}", "bad")
        return figures

    def _table_lines(self, width: int) -> Iterator[Text]:
        for table in review_tables(self._review, self._margin):
            if table.rows:
                yield plain(table.title, "heading")
                yield from table.lines(width)
                yield from [plain(table.note, "muted")] * bool(table.note)
                yield Text()
        if not self._review.calibration.turns:
            yield plain("No turn has both a clock and an earlier turn to be judged against.", "muted")
