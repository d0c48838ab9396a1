"""The workbench: a program beside its input and output. Keys change the state, and the panes watch it."""

import asyncio
import tempfile
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widget import Widget
from watchfiles import awatch

from cgtui.advice.filters import Backtester
from cgtui.model.text import counted, one_line, plain
from cgtui.store.filters import FilterLibrary
from cgtui.ui import outside
from cgtui.ui.actions import bindings
from cgtui.ui.model.history import OutputHistory
from cgtui.ui.model.workbench import Evaluation, ReportTab, WorkbenchState
from cgtui.ui.screens.asking import ProgramAsker
from cgtui.ui.screens.dialogs import ConfirmDialog
from cgtui.ui.screens.page import Hints, Page, errors_shown
from cgtui.ui.screens.workbench import view
from cgtui.ui.screens.workbench.backtest import BacktestScreen
from cgtui.ui.screens.workbench.editor import AskDialog, ProgramEditor
from cgtui.ui.widgets.lines import LineList, TextView

_TYPING_PAUSE = 0.15  # seconds
_TRACE_KEYS = {
    "step": ("step", "step_back"),
    "same line": ("next_visit", "previous_visit"),
    "ends": ("first_step", "last_step"),
}


class Workbench(Page[None]):
    """The screen on which a program is edited, run and traced against its input."""

    BINDINGS = bindings("workbench")
    CSS_PATH = "workbench.tcss"
    AUTO_FOCUS = "#input"

    def __init__(
        self, state: WorkbenchState, asker: ProgramAsker | None = None, history: OutputHistory | None = None
    ) -> None:
        super().__init__()
        self.state, self._asker, self._history = state, asker, history
        self._model = ""  # the last one that the user named
        self.editor = ProgramEditor(state.program)
        self._input = LineList(id="input", classes="pane")
        self._output, self._report, self._checks = (
            TextView(id=name, classes="pane") for name in ("output", "report", "checks")
        )

    def compose_body(self) -> ComposeResult:
        self._output.border_title, self._checks.border_title = "Output", "Checks"
        yield Horizontal(self.editor, Horizontal(self._input, self._output, id="texts"), id="top")
        yield Horizontal(self._report, self._checks, id="bottom")

    @property
    def focus_chain(self) -> list[Widget]:
        """The panes that tab visits. It skips the editor, where the next key would be typed."""
        return [widget for widget in super().focus_chain if widget is not self.editor]

    def on_mount(self) -> None:
        state = self.state
        state.watch(self._take_program, lambda: (state.program, state.task.program_input))
        state.watch(self._draw_texts, lambda: (state.evaluation, state.task.program_input))
        state.watch(self._follow_trace, lambda: state.traced and (state.traced, state.traced.at))
        state.watch(self._draw_report)
        state.publish()
        if state.file:
            self._follow_file(state.file.resolve())

    def on_unmount(self) -> None:
        self.state.sandbox.close()

    def on_text_area_changed(self) -> None:
        self.state.edit(self.editor.text)

    @work(group="file")
    async def _follow_file(self, file: Path) -> None:
        # Editors replace a file, so it is its folder that must be watched.
        async for _ in awatch(file.parent, recursive=False, watch_filter=lambda _, path: path == str(file)):
            with errors_shown(self):
                self.state.reload(file)

    # Drawing

    def _take_program(self) -> None:
        self.editor.put(self.state.program)
        self._rerun(_TYPING_PAUSE if self.editor.has_focus else 0)

    @work(group="run", exclusive=True)
    async def _rerun(self, pause: float) -> None:
        await asyncio.sleep(pause)
        await self.state.refresh()

    def _draw_texts(self) -> None:
        evaluation, lines, worth = self.state.evaluation, self.state.lines, self.state.token_worth

        def row(at: int, width: int) -> Text:
            mark = evaluation.mark(at + 1) if evaluation else " "
            return view.input_row(lines[at], at + 1, len(lines), mark, width)

        kept = (
            f"{len(evaluation.kept):,} of {{}} kept" if evaluation and evaluation.kept is not None else "{}"
        )
        self._input.border_title = "Input · " + kept.format(counted(len(lines), "line"))
        self._input.border_subtitle = plain(f"{self.shell.key_for('list.choose')} traces a line")
        self._input.show(len(lines), row)
        if evaluation is None:
            return
        run = evaluation.run
        self.editor.border_subtitle = one_line(
            f"{run.line}:{run.column} {run.message}" if run.line else run.message, "bad"
        )
        if run.line and not self.editor.has_focus:
            self.editor.go_to(run.line, run.column or 1)
        if evaluation.put_back:
            self._input.place(min(evaluation.put_back) - 1)
        self._output.show(lambda width: view.output(evaluation, width), stay=True)
        self._checks.show(lambda width: view.checks(evaluation, worth, width))

    def _follow_trace(self) -> None:
        if (traced := self.state.traced) and not self.editor.has_focus:
            self.editor.go_to(traced.step.line)
            if traced.input_line is not None:
                self._input.place(traced.input_line)

    def _draw_report(self) -> None:
        state, evaluation = self.state, self.state.evaluation
        figures = view.headline(evaluation, state.token_worth) if evaluation else plain("running…", "muted")
        place = f"output {state.output_at + 1:,} of {len(state.outputs):,} · " if state.outputs else ""
        self.set_heading("Workbench", place + state.task.program_input.subject, figures)
        name = state.file.name if state.file else "extract.star"
        self.editor.border_title = one_line(f"{name} (not written)" if state.unwritten else name)
        tabs = (plain(tab, "heading" if tab is state.tab else "muted") for tab in ReportTab)
        self._report.border_title = plain(" ─ ", "faint").join(tabs)
        hints = (f"{' '.join(map(self._key, actions))} {label}" for label, actions in _TRACE_KEYS.items())
        self._report.border_subtitle = plain(" · ".join(hints) if state.traced else "")
        if evaluation:
            self.editor.mark(evaluation.run, state.traced.step.line if state.traced else None)
            self._report.show(lambda width: self._report_lines(evaluation, width))
        self.refresh_bindings()

    def _report_lines(self, evaluation: Evaluation, width: int) -> Iterator[Text]:
        state, key = self.state, self._key
        if state.tab is ReportTab.VERDICT:
            yield from view.verdict(evaluation, key("repair"), key("save"), width)
            if self.has_class("-narrow"):
                yield from (Text(), *view.checks(evaluation, state.token_worth, width))
        elif state.tab is ReportTab.PRINT:
            yield from view.printed(evaluation)
        elif state.tab is ReportTab.ATTEMPTS:
            yield from view.attempts(state.calls, state.attempt, width) if state.calls else ()
            yield plain(f"{key('ask')} asks a model; {key('next_attempt')} opens the next attempt.", "muted")
        elif state.traced:
            yield from view.trace(state.traced, evaluation, width)
        else:
            yield plain("There are no steps: the program never started, or had to be killed.", "muted")

    def _key(self, action: str) -> str:
        return self.shell.key_for(f"workbench.{action}")

    def leading_hints(self) -> Hints:
        return {"workbench.next_output": "next output"}

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        evaluation = self.state.evaluation
        if action == "repair" and evaluation and not (evaluation.fix or evaluation.run.repairs):
            return None
        return {"write": self.state.unwritten, "output": len(self.state.outputs) > 1}.get(action, True)

    # Moving

    async def action_tab(self, by: int) -> None:
        tabs = list(ReportTab)
        await self.state.show_tab(tabs[(tabs.index(self.state.tab) + by) % len(tabs)])

    async def action_step(self, by: int) -> None:
        opens = by == 1 and self.state.tab is not ReportTab.TRACE  # the first press only opens the trace
        await self.state.step(lambda stepper: stepper.move(0 if opens else by))

    async def action_visit(self, direction: int) -> None:
        await self.state.step(lambda stepper: stepper.visit(direction))

    async def on_line_list_chosen(self, event: LineList.Chosen) -> None:
        if not await self.state.trace_line(event.index):
            self.notify("No recorded step holds that line in a variable.")

    def action_output(self, by: int) -> None:
        self.state.show_output(self.state.output_at + by)

    def action_next_attempt(self) -> None:
        if self.state.calls:
            self.state.open_attempt(self.state.attempt + 1)

    def action_back(self) -> None:
        leave = super().action_back
        if self.editor.has_focus:
            self._input.focus()
        elif self.state.unwritten and not self.maximized:
            question = ConfirmDialog(
                "Leave without writing?", f"{self.state.file} does not hold your changes."
            )
            self.app.push_screen(question, lambda agreed: leave() if agreed else None)
        else:
            leave()

    # Changing the program

    def action_edit(self) -> None:
        self.minimize()
        self.editor.focus()

    def action_undo(self) -> None:
        self.editor.undo()

    async def action_repair(self) -> None:
        await self.state.repair()

    def action_write(self) -> None:
        assert self.state.file is not None
        with errors_shown(self):
            self.state.write(self.state.file)

    def action_outside(self) -> None:
        with errors_shown(self), tempfile.TemporaryDirectory(prefix="cgtui-") as folder:
            file = self.state.file or Path(folder, "extract.star")
            if self.state.unwritten or not self.state.file:
                self.state.write(file)
            outside.open_file(self.app, "EDITOR", file)
            self.state.reload(file)

    def action_copy(self) -> None:
        output = self.state.evaluation.run.output if self.state.evaluation else ""
        texts: dict[object, str] = {self._input: self.state.task.program_input.text, self._output: output}
        outside.copy(self.app, texts.get(self.focused, self.state.program))

    @work(group="ask")
    async def action_ask(self) -> None:
        state, evaluation = self.state, await self.state.evaluate()
        rejected = None if evaluation.found.accepted else (evaluation.program, evaluation.found.detail)
        with errors_shown(self):
            asker = self._asker or ProgramAsker(self.shell.home, self.shell.config.read())
            instructions = state.task.instructions or FilterLibrary(self.shell.home).instructions()
            dialog = AskDialog(replace(state.task, instructions=instructions, rejected=rejected), self._model)
            if answer := await self.app.push_screen_wait(dialog):
                state.task, self._model = answer
                if call := await asker.ask(self.app, state.task, self._model, state.token_worth):
                    state.add_attempt(call)

    async def action_save(self) -> None:
        self._history = self._history or OutputHistory(self.shell.config, self.shell.opened)
        with errors_shown(self):
            state, evaluation = self.state, await self.state.evaluate()
            backtester = Backtester(
                evaluation.program, self.shell.home, self.shell.config.latest(), state.sandbox
            )
            self.app.push_screen(BacktestScreen(state, evaluation, self._history, backtester))
