"""Which reply each assistant row of a transcript belongs to.

A reply has one row for each block, and tool results can fall between them. Its rows share an id,
but behind some gateways other replies have that id too.
"""

from collections import Counter
from dataclasses import dataclass

from cgtui.importers.rows import Row
from cgtui.importers.tree import Node, Reply
from cgtui.wire.jsontext import Json
from cgtui.wire.usage import Usage, looks_random, read_usage, request_key


@dataclass(slots=True)
class _Latest:
    """A thread's latest reply with some id, and what the thread held at that reply's last row."""

    reply: Reply
    prompt: int  # tokens
    user_rows: int
    typed_rows: int
    replies: int


class Replies:
    """The replies of one session, as its rows are read."""

    def __init__(self) -> None:
        self._latest: dict[tuple[str, str], _Latest] = {}  # by thread and id
        self._by_key: dict[str, Reply] = {}
        self._uses: Counter[str] = Counter()  # by id
        self._user_rows: Counter[str] = Counter()  # these three by thread
        self._typed_rows: Counter[str] = Counter()
        self._replies: Counter[str] = Counter()

    def note_user(self, node: Node, row: Row) -> None:
        self._user_rows[node.thread] += 1
        if not row.is_meta and all(block["type"] != "tool_result" for block in node.blocks):
            self._typed_rows[node.thread] += 1

    def of(self, node: Node, row: Row, name: str, counts: Json | None) -> Reply:
        """The reply that this row continues or copies, or else a new one."""
        thread, usage = node.thread, read_usage(counts or {})
        latest, key = self._latest.get((thread, name)), request_key(name, usage, node.at)
        reply = self._by_key.get(key)
        if latest and not self._is_over(latest, row, usage):
            reply = latest.reply
        elif latest and reply and (node.at is None or node.at > (reply.ended or 0)):
            reply = None  # a copy would have kept its time
        if reply is None:
            self._uses[name] += 1
            self._replies[thread] += 1
            reply = Reply(name, name if self._uses[name] == 1 else f"{name}#{self._uses[name]}", node, row)
        self._by_key[key] = reply
        self._latest[thread, name] = _Latest(
            reply, usage.prompt, self._user_rows[thread], self._typed_rows[thread], self._replies[thread]
        )
        return reply

    def _is_over(self, latest: _Latest, row: Row, usage: Usage) -> bool:
        """Whether `row` starts another request, though it has the id of this reply."""
        reply, thread = latest.reply, latest.reply.first.thread
        if row.api_block_index is not None:
            return row.api_block_index == 0
        if self._typed_rows[thread] > latest.typed_rows:
            return True
        resized = bool(usage.prompt and latest.prompt) and usage.prompt != latest.prompt
        if resized and reply.stop_reason:  # until it stops, a reply's counts may still be corrected
            return True
        answered = self._user_rows[thread] > latest.user_rows
        another_request = row.request_id != reply.row.request_id
        if looks_random(reply.id):
            return answered and another_request
        return another_request or (answered and (resized or self._replies[thread] > latest.replies))
