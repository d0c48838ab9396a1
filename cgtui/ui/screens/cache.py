"""The cache screen: every miss with its cause and diff, beside the cold predictor's record."""

from collections.abc import Iterator

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from cgtui.ledger.cache_review import CacheReview
from cgtui.ledger.misses import Miss, ThinkingRefusal
from cgtui.model.text import counted, dollars, plain, share
from cgtui.report.cache import finding_lines, findings_table, review_tables
from cgtui.report.table import sections
from cgtui.ui.model.state import InspectorState
from cgtui.ui.screens.following import FollowingPage
from cgtui.ui.screens.page import Hints
from cgtui.ui.widgets.lines import LineList, TextView
from cgtui.ui.widgets.tables import TableList


class CacheScreen(FollowingPage):
    """The cache misses of a session."""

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
            #body #findings #why { display: none; }
            #body { layout: vertical; }
            #body > #findings { height: auto; }
            #body > #tables { width: 1fr; height: 1fr; }
        }
    }
    """

    def __init__(self, state: InspectorState) -> None:
        super().__init__(state)
        self._margin = state.config.sweep.margin_seconds
        self._review = CacheReview()
        self._items: list[Miss | ThinkingRefusal] = []
        self._misses = TableList(id="misses")
        self._why, self._tables = TextView(id="why", classes="pane"), TextView(id="tables", classes="pane")

    def compose_body(self) -> ComposeResult:
        self._misses.border_title, self._why.border_title = "Misses", "Why"
        self._tables.border_title = "Predictor and totals"
        yield Container(Vertical(self._misses, self._why, id="findings"), self._tables, id="body")

    def leading_hints(self) -> Hints:
        return {"list.choose": "go to the turn"} if self._items else {}

    async def catch_up(self) -> None:
        is_first, rows = not self._items, self._misses.rows
        self._review = CacheReview.of(self.view.session, self.view.ledger, self._margin)
        items: list[Miss | ThinkingRefusal] = [*self._review.misses, *self._review.refusals]
        self._items = sorted(items, key=lambda item: item.position or 0)
        self.set_heading("Cache", figures=self._figures())
        self.set_class(not items, "-no-misses")
        self._misses.show(
            findings_table(self._items), empty="None. Every turn that could read the cache did."
        )
        rows.styles.height = min(max(len(items), 1), self.app.size.height // 4)
        if is_first:
            rows.place(sum((item.position or 0) < self.view.selected for item in items))
        self._explain(rows.cursor, stay=True)
        self._tables.show(self._table_lines, stay=True)
        self.key_hints.redraw()

    def on_line_list_moved(self, event: LineList.Moved) -> None:
        self._explain(event.index)

    def on_line_list_chosen(self, event: LineList.Chosen) -> None:
        if (position := self._items[event.index].position) is not None:
            self.dismiss(position)

    def _explain(self, index: int, *, stay: bool = False) -> None:
        if self._items:
            self._why.show(lambda width: finding_lines(self._items[index]), stay=stay)

    def _figures(self) -> Text:
        misses, refusals = self._review.misses, self._review.refusals
        figures = plain(counted(len(misses), "miss", "misses"))
        if cost := sum(miss.cost or 0 for miss in misses):
            figures.append(f" cost {dollars(cost)}, {share(cost, self.view.ledger.totals.spend)} of the bill")
        if refusals:
            figures.append(f"  {counted(len(refusals), 'thinking 400')}", "bad")
        return figures

    def _table_lines(self, width: int) -> Iterator[Text]:
        yield from sections(review_tables(self._review, self._margin), width)
        if not self._review.calibration.turns:
            yield plain("The predictor has no record yet: it needs two turns with known times.", "muted")
