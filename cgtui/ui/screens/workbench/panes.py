"""The workbench's panes, run again and drawn at every change. Its actions build on this."""

import asyncio
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal

from cgtui.components.extract_llm.acceptance import assess
from cgtui.components.extract_llm.prompt import ProgramTask
from cgtui.components.services import ModelCall, Run
from cgtui.money.rates import Money
from cgtui.report.text import counted, one_line, plain
from cgtui.sandbox.process import StarlarkSandbox
from cgtui.ui.screens.asking import ProgramAsker
from cgtui.ui.screens.page import Page
from cgtui.ui.screens.workbench import view
from cgtui.ui.screens.workbench.editor import ProgramEditor
from cgtui.ui.screens.workbench.trial import Stepper, Trial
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
TABS = ("Verdict", "Trace", "Print", "Attempts")
_TYPING_PAUSE = 0.15  # seconds


class Panes(Page[None]):
    def __init__(
        self,
        brief: ProgramTask,
        calls: Sequence[ModelCall] = (),
        *,
        program: str = "",
        file: Path | None = None,
        asker: ProgramAsker | None = None,
        token_worth: Money = 0,
    ) -> None:
        """It opens on `program`, or else on that of the last call, or else on a starter."""
        super().__init__()
        self.brief, self.file, self.asker, self.worth = brief, file, asker, token_worth
        self.calls, self.attempt = list(calls), len(calls) - 1
        self.lines = brief.specimen.text.split("\n")
        self._sandbox = StarlarkSandbox()
        self.trial: Trial | None = None
        self.stepper: Stepper | None = None
        self.tab = "Attempts" if calls and not calls[-1].program else "Verdict"
        self.editor = ProgramEditor(program if file else program or (calls and calls[-1].program) or STARTER)
        self.saved = self.editor.text
        self.input_pane = LineList(id="input", classes="pane")
        self.output_pane, self.report, self._checks = (
            TextView(id=name, classes="pane") for name in ("output", "report", "checks")
        )

    @property
    def unwritten(self) -> bool:
        return self.file is not None and self.editor.text != self.saved

    def compose_body(self) -> ComposeResult:
        yield Horizontal(self.editor, Horizontal(self.input_pane, self.output_pane, id="texts"), id="top")
        yield Horizontal(self.report, self._checks, id="bottom")

    def on_mount(self) -> None:
        self.output_pane.border_title, self._checks.border_title = "Output", "Checks"
        self.draw()
        self._rerun()

    def on_unmount(self) -> None:
        self._sandbox.close()

    # Running

    def on_text_area_changed(self) -> None:
        self._rerun(_TYPING_PAUSE if self.editor.has_focus else 0)

    @work(group="run", exclusive=True)
    async def _rerun(self, pause: float = 0) -> None:
        await asyncio.sleep(pause)
        trial = await self.current()
        if trial.run.line and not self.editor.has_focus:
            self.editor.go_to(trial.run.line, trial.run.column or 1)
        if self.tab == "Trace":
            await self.recorded()
        self.draw()
        if trial.lost:
            self.input_pane.place(min(trial.lost) - 1)

    async def current(self) -> Trial:
        """The trial of the program as it stands in the editor, so that no key acts on an older one."""
        while not self.trial or self.trial.program != self.editor.text:
            program, specimen = self.editor.text, self.brief.specimen
            traced = await self._sandbox.trace(program, specimen.text, steps=False)
            found = await asyncio.to_thread(assess, traced.run, specimen)
            self.trial, self.stepper = Trial(program, self.lines, traced.run, found, traced.fix), None
        return self.trial

    async def recorded(self) -> Stepper:
        trial = await self.current()
        if self.stepper:
            return self.stepper
        stepper = Stepper(
            (await self._sandbox.trace(trial.program, self.brief.specimen.text)).steps, self.lines
        )
        if trial.run.fault:
            stepper.move(len(stepper.steps))
        if trial is self.trial:
            self.stepper = stepper
        return stepper

    # Drawing

    def draw(self) -> None:
        trial, stepper = self.trial, self.stepper if self.tab == "Trace" else None
        figures = view.headline(trial, self.worth) if trial else plain("running…", "muted")
        self.set_heading("Workbench", self.brief.specimen.subject, figures)
        self._draw_titles()
        digits = len(str(len(self.lines)))
        self.input_pane.show(
            len(self.lines), lambda at, width: view.input_row(trial, self.lines[at], at + 1, digits, width)
        )
        if trial is None:
            return
        self._draw_subtitles(trial.run)
        self.editor.mark(trial.run, stepper.step.line if stepper and stepper.steps else None)
        self.output_pane.show(lambda width: view.output(trial, width), stay=True)
        self._checks.show(lambda width: view.checks(trial, self.worth, width))
        self.report.show(lambda width: self._tab_lines(trial, width))
        self.refresh_bindings()

    def _draw_titles(self) -> None:
        name = self.file.name if self.file else "extract.star"
        self.editor.border_title = one_line(name + (" (not written)" if self.unwritten else ""))
        kept = self.trial.kept if self.trial else None
        size = counted(len(self.lines), "line")
        self.input_pane.border_title = (
            f"Input · {size}" if kept is None else f"Input · {len(kept):,} of {size} kept"
        )
        tabs = (plain(tab, "heading" if tab == self.tab else "muted") for tab in TABS)
        self.report.border_title = plain(" ─ ", "faint").join(tabs)

    def _draw_subtitles(self, run: Run) -> None:
        place = f"{run.line}:{run.column} " if run.line else ""
        self.editor.border_subtitle = one_line(place + run.message, "bad")
        self.input_pane.border_subtitle = plain(f"{self.shell.key_for('list.choose')} traces a line")
        moves = {
            "step": ("step", "step_back"),
            "same line": ("next_visit", "previous_visit"),
            "ends": ("first_step", "last_step"),
        }
        hints = (f"{' '.join(map(self._key, actions))} {label}" for label, actions in moves.items())
        self.report.border_subtitle = plain(" · ".join(hints) if self.tab == "Trace" else "")

    def _key(self, action: str) -> str:
        return self.shell.key_for(f"workbench.{action}")

    def _tab_lines(self, trial: Trial, width: int) -> Iterator[Text]:
        key = self._key
        if self.tab == "Verdict":
            yield from view.verdict(trial, key("repair"), key("save"), width)
            if self.has_class("-narrow"):
                yield from (Text(), *view.checks(trial, self.worth, width))
        elif self.tab == "Print":
            yield from view.printed(trial)
        elif self.tab == "Attempts":
            yield from view.attempts(self.calls, self.attempt, self.worth, width) if self.calls else ()
            yield plain(f"{key('ask')} asks a model; {key('next_attempt')} opens the next attempt.", "muted")
        elif self.stepper and self.stepper.steps:
            yield from view.trace(self.stepper, trial, width)
        else:
            yield plain(
                "There are no steps to show: the program never started, or had to be killed.", "muted"
            )
