"""How a prompt's bill falls on its head (tools and system) and on its messages."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cgtui.ledger.accounts import PROMPT_TIERS
from cgtui.ledger.ledger import Entry
from cgtui.model.money.rates import Money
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


def heads_of(entries: Iterable[Entry]) -> Iterator[int]:
    """For each entry, the tokens of its billed prompt that were tools and system."""
    left_over: dict[str, int] = {}  # by thread
    for entry in entries:
        request, record = entry.turn.request, entry.turn.record
        billed = record.usage.context if record.usage else 0
        if head := request.head_size.at(request.family):
            yield billed * head // (head + message_tokens(entry))
            continue
        # An unrecorded head is what the messages leave over, which is surest while they are few.
        if billed and (entry.source is None or record.thread.id not in left_over):
            left_over[record.thread.id] = max(billed - message_tokens(entry), 0)
        yield min(billed, left_over.get(record.thread.id, 0))


def prompt_cost(entry: Entry, usage: Usage, head: int) -> PromptCost:
    """Split a turn's bill for `PROMPT_TIERS` into parts that add up to it exactly."""
    head_cost, left = 0, head
    for tier in _BY_POSITION:
        tokens = min(left, getattr(usage, tier))
        head_cost, left = head_cost + tokens * entry.rate(tier), left - tokens
    read = max(usage.cache_read - head, 0) * entry.rate("cache_read")
    whole = sum(entry.bill[tier] for tier in PROMPT_TIERS)
    return PromptCost(head_cost, read, whole - head_cost - read)
