"""How a prompt's bill falls on its head (tools and system) and on its messages."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cgtui.ledger.accounts import PROMPT_TIERS, share_out
from cgtui.ledger.labels import CacheLabel
from cgtui.ledger.ledger import Entry
from cgtui.model.money.rates import Money
from cgtui.model.wire.message import Block
from cgtui.model.wire.request import Request
from cgtui.model.wire.usage import Usage

# The order in which the tiers lie in a prompt.
_BY_POSITION = ("cache_read", "cache_write_1h", "cache_write_5m", "input")


class PromptCost(NamedTuple):
    """A prompt's cost, split by the part of the prompt."""

    head: Money
    read: Money  # messages that were read from the cache
    unread: Money  # the other messages


def message_tokens(entry: Entry) -> int:
    """The estimated tokens of a turn's messages, as they were forwarded."""
    request = entry.turn.request
    return max(request.history.size.at(request.family) - entry.turn.record.decision.removed_tokens, 1)


@dataclass(slots=True)
class HeadCost:
    """What one set of tools and system prompt cost, over the billed turns that sent it."""

    request: Request  # one that holds it
    turns: int = 0
    tokens: int = 0  # summed over those turns
    cost: Money = 0

    def blocks(self) -> Iterator[tuple[Block, int, Money]]:
        """Each tool and system block, with its share of the tokens and of the cost."""
        request = self.request
        blocks = (*request.tools.blocks, *request.system.blocks)
        sizes = {at: block.size.at(request.family) for at, block in enumerate(blocks)}
        tokens, costs = (share_out(whole, sizes).values() for whole in (self.tokens, self.cost))
        return zip(blocks, tokens, costs, strict=True)


def heads_of(entries: Iterable[Entry]) -> Iterator[int]:
    """For each entry, the tokens of its billed prompt that were tools and system.

    A head is measured on a thread's first turn with it, when the fewest estimated messages blur it.
    """
    measured: dict[tuple[str, int], int] = {}  # by thread and the head's estimate
    for entry in entries:
        request, record = entry.turn.request, entry.turn.record
        billed, estimate = record.usage.context if record.usage else 0, request.head_size.at(request.family)
        key = record.thread.id, estimate
        if billed and (key not in measured or (not estimate and entry.label is CacheLabel.COLD_START)):
            messages = message_tokens(entry)
            # A head that was not recorded is what the messages leave over.
            measured[key] = (
                billed * estimate // (estimate + messages) if estimate else max(billed - messages, 0)
            )
        yield min(billed, measured.get(key, 0))


def head_costs(entries: Sequence[Entry]) -> list[HeadCost]:
    costs: dict[tuple[str, int], HeadCost] = {}
    for entry, tokens in zip(entries, heads_of(entries), strict=True):
        request, usage = entry.turn.request, entry.turn.record.usage
        if usage:
            head = costs.setdefault(
                (request.tools.id, request.head_size.at(request.family)), HeadCost(request)
            )
            head.turns, head.tokens = head.turns + 1, head.tokens + tokens
            head.cost += prompt_cost(entry, usage, tokens).head
    return list(costs.values())


def prompt_cost(entry: Entry, usage: Usage, head: int) -> PromptCost:
    """Split a turn's bill for `PROMPT_TIERS` into parts that add up to it exactly."""
    head_cost, left = 0, head
    for tier in _BY_POSITION:
        tokens = min(left, getattr(usage, tier))
        head_cost, left = head_cost + tokens * entry.rate(tier), left - tokens
    read = max(usage.cache_read - head, 0) * entry.rate("cache_read")
    whole = sum(entry.bill[tier] for tier in PROMPT_TIERS)
    return PromptCost(head_cost, read, whole - head_cost - read)
