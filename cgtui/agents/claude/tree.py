"""The tree of a transcript's rows: the request that led to each reply.

Rows name their parents, but the path to a reply is not its whole request: one reply spans several
rows, and the results of parallel calls hang from different ones. So a path is followed only as
far as the reply before, and that reply brings the results of all its calls with it.
"""

from dataclasses import dataclass, field

from cgtui.agents.claude.replies import ReplyFacts
from cgtui.agents.claude.rows import Preserved, TranscriptRow
from cgtui.model.wire.history import EMPTY, History
from cgtui.model.wire.jsontext import Json
from cgtui.model.wire.message import Message


@dataclass(slots=True, eq=False)
class Node:
    """One row's place in the tree, and its content."""

    uuid: str
    parent: str | None
    previous: "Node | None"  # in its thread, to stand in for a parent that the file lacks
    thread: str
    at: float | None
    blocks: list[Json]
    role: str = "user"
    reminder: bool = False
    reply: "TranscriptReply | None" = None


@dataclass(slots=True, eq=False)
class TranscriptReply:
    """One reply of the model, gathered from the rows that hold its blocks."""

    facts: ReplyFacts
    uid: str  # unique in the session, even where a gateway repeats its ids
    first: Node
    row: TranscriptRow  # its first
    miss_reason: str = ""
    blocks: list[Json] = field(default_factory=list)
    started: float | None = None
    history: History | None = None  # of its request
    _message: Message | None = None

    def add(self, blocks: list[Json]) -> None:
        self.blocks += [block for block in blocks if block not in self.blocks]
        self._message = None

    @property
    def message(self) -> Message:
        self._message = self._message or Message.of({"role": "assistant", "content": self.blocks})
        return self._message


class Tree:
    """A transcript's rows, linked to their parents."""

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.last: dict[str, Node] = {}  # by thread
        self._results: dict[str, tuple[int, Node]] = {}  # by call id, with the order of arrival
        self._preserved: dict[str, list[Node]] = {}  # by the summary that they follow

    def add(self, node: Node) -> None:
        self.nodes[node.uuid] = self.last[node.thread] = node
        for block in node.blocks:
            if block["type"] == "tool_result":
                self._results[block["tool_use_id"]] = (len(self.nodes), node)

    def preserve(self, kept: Preserved) -> None:
        """Note the rows that a compaction kept. Unseen ones are left out: a fork has already moved them."""
        nodes = [self.nodes[uuid] for uuid in kept.uuids if uuid in self.nodes]
        node = None if nodes else self.nodes.get(kept.tail_uuid)
        while node and kept.head_uuid in self.nodes and node not in nodes:
            nodes.insert(0, node)
            node = None if node.uuid == kept.head_uuid else self._parent(node)
        self._preserved[kept.anchor_uuid] = nodes

    def resolve(self, reply: TranscriptReply) -> History:
        """Work out the request of `reply`, once those of the replies before it are known."""
        if reply.history is None:
            before, path = self._path_to(reply)
            reply.history, sent = self._replay(before, path)
            times = [node.at for node in sent if node.at is not None]
            answered = reply.first.at
            reply.started = min(max(times), answered) if times and answered else answered
        return reply.history

    def _parent(self, node: Node) -> Node | None:
        return self.nodes.get(node.parent, node.previous) if node.parent else None

    def _path_to(self, reply: TranscriptReply) -> tuple[TranscriptReply | None, list[Node]]:
        """The nearest reply whose request is known, and the rows from its first to this one's."""
        path: dict[Node, None] = {}
        before = None
        node = self._parent(reply.first)
        while node and node not in path:
            if before and node.reply not in (None, before):
                break
            if node.reply and node.reply.history is not None:
                before = node.reply
            path |= dict.fromkeys(reversed(self._preserved.get(node.uuid, ())))
            path[node] = None
            if before and node is before.first:
                break
            node = self._parent(node)
        return before, [node for node in reversed(path) if node.reply is not reply]

    def _replay(self, before: TranscriptReply | None, path: list[Node]) -> tuple[History, list[Node]]:
        """The history at the end of `path`, and the rows that follow its last reply."""
        history = before.history if before and before.history else EMPTY
        waiting: list[Node] = []
        replies: list[TranscriptReply] = []
        for node in path:
            if node.reply is None:
                waiting.append(node)
            elif node.reply not in replies:
                replies.append(node.reply)
                history = history if node.reply is before else _with(history, waiting)
                history = history.then(node.reply.message)
                waiting = self._results_of(node.reply)
        return _with(history, waiting), waiting

    def _results_of(self, reply: TranscriptReply) -> list[Node]:
        calls = (block["id"] for block in reply.blocks if block["type"] == "tool_use")
        found = dict(self._results[call] for call in calls if call in self._results)
        return [found[order] for order in sorted(found)]


def _with(history: History, nodes: list[Node]) -> History:
    """Merge rows as the client does: results, reminders, the user's words, then a system message."""
    nodes = sorted(dict.fromkeys(nodes), key=lambda node: not node.reminder)
    for role in ("user", "system"):
        blocks = [block for node in nodes if node.role == role for block in node.blocks]
        if blocks:
            blocks.sort(key=lambda block: block["type"] != "tool_result")
            history = history.then(Message.of({"role": role, "content": blocks}))
    return history
