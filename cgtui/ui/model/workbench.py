"""The workbench's state: a program, its input, what came of running it, and a place in its trace."""

import ast
import asyncio
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from cgtui.advice.outputs import PastOutput
from cgtui.engine.components.extract_llm.acceptance import Assessment, assess
from cgtui.engine.components.extract_llm.prompt import ProgramTask
from cgtui.model.money.rates import Money
from cgtui.model.services import ModelCall, ProgramInput, Run
from cgtui.programs.sandbox.process import StarlarkSandbox
from cgtui.programs.sandbox.protocol import PREVIEW_CHARACTERS, Fix, TraceStep
from cgtui.textfile import read_text, write_text
from cgtui.ui.model.watched import Watched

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


class ReportTab(StrEnum):
    """The things that the workbench's lower pane can show."""

    VERDICT = "Verdict"
    TRACE = "Trace"
    PRINT = "Print"
    ATTEMPTS = "Attempts"


@dataclass(frozen=True)
class Evaluation:
    """One run of a program on one input, with its verdict."""

    program: str
    given: ProgramInput
    run: Run
    found: Assessment
    fix: Fix | None

    @cached_property
    def kept(self) -> frozenset[int] | None:
        """The numbers of the input's lines that were kept; None if the output is not a choice of lines."""
        lines = self.found.selection.lines if self.found.selection else None
        return None if lines is None else frozenset(line.number for line in lines)

    @cached_property
    def put_back(self) -> frozenset[int]:
        """The numbers of the lines that were dropped and put back."""
        return frozenset(each.number for each in self.found.restored if each.number)

    def mark(self, number: int) -> str:
        """The sign for what became of a line of the input."""
        if self.kept is None:
            return " "
        return "!" if number in self.put_back else "+" if number in self.kept else "−"


class Stepper:
    """A place in the trace of one run."""

    def __init__(self, steps: Sequence[TraceStep], input_lines: Sequence[str]) -> None:
        self.steps = steps
        self.at = 0
        self._reading = self._lines_in_hand(input_lines)

    @property
    def step(self) -> TraceStep:
        return self.steps[self.at]

    @property
    def input_line(self) -> int | None:
        """The index of the input's line that the program has in hand."""
        return self._reading[self.at]

    def changed(self, at: int) -> list[str]:
        """The variables that differ from the step before."""
        before = self.steps[at - 1].variables if at else {}
        return [name for name, value in self.steps[at].variables.items() if before.get(name) != value]

    def move(self, steps: int) -> None:
        self.at = min(max(self.at + steps, 0), len(self.steps) - 1)

    def visit(self, direction: int) -> None:
        """Go to the nearest other pass through this line of the program."""
        others = range(self.at + direction, len(self.steps) if direction > 0 else -1, direction)
        same = (at for at in others if self.steps[at].line == self.step.line)
        self.at = next(same, self.at)

    def seek(self, input_line: int) -> bool:
        """Go to where the program first takes up that line, if the trace holds it."""
        if found := input_line in self._reading:
            self.at = self._reading.index(input_line)
        return found

    def _lines_in_hand(self, input_lines: Sequence[str]) -> list[int | None]:
        """For each step, the line that last turned up as a variable's value."""
        places: dict[str | None, list[int]] = defaultdict(list)
        for index, line in enumerate(input_lines):
            places[line[:PREVIEW_CHARACTERS]].append(index)
        reading: list[int | None] = []
        current = None
        for at, step in enumerate(self.steps):
            values = (_string_in(step.variables[name]) for name in self.changed(at) if name != "OUTPUT")
            if options := next((places[value] for value in values if value in places), None):
                current = options[bisect_left(options, current or 0) % len(options)]
            reading.append(current)
        return reading


def _string_in(preview: str) -> str | None:
    """The string, as far as a preview shows it."""
    return str(ast.literal_eval(preview[: preview.rindex('"') + 1])) if preview.startswith('"') else None


