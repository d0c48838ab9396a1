"""The `mask` component, which cuts old results down to their first lines in a sweep."""

from itertools import islice

from pydantic import Field

from cgtui.agents.claude import tools
from cgtui.engine.components.contract import Candidate, Gate, Offer, Replace, SweepOnly, Verdict, floor
from cgtui.engine.components.lines import numbered, with_gaps

AMONG_NEWEST = Gate("among_newest", "The result is one of the newest `keep_last`.")
HOLDS_INSTRUCTIONS = Gate(
    "holds_instructions", "The tool is in `keep_tools`, since its results instruct the agent."
)


class Mask(SweepOnly):
    """Cuts old results, including file contents, down to their first lines in a sweep."""

    name = "mask"
    gates = (AMONG_NEWEST, HOLDS_INSTRUCTIONS)
    lossy = True

    min_tokens: int = floor(200)
    keep_last: int = Field(10, ge=0)
    """How many of the newest results stay as they are."""
    peek_chars: int = Field(120, ge=0)
    """Keep the whole lines that fit in this many characters from the start."""
    keep_tools: tuple[str, ...] = tools.INSTRUCTING
    """Tools whose results are never masked."""

    @property
    def newest_kept(self) -> int:
        return self.keep_last

    def judge(self, candidate: Candidate, offer: Offer) -> Verdict:
        if candidate.call.name in self.keep_tools:
            return HOLDS_INSTRUCTIONS(candidate.call.name)
        newer = len(list(islice(offer.after(candidate), self.keep_last)))
        if newer < self.keep_last:
            return AMONG_NEWEST(f"{newer} < {self.keep_last} newer results")
        total = candidate.original.count("\n") + 1
        peek = numbered(candidate.original[: self.peek_chars + 1])[:-1]
        return Replace(with_gaps(peek, total), f"{total - len(peek):,} of {total:,} lines masked")
