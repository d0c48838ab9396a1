"""The advice screen: what would cut this user's bill, with each lever's setting and trade-off."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stderr
from functools import partial
from multiprocessing import resource_tracker

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from cgtui.config.edit import save_settings
from cgtui.errors import UserError
from cgtui.importers.corpus import Corpus
from cgtui.levers.remove_tools import RemoveTools
from cgtui.progress import OnProgress
from cgtui.replay.advice import Adviser, Advisory
from cgtui.replay.suggestions import Suggestion
from cgtui.report.advice import levers_table, tools_table, warnings
from cgtui.report.replay import curve_table, scope_of
from cgtui.report.table import Table
from cgtui.report.text import lines, plain, rule
from cgtui.ui.actions import bindings
from cgtui.ui.model.state import InspectorState
from cgtui.ui.screens.dialogs import ConfirmDialog
from cgtui.ui.screens.repricing import RepricingScreen, sheet
from cgtui.ui.widgets.lines import LineList, StaticLines, TextView

_TITLE = "Advice"


class AdviceScreen(RepricingScreen):
    """The levers, ranked by what each would save on the user's history."""

    BINDINGS = bindings("advice")
    CSS = """
    AdviceScreen {
        #left, #evidence { width: 1fr; }
        #ranking { height: auto; }
        #headings, TextView { padding-left: 1; }
        #levers { height: 1; }
        #detail { height: 1fr; }
        &.-short #levers { max-height: 9; }
        &.-narrow #evidence { display: none; }
        &.-wide #left { min-width: 72; }
    }
    """

    def __init__(self, state: InspectorState) -> None:
        super().__init__(state.source.latest())
        self._advisory: Advisory | None = None
        self._headings, self._levers = StaticLines(id="headings"), LineList(id="levers")
        self._detail = TextView(id="detail", classes="pane")
        self._evidence = TextView(id="evidence", classes="pane")

    def compose_body(self) -> ComposeResult:
        ranking = Vertical(self._headings, self._levers, id="ranking", classes="pane")
        ranking.border_title, self._evidence.border_title = "Levers", "Evidence"
        self._levers.show(0, lambda index, width: Text(), empty="Reading your history…")
        yield Horizontal(Vertical(ranking, self._detail, id="left"), self._evidence)

    async def replay(self) -> None:
        # Worker processes inherit standard error, which Textual has replaced by an object with no file.
        with redirect_stderr(sys.__stderr__):
            resource_tracker.ensure_running()
        if advisory := await self.meanwhile(_TITLE, self._advise):
            self._advisory = advisory
            self.set_heading(_TITLE, scope_of(advisory.bill))
            self._draw(advisory)

    def _advise(self, on_progress: OnProgress) -> Advisory:
        home, opened = self.shell.home, self.shell.opened
        # A folder stands in for the history; one file says less, so it counts only if there is none.
        corpus = Corpus(home) if opened and opened.is_dir() else Corpus.everything(home)
        if opened and not corpus:
            corpus = Corpus.at(home, [opened])
        return Adviser(corpus, self.config, self.as_model).advise(on_progress)

    def _draw(self, advisory: Advisory) -> None:
        table = levers_table(advisory, self.config)
        self._headings.show(lambda width: table.lines(width - 1)[: bool(table.rows)])
        self._levers.show(len(table.rows), lambda index, width: table.lines(width)[index + 1], empty="None.")
        self._levers.styles.height = max(len(table.rows), 1)
        self._evidence.show(partial(_draw_tables, list(_evidence(advisory).values())))
        self._open()

    @property
    def _lever(self) -> Suggestion | None:
        advice = self._advisory and self._advisory.advice
        return advice[self._levers.cursor].lever if advice else None

    @on(LineList.Moved)
    def _open(self) -> None:
        self._detail.border_title = self._lever.title if self._lever else ""
        self._detail.show(self._draw_detail)

    @on(LineList.Chosen)
    def _read_detail(self) -> None:
        self._detail.focus()

    def _draw_detail(self, width: int) -> Iterator[Text]:
        assert self._advisory is not None
        yield from (plain(warning, "warn") for warning in warnings(self._advisory))
        if lever := self._lever:
            yield from lines(lever.how(self.config), "accent")
            yield from (Text(), plain(lever.tradeoff), Text())
            if not self.has_class("-wide") and (table := _evidence(self._advisory).get(lever.name)):
                yield from _draw_tables([table], width)
            yield plain(levers_table(self._advisory, self.config).note, "muted")

    @work(group="saving")
    async def action_save(self) -> None:
        if not (self._advisory and (lever := self._lever)):
            return
        file = self.shell.config.file
        question = f"{lever.how(self.config)}\n\n{lever.tradeoff}\n\nSave this in {file}?"
        if not await self.app.push_screen_wait(ConfirmDialog(lever.title, question)):
            return
        try:
            save_settings(file, lever.changes(self.config))
        except UserError as error:
            self.notify(str(error), title="Nothing changed", severity="error")
            return
        self.config = self.shell.config.latest()
        self.notify("The client's own settings apply from the next `cgtui claude`.", title="Saved")
        self._draw(self._advisory)


def _evidence(advisory: Advisory) -> dict[str, Table]:
    """The tables of evidence, by the lever that each is for."""
    if not advisory.advice:
        return {}
    curve = curve_table(advisory.curve, advisory.bill, advisory.sizes)
    return {
        "compaction_window": curve,
        "compaction_auto": curve,
        RemoveTools.name: tools_table(advisory.tools),
    }


def _draw_tables(tables: list[Table], width: int) -> Iterator[Text]:
    for table in tables:
        if table.rows:
            yield from (rule(plain(table.title, "heading"), width), *sheet(table, width), Text())
