"""The base class of components, with the types that they receive and return.

A component only proposes. The runner checks each proposal, writes the markers, and undoes
whatever raises, fails to verify or saves nothing.
"""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Any, ClassVar, NamedTuple, Protocol

from msgspec import Struct
from pydantic import BaseModel, ConfigDict, Field

from cgtui.model.money.rates import Rates
from cgtui.model.services import ModelCall, Services
from cgtui.model.wire.message import LocatedResult, ToolCall, ToolResult
from cgtui.model.wire.request import Request


class Line(NamedTuple):
    """One line of a tool result."""

    number: int  # in the original, from 1
    text: str


class Repeat(NamedTuple):
    """Lines `first` to `last` of the original, which repeat the lines that start at `source`."""

    first: int
    last: int
    source: int


class Candidate(Struct, frozen=True):
    """A tool result, as the components before this one left it."""

    result: ToolResult
    call: ToolCall
    original: str
    text: str  # with the gap markers of earlier trims
    tokens: int  # of `text`
    # The original's remaining lines. None after a recoding, which has no line-by-line mapping.
    lines: tuple[Line, ...] | None


class Declined(Struct, frozen=True):
    """A component's answer that it leaves a candidate alone, with the reason."""

    gate: "Gate"
    detail: str = ""  # the numbers behind it, such as "212 < 400 tokens"


class Recode(Struct, frozen=True):
    """A proposal to write the same content in fewer tokens. The runner checks it with `restores`."""

    text: str
    note: str


class Trim(Struct, frozen=True):
    """A proposal to keep only some of `Candidate.lines`, each as it is or as a terminal would show it."""

    lines: Sequence[Line]
    note: str
    repeats: Sequence[Repeat] = ()  # gaps whose markers should name the lines that they repeat


class Replace(Struct, frozen=True):
    """A proposal of a lossy form that marks its own gaps. No later component is offered the candidate."""

    text: str
    note: str
    points_at: str = ""  # the key of the earlier result that this form refers to


Verdict = Declined | Recode | Trim | Replace


class Gate(Struct, frozen=True):
    """A named reason to decline."""

    name: str
    meaning: str  # one sentence, for the help and the reference page

    def __call__(self, detail: str = "") -> Declined:
        return Declined(self, detail)


class Offer(Protocol):
    """The turn that a component is offered."""

    request: Request
    rates: Rates | None  # None for an unpriced model
    cold: bool  # the whole prompt is expected to be written anew
    sweeping: bool  # the candidates are frozen ones, reopened by a sweep
    services: Services
    calls: list[ModelCall]  # append each call as soon as it is paid for

    def before(self, candidate: Candidate) -> Iterator[LocatedResult]:
        """The request's earlier results, oldest first."""

    def after(self, candidate: Candidate) -> Iterator[LocatedResult]:
        """The request's later results, oldest first."""

    def is_whole(self, seen: LocatedResult) -> bool:
        """Whether the forwarded request holds that result byte for byte."""


def floor(default: int, meaning: str = "Skip results with fewer tokens than this.") -> Any:
    """A setting for a size floor, which `replay --lift-floors` finds and sets to 1."""
    return Field(default, ge=0, description=meaning, json_schema_extra={"floor": True})


class Settings(BaseModel):
    """A group of settings that cannot be changed and that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class SwitchGroup(StrEnum):
    """The way in which a lever or a component saves money. The switches pane opens on these."""

    COMPACT = "Compact sooner"
    CACHE = "Keep the cache"
    TRIM = "Trim output"


class Component(Settings):
    """One named way to shrink candidates. Its fields are its settings; its docstring is its help."""

    name: ClassVar[str]
    group: ClassVar[SwitchGroup] = SwitchGroup.TRIM
    gates: ClassVar[tuple[Gate, ...]] = ()  # besides those that the runner applies to every component
    lossy: ClassVar[bool] = False
    points: ClassVar[bool] = False  # its forms point at another result, so it acts only on the wire
    needs_lines: ClassVar[bool] = False  # it is not offered a recoded candidate

    min_tokens: int = floor(100)

    @property
    def at_first_send(self) -> bool:
        return True

    @property
    def in_sweeps(self) -> bool:
        return False

    @property
    def newest_kept(self) -> int:
        """How many of the latest results a sweep by this component leaves alone."""
        return 0

    def floor_tokens(self, offer: Offer) -> int:
        """The size of the smallest candidate that the runner should offer it."""
        return self.min_tokens

    def obstacle(self, services: Services) -> str:
        """Why the component cannot act at all, and how to fix that; empty if it can."""
        return ""

    def judge(self, candidate: Candidate, offer: Offer) -> Verdict:
        raise NotImplementedError

    async def judge_all(self, candidates: Sequence[Candidate], offer: Offer) -> Sequence[Verdict]:
        """A verdict for each candidate. A component that waits for a model or a sandbox overrides this."""
        return [self.judge(candidate, offer) for candidate in candidates]

    def restores(self, form: str, source: str) -> bool:
        """Whether `form`, which this component proposed in a `Recode`, decodes to `source`."""
        return False


class SweepOnly(Component):
    """A component that judges only the old results that a sweep has reopened."""

    @property
    def at_first_send(self) -> bool:
        return False

    @property
    def in_sweeps(self) -> bool:
        return True
