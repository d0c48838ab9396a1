"""The `collapse` component, which cuts the middle out of an oversized result."""

from pydantic import Field

from cgtui.agents.claude import tools
from cgtui.engine.components.anchors import SkipsFileReads
from cgtui.engine.components.contract import Candidate, Gate, Offer, Verdict, floor
from cgtui.engine.components.signals import LITTLE_TO_GAIN, protected_lines, trim

FEW_LINES = Gate("few_lines", "The result has no lines between its head and its tail.")
IS_A_REPORT = Gate("is_a_report", "The tool is in `keep_tools`, so its result is kept whole.")


class Collapse(SkipsFileReads):
    """Keeps only the head, the tail and the protected lines of an oversized result."""

    name = "collapse"
    gates = (FEW_LINES, IS_A_REPORT, LITTLE_TO_GAIN)
    lossy = True
    needs_lines = True

    min_tokens: int = floor(2000)
    head_lines: int = Field(30, ge=0)
    """Lines to keep from the start."""
    tail_lines: int = Field(30, ge=0)
    """Lines to keep from the end."""
    context_lines: int = Field(2, ge=0)
    """Lines to keep on each side of a protected line."""
    keep_tools: tuple[str, ...] = (*tools.DELEGATING, *tools.INSTRUCTING)
    """Tools whose results are never collapsed."""

    def judge(self, candidate: Candidate, offer: Offer) -> Verdict:
        if candidate.call.name in self.keep_tools:
            return IS_A_REPORT(candidate.call.name)
        if declined := self.decline_file(candidate):
            return declined
        lines, ends = candidate.lines or (), self.head_lines + self.tail_lines
        if len(lines) <= ends:
            return FEW_LINES(f"{len(lines)} <= {ends} lines")
        reach = range(-self.context_lines, self.context_lines + 1)
        near_signal = {line.number + step for line in protected_lines(lines) for step in reach}
        middle = range(self.head_lines, len(lines) - self.tail_lines)
        kept = [line for at, line in enumerate(lines) if at not in middle or line.number in near_signal]
        return trim(kept, lines, f"{len(lines) - len(kept):,} of {len(lines):,} lines omitted")
