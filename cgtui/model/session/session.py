"""A session as every screen and report sees it, whether it was recorded or imported."""

from bisect import bisect_left, insort
from collections import defaultdict
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple

from cgtui.model.limits import LimitReading
from cgtui.model.session.record import Form, Record, SweepRecord, TurnRecord
from cgtui.model.tally import Tally
from cgtui.model.wire.message import Message
from cgtui.model.wire.request import Request
from cgtui.model.wire.threads import ThreadKind


class Source(StrEnum):
    """Where a session was read from."""

    RECORDED = "recorded"  # it passed through cgtui
    TRANSCRIPT = "transcript"  # Claude Code's own, which holds requests only in part
    WIRE = "wire"  # `{ts, request, usage}` lines


class Event(Record, frozen=True, kw_only=True):
    """A mark on the timeline that is not a turn."""

    at: float
    kind: Literal["flip", "config", "incident", "compaction", "resume", "prompt"]  # a prompt with no reply
    text: str
    thread: str = "main"
    # Of a compaction; empty or 0 where they were not recorded.
    trigger: str = ""  # as the client names it, such as "auto" or "manual"
    tokens_before: int = 0
    tokens_after: int = 0


class CompactionEvent(NamedTuple):
    """One compaction, whether it is known from a transcript's mark, a summarising call, or both."""

    thread: str
    at: float
    trigger: str  # these three are as in `Event`
    tokens_before: int
    tokens_after: int
    call: "Turn | None"  # the summarising call, if it was recorded


@dataclass(frozen=True, slots=True)
class Turn:
    """One request and its reply."""

    record: TurnRecord
    request: Request  # as the client sent it
    reply: Message | None = None
    # A transcript's parser sets these two, so that they are known without the messages.
    follows: str | None = None  # the uid of the turn that it continues; None at a start or after a compaction
    prompt: str = ""  # what the user typed, if this is the first turn to answer it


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
    plugin: bool = False  # and the plugin decided its results
    # Turns that a fork or a resume copied. They are billed in the session that they came from.
    copied: list[Turn] = field(default_factory=list)
    agent: str = "claude"  # an `Agent`'s name
    title: str = ""  # as the client or the user named it
    tallies: list[Tally] = field(default_factory=list)
    limits: list[LimitReading] = field(default_factory=list)  # where the agent records them itself

    @property
    def is_imported(self) -> bool:
        """Whether cgtui saw none of its results, so that any trimming shown is a what-if."""
        return self.source is not Source.RECORDED and not self.plugin

    def compactions(self) -> list[CompactionEvent]:
        """Every compaction once, in order. A call and a mark between the same two turns are one."""
        starts, calls = defaultdict[str, list[float]](list), list[Turn]()
        for turn in self.turns:
            if turn.record.thread.kind.advances:
                insort(starts[turn.record.thread.id], turn.record.started or 0)
            elif turn.record.thread.kind is ThreadKind.COMPACTION and turn.record.succeeded:
                calls.append(turn)

        def gap(thread: str, at: float | None) -> tuple[str, int]:
            return thread, bisect_left(starts[thread], at or 0)

        unmarked, found = {gap(call.record.thread.id, call.record.started): call for call in calls}, []
        for mark in self.events:
            if mark.kind == "compaction":
                sizes, call = (
                    (mark.tokens_before, mark.tokens_after),
                    unmarked.pop(gap(mark.thread, mark.at), None),
                )
                found.append(CompactionEvent(mark.thread, mark.at, mark.trigger, *sizes, call))
        for call in unmarked.values():
            record = call.record
            before = record.usage.context if record.usage else 0
            found.append(CompactionEvent(record.thread.id, record.started or 0, "", before, 0, call))
        return sorted(found, key=lambda each: each.at)


def unchanged(before: list[Turn], after: list[Turn]) -> int:
    """How many turns at the start of two lists are the same objects."""
    pairs = enumerate(zip(before, after, strict=False))
    return next((at for at, (old, new) in pairs if old is not new), min(len(before), len(after)))
