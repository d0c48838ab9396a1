"""The screen that saves a filter, after it has shown what the filter would have done to past outputs."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import suppress

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal

from cgtui.advice.filters import Backtest, Backtester, FilteredOutput
from cgtui.engine.components.anchors import anchor_in
from cgtui.engine.components.programs import Programs, call_of, fits, names_of, suggested_rule
from cgtui.engine.config.edit import save_flip
from cgtui.errors import UserError
from cgtui.model.text import counted, fit, one_line, plain
from cgtui.report.filters import concerns, findings, outputs_table, used_line
from cgtui.report.wrapping import wrap
from cgtui.store.filters import FilterLibrary, rule_in
from cgtui.ui.actions import bindings
from cgtui.ui.model.history import OutputHistory
from cgtui.ui.model.workbench import Evaluation, WorkbenchState
from cgtui.ui.screens.dialogs import ConfirmDialog
from cgtui.ui.screens.page import Hints, Page
from cgtui.ui.screens.workbench import view
from cgtui.ui.widgets.fields import Field, LineInput
from cgtui.ui.widgets.lines import LineList, StaticLines, TextView
from cgtui.ui.widgets.tables import TableList

_TITLE = "Save as your own filter"
_PAUSE, _SLICE = 0.15, 0.5  # seconds between slices of the backtest, and for each
_GRACE = 1.5  # seconds that saving waits, so that a short history is tested whole


class BacktestScreen(Page[None]):
    """A filter's rule and name, above each past output that the rule fits. The counts follow the rule."""

    BINDINGS = bindings("form", "backtest")
    AUTO_FOCUS = "LineInput"
    CSS = """
    BacktestScreen {
        #fields { height: 1; padding: 0 1; }
        Field { width: 3fr; & > Label { width: auto; margin-right: 1; } }
        Field:last-child { width: 2fr; margin-left: 2; }
        #findings { padding: 0 1; }
        TableList { height: 2fr; }
        #texts { height: 3fr; & > * { width: 1fr; padding-left: 1; } }
        &.-tall #fields { margin: 1 0; }
    }
    """

    def __init__(
        self, state: WorkbenchState, evaluation: Evaluation, history: OutputHistory, backtester: Backtester
    ) -> None:
        super().__init__()
        self._state, self._evaluation, self._history = state, evaluation, history
        self._backtester = backtester
        self._call = call_of(evaluation.given.subject)
        rule = (
            state.rule or rule_in(state.program) or (evaluation.given.subject and suggested_rule(self._call))
        )
        self._rule = LineInput(rule, "pytest*")
        self._filename = LineInput(state.file.stem if state.file else "-".join(re.findall(r"\w+", rule))[:64])
        self._findings, self._outputs = StaticLines(id="findings"), TableList()
        self._before, self._after = TextView(classes="pane"), TextView(classes="pane")
        self._is_reading = True
        self._tested = asyncio.Event()  # on all of the history
        self._backtest: Backtest | None = None  # so far, with the rule and name as they are now

    def compose_body(self) -> ComposeResult:
        self._outputs.border_title, self._after.border_title = "Past outputs", "After"
        yield Horizontal(Field("Applies to", self._rule), Field("Name", self._filename), id="fields")
        yield self._findings
        yield self._outputs
        yield Horizontal(self._before, self._after, id="texts")

    def on_mount(self) -> None:
        self._read()
        self.on_input_changed()

    @work(group="history")
    async def _read(self) -> None:
        await self.with_progress(_TITLE, "reading your history", self._history.read)
        self._is_reading = False
        self.set_heading(_TITLE, "in the rule, * stands for anything")

    def on_input_changed(self) -> None:
        self._backtest = None
        self._tested.clear()
        self._draw_findings()
        self._test()

    @work(group="backtest", exclusive=True)
    async def _test(self) -> None:
        """Backtest what has been read, a slice at a time, and show the findings after each."""
        name, rule = self._filename.value, self._rule.value.strip()
        while not self._tested.is_set():
            await asyncio.sleep(_PAUSE)
            was_reading, outputs = self._is_reading, self._history.so_far
            backtest = await asyncio.to_thread(self._backtester.run, name, rule, outputs, seconds=_SLICE)
            if not (was_reading or backtest.untested):
                self._tested.set()
            self._backtest = backtest
            empty = "None that the rule fits." if self._tested.is_set() else "None so far."
            self._outputs.show(outputs_table(backtest), empty=empty)
            self._draw_findings()
            self._show_selected(stay=True)

    @property
    def _is_complete(self) -> bool:
        return self._tested.is_set() and self._history.is_complete

    # Drawing

    def _draw_findings(self) -> None:
        said = (
            list(findings(self._backtest, is_complete=self._is_complete))
            if self._backtest
            else [plain("…", "muted")]
        )
        said += self._notes()
        self._findings.show(lambda width: [row for line in said for row in wrap(line, width)])

    def _notes(self) -> Iterator[Text]:
        """What the user should know of the workbench's own input, and of the file."""
        given = self._evaluation.given
        if given.subject and not fits(self._rule.value.strip(), names_of(self._call)):
            yield one_line(f"! It does not fit the workbench's input: {given.subject[:80]}", "warn")
        if not self._evaluation.found.accepted:
            yield plain("! The program is rejected on the workbench's input.", "warn")
        if anchor_in(self._call, given.text):
            yield plain("! Filters skip file contents and diffs, unless skip_file_reads is off.", "warn")
        try:
            path = FilterLibrary(self.shell.home).path_of(self._filename.value)
        except UserError as error:
            yield plain(f"✗ {error}", "bad")
        else:
            if path != self._state.file and path.exists():
                yield plain(f"! Saving replaces {path}", "warn")

    @property
    def _selected(self) -> FilteredOutput | None:
        results = self._backtest.results if self._backtest else ()
        return results[self._outputs.rows.cursor] if results else None

    def on_line_list_moved(self) -> None:
        self._show_selected(stay=False)

    def _show_selected(self, *, stay: bool) -> None:
        result = self._selected
        dropped = f" · {counted(len(result.dropped), 'line')} dropped" if result and result.dropped else ""
        self._before.border_title = f"Before{dropped}"
        self._before.show(lambda width: _before(result, width) if result else (), stay=stay)
        self._after.show(lambda width: _after(result, width) if result else (), stay=stay)

    def leading_hints(self) -> Hints:
        return {"form.submit": "save", "list.choose": "open in the workbench", "backtest.next": "next output"}

    # Acting

    def action_step(self, rows: int) -> None:
        self._outputs.rows.step(rows)

    def on_line_list_chosen(self, event: LineList.Chosen) -> None:
        if self._backtest:
            self._state.rule = self._backtest.rule
            self._state.outputs = [each.output for each in self._backtest.results]
            self._state.show_output(event.index)
            self.dismiss(None)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "back"  # `cancel` has its key

    def action_cancel(self) -> None:
        self.action_back()

    @work(group="save", exclusive=True)
    async def action_submit(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._tested.wait(), _GRACE)
        doubts = list(concerns(self._backtest)) if self._backtest else []
        if self._tested.is_set() and not self._history.is_complete:
            doubts.append("Your history could not be read, so the backtest is incomplete.")
        question = ConfirmDialog("Save it all the same?", "\n".join(doubts))
        if doubts and not await self.app.push_screen_wait(question):
            return
        try:
            self._save(self._rule.value.strip())
        except UserError as error:
            self.notify(str(error), severity="error")
        else:
            self.dismiss(None)

    def _save(self, rule: str) -> None:
        path = FilterLibrary(self.shell.home).save(self._filename.value, rule, self._evaluation.program)
        self._state.rule = rule
        if path == self._state.file:  # whose comment now states the rule
            self._state.rule = ""
            self._state.reload(path)
        said = f"It now runs on results of {rule} at no model cost. It is in {path}."
        if not self._is_complete:
            said += " The backtest had not finished."
        try:
            if Programs.name not in self.shell.config.read().enabled:
                save_flip(self.shell.config.file, Programs.name, True)
                said += f" Your config now turns `{Programs.name}` on."
        except UserError as error:
            self.notify(f"Saved, but `{Programs.name}` is still off: {error}", severity="error")
        else:
            self.notify(said, title="Filter saved")


def _before(result: FilteredOutput, width: int) -> Iterator[Text]:
    for line in result.used_lines:
        yield from wrap(used_line(line), width, plain(f"✗ used, line {line.number}: ", "bad"))
    if result.used_lines:
        yield Text()
    lines, used = result.output.text.split("\n"), {line.number for line in result.used_lines}
    for number, text in enumerate(lines, 1):
        mark = "✗" if number in used else "−" if number in result.dropped else " "
        yield view.input_row(text, number, len(lines), mark, width)


def _after(result: FilteredOutput, width: int) -> Iterator[Text]:
    if not result.shortened:
        yield plain(
            f"The filter leaves it alone: {result.decision.gate}", "warn" if result.failed else "muted"
        )
        yield one_line(result.detail, "muted")
        return
    for line in view.form_lines(result.form or ""):
        yield fit(line, width) if result.dropped else line