class WorkbenchState(Watched):
    """Everything that the workbench shows. Its owner closes `sandbox`."""

    def __init__(
        self,
        task: ProgramTask,
        calls: Sequence[ModelCall] = (),
        *,
        program: str = "",
        file: Path | None = None,
        token_worth: Money = 0,
        rule: str = "",
        outputs: Sequence[PastOutput] = (),
    ) -> None:
        """Start on `program`, or else on that of the last call, or else on a starter."""
        super().__init__()
        self.task, self.file, self.token_worth = task, file, token_worth
        self.rule, self.outputs = rule, outputs  # a rule to offer, and past outputs that it fits
        self.calls, self.attempt = list(calls), len(calls) - 1
        self.program = program if file else program or (calls and calls[-1].program) or STARTER
        self.written = self.program  # what its file holds
        self.tab = ReportTab.ATTEMPTS if calls and not calls[-1].program else ReportTab.VERDICT
        self.output_at = 0
        self.lines = task.program_input.text.split("\n")
        self.evaluation: Evaluation | None = None
        self.stepper: Stepper | None = None
        self.sandbox = StarlarkSandbox()

    @property
    def unwritten(self) -> bool:
        return self.file is not None and self.program != self.written

    @property
    def traced(self) -> Stepper | None:
        """The place in the trace, while one is shown."""
        return self.stepper if self.tab is ReportTab.TRACE and self.stepper and self.stepper.steps else None

    # The program. The methods that touch a file raise `UserError`.

    def edit(self, program: str) -> None:
        self.program = program
        self.publish()

    async def repair(self) -> None:
        evaluation = await self.evaluate()
        self.edit(evaluation.fix.program if evaluation.fix else evaluation.run.repaired or self.program)

    def reload(self, file: Path) -> None:
        if (text := read_text(file)) != self.written:
            self.written = text
            self.edit(text)

    def write(self, file: Path) -> None:
        write_text(file, self.program)
        self.written = self.program
        self.publish()

    def open_attempt(self, at: int) -> None:
        self.attempt = at % len(self.calls)
        program = self.calls[self.attempt].program
        self.tab = ReportTab.VERDICT if program and len(self.calls) == 1 else ReportTab.ATTEMPTS
        self.edit(program or self.program)

    def add_attempt(self, call: ModelCall) -> None:
        self.calls.append(call)
        self.open_attempt(-1)

    # The input

    def show_output(self, at: int) -> None:
        """Take one of the past outputs as the input."""
        self.output_at = at % len(self.outputs)
        output = self.outputs[self.output_at]
        self.task = replace(self.task, program_input=output.as_input(), context="", candidate=output.key)
        self.lines, self.token_worth = self.task.program_input.text.split("\n"), output.token_worth
        self.evaluation = self.stepper = None
        self.publish()

    # Running

    async def evaluate(self) -> Evaluation:
        """Run the program as it stands, unless that is done, so that no key acts on an older one."""
        while True:
            program, given, last = self.program, self.task.program_input, self.evaluation
            if last and last.program == program and last.given is given:
                return last
            traced = await self.sandbox.trace(program, given.text, steps=False)
            found = await asyncio.to_thread(assess, traced.run, given)
            if given is self.task.program_input:
                self.evaluation, self.stepper = (
                    Evaluation(program, given, traced.run, found, traced.fix),
                    None,
                )
                self.publish()

    async def refresh(self) -> None:
        """Bring what the tab shows up to date with the program."""
        await (self._trace() if self.tab is ReportTab.TRACE else self.evaluate())
        self.publish()

    async def show_tab(self, tab: ReportTab) -> None:
        self.tab = tab
        await self.refresh()

    async def step(self, move: Callable[[Stepper], object]) -> None:
        """Show the trace, and move in it."""
        if (stepper := await self._trace()).steps:
            move(stepper)
        await self.show_tab(ReportTab.TRACE)

    async def trace_line(self, index: int) -> bool:
        """Go to the step that takes up a line of the input, if there is one."""
        if found := (await self._trace()).seek(index):
            await self.show_tab(ReportTab.TRACE)
        return found

    async def _trace(self) -> Stepper:
        evaluation = await self.evaluate()
        if self.stepper:
            return self.stepper
        traced = await self.sandbox.trace(evaluation.program, evaluation.given.text)
        stepper = Stepper(traced.steps, self.lines)
        if evaluation.run.fault:
            stepper.move(len(stepper.steps))
        if evaluation is self.evaluation:
            self.stepper = stepper
        return stepper
