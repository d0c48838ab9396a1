"""Which of a transcript's rows make up each reply, and what it was billed.

It is all plain data, so that the history's index can keep it and go on when the file grows.
"""

from typing import Any

from msgspec import Struct

from cgtui.agents.claude.rows import RowMessage, TranscriptRow
from cgtui.model.jsonl import checked_usage
from cgtui.model.wire.jsontext import Json
from cgtui.model.wire.usage import BilledUsage, looks_random, read_bill, read_usage, request_key, updated

NO_MODEL = "<synthetic>"  # of a message that the client made up


class ReplyFacts(Struct, array_like=True):
    """What the rows of one reply say about it, without what it said."""

    id: str
    thread: str
    request_id: str | None = None
    model: str = ""
    usage: Json | None = None
    stop_reason: str = ""
    refusal: Any = None  # its category
    ended: float | None = None
    fallbacks: list[Json] = []  # its blocks of that type
    spoke: bool = False  # it has blocks of another

    def extend(self, said: RowMessage, usage: Json | None, blocks: list[Json], at: float | None) -> None:
        self.model = said.model or self.model
        self.stop_reason = said.stop_reason or self.stop_reason
        if said.stop_details and isinstance(said.stop_details, dict):
            self.refusal = said.stop_details.get("category")
        self.ended = at or self.ended
        for block in blocks:
            if block["type"] != "fallback":
                self.spoke = True
            elif block not in self.fallbacks:
                self.fallbacks.append(block)
        # Every row repeats the usage, but early ones may hold only the stream's opening count.
        known = self.usage or {}
        if usage and usage != known and usage.get("output_tokens", 0) >= known.get("output_tokens", 0):
            self.usage = updated(known, usage) if known else usage

    def bill(self) -> BilledUsage:
        content = self.fallbacks + [{"type": "text"}] * self.spoke
        message = {"model": self.model, "usage": self.usage, "content": content}
        stop = {"stop_reason": self.stop_reason, "stop_details": {"category": self.refusal}}
        return read_bill(message | stop, incomplete=not self.stop_reason)


def was_sent(bill: BilledUsage) -> bool:
    """Whether the reply came from the provider, and was not made up or carried over by the client."""
    model, usage = bill
    return model != NO_MODEL and not (usage and not (usage.prompt or usage.output or usage.extra_steps))


def billed_usage(row: TranscriptRow) -> Json | None:
    """A row's usage. The client zeroes that of a reply that it carries over, all but the split of writes."""
    usage = checked_usage(row.message.usage) if row.message else None
    zeroed = usage and not any(count for name, count in usage.items() if name.endswith("_tokens"))
    return {"output_tokens": 0} if zeroed else usage


class _LatestReply(Struct, array_like=True, gc=False):
    """A thread's latest reply with some id, and what the thread held at that reply's last row."""

    position: int
    prompt: int  # tokens
    user_rows: int
    typed_rows: int
    replies: int


class _RowCounts(Struct, array_like=True):
    user_rows: int = 0
    typed_rows: int = 0
    replies: int = 0
    latest: dict[str, _LatestReply] = {}  # by id


class Replies(Struct):
    """The replies in some rows, in the order of their first.

    A reply has one row for each block, and tool results can fall between them. Its rows share an id,
    but behind some gateways other replies have that id too.
    """

    all: list[ReplyFacts] = []
    by_key: dict[str, int] = {}
    threads: dict[str, _RowCounts] = {}

    def note_user(self, thread: str, row: TranscriptRow, blocks: list[Json]) -> None:
        counts = self._thread(thread)
        counts.user_rows += 1
        counts.typed_rows += not row.is_meta and all(block["type"] != "tool_result" for block in blocks)

    def position(
        self, thread: str, name: str, row: TranscriptRow, usage: Json | None, at: float | None
    ) -> int:
        """The place in `all` of the reply that this row continues or copies, or else of a new one."""
        counts, read = self._thread(thread), read_usage(usage or {})
        latest, key = counts.latest.get(name), request_key(name, read, at)
        position = self.by_key.get(key)
        if latest and not self._is_over(latest, counts, row, read.prompt):
            position = latest.position
        elif latest and position is not None and (at is None or at > (self.all[position].ended or 0)):
            position = None  # a copy would have kept its time
        if position is None:
            position, counts.replies = len(self.all), counts.replies + 1
            self.all.append(ReplyFacts(name, thread, row.request_id))
        self.by_key[key] = position
        counts.latest[name] = _LatestReply(
            position, read.prompt, counts.user_rows, counts.typed_rows, counts.replies
        )
        return position

    def _thread(self, name: str) -> _RowCounts:
        return self.threads.get(name) or self.threads.setdefault(name, _RowCounts())

    def _is_over(self, latest: _LatestReply, now: _RowCounts, row: TranscriptRow, prompt: int) -> bool:
        """Whether `row` starts another request, though it has the id of this reply."""
        reply = self.all[latest.position]
        if row.api_block_index is not None:
            return row.api_block_index == 0
        if now.typed_rows > latest.typed_rows:
            return True
        resized = bool(prompt and latest.prompt) and prompt != latest.prompt
        if resized and reply.stop_reason:  # until it stops, a reply's counts may still be corrected
            return True
        answered = now.user_rows > latest.user_rows
        another_request = row.request_id != reply.request_id
        if looks_random(reply.id):
            return answered and another_request
        return another_request or (answered and (resized or now.replies > latest.replies))
