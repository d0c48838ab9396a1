"""A conversation as a chain of messages, in which every turn shares its past with earlier turns."""

from collections.abc import Iterator
from itertools import islice

from cgtui.model.wire.jsontext import digest
from cgtui.model.wire.message import Message, Ttl
from cgtui.model.wire.tokens import Size


class History:
    """An immutable list of messages. Appending one costs only that message."""

    __slots__ = ("depth", "id", "key", "lineage", "lineages", "marks", "message", "parent", "size", "ttl")

    parent: "History"  # the empty history is its own parent
    message: Message  # the last one
    depth: int  # how many messages
    id: str  # equal for equal bytes
    key: str  # equal for histories that the provider's cache takes as equal
    lineage: str  # like `key`, but also ignoring reminders and thinking
    lineages: tuple[str, ...]  # the lineage after each block of `message` that counts
    size: Size
    marks: int  # how many cache marks
    ttl: Ttl | None  # of the last cache mark

    def __init__(self) -> None:
        self.parent, self.message, self.size = self, Message("", b"", ()), Size()
        self.depth = self.marks = 0
        self.id = self.key = self.lineage = ""
        self.lineages, self.ttl = (), None

    def then(self, message: Message) -> "History":
        longer = History.__new__(History)
        longer.parent, longer.message, longer.depth = self, message, self.depth + 1
        longer.id = digest(self.id, message.id)
        longer.key = digest(self.key, message.role, *(block.digest for block in message.blocks))
        longer.size = self.size + message.size
        longer.lineage, longer.lineages, longer.marks, longer.ttl = self.lineage, (), self.marks, self.ttl
        for block in message.blocks:
            if block.identity:
                longer.lineage = digest(longer.lineage, block.identity)
                longer.lineages += (longer.lineage,)
            if block.mark:
                longer.marks, longer.ttl = longer.marks + 1, block.mark
        return longer

    def prefixes(self) -> Iterator["History"]:
        """This history, then each shorter one that is not empty."""
        history = self
        while history.depth:
            yield history
            history = history.parent

    @property
    def answered(self) -> "History":
        """The prefix that ends with the last reply. It was sent before, and whatever follows it is new."""
        return next((prefix for prefix in self.prefixes() if prefix.message.role == "assistant"), EMPTY)

    def ends(self, messages: int | None = None) -> Iterator[str]:
        """The lineages at which an earlier request can have ended, latest first."""
        return (
            lineage for prefix in islice(self.prefixes(), messages) for lineage in reversed(prefix.lineages)
        )

    def since(self, depth: int) -> list["History"]:
        """The prefixes longer than `depth`, shortest first."""
        found = []
        for prefix in self.prefixes():
            if prefix.depth <= depth:
                break
            found.append(prefix)
        return found[::-1]

    def shared_with(self, other: "History") -> "History":
        """The longest prefix that this history shares with `other`, as the cache compares them."""
        mine, theirs = self, other
        while mine.key != theirs.key:
            if mine.depth >= theirs.depth:
                mine = mine.parent
            else:
                theirs = theirs.parent
        return mine

    def __iter__(self) -> Iterator[Message]:
        return (prefix.message for prefix in self.since(0))


EMPTY = History()
