"""The second stage of reading a transcript: the messages of each request.

The path of rows that leads to a reply is not its whole request: one reply spans several rows, and
the results of parallel calls hang from different ones. So a path is followed only as far as the
reply before, and that reply brings the results of all its calls with it.
"""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from cgtui.agents.claude.bills import BillParser, Node, cache_params
from cgtui.agents.claude.content import blocks_of
from cgtui.agents.claude.replies import NO_MODEL, Reply
from cgtui.agents.claude.rows import Preserved, TranscriptRow
from cgtui.model.session.session import Event, Session, Turn
from cgtui.model.wire.history import EMPTY, History
from cgtui.model.wire.jsontext import Json, dumps, loads
from cgtui.model.wire.message import Message, Ttl
from cgtui.model.wire.request import NO_SYSTEM, NO_TOOLS, Request
from cgtui.model.wire.threads import MAIN, Thread

_NOT_PARAMS = ("model", "betas")


class _Content(NamedTuple):
    """The blocks of a row that is not part of a reply."""

    blocks: list[Json]
    role: str
    reminder: bool


class Transcript(BillParser):
    """A parser whose turns hold their requests and replies."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._content: dict[Node, _Content] = {}
        self._said = defaultdict[Reply, list[Json]](list)
        self._messages: dict[Reply, Message] = {}
        self._histories: dict[Reply, History] = {}  # of each reply's request
        self._results: dict[str, tuple[int, Node]] = {}  # by call id, with the order of arrival
        self._preserved: dict[str, list[Node]] = {}  # by the summary that they follow
        self._requests: dict[str, tuple[Json, str]] = {}  # by id: the settings, and the hash of the head
        self._heads: dict[str, tuple[Message, Message]] = {}  # tools and system, by that hash
        self._shapes: dict[str, str] = {}  # by thread: the hash of its latest head
        self._unanswered: list[Event] = []  # the prompts since the main thread's last reply

    def publish(self) -> int:
        earlier = [event for event in self.session.events if event.kind != "prompt"]
        self.session.events = earlier + self._unanswered
        return super().publish()

    def _row_added(self, node: Node, row: TranscriptRow, line: bytes) -> None:
        if node.reply and node.thread == MAIN and node.reply.model != NO_MODEL:
            self._unanswered = []
        elif node.typed and not node.typed.startswith(("/", "! ")):  # the client answers those itself
            self._unanswered.append(Event(at=node.at or 0, kind="prompt", text=node.typed))
        data = loads(line)
        blocks = blocks_of(data)
        if node.reply:
            said = self._said[node.reply]
            said += [block for block in blocks if block not in said]
            self._messages.pop(node.reply, None)
        elif blocks:
            role = "system" if data.get("renderedRole") == "system" else "user"
            self._content[node] = _Content(blocks, role, reminder=bool(data.get("attachment")))
        for block in blocks:
            if block["type"] == "tool_result":
                self._results[block["tool_use_id"]] = (len(self.nodes), node)
        if (about := row.compact_metadata) and (kept := about.preserved_messages or about.preserved_segment):
            self._preserve(kept)

    def _log_added(self, row: TranscriptRow, line: bytes) -> None:
        data = loads(line)
        shape, params, name = data.get("shape"), data.get("params"), str(data.get("shapeHash") or "")
        if row.type == "api-request":
            given = params.items() if isinstance(params, dict) else ()
            self._requests[row.id or ""] = (
                {key: value for key, value in given if key not in _NOT_PARAMS},
                name,
            )
        elif isinstance(shape, dict) and name and name not in self._heads:
            tools, system = (dumps(shape.get(part) or []) for part in ("tools", "system"))
            with suppress(ValueError):  # the requests are then shown without their head
                self._heads[name] = Message.section("tools", tools), Message.section("system", system)

    def _turn(self, reply: Reply) -> Turn | None:
        if reply not in self._histories:  # also for a reply that makes no turn, since later ones build on it
            self._histories[reply] = self._replay(*self._path_to(reply))
        return super()._turn(reply)

    def _exchange(self, reply: Reply, thread: Thread, ttl: Ttl | None) -> tuple[Request, Message | None]:
        params, shape = self._requests.get(reply.request_ref or "", ({}, ""))
        if shape:
            self._shapes[thread.id] = shape
        tools, system = self._heads.get(self._shapes.get(thread.id, ""), (NO_TOOLS, NO_SYSTEM))
        request = Request(reply.model, self._histories[reply], tools, system, params | cache_params(ttl))
        return request, self._message(reply)

    def _message(self, reply: Reply) -> Message:
        if reply not in self._messages:
            self._messages[reply] = Message.of({"role": "assistant", "content": self._said[reply]})
        return self._messages[reply]

    def _preserve(self, kept: Preserved) -> None:
        """Note the rows that a compaction kept. Unseen ones are left out: a fork has already moved them."""
        nodes = [self.nodes[uuid] for uuid in kept.uuids if uuid in self.nodes]
        node = None if nodes else self.nodes.get(kept.tail_uuid)
        while node and kept.head_uuid in self.nodes and node not in nodes:
            nodes.insert(0, node)
            node = None if node.uuid == kept.head_uuid else self.parent_of(node)
        self._preserved[kept.anchor_uuid] = nodes

    def _path_to(self, reply: Reply) -> tuple[Reply | None, list[Node]]:
        """The nearest reply whose request is known, and the rows from its first to this one's."""
        path: dict[Node, None] = {}
        before = None
        node = self.parent_of(self.nodes[reply.first_row])
        while node and node not in path:
            if before and node.reply not in (None, before):
                break
            if node.reply in self._histories:
                before = node.reply
            path |= dict.fromkeys(reversed(self._preserved.get(node.uuid, ())))
            path[node] = None
            if before and node.uuid == before.first_row:
                break
            node = self.parent_of(node)
        return before, [node for node in reversed(path) if node.reply is not reply]

    def _replay(self, before: Reply | None, path: list[Node]) -> History:
        """The history at the end of `path`."""
        history = self._histories[before] if before else EMPTY
        waiting: list[Node] = []
        replies: list[Reply] = []
        for node in path:
            if node.reply is None:
                waiting.append(node)
            elif node.reply not in replies:
                replies.append(node.reply)
                history = history if node.reply is before else self._with(history, waiting)
                history = history.then(self._message(node.reply))
                waiting = self._results_of(node.reply)
        return self._with(history, waiting)

    def _results_of(self, reply: Reply) -> list[Node]:
        calls = (block["id"] for block in self._said[reply] if block["type"] == "tool_use")
        found = dict(self._results[call] for call in calls if call in self._results)
        return [found[order] for order in sorted(found)]

    def _with(self, history: History, nodes: list[Node]) -> History:
        """Merge rows as the client does: results, reminders, the user's words, then a system message."""
        rows = [self._content[node] for node in dict.fromkeys(nodes) if node in self._content]
        rows.sort(key=lambda row: not row.reminder)
        for role in ("user", "system"):
            blocks = [block for row in rows if row.role == role for block in row.blocks]
            if blocks:
                blocks.sort(key=lambda block: block["type"] != "tool_result")
                history = history.then(Message.of({"role": role, "content": blocks}))
        return history
