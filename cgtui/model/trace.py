"""A session as numbers: one step for each billed request, which is all that the simulator needs.

Traces are stored and outlive their transcripts. They hold no text and no prices. The structs are
stored as arrays, so add a field only at the end, with a default, and never reorder or remove one.
"""

from msgspec import Struct

from cgtui.model.wire.message import Ttl
from cgtui.model.wire.threads import Thread
from cgtui.model.wire.usage import Usage


class Action(Struct, frozen=True, array_like=True):
    """What one lever did to a request when it was recorded. A lever that declined has only its name."""

    lever: str
    compacted: bool = False  # it caused this summarising call
    own_window: int = 0  # the context at which the client would have compacted by itself; 0 if unknown
    own_ttl: Ttl | None = None  # the cache lifetime that the lever replaced
    hidden_tokens: int = 0  # of the history, which the provider left out
    head_tokens: int = 0  # of tools, which the client left out


class Step(Struct, array_like=True, gc=False):
    """One request and its bill. A transcript's rows give the fields up to `miss_reason`."""

    at: float | None  # when it was sent, in epoch seconds
    thread: Thread
    model: str
    usage: Usage | None  # None only for a summarising call whose bill was not logged
    ttl: Ttl | None  # the cache lifetime of its messages, as the provider got it
    follows: int | None  # the index of the step that it continues; None at a start or after a compaction
    tool_open: bool = False  # its reply called a tool, so the thread was not waiting for the user
    copied: bool = False  # another session is billed for it
    miss_reason: str = ""  # the provider's diagnosis of a cache miss
    subscription: bool = False
    head: int = 0  # estimated tokens of its tools and system prompt; 0 if they were not recorded
    head_changed: bool = False  # they differ from those of the step that it follows
    fixed: int = 0  # estimated tokens before the first reply, for a thread first seen in mid-conversation
    instructions: int = 0  # of a summarising call: the tokens that ask for the summary
    # What cgtui did to it.
    actions: tuple[Action, ...] = ()
    removed: int = 0  # tokens, by components and sweeps
    swept: bool = False  # a sweep changed the history that it follows
    split_gain: int = 0  # tokens that it read only because its system prompt was split; may be negative
    reread: int = 0  # tokens of its new results that a lever had taken away before
    only_reread: bool = False  # it has no other new result
    unsummarised: int = 0  # after a summarising call: tokens of results that the client kept out of that

    @property
    def own_ttl(self) -> Ttl | None:
        """The cache lifetime that the client would have asked for by itself."""
        return self.ttl and next((action.own_ttl for action in self.actions if action.own_ttl), self.ttl)


class Trace(Struct, array_like=True):
    """One session's steps in the order in which they were sent, led by those that it copied."""

    id: str
    project: str = ""
    steps: list[Step] = []
    skipped_lines: int = 0
    simulated: bool = False  # its usage came from the stand-in provider
    agent: str = "claude"
