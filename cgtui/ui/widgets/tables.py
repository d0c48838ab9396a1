"""A table whose rows can be chosen."""

from functools import lru_cache

from textual.app import ComposeResult
from textual.containers import Vertical

from cgtui.report.table import Table
from cgtui.ui.widgets.lines import LineList, StaticLines


class TableList(Vertical):
    """A pane of a table's headings above a list of its rows."""

    ALLOW_MAXIMIZE = True
    DEFAULT_CLASSES = "pane"
    DEFAULT_CSS = "TableList { & > StaticLines { padding: 0 1; } & > LineList { height: 1fr; } }"

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._headings, self.rows = StaticLines(), LineList()

    def compose(self) -> ComposeResult:
        yield self._headings
        yield self.rows

    def show(self, table: Table, *, empty: str = "") -> None:
        lines = lru_cache(maxsize=2)(table.lines)
        self._headings.show(lambda width: lines(width)[: bool(table.rows)])
        self.rows.show(len(table.rows), lambda index, width: lines(width)[index + 1], empty=empty)
