"""Whether a program's output may stand in for its input. Each failure has a name of its own."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from cgtui.components.contract import Candidate, Gate, Replace, Trim
from cgtui.components.extract_llm.gates import EMPTY, FAULTS, INVENTED, LOST_ERROR, LOST_IDENTIFIER, NO_SAVING
from cgtui.components.extract_llm.selection import Invented, Selection, select
from cgtui.components.lines import with_footer
from cgtui.components.services import Fault, Run, Specimen
from cgtui.components.signals import reports_failure
from cgtui.wire.tokens import size_of

_LABELS = {
    EMPTY: "is not empty",
    INVENTED: "is drawn from the input",
    NO_SAVING: "saves tokens with its markers",
    LOST_ERROR: "keeps error lines",
    LOST_IDENTIFIER: "keeps the identifiers in play",
}
# The footer counts against a saving, and its path is not known until the original is stored.
_USUAL_ORIGINAL = "/home/someone/.local/share/cgtui/originals/0f1e2d3c4b5a69788796a5b4c3d2e1f0.txt"
_BLANK_MEMBER = re.compile(r'"\w+"\s*:\s*(?:null|false|0|""|\[\]|\{\})(?=\s*[,}])')


class Check(NamedTuple):
    label: str
    passed: bool | None  # None if an earlier failure left nothing to check
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Assessment:
    failures: dict[Gate, str]  # each with its detail, the deciding one first
    tokens: int  # to beat
    selection: Selection | None = None
    tokens_after: int = 0  # of the selection, with its markers

    @property
    def accepted(self) -> bool:
        return not self.failures

    @property
    def gate(self) -> Gate | None:
        return next(iter(self.failures), None)

    @property
    def reason(self) -> str:
        return self.gate.name if self.gate else ""

    @property
    def detail(self) -> str:
        return next(iter(self.failures.values()), "")

    @property
    def saved_tokens(self) -> int:
        return self.tokens - self.tokens_after if self.accepted else 0

    @property
    def checks(self) -> list[Check]:
        ran = self.gate not in FAULTS.values()
        checks = [Check("runs and sets OUTPUT to a string", ran, "" if ran else self.detail)]
        for gate, label in _LABELS.items():
            if gate in self.failures:
                checks.append(Check(label, False, self.failures[gate]))
            else:
                checks.append(Check(label, True if self.selection or checks[-1].passed else None))
        return checks


def assess(run: Run, specimen: Specimen) -> Assessment:
    tokens = specimen.recoded_tokens or size_of(specimen.text).at(specimen.family)
    if run.fault:
        return Assessment({FAULTS[run.fault]: describe(run)}, tokens)
    if not run.output.strip():
        return Assessment({EMPTY: "OUTPUT is empty"}, tokens)
    try:
        selection = select(specimen.text, run.output)
    except Invented as invention:
        return Assessment({INVENTED: str(invention)}, tokens)
    after = size_of(with_footer(selection.form, _USUAL_ORIGINAL)).at(specimen.family)
    failures = {}
    if after >= tokens:
        failures[NO_SAVING] = f"{after:,} tokens with its markers, against {tokens:,}"
    if errors := _lost_errors(selection):
        failures[LOST_ERROR] = f"{len(errors)} dropped, the first: {errors[0].strip()[:120]}"
    if lost := [name for name in specimen.identifiers if name not in selection.form]:
        failures[LOST_IDENTIFIER] = f"no mention left of {', '.join(lost)}"
    return Assessment(failures, tokens, selection, after)


def describe(run: Run) -> str:
    """A fault in one line, such as `program rejected: extract.star:4:7: ...`."""
    assert run.fault is not None
    opening = {
        Fault.SYNTAX: "program rejected",
        Fault.RUNTIME: "run-time error",
        Fault.BUDGET: "budget exceeded",
        Fault.NOT_A_STRING: "OUTPUT not a string",
    }[run.fault]
    place = f"extract.star:{run.line}:{run.column or 1}: " if run.line else ""
    return f"{opening}: {place}{run.message}"


def _lost_errors(selection: Selection) -> list[str]:
    if selection.lines is None:
        return [record for record in selection.dropped if reports_failure(_BLANK_MEMBER.sub("", record))]
    return [line for line in selection.dropped if reports_failure(line)]


def proposal(candidate: Candidate, specimen: Specimen, run: Run, note: str) -> Trim | Replace:
    """An accepted run on `specimen_of(candidate)`, as the runner takes it."""
    selection = select(specimen.text, run.output)
    if selection.lines is None or candidate.lines is None:
        return Replace(selection.form, note)
    return Trim([candidate.lines[line.number - 1] for line in selection.lines], note)
