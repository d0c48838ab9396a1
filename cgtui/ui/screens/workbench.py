"""The workbench: a program beside its input and output, run again at every change."""

import asyncio
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal
from watchfiles import awatch

from cgtui.components.extract_llm.acceptance import assess
from cgtui.components.extract_llm.prompt import Brief
from cgtui.components.programs import Programs
from cgtui.components.services import ModelCall, Run
from cgtui.config.edit import save_flip
from cgtui.config.load import load_config
from cgtui.config.settings import Config
from cgtui.errors import UserError
from cgtui.money.rates import Money
from cgtui.sandbox.process import StarlarkSandbox
from cgtui.store.library import Library, read_text, write_text
from cgtui.ui import outside
from cgtui.ui.actions import bindings
from cgtui.ui.screens import workbench_view as view
from cgtui.ui.screens.calls_ask import Asker
from cgtui.ui.screens.dialogs import Confirm
from cgtui.ui.screens.page import Page
from cgtui.ui.screens.workbench_editor import ProgramEditor
from cgtui.ui.screens.workbench_forms import AskForm, SaveForm
from cgtui.ui.screens.workbench_trial import Stepper, Trial
from cgtui.ui.text import counted, one_line, plain
from cgtui.ui.widgets.lines import LineList, TextView

STARTER = """\
# Read the string INPUT, and set OUTPUT to the lines worth keeping.
lines = INPUT.splitlines()
kept = []
for at, line in enumerate(lines):
    edge = at < 5 or at >= len(lines) - 5
    if edge or is_error(line) or re.search(r"(?i)warn", line):
        kept.append(line)
OUTPUT = "\\n".join(kept)
"""
_TABS = ("Verdict", "Trace", "Print", "Attempts")
_TYPING_PAUSE = 0.15  # seconds


