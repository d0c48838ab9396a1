"""The cache screen: every miss with its cause and diff, beside the cold predictor's record."""

from collections.abc import Iterator
from functools import cache

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from cgtui.ledger.cache_review import CacheReview
from cgtui.ledger.misses import Miss, ThinkingRefusal
from cgtui.model.text import counted, dollars, plain, share
from cgtui.report.cache import finding_lines, findings_table, review_tables
from cgtui.ui.model.state import InspectorState
from cgtui.ui.screens.page import Hints, Page, Pane
from cgtui.ui.widgets.lines import LineList, StaticLines, TextView

_SECONDS_BETWEEN_UPDATES = 2


class CacheScreen(Page[int]):
    """The misses of a session. It is dismissed with the position of a turn that the user chose."""

    CSS = """
    CacheScreen {
        #body { layout: horizontal; }
        #misses { height: auto; }
        #why { height: 1fr; padding-left: 1; }
        #tables { width: 62; padding-left: 1; }
        /* Stacked, the tables take the room of the explanation while they have the focus. */
        &.-narrow {
            #body { layout: vertical; }
            #findings { height: auto; }
            #findings:focus-within { height: 1fr; }
            #tables { width: 1fr; height: 3; }
            #tables:focus { height: 1fr; }
            #why { display: none; }
            #findings:focus-within #why { display: block; }
        }
        &.-no-misses {
            #body #findings #why, #columns { display: none; }
            #body { layout: vertical; }
            #body > #findings { height: auto; }
            #body > #tables { width: 1fr; height: 1fr; }
        }
    }
    """

    def __init__(self, state: InspectorState) -> None:
        super().__init__()
        self._session, self._ledger, self._selected = (
            state.view.session,
            state.view.ledger,
            state.view.selected,
        )
        self._margin = state.config.sweep.margin_seconds
        self._reviewed: int | None = None  # how many entries
        self._review = CacheReview()
        self._items: list[Miss | ThinkingRefusal] = []

    def compose_body(self) -> ComposeResult:
        with Container(id="body"):
            with Vertical(id="findings"):
                with Pane(id="misses") as misses:
                    misses.border_title = "Misses"
                    yield StaticLines(id="columns")
                    yield LineList()
                yield TextView(id="why", classes="pane")
            yield TextView(id="tables", classes="pane")

    def leading_hints(self) -> Hints:
        return {"list.choose": "go to the turn"} if self._items else {}

    def on_mount(self) -> None:
        self.query_one("#why").border_title = "Why"
        self.query_one("#tables").border_title = "Predictor and totals"
        self._catch_up()
        rows = self.query_one(LineList)
        rows.place(sum((item.position or 0) < self._selected for item in self._items))
        self._explain(rows.cursor)
        self.set_interval(_SECONDS_BETWEEN_UPDATES, self._catch_up)

    def _catch_up(self) -> None:
        if self._reviewed == len(self._ledger.entries):
            return
        self._reviewed = len(self._ledger.entries)
        self._review = CacheReview.of(self._session, self._ledger, self._margin)
        items: list[Miss | ThinkingRefusal] = [*self._review.misses, *self._review.refusals]
        self._items = sorted(items, key=lambda item: item.position or 0)
        self.set_heading("Cache", figures=self._figures())
        self.set_class(not items, "-no-misses")
        self._list()
        self.query_one("#tables", TextView).show(self._table_lines, stay=True)

    def _list(self) -> None:
        rows, lines = self.query_one(LineList), cache(findings_table(self._items).lines)
        empty = "None. Every turn that could read the cache did."
        rows.show(len(self._items), lambda index, width: lines(width)[index + 1], empty=empty)
        rows.styles.height = min(max(len(self._items), 1), self.app.size.height // 4)
        self.query_one("#columns", StaticLines).show(lambda width: [Text(" ") + lines(width - 2)[0]])
        self._explain(rows.cursor, stay=True)

    def on_line_list_moved(self, event: LineList.Moved) -> None:
        self._explain(event.index)

    def on_line_list_chosen(self, event: LineList.Chosen) -> None:
        if (position := self._items[event.index].position) is not None:
            self.dismiss(position)

    def _explain(self, index: int, *, stay: bool = False) -> None:
        if self._items:
            self.query_one("#why", TextView).show(lambda width: finding_lines(self._items[index]), stay=stay)

    def _figures(self) -> Text:
        misses, refusals = self._review.misses, self._review.refusals
        figures = plain(counted(len(misses), "miss", "misses"))
        if cost := sum(miss.cost or 0 for miss in misses):
            figures.append(f" cost {dollars(cost)}, {share(cost, self._ledger.totals.spend)} of the bill")
        if refusals:
            figures.append(f"  {counted(len(refusals), 'thinking 400')}", "bad")
        return figures

    def _table_lines(self, width: int) -> Iterator[Text]:
        for table in review_tables(self._review, self._margin):
            if table.rows:
                yield plain(table.title, "heading")
                yield from table.lines(width)
                if table.note:
                    yield plain(table.note, "muted")
                yield Text()
        if not self._review.calibration.turns:
            yield plain("No turn has both a clock and an earlier turn to be judged against.", "muted")
