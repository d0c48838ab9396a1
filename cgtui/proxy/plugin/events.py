"""What the plugin reports, and what it may be answered.

A running client keeps the plugin that it started with, so unknown fields are ignored on both sides.
"""

from datetime import datetime

import msgspec

from cgtui.model.wire.jsontext import Json
from cgtui.model.wire.threads import MAIN


class Event(msgspec.Struct, tag=str.lower, rename="camel", kw_only=True):
    """The base of every event."""

    agent: str = MAIN


class RateLimit(msgspec.Struct, rename="camel"):
    """One of a plan's limits, as the provider last reported it."""

    kind: str
    percent_used: float
    resets_at: datetime | None = None


class Context(msgspec.Struct):
    """The main thread's context, by the client's own count."""

    window: int = 0  # the model's limit
    tokens: int | None = None  # None before the first reply, and right after a compaction


class ClientUsage(msgspec.Struct, rename="camel"):
    """The figures of the client's status line."""

    context: Context = msgspec.field(default_factory=Context)
    rate_limits: list[RateLimit] = []


class Start(Event):
    """The plugin introduces a session: at its start, and again to a server that does not know it."""

    again: bool = False  # this client has run it all along
    transcript: str = ""
    folder: str = ""
    model: str = ""
    usage: ClientUsage = msgspec.field(default_factory=ClientUsage)
    interactive: bool = False
    launch: str = ""  # the name of its launch, if `cgtui claude` started it
    tmux: str = ""
    pane: str = ""
    variables: dict[str, str] = {}  # these two as the user has them
    settings: Json = {}


class Category(msgspec.Struct):
    """One row of the client's `/context`."""

    name: str
    tokens: int
    kind: str = ""


class Permission(msgspec.Struct):
    """The client's verdict on a tool call."""

    decision: str = "allow"
    reason: str = ""


class Measured(Event):
    """What the client would do by itself."""

    threshold: int | None = None  # the context at which it compacts; None if it never does
    limit: int = 0
    categories: list[Category] = []
    reading: Permission = msgspec.field(default_factory=Permission)  # of an original


class Prompt(Event):
    """The user has pressed Enter on a prompt."""


class Choice(Event):
    """The user's answer to a question; empty if they dismissed it."""

    choice: str = ""


class Begin(Event):
    """A thread takes up a prompt. The client then checks whether to compact."""

    late: bool = False  # the check does not wait for the answer
    text: str = ""
    folder: str = ""
    model: str = ""
    usage: ClientUsage = msgspec.field(default_factory=ClientUsage)


class Request(Event):
    """A request is about to leave."""

    model: str = ""


class Streaming(Event):
    """Its reply has begun."""


class Billed(Event):
    """Its reply has ended."""

    usage: Json | None = None  # None if it failed
    stop: str | None = None
    open: int = 0  # tool calls that have no result yet
    rate_limits: list[RateLimit] = []


class Result(Event):
    """A tool result is about to be stored. After the last one, the client checks whether to compact."""

    reply: list[Json]  # its call, and the text that came with that
    block: Json
    open: int = 0
    rewriters: list[str] = []  # other mods that may rewrite it afterwards


class Compacting(Event):
    """A compaction is about to begin."""

    trigger: str = ""


class Compacted(Event):
    """It has ended, unless a hook blocked it."""

    done: bool = True


class Complete(Event):
    """A thread has finished with its prompt."""


class State(Event):
    """The session has become busy or idle, or waits for the user."""

    status: str
    waiting_for: str = ""


class ContextShown(Event, tag="context"):
    """The client's `/context` begins or ends."""

    shown: bool


class Tick(Event):
    """The client is still there, and wants its status line."""


class Bill(Event):
    """The user has typed `/bill`."""


class End(Event):
    """The session is over."""


class Wait(Event):
    """The plugin asks again for an answer that was not ready."""

    ticket: str


class Report(msgspec.Struct):
    """One request from the plugin."""

    session: str
    event: (
        Start
        | Measured
        | Prompt
        | Choice
        | Begin
        | Request
        | Streaming
        | Billed
        | Result
        | Compacting
        | Compacted
        | Complete
        | State
        | ContextShown
        | Tick
        | Bill
        | End
        | Wait
    )


class Answer(msgspec.Struct, omit_defaults=True, kw_only=True):
    """What the plugin is to do."""

    at: float = 0  # so that an answer which arrives late sets no variable
    variables: dict[str, str] = {}  # every one of the client's that is to be overridden from now on
    unknown: bool = False  # introduce the session, and report the event again
    pending: str = ""  # ask again with this ticket
    remeasure: bool = False
    text: str | None = None  # in place of a result's text, or as a command's output
    part: int | None = None  # which of the result's blocks holds that text
    instructions: str = ""  # for the summary
    status: str = ""
    notice: str = ""
    question: str = ""
    options: tuple[str, ...] = ()
    drop: str = ""  # why the prompt is not sent
