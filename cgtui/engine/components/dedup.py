"""The `dedup` component, which points a repeated result at an earlier copy."""

from collections.abc import Iterable

from cgtui.engine.components.anchors import anchor_in
from cgtui.engine.components.contract import (
    Candidate,
    Component,
    Gate,
    Offer,
    Replace,
    Verdict,
    floor,
)
from cgtui.engine.components.lines import close_small_gaps, numbered, with_gaps
from cgtui.engine.components.signals import protected_lines
from cgtui.model.wire.message import LocatedResult, ToolCall

NO_EARLIER_COPY = Gate("no_earlier_identical_output", "No earlier result in this request is the same.")
COPY_NOT_WHOLE = Gate(
    "earlier_copy_not_whole", "The earlier copy was not sent byte for byte, or the provider may hide it."
)
AMBIGUOUS = Gate(
    "ambiguous_pointer", "The same call has since given another output, so a pointer could mislead."
)

_LONGEST_SUBJECT = 100


class Dedup(Component):
    """Replaces a result with a pointer to an identical earlier one that was sent unchanged.

    A command's errors and summary are shown again, so that a repeated failure still reads as one.
    """

    name = "dedup"
    gates = (NO_EARLIER_COPY, COPY_NOT_WHOLE, AMBIGUOUS)
    lossy = True
    points = True

    min_tokens: int = floor(200)

    def judge(self, candidate: Candidate, offer: Offer) -> Verdict:
        digest = candidate.result.digest
        copies = [seen for seen in offer.before(candidate) if seen.result.digest == digest]
        if not (whole := list(filter(offer.is_whole, copies))):
            return COPY_NOT_WHOLE() if copies else NO_EARLIER_COPY()
        for target in whole:
            if described := _unambiguous_description(target, offer.before(candidate)):
                break
        else:
            return AMBIGUOUS()
        lines = numbered(candidate.original)
        # In a file's contents, the word "error" is code and not a failure.
        is_a_file = not candidate.result.is_error and anchor_in(candidate.call, candidate.original)
        kept = [] if is_a_file else protected_lines(lines)
        # Not "see above": the form must stay true once a compaction has removed its target.
        note = f"identical to the output of {described}"
        shown = with_gaps(close_small_gaps(kept, lines), len(lines))
        return Replace(f"[cgtui: {note}]\n{shown}", note, points_at=target.result.key)


def _unambiguous_description(target: LocatedResult, earlier: Iterable[LocatedResult]) -> str:
    """A description of the target's call that fits no call with a different output; empty if none does."""
    described = _described(target.call)
    same = [
        seen.result.digest == target.result.digest for seen in earlier if _described(seen.call) == described
    ]
    if all(same):
        return f"an earlier {described}"
    return f"the previous {described}" if same[-1] else ""


def _described(call: ToolCall) -> str:
    subject = call.subject.strip().partition("\n")[0][:_LONGEST_SUBJECT]
    if subject != call.subject.strip():
        subject += "…"
    return f"{call.name} call ({subject})" if subject else f"{call.name} call"
