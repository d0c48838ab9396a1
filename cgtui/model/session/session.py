"""A session as every screen and report sees it, whether it was recorded or imported."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from cgtui.model.session.record import Form, Record, SweepRecord, TurnRecord
from cgtui.model.wire.message import Message
from cgtui.model.wire.request import Request


class Source(StrEnum):
    """Where a session was read from."""

    RECORDED = "recorded"  # it passed through cgtui
    TRANSCRIPT = "transcript"  # Claude Code's own, which holds requests only in part
    WIRE = "wire"  # `{ts, request, usage}` lines


class Event(Record, frozen=True, kw_only=True):
    """A mark on the timeline that is not a turn."""

    at: float
    kind: Literal["flip", "config", "incident", "compaction"]
    text: str
    thread: str = "main"
    # Of a compaction; 0 where it was not recorded.
    tokens_before: int = 0
    tokens_after: int = 0


@dataclass(frozen=True, slots=True)
class Turn:
    """One request and its reply."""

    record: TurnRecord
    request: Request  # as the client sent it
    reply: Message | None = None


@dataclass(slots=True)
class Session:
    """One run of the client, with all its threads."""

    id: str
    source: Source
    project: str = ""
    turns: list[Turn] = field(default_factory=list)  # in the order in which they became known
    events: list[Event] = field(default_factory=list)
    # Forms that its requests replay but none of its turns decided, as after a fork.
    inherited: dict[str, Form] = field(default_factory=dict)
    inherited_sweeps: dict[str, SweepRecord] = field(default_factory=dict)  # by anchor
    skipped_lines: int = 0
    first_skipped: str = ""  # where the first such line is, and what is wrong with it
    simulated: bool = False  # its usage came from the stand-in provider
    direct: bool = False  # it ran with cgtui's levers, but without the proxy
    # Turns that a fork or a resume copied. They are billed in the session that they came from.
    copied: list[Turn] = field(default_factory=list)
