"""The first stage of reading a transcript: its replies, their bills, and the events between them."""

import heapq
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path

from msgspec import UNSET, Struct, structs

from cgtui.agents.claude.content import text_in
from cgtui.agents.claude.layout import SUBAGENT_PREFIX
from cgtui.agents.claude.remarks import typed_in
from cgtui.agents.claude.replies import NO_MODEL, Replies, Reply, row_usage, was_sent
from cgtui.agents.claude.rows import (
    CHAINED,
    BlockHead,
    CompactionMetadata,
    RowMessage,
    TranscriptRow,
    read_row,
)
from cgtui.agents.claude.subagents import OWN_CALLS, Subagents
from cgtui.agents.claude.totals import PrintedTotals, counts_by_model
from cgtui.model.jsonl import epoch
from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Event, Session, Turn
from cgtui.model.tally import Tally
from cgtui.model.wire.history import EMPTY
from cgtui.model.wire.message import Message, Ttl
from cgtui.model.wire.request import Request
from cgtui.model.wire.threads import MAIN, Thread
from cgtui.model.wire.usage import Usage


class Node(Struct, eq=False, gc=False):
    """One row's place in the tree that the rows form by naming their parents."""

    uuid: str
    parent: str | None
    previous: str | None  # in its thread, to stand in for a parent that the file lacks
    thread: str
    at: float | None
    reply: Reply | None = None  # that it is a part of
    typed: str = ""  # by the user


