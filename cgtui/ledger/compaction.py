"""The sizes of the user's own compactions, and what the client sends after one that replay adds."""

from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean, median

from cgtui.model.client import CompactionSizes
from cgtui.model.session.session import Session, Turn
from cgtui.model.wire.history import EMPTY, History
from cgtui.model.wire.jsontext import digest, dumps
from cgtui.model.wire.message import Block, Message
from cgtui.model.wire.threads import MAIN, ThreadKind
from cgtui.model.wire.tokens import Size

_REREADING_TURNS = 20
_OPENING = "This session is being continued from a previous conversation"


def typical(measured: list[CompactionSizes]) -> CompactionSizes:
    """The user's own medians. The usual sizes count as one more, so that one odd case cannot decide."""
    # They are rounded, since the history is priced anew whenever they change.
    columns = zip(*(sizes[:3] for sizes in [CompactionSizes(), *measured]), strict=True)
    summary, kept, reread = (int(round(median(column), -3)) for column in columns)
    return CompactionSizes(summary, kept, reread, len(measured))


def compactions_in(session: Session) -> list[CompactionSizes]:
    main = [turn for turn in session.turns if turn.record.thread.id == MAIN and turn.record.usage]
    turns = [turn for turn in main if turn.record.thread.kind is ThreadKind.MAIN]
    contexts = [turn.record.usage.context for turn in turns if turn.record.usage]
    growth = [max(after - before, 0) for before, after in pairwise(contexts)]
    found = []
    for at in range(1, len(turns)):
        if contexts[at] < contexts[at - 1] * 0.8 and (summary := _summary_in(turns[at])):
            afterwards = growth[at : at + _REREADING_TURNS]
            excess = sum(afterwards) - round(fmean(growth) * len(afterwards))
            reread = max(excess, 0) if len(afterwards) == _REREADING_TURNS else CompactionSizes().reread
            # The call also writes an analysis, about as long again, which the client throws away.
            found.append(CompactionSizes(2 * summary, contexts[at] - min(contexts), reread, 1))
    return found


def _summary_in(turn: Turn) -> int:
    opening = next(iter(turn.request.history), None)
    if opening is None:
        return 0
    blocks = zip(opening.content, opening.blocks, strict=True)
    summaries = (block for said, block in blocks if _OPENING in str(said.get("text", "")))
    return sum(block.size.at(turn.request.family) for block in summaries)


@dataclass(slots=True)
class SimulatedSummary:
    """The summary of a compaction that an arm added. It opens every later request of its thread."""

    depth: int  # how many messages the summary stands for
    summary: History
    _shortened: dict[str, History] = field(default_factory=dict)

    @classmethod
    def of(cls, history: History, tokens: int) -> "SimulatedSummary":
        text = f"{_OPENING} ({history.lineage})."
        block = Block("text", digest(text), Size(tokens, tokens), history.ttl, identity=digest(text))
        summary = Message("user", dumps({"role": "user", "content": text}), (block,))
        return cls(history.depth, EMPTY.then(summary))

    def shorten(self, history: History) -> History:
        new = []
        while history.depth > self.depth and history.id not in self._shortened:
            new.append(history)
            history = history.parent
        shortened = self._shortened.get(history.id, self.summary)
        for prefix in reversed(new):
            shortened = self._shortened[prefix.id] = shortened.then(prefix.message)
        return shortened
