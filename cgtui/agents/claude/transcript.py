"""Claude Code's own transcripts, read into a session as they grow."""

import heapq
from collections import Counter, defaultdict
from pathlib import Path

from msgspec import UNSET

from cgtui.agents.claude.printed import PrintedTotals
from cgtui.agents.claude.replies import NO_MODEL, Replies, ReplyFacts, billed_usage, was_sent
from cgtui.agents.claude.rows import CHAINED, CompactionMetadata, RowMessage, TranscriptRow, read_row
from cgtui.agents.claude.subagents import Subagents
from cgtui.agents.claude.tree import Node, TranscriptReply, Tree
from cgtui.model.jsonl import epoch
from cgtui.model.session.record import TurnRecord
from cgtui.model.session.session import Event, Session, Turn
from cgtui.model.wire.jsontext import Json, dumps
from cgtui.model.wire.message import Message, Ttl
from cgtui.model.wire.reply import miss_reason_of
from cgtui.model.wire.request import NO_SYSTEM, NO_TOOLS, Request
from cgtui.model.wire.threads import MAIN
from cgtui.model.wire.usage import BilledUsage, Usage

_NOT_PARAMS = ("model", "betas")


class Transcript:
    """A parser of one session's transcripts. It takes lines in batches, and `publish` makes their turns."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._tree = Tree()
        self._subagents = Subagents()
        self._replies = Replies()
        self._gathered: list[TranscriptReply] = []  # in the order of `_replies`
        self._uses: Counter[str] = Counter()  # by reply id
        self._totals = PrintedTotals()
        self._unsettled: dict[TranscriptReply, None] = {}  # printed since the last totals
        self._settled: dict[TranscriptReply, BilledUsage] = {}
        self._changed: dict[TranscriptReply, None] = {}
        self._positions: dict[TranscriptReply, int] = {}  # in `session.turns`
        self._own_files: set[str] = set()  # subagents whose `progress` rows are only copies
        self._requests: dict[str, TranscriptRow] = {}
        self._heads: dict[str, tuple[Message, Message]] = {}  # tools and system, by the client's hash
        self._ttls: dict[str, Ttl] = {}  # these two hold the latest of each thread
        self._shapes: dict[str, str] = {}

    def begin(self, path: Path) -> None:
        if path.name.startswith("agent-"):
            self._own_files.add(path.stem.removeprefix("agent-"))
            self._subagents.note_file(path)

    def take(self, line: bytes) -> None:
        row = read_row(line)
        if row.type == "api-request" and row.id:
            self._requests[row.id] = row
        elif row.shape and row.shape_hash and row.shape_hash not in self._heads:
            tools, system = (dumps(row.shape.get(name) or []) for name in ("tools", "system"))
            self._heads[row.shape_hash] = Message.section("tools", tools), Message.section("system", system)
        elif row.is_result:
            self._settle(row)
        elif row.type in CHAINED or row.uuid:
            self._chain(row)

    def publish(self) -> int:
        """Bring the session up to date, and say how many of its first turns are as they were."""
        turns = self._session.turns
        kept = len(turns)
        fresh: dict[str, list[tuple[TranscriptReply, Turn]]] = defaultdict(list)
        for reply in self._changed:
            if (turn := self._turn(reply)) is None:
                continue
            if reply in self._positions:
                turns[self._positions[reply]] = turn
                kept = min(kept, self._positions[reply])
            else:
                fresh[reply.first.thread].append((reply, turn))
        # A merge, not a sort: within a thread the file's order is right even where its clock is not.
        for reply, turn in heapq.merge(*fresh.values(), key=lambda pair: pair[0].started or 0):
            self._positions[reply] = len(turns)
            turns.append(turn)
        self._changed = {}
        return kept

    def _chain(self, row: TranscriptRow) -> None:
        if row.uuid in self._tree.nodes:
            return
        row = self._subagents.as_conversation(row)
        blocks, usage = row.checked_blocks(), billed_usage(row)
        node = self._node(row, blocks)
        self._tree.add(node)
        self._subagents.note(row, node.thread, blocks)
        self._session.project = self._session.project or row.cwd or ""
        self._session.simulated |= bool(row.simulated)
        if node.thread == MAIN and row.session:
            self._session.id = row.session
        if row.type in ("user", "result"):
            self._replies.note_user(node.thread, row, blocks)
        if row.is_api_error_message:
            self._session.events.append(
                Event(at=node.at or 0, kind="incident", text=row.text, thread=node.thread)
            )
        elif row.type == "assistant" and row.message:
            self._extend_reply(node, row, row.message, usage)
        elif row.subtype == "compact_boundary":
            self._compacted(node, row.compact_metadata or CompactionMetadata())
        elif row.data and row.data.agent_id not in self._own_files and (nested := row.nested()):
            self._chain(nested)

    def _node(self, row: TranscriptRow, blocks: list[Json]) -> Node:
        uuid = row.uuid or f"row-{len(self._tree.nodes)}"
        thread = MAIN
        if row.is_sidechain:
            # The first clients gave subagents no id, and kept their rows in the session's own file.
            above = self._tree.nodes.get(row.parent_uuid or "")
            thread = row.agent_id or (above.thread if above and above.thread != MAIN else uuid)
        previous = self._tree.last.get(thread)
        parent = (previous.uuid if previous else None) if row.parent_uuid is UNSET else row.parent_uuid
        role = "system" if row.rendered_role == "system" else "user"
        return Node(uuid, parent, previous, thread, epoch(row.timestamp), blocks, role, bool(row.attachment))

    def _extend_reply(self, node: Node, row: TranscriptRow, said: RowMessage, usage: Json | None) -> None:
        name = said.id or row.request_id or node.uuid
        position = self._replies.position(node.thread, name, row, usage, node.at)
        if position == len(self._gathered):
            self._uses[name] += 1
            uid = name if self._uses[name] == 1 else f"{name}#{self._uses[name]}"
            self._gathered.append(TranscriptReply(self._replies.all[position], uid, node, row))
        reply = node.reply = self._gathered[position]
        reply.add(node.blocks)
        reply.facts.extend(said, usage, node.blocks, node.at)
        reply.miss_reason = miss_reason_of({"diagnostics": said.diagnostics}) or reply.miss_reason
        self._changed[reply] = None
        if row.is_printed and reply.facts.model != NO_MODEL and reply not in self._settled:
            self._unsettled[reply] = None

    def _settle(self, result: TranscriptRow) -> None:
        """Bring the replies that `claude -p` printed up to the totals that follow them."""
        if result.uuid in self._tree.nodes:
            return
        replies = sorted(self._unsettled, key=lambda reply: reply.first.thread == MAIN)
        bills = self._totals.settle(result, [reply.facts.bill() for reply in replies])
        self._chain(result)
        if bills and not replies:  # `--output-format json` prints only the totals
            node = self._tree.last[MAIN]
            replies = [
                TranscriptReply(ReplyFacts(node.uuid, MAIN, model=bills[0].model), node.uuid, node, result)
            ]
        self._settled.update(zip(replies, bills, strict=True))
        self._changed |= dict.fromkeys(replies)
        self._unsettled = {}

    def _compacted(self, node: Node, about: CompactionMetadata) -> None:
        if kept := about.preserved_messages or about.preserved_segment:
            self._tree.preserve(kept)
        before, after = about.pre_tokens or 0, about.post_tokens or 0
        text = f"{about.trigger or 'client'} compaction" + (f" at {before:,} tokens" if before else "")
        event = Event(
            at=node.at or 0,
            kind="compaction",
            text=text,
            thread=node.thread,
            tokens_before=before,
            tokens_after=after,
        )
        self._session.events.append(event)

    def _turn(self, reply: TranscriptReply) -> Turn | None:
        history = self._tree.resolve(reply)
        facts = reply.facts
        model, usage = bill = self._settled.get(reply) or facts.bill()
        if not was_sent(bill):
            return None
        thread = self._subagents.thread(reply.first.thread, facts.id)
        sent = self._requests.get(reply.row.request_ref or "") or TranscriptRow("api-request")
        started = epoch(sent.timestamp) or reply.started
        record = TurnRecord(
            uid=reply.uid,
            id=facts.id,
            thread=thread,
            model=model,
            started=started,
            seconds=max(facts.ended - started, 0) if facts.ended and started else 0,
            stop_reason=facts.stop_reason,
            miss_reason=reply.miss_reason,
            usage=usage,
        )
        params = {name: value for name, value in (sent.params or {}).items() if name not in _NOT_PARAMS}
        if ttl := self._ttl(thread.id, reply.row, usage or Usage()):
            params["cache_control"] = {"type": "ephemeral", "ttl": ttl}
        if sent.shape_hash:
            self._shapes[thread.id] = sent.shape_hash
        tools, system = self._heads.get(self._shapes.get(thread.id, ""), (NO_TOOLS, NO_SYSTEM))
        return Turn(record, Request(facts.model, history, tools, system, params), reply.message)

    def _ttl(self, thread: str, row: TranscriptRow, usage: Usage) -> Ttl | None:
        """The request's cache lifetime. Cache marks are not recorded, but the bill shows what was written."""
        if usage.cache_write_1h or row.prompt_cache_requested == "1h":
            self._ttls[thread] = "1h"
        elif usage.cache_write_5m:
            self._ttls[thread] = "5m"
        return self._ttls.get(thread, "5m") if usage.cached else None
