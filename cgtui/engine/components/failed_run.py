"""The `failed_run` component, which shortens a failure that a later run has superseded."""

import re

from cgtui.engine.components.anchors import anchor_in
from cgtui.engine.components.contract import (
    Candidate,
    Gate,
    Offer,
    Replace,
    SweepOnly,
    Verdict,
    floor,
)
from cgtui.engine.components.lines import close_small_gaps, numbered, with_gaps
from cgtui.engine.components.signals import protected_lines
from cgtui.model.wire.message import LocatedResult

NOT_A_FAILED_RUN = Gate("not_a_failed_run", "The result is not from a failed command.")
NOT_SUPERSEDED = Gate("not_superseded", "The same command was not run again.")

# A pipe into `tail` hides the exit code, so the test runner's own summary counts too.
_FAILED_TESTS = re.compile(
    r"\n(?:FAIL(?:ED)?\s|--- FAIL|test result: FAILED|[=\sA-Za-z:]{0,80}[1-9]\d* failed)"
)


class FailedRun(SweepOnly):
    """Cuts a failed run down to its protected lines in a sweep, if the same command ran again later."""

    name = "failed_run"
    gates = (NOT_A_FAILED_RUN, NOT_SUPERSEDED)
    lossy = True

    min_tokens: int = floor(200)

    def judge(self, candidate: Candidate, offer: Offer) -> Verdict:
        command = candidate.call.command.strip()
        if not command or not _failed(candidate):
            return NOT_A_FAILED_RUN()
        if not any(seen.call.command.strip() == command and _ran(seen) for seen in offer.after(candidate)):
            return NOT_SUPERSEDED()
        lines = numbered(candidate.original)
        shown = with_gaps(close_small_gaps(protected_lines(lines), lines), len(lines))
        return Replace(f"[cgtui: this command was run again later]\n{shown}", "superseded by a later run")


def _failed(candidate: Candidate) -> bool:
    call, text = candidate.call, candidate.original
    return candidate.result.is_error or bool(not anchor_in(call, text) and _FAILED_TESTS.search(text))


def _ran(seen: LocatedResult) -> bool:
    """Whether the command really ran. A refused or interrupted call is an error with no exit code."""
    return not seen.result.is_error or seen.result.text.startswith("Exit code")
