"""Which of a transcript's rows make up each reply, and what it was billed."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from cgtui.agents.claude.rows import RowMessage, TranscriptRow
from cgtui.model.jsonl import usage_in
from cgtui.model.wire.jsontext import Json
from cgtui.model.wire.usage import (
    BilledUsage,
    looks_random,
    miss_reason_of,
    prompt_tokens,
    read_bill,
    request_key,
    updated,
)

NO_MODEL = "<synthetic>"  # of a message that the client made up


@dataclass(slots=True, eq=False)
class Reply:
    """What the rows of one reply say about it, without its content."""

    id: str
    uid: str  # unique in the session, even where a gateway repeats its ids
    thread: str
    first_row: str  # its uuid
    request_id: str | None = None
    request_ref: str | None = None  # the id of the row that logs its request
    asked_1h: bool = False
    model: str = ""
    usage: Json | None = None
    stop_reason: str = ""
    refusal: Any = None  # its category
    miss_reason: str = ""
    ended: float | None = None
    fallbacks: tuple[Json, ...] = ()  # its blocks of that type
    spoke: bool = False  # it has a block of another type
    settled: BilledUsage | None = None  # its bill according to the totals of `claude -p`

    def extend(self, row: TranscriptRow, said: RowMessage, usage: Json | None, at: float | None) -> None:
        self.model = said.model or self.model
        self.stop_reason = said.stop_reason or self.stop_reason
        self.ended = at or self.ended
        if said.stop_details and isinstance(said.stop_details, dict):
            self.refusal = said.stop_details.get("category")
        if said.diagnostics:
            self.miss_reason = miss_reason_of({"diagnostics": said.diagnostics}) or self.miss_reason
        for block in row.blocks:
            if block.type != "fallback":
                self.spoke = True
            elif (fallback := {"type": "fallback", "trigger": block.trigger}) not in self.fallbacks:
                self.fallbacks += (fallback,)
        # Every row repeats the usage, but early ones may hold only the stream's opening count.
        if not self.usage:
            self.usage = usage
        elif usage and usage is not self.usage and _output(usage) >= _output(self.usage):
            self.usage = updated(self.usage, usage)

    def bill(self) -> BilledUsage:
        message: Json = {"model": self.model, "usage": self.usage}
        if self.fallbacks or self.stop_reason == "refusal":
            message["content"] = [*self.fallbacks, *([{"type": "text"}] if self.spoke else [])]
            message |= {"stop_reason": self.stop_reason, "stop_details": {"category": self.refusal}}
        return self.settled or read_bill(message, incomplete=not self.stop_reason)


def _output(usage: Json) -> int:
    return usage.get("output_tokens") or 0


def was_sent(bill: BilledUsage) -> bool:
    """Whether the reply came from the provider, and was not made up or carried over by the client."""
    model, usage = bill
    return model != NO_MODEL and not (usage and not (usage.output or usage.prompt or usage.extra_steps))


class RowUsage(NamedTuple):
    """A row's `usage` object, and the size of the prompt that it bills."""

    fields: Json | None
    prompt: int


@lru_cache(maxsize=4)
def row_usage(raw: bytes) -> RowUsage:
    """The client zeroes the usage of a reply that it carries over, all but the split of writes."""
    if (usage := usage_in(raw)) is None:
        return RowUsage(None, 0)
    if usage.get("output_tokens") or any(count for name, count in usage.items() if name.endswith("_tokens")):
        return RowUsage(usage, prompt_tokens(usage))
    return RowUsage({"output_tokens": 0}, 0)


@dataclass(slots=True)
class _ThreadCounts:
    """How many rows and replies a thread has had."""

    user_rows: int = 0
    typed_rows: int = 0
    replies: int = 0
    # By id: the latest reply with it, its prompt's size, and the three counts above as of its last row.
    latest: dict[str, tuple[Reply, int, int, int, int]] = field(default_factory=dict)


class Replies:
    """Assigns rows to replies.

    A reply has one row for each block, and tool results can fall between them. Its rows share an id,
    but behind some gateways other replies have that id too.
    """

    def __init__(self) -> None:
        self._by_key: dict[str, Reply] = {}
        self._threads = defaultdict[str, _ThreadCounts](_ThreadCounts)
        self._uses = Counter[str]()  # of each id

    def note_user(self, thread: str, *, typed: bool) -> None:
        counts = self._threads[thread]
        counts.user_rows += 1
        counts.typed_rows += typed

    def of_row(self, row: TranscriptRow, uuid: str, thread: str, prompt: int, at: float | None) -> Reply:
        """The reply that a row continues or copies, or else a new one."""
        name = (row.message and row.message.id) or row.request_id or uuid
        counts, key = self._threads[thread], request_key(name, prompt, at)
        reply = self._by_key.get(key)
        if name in counts.latest:
            if not _starts_another(row, name, prompt, counts):
                reply = counts.latest[name][0]
            elif reply and (at is None or at > (reply.ended or 0)):
                reply = None  # a copy would have kept its time
        if reply is None:
            uses = self._uses[name] = self._uses.get(name, 0) + 1
            uid, asked_1h = name if uses == 1 else f"{name}#{uses}", row.prompt_cache_requested == "1h"
            reply = Reply(name, uid, thread, uuid, row.request_id, row.request_ref, asked_1h)
            counts.replies += 1
        self._by_key[key] = reply
        counts.latest[name] = reply, prompt, counts.user_rows, counts.typed_rows, counts.replies
        return reply


def _starts_another(row: TranscriptRow, name: str, prompt: int, now: _ThreadCounts) -> bool:
    """Whether `row` starts another request, though its thread has had a reply with the same id."""
    reply, its_prompt, user_rows, typed_rows, replies = now.latest[name]
    if row.api_block_index is not None:
        return row.api_block_index == 0
    if now.typed_rows > typed_rows:
        return True
    resized = prompt != its_prompt and bool(prompt and its_prompt)
    if resized and reply.stop_reason:  # until it stops, a reply's counts may still be corrected
        return True
    answered, another_request = now.user_rows > user_rows, row.request_id != reply.request_id
    if looks_random(name):
        return answered and another_request
    return another_request or (answered and (resized or now.replies > replies))
