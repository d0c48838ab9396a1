"""One run of the workbench's program, and a place in its trace."""

import ast
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from cgtui.components.extract_llm.acceptance import Assessment
from cgtui.components.services import Run
from cgtui.sandbox.protocol import PREVIEW_CHARACTERS, Fix, TraceStep


@dataclass(frozen=True)
class Trial:
    program: str
    input_lines: Sequence[str]
    run: Run
    found: Assessment
    fix: Fix | None

    @cached_property
    def kept(self) -> frozenset[int] | None:
        """The numbers of the input's lines that were kept; None if the output is not a choice of lines."""
        lines = self.found.selection.lines if self.found.selection else None
        return None if lines is None else frozenset(line.number for line in lines)

    @cached_property
    def lost(self) -> frozenset[int]:
        """The numbers of the lines that were dropped and put back."""
        return frozenset(each.number for each in self.found.restored if each.number)


class Stepper:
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