class Workbench(Page[None]):
    BINDINGS = bindings("workbench")
    CSS_PATH = "workbench.tcss"
    AUTO_FOCUS = "#report"

    def __init__(
        self,
        brief: Brief,
        calls: Sequence[ModelCall] = (),
        *,
        program: str = "",
        file: Path | None = None,
        asker: Asker | None = None,
        token_worth: Money = 0,
    ) -> None:
        """It opens on `program`, or else on that of the last call, or else on a starter."""
        super().__init__()
        self._brief, self._file, self._asker, self._worth = brief, file, asker, token_worth
        self._calls, self._attempt = list(calls), len(calls) - 1
        self._lines = brief.specimen.text.split("\n")
        self._model = ""  # the last one that the user named
        self._sandbox = StarlarkSandbox()
        self._trial: Trial | None = None
        self._stepper: Stepper | None = None
        self._tab = "Attempts" if calls and not calls[-1].program else "Verdict"
        self.editor = ProgramEditor(program if file else program or (calls and calls[-1].program) or STARTER)
        self._saved = self.editor.text
        self._input = LineList(id="input", classes="pane")
        self._output, self._report, self._checks = (
            TextView(id=name, classes="pane") for name in ("output", "report", "checks")
        )

    @classmethod
    def of(
        cls, call: ModelCall, asker: Asker | None = None, earlier: Sequence[ModelCall] = ()
    ) -> "Workbench":
        return cls(Brief.of(call), [*earlier, call], asker=asker, token_worth=call.token_worth)

    def compose_body(self) -> ComposeResult:
        yield Horizontal(self.editor, Horizontal(self._input, self._output, id="texts"), id="top")
        yield Horizontal(self._report, self._checks, id="bottom")

    def on_mount(self) -> None:
        self._output.border_title, self._checks.border_title = "Output", "Checks"
        self._draw()
        self._rerun()
        if self._file:
            self._watch(self._file)

    def on_unmount(self) -> None:
        self._sandbox.close()

    # Running

    def on_text_area_changed(self) -> None:
        self._rerun(_TYPING_PAUSE if self.editor.has_focus else 0)

    @work(group="run", exclusive=True)
    async def _rerun(self, pause: float = 0) -> None:
        await asyncio.sleep(pause)
        trial = await self._current()
        if trial.run.line and not self.editor.has_focus:
            self.editor.go_to(trial.run.line, trial.run.column or 1)
        if self._tab == "Trace":
            await self._recorded()
        self._draw()
        if trial.lost:
            self._input.place(min(trial.lost) - 1)

    async def _current(self) -> Trial:
        """The trial of the program as it stands in the editor, so that no key acts on an older one."""
        while not self._trial or self._trial.program != self.editor.text:
            program, specimen = self.editor.text, self._brief.specimen
            traced = await self._sandbox.trace(program, specimen.text, steps=False)
            found = await asyncio.to_thread(assess, traced.run, specimen)
            self._trial, self._stepper = Trial(program, self._lines, traced.run, found, traced.fix), None
        return self._trial

    async def _recorded(self) -> Stepper:
        trial = await self._current()
        if self._stepper:
            return self._stepper
        stepper = Stepper(
            (await self._sandbox.trace(trial.program, self._brief.specimen.text)).steps, self._lines
        )
        if trial.run.fault:
            stepper.move(len(stepper.steps))
        if trial is self._trial:
            self._stepper = stepper
        return stepper

    @work(group="watch")
    async def _watch(self, file: Path) -> None:
        # Editors replace a file, so it is its folder that must be watched.
        file = file.resolve()
        async for _ in awatch(file.parent, recursive=False, watch_filter=lambda _, path: path == str(file)):
            self._load(file)

    def _load(self, file: Path) -> None:
        try:
            text = read_text(file)
        except UserError as error:
            self.notify(str(error), severity="warning")
            return
        if text != self._saved:
            self._saved = text
            self.editor.put(text)

    # Drawing

    def _draw(self) -> None:
        trial, stepper = self._trial, self._stepper if self._tab == "Trace" else None
        figures = view.headline(trial, self._worth) if trial else plain("running…", "muted")
        self.set_heading("Workbench", self._brief.specimen.subject, figures)
        self._draw_titles()
        digits = len(str(len(self._lines)))
        self._input.show(
            len(self._lines), lambda at, width: view.input_row(trial, self._lines[at], at + 1, digits, width)
        )
        if trial is None:
            return
        self._draw_subtitles(trial.run)
        self.editor.mark(trial.run, stepper.step.line if stepper and stepper.steps else None)
        self._output.show(lambda width: view.output(trial, width), stay=True)
        self._checks.show(lambda width: view.checks(trial, self._worth, width))
        self._report.show(lambda width: self._tab_lines(trial, width))
        self.refresh_bindings()

    def _draw_titles(self) -> None:
        name = self._file.name if self._file else "extract.star"
        self.editor.border_title = one_line(name + (" (not written)" if self._unwritten else ""))
        kept = self._trial.kept if self._trial else None
        size = counted(len(self._lines), "line")
        self._input.border_title = (
            f"Input · {size}" if kept is None else f"Input · {len(kept):,} of {size} kept"
        )
        tabs = (plain(tab, "heading" if tab == self._tab else "muted") for tab in _TABS)
        self._report.border_title = plain(" ─ ", "faint").join(tabs)

    def _draw_subtitles(self, run: Run) -> None:
        place = f"{run.line}:{run.column} " if run.line else ""
        self.editor.border_subtitle = one_line(place + run.message, "bad")
        self._input.border_subtitle = plain(f"{self.shell.key_for('list.choose')} traces a line")
        moves = {
            "step": ("step", "step_back"),
            "same line": ("next_visit", "previous_visit"),
            "ends": ("first_step", "last_step"),
        }
        hints = (f"{' '.join(map(self._key, actions))} {label}" for label, actions in moves.items())
        self._report.border_subtitle = plain(" · ".join(hints) if self._tab == "Trace" else "")

    def _key(self, action: str) -> str:
        return self.shell.key_for(f"workbench.{action}")

    def _tab_lines(self, trial: Trial, width: int) -> Iterator[Text]:
        key = self._key
        if self._tab == "Verdict":
            yield from view.verdict(trial, key("repair"), key("save"), width)
            if self.has_class("-narrow"):
                yield from (Text(), *view.checks(trial, self._worth, width))
        elif self._tab == "Print":
            yield from view.printed(trial)
        elif self._tab == "Attempts":
            yield from view.attempts(self._calls, self._attempt, self._worth, width) if self._calls else ()
            yield plain(f"{key('ask')} asks a model; {key('next_attempt')} opens the next attempt.", "muted")
        elif self._stepper and self._stepper.steps:
            yield from view.trace(self._stepper, trial, width)
        else:
            yield plain(
                "There are no steps to show: the program never started, or had to be killed.", "muted"
            )

    # Tabs and the trace

    async def action_next_tab(self, by: int = 1) -> None:
        self._tab = _TABS[(_TABS.index(self._tab) + by) % len(_TABS)]
        await self._step(lambda stepper: None) if self._tab == "Trace" else self._draw()

    async def action_previous_tab(self) -> None:
        await self.action_next_tab(-1)

    async def _step(self, move: Callable[[Stepper], object]) -> None:
        stepper, self._tab = await self._recorded(), "Trace"
        if stepper.steps:
            move(stepper)
            self.editor.go_to(stepper.step.line)
            if stepper.input_line is not None:
                self._input.place(stepper.input_line)
        self._draw()

    async def action_step(self) -> None:
        steps = int(self._tab == "Trace")  # the first press only opens the trace
        await self._step(lambda stepper: stepper.move(steps))

    async def action_step_back(self) -> None:
        await self._step(lambda stepper: stepper.move(-1))

    async def action_next_visit(self) -> None:
        await self._step(lambda stepper: stepper.visit(1))

    async def action_previous_visit(self) -> None:
        await self._step(lambda stepper: stepper.visit(-1))

    async def action_first_step(self) -> None:
        await self._step(lambda stepper: stepper.move(-stepper.at))

    async def action_last_step(self) -> None:
        await self._step(lambda stepper: stepper.move(len(stepper.steps)))

    async def on_line_list_chosen(self, event: LineList.Chosen) -> None:
        if (await self._recorded()).seek(event.index):
            await self._step(lambda stepper: None)
        else:
            self.notify("No recorded step holds that line in a variable.")

    # Changing the program

    @property
    def _unwritten(self) -> bool:
        return self._file is not None and self.editor.text != self._saved

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "repair" and self._trial and not (self._trial.fix or self._trial.run.repairs):
            return None
        return action != "write" or self._unwritten

    def action_edit(self) -> None:
        self.editor.focus()

    def action_undo(self) -> None:
        self.editor.undo()

    async def action_repair(self) -> None:
        trial = await self._current()
        if mended := (trial.fix.program if trial.fix else trial.run.repaired):
            self.editor.put(mended)

    def action_write(self) -> None:
        try:
            if self._file and self._unwritten:
                write_text(self._file.resolve(), self.editor.text)
                self._saved = self.editor.text
        except UserError as error:
            self.notify(str(error), severity="error")
        self._draw()

    def action_outside(self) -> None:
        self.action_write()
        with tempfile.TemporaryDirectory(prefix="cgtui-") as folder:
            if (file := self._file) is None:
                file, self._saved = Path(folder, "extract.star"), self.editor.text
                write_text(file, self._saved)
            outside.open_file(self.app, "EDITOR", file)
            self._load(file)

    def action_copy(self) -> None:
        output = self._trial.run.output if self._trial else ""
        texts: dict[object, str] = {self._input: self._brief.specimen.text, self._output: output}
        outside.copy(self.app, texts.get(self.focused, self.editor.text))

    def action_back(self) -> None:
        leave = super().action_back
        if self.editor.has_focus and not self.maximized:
            self._report.focus()
        elif self._unwritten and not self.maximized:
            question = Confirm("Leave without writing?", f"{self._file} does not hold your changes.")
            self.app.push_screen(question, lambda agreed: leave() if agreed else None)
        else:
            leave()

    # Attempts and saving

    def action_next_attempt(self) -> None:
        if self._calls:
            self._open_attempt((self._attempt + 1) % len(self._calls))

    def _open_attempt(self, at: int) -> None:
        self._attempt, self._tab = at, "Attempts"
        if program := self._calls[at].program:
            self.editor.put(program)
        self._draw()

    @work(group="ask")
    async def action_ask(self) -> None:
        trial = await self._current()
        rejected = None if trial.found.accepted else (trial.program, trial.found.detail)
        try:
            asker = self._asker or Asker(self.shell.home, self._config())
            instructions = self._brief.instructions or Library(self.shell.home).instructions()
        except UserError as error:
            self.notify(str(error), severity="error")
            return
        form = AskForm(replace(self._brief, instructions=instructions, rejected=rejected), self._model)
        if answer := await self.app.push_screen_wait(form):
            self._brief, self._model = answer
            if call := await asker.ask(self.app, self._brief, self._model, self._worth):
                self._calls.append(call)
                self._open_attempt(len(self._calls) - 1)

    @work(group="save")
    async def action_save(self) -> None:
        name = self._file.stem if self._file else ""
        form = SaveForm(Library(self.shell.home), await self._current(), self._brief.specimen.subject, name)
        if not (rule := await self.app.push_screen_wait(form)):
            return
        try:
            if Programs.name not in self._config().enabled:
                save_flip(self.shell.config_file, Programs.name, True)
        except UserError as error:
            self.notify(f"Saved, but `{Programs.name}` is still off: {error}", severity="error")
        else:
            self.notify(f"It now runs on results of {rule} at no model cost.", title="Filter saved")

    def _config(self) -> Config:
        return load_config(self.shell.config_file if self.shell.config_file.exists() else None)