class BillParser:
    """A parser whose turns hold no messages. `Transcript` adds those."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.nodes: dict[str, Node] = {}
        self._last: dict[str, str] = {}  # by thread: the uuid of its latest row
        self._subagents, self._replies, self._printed = Subagents(), Replies(), PrintedTotals()
        self._own_files: set[str] = set()  # subagents whose `progress` rows are only copies
        self._sent: dict[str, float | None] = {}  # when each logged request left
        self._ttls: dict[str, Ttl] = {}  # the latest of each thread
        self._titles: dict[str, str] = {}  # by the type of their row
        self._unsettled: dict[Reply, None] = {}  # printed since the last totals
        self._changed: dict[Reply, None] = {}  # since the last `publish`
        self._positions: dict[Reply, int] = {}  # in `session.turns`
        self._tally_is_last = False

    def begin(self, path: Path) -> Callable[[bytes], None]:
        if path.name.startswith(SUBAGENT_PREFIX):
            self._own_files.add(path.stem.removeprefix(SUBAGENT_PREFIX))
            self._subagents.note_file(path)
        return self.take

    def take(self, line: bytes) -> None:
        row = read_row(line)
        if row.type in CHAINED:
            self._chain(row, line)
        elif row.type == "api-request" and row.id:
            self._sent[row.id] = epoch(row.timestamp)
            self._log_added(row, line)
        elif row.type == "api-request-shape":
            self._log_added(row, line)
        elif row.type == "cost-state":
            self._note_tally(row)
        elif title := row.custom_title or row.ai_title:
            self._titles[row.type] = title
        elif row.type == "result" and row.is_result:
            self._settle(row, line)
        elif row.uuid:
            self._chain(row, line)

    def publish(self) -> int:
        turns = self.session.turns
        kept = len(turns)
        fresh: dict[str, list[tuple[Reply, Turn]]] = defaultdict(list)
        for reply in self._changed:
            if (turn := self._turn(reply)) is None:
                continue
            if reply in self._positions:
                turns[self._positions[reply]] = turn
                kept = min(kept, self._positions[reply])
            else:
                fresh[reply.thread].append((reply, turn))
        # A merge, not a sort: within a thread the file's order is right even where its clock is not.
        for reply, turn in heapq.merge(*fresh.values(), key=lambda pair: pair[1].record.started or 0):
            self._positions[reply] = len(turns)
            turns.append(turn)
        self._changed = {}
        self.session.title = self._titles.get("custom-title") or self._titles.get("ai-title", "")
        return kept

    def parent_of(self, node: Node) -> Node | None:
        if not node.parent:
            return None
        return self.nodes.get(node.parent) or self.nodes.get(node.previous or "")

    def _row_added(self, node: Node, row: TranscriptRow, line: bytes) -> None:
        """The second stage reads a row's content here."""

    def _log_added(self, row: TranscriptRow, line: bytes) -> None:
        """The second stage reads a logged request's settings, tools and system prompt here."""

    def _exchange(self, reply: Reply, thread: Thread, ttl: Ttl | None) -> tuple[Request, Message | None]:
        """A turn's request and reply, which are empty at this stage."""
        return _empty_request(reply.model, ttl), None

    def _chain(self, row: TranscriptRow, line: bytes) -> None:
        if row.uuid in self.nodes:
            return
        if row.agent_id == OWN_CALLS:
            row = self._subagents.as_conversation(row)
        node, session = self._node(row), self.session
        if row.is_api_error_message:
            session.events.append(Event(at=node.at or 0, kind="incident", text=row.text, thread=node.thread))
        elif row.type == "assistant" and row.message:
            self._extend_reply(node, row, row.message)
        elif row.type in ("user", "result"):
            self._note_user(node, row)
        elif row.attachment and row.attachment.type == "queued_command" and node.thread == MAIN:
            node.typed = typed_in([BlockHead("text", text_in(row.attachment.prompt))])
        elif row.subtype == "compact_boundary":
            session.events.append(_compaction(node, row.compact_metadata or CompactionMetadata()))
        self.nodes[node.uuid], self._last[node.thread] = node, node.uuid
        self._row_added(node, row, line)
        self._subagents.note(row, node.thread)
        session.project = session.project or row.cwd or ""
        if row.simulated:
            session.simulated = True
        if node.thread == MAIN:
            session.id = row.session_id or row.printed_session or session.id
            if self._tally_is_last and node.at:
                session.tallies[-1] = structs.replace(session.tallies[-1], until=node.at)
                self._tally_is_last = False
        if row.data and row.data.type == "agent_progress" and row.data.agent_id not in self._own_files:
            nested = read_row(inner := bytes(row.data.message))
            nested.agent_id, nested.is_sidechain = row.data.agent_id or row.parent_call, True
            self._chain(nested, inner)

    def _node(self, row: TranscriptRow) -> Node:
        uuid, thread = row.uuid or f"row-{len(self.nodes)}", MAIN
        if row.is_sidechain:
            # The first clients gave subagents no id, and kept their rows in the session's own file.
            above = self.nodes.get(row.parent_uuid or "")
            thread = row.agent_id or (above.thread if above and above.thread != MAIN else uuid)
        previous = self._last.get(thread)
        parent = previous if row.parent_uuid is UNSET else row.parent_uuid
        return Node(uuid, parent, previous, thread, epoch(row.timestamp))

    def _note_user(self, node: Node, row: TranscriptRow) -> None:
        kinds = [block.type for block in row.blocks]
        self._replies.note_user(node.thread, typed=not row.is_meta and "tool_result" not in kinds)
        if node.thread == MAIN and not row.is_meta and kinds != ["tool_result"]:
            node.typed = typed_in(row.blocks)

    def _extend_reply(self, node: Node, row: TranscriptRow, said: RowMessage) -> None:
        usage, prompt = row_usage(bytes(said.usage))
        reply = node.reply = self._replies.of_row(row, node.uuid, node.thread, prompt, node.at)
        reply.extend(row, said, usage, node.at)
        self._changed[reply] = None
        if row.printed_session and row.is_printed and reply.model != NO_MODEL and not reply.settled:
            self._unsettled[reply] = None

    def _note_tally(self, row: TranscriptRow) -> None:
        if (since := epoch(row.start_time)) is None:
            return
        tallies = self.session.tallies
        if self._tally_is_last and tallies[-1].since == since:
            tallies.pop()
        tallies.append(Tally(since, tuple(sorted(counts_by_model(row.model_usage).items()))))
        self._tally_is_last = True

    def _settle(self, result: TranscriptRow, line: bytes) -> None:
        """Bring the replies that `claude -p` printed up to the totals that follow them."""
        if result.uuid in self.nodes:
            return
        replies = sorted(self._unsettled, key=lambda reply: reply.thread == MAIN)
        bills = self._printed.settle(result, [reply.bill() for reply in replies])
        self._chain(result, line)
        if bills and not replies:  # `--output-format json` prints only the totals
            uuid = self._last[MAIN]
            replies = [Reply(uuid, uuid, MAIN, uuid, model=bills[0].model)]
        for reply, bill in zip(replies, bills, strict=True):
            reply.settled, self._changed[reply] = bill, None
        self._unsettled = {}

    def _turn(self, reply: Reply) -> Turn | None:
        model, usage = bill = reply.bill()
        if not was_sent(bill):
            return None
        thread = self._subagents.thread(reply.thread, reply.id)
        follows, asked, typed = self._lead_up(reply)
        started = self._sent.get(reply.request_ref or "") or asked
        record = TurnRecord(
            uid=reply.uid,
            id=reply.id,
            thread=thread,
            model=model,
            started=started,
            seconds=max(reply.ended - started, 0) if reply.ended and started else 0,
            stop_reason=reply.stop_reason,
            miss_reason=reply.miss_reason,
            usage=usage,
        )
        request, message = self._exchange(reply, thread, self._ttl(thread.id, reply, usage or Usage()))
        return Turn(record, request, message, follows, typed)

    def _lead_up(self, reply: Reply) -> tuple[str | None, float | None, str]:
        """The uid of the reply before this one, when this one was asked for, and what the user last typed."""
        first = self.nodes[reply.first_row]
        node, asked, typed, seen = self.parent_of(first), 0.0, "", set()
        while node and node.uuid not in seen:
            if node.reply is None:
                asked, typed = max(asked, node.at or 0), typed or node.typed
            elif node.reply is not reply and node.reply.model != NO_MODEL:
                break
            seen.add(node.uuid)
            node = self.parent_of(node)
        follows = node.reply.uid if node and node.reply and node.reply is not reply else None
        return follows, min(asked, first.at) if asked and first.at else first.at, typed

    def _ttl(self, thread: str, reply: Reply, usage: Usage) -> Ttl | None:
        """The request's cache lifetime. Cache marks are not recorded, but the bill shows what was written."""
        if usage.cache_write_1h or reply.asked_1h:
            self._ttls[thread] = "1h"
        elif usage.cache_write_5m:
            self._ttls[thread] = "5m"
        return self._ttls.get(thread, "5m") if usage.cache_read or usage.cache_write else None


def cache_params(ttl: Ttl | None) -> dict[str, dict[str, str]]:
    """The request parameters that ask for this cache lifetime."""
    return {"cache_control": {"type": "ephemeral", "ttl": ttl}} if ttl else {}


@cache
def _empty_request(model: str, ttl: Ttl | None) -> Request:
    return Request(model, EMPTY, params=cache_params(ttl))


def _compaction(node: Node, about: CompactionMetadata) -> Event:
    before = about.pre_tokens or 0
    return Event(
        at=node.at or 0,
        kind="compaction",
        text=f"{about.trigger or 'client'} compaction" + (f" at {before:,} tokens" if before else ""),
        thread=node.thread,
        trigger=about.trigger or "",
        tokens_before=before,
        tokens_after=about.post_tokens or 0,
    )
