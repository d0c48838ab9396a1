"""Points a repeated result at an earlier copy."""

from cgtui.components.anchors import anchor_in
from cgtui.components.contract import Candidate, Component, Gate, Offer, Replace, Verdict, floor
from cgtui.components.lines import close_small_gaps, numbered, with_gaps
from cgtui.components.signals import signals
from cgtui.wire.message import ToolCall

NO_EARLIER_COPY = Gate("no_earlier_identical_output", "No earlier result in this request is the same.")
COPY_NOT_WHOLE = Gate(
    "earlier_copy_not_whole", "The earlier copy was shortened, or the provider may hide it."
)

_LONGEST_SUBJECT = 100


class Dedup(Component):
    """Replaces a result that is identical to an earlier, whole one with a pointer to it.

    A command's errors and summary are shown again, so that a repeated failure still reads as one.
    """

    name = "dedup"
    gates = (NO_EARLIER_COPY, COPY_NOT_WHOLE)
    lossy = True
    points = True

    min_tokens: int = floor(200)

    def judge(self, candidate: Candidate, offer: Offer) -> Verdict:
        digest = candidate.result.digest
        copies = [seen for seen in offer.before(candidate) if seen.result.digest == digest]
        target = next(filter(offer.is_whole, copies), None)
        if target is None:
            return COPY_NOT_WHOLE() if copies else NO_EARLIER_COPY()
        lines = numbered(candidate.original)
        kept = [] if anchor_in(candidate.call, candidate.original) else signals(lines)
        # Not "see above": the form must stay true once a compaction has removed its target.
        note = f"identical to the output of an earlier {_described(target.call)}"
        shown = with_gaps(close_small_gaps(kept, lines), len(lines))
        return Replace(f"[cgtui: {note}]\n{shown}", note, points_at=target.result.key)


def _described(call: ToolCall) -> str:
    subject = call.subject.strip().partition("\n")[0][:_LONGEST_SUBJECT]
    if subject != call.subject.strip():
        subject += "…"
    return f"{call.name} call ({subject})" if subject else f"{call.name} call"
