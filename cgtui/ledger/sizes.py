"""The size of each block of a request, scaled so that the blocks add up to the billed context."""

from collections.abc import Iterator
from typing import NamedTuple

from cgtui.ledger.accounts import share_out
from cgtui.ledger.ledger import Entry
from cgtui.model.session.forms import SessionForms
from cgtui.model.wire.message import Block


class SizedBlock(NamedTuple):
    """A block of a request's messages, as it was sent."""

    block: Block
    estimate: int  # from its characters
    tokens: int  # its share of the bill


class TurnSizes:
    """One turn's context in tokens. `head + frozen + new` is the billed context, if the turn has a bill.

    New blocks keep their estimates where the bill leaves room, so that they match the components' figures.
    """

    def __init__(self, entry: Entry, head: int, forms: SessionForms) -> None:
        """`head` is the billed size of the tools and the system prompt, from `heads_of`."""
        request, usage = entry.turn.request, entry.turn.record.usage
        messages = list(request.history)
        depth = request.history.answered.depth
        old, new = (
            {
                (at, index): _estimate(entry, block, forms)
                for at in span
                for index, block in enumerate(messages[at].blocks)
            }
            for span in (range(depth), range(depth, len(messages)))
        )
        self.head = head if usage else request.head_size.at(request.family)
        self.frozen, self.new = sum(old.values()), sum(new.values())
        if usage:
            room, estimated = usage.context - head, self.frozen + self.new
            if not estimated:
                self.head, room = usage.context, 0
            elif not self.frozen or self.new > room // 2:
                self.new = room * self.new // estimated
            self.frozen = room - self.new
        self._messages, self._estimates = messages, old | new
        self._tokens = share_out(self.frozen, old) | share_out(self.new, new)
        declared = (*request.tools.blocks, *request.system.blocks)
        sizes = {at: block.size.at(request.family) for at, block in enumerate(declared)}
        self.head_blocks = [
            SizedBlock(declared[at], sizes[at], tokens) for at, tokens in share_out(self.head, sizes).items()
        ]

    @property
    def total(self) -> int:
        return self.head + self.frozen + self.new

    def of(self, message: int, block: int) -> int:
        """The tokens of one block, by its indexes."""
        return self._tokens[message, block]

    def before(self, message: int) -> int:
        """The tokens of all the messages before one."""
        return sum(tokens for (at, _), tokens in self._tokens.items() if at < message)

    def blocks(self) -> Iterator[SizedBlock]:
        for (at, index), tokens in self._tokens.items():
            yield SizedBlock(self._messages[at].blocks[index], self._estimates[at, index], tokens)


def _estimate(entry: Entry, block: Block, forms: SessionForms) -> int:
    """A block's estimated tokens, less what the proxy cut from it."""
    turn, cut = entry.turn, 0
    form = forms.form(turn, block.result.key) if block.result and turn.record.decision.removed else None
    if form and form.spliced is not None:
        cut = sum(size.at(turn.request.family) for size in form.removed.values())
    return max(block.size.at(turn.request.family) - cut, 0)
