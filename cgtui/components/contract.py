"""What a component is, what it is offered, and what it may answer.

A component only proposes. The runner checks each proposal, writes the markers, and undoes
whatever raises, fails to verify or saves nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict, Field

from cgtui.components.services import ModelCall, Services
from cgtui.money.rates import Rates
from cgtui.wire.message import ToolCall, ToolResult
from cgtui.wire.request import Request


class Line(NamedTuple):
    number: int  # in the original, from 1
    text: str


@dataclass(frozen=True, slots=True)
class Candidate:
    """A tool result, as the components before this one left it."""

    result: ToolResult
    call: ToolCall
    original: str
    text: str  # with the gap markers of earlier trims
    tokens: int  # of `text`
    # The original's lines that are left. None once it was recoded, when lines no longer map.
    lines: tuple[Line, ...] | None


@dataclass(frozen=True, slots=True)
class Declined:
    gate: "Gate"
    detail: str = ""  # the numbers behind it, such as "212 < 400 tokens"


@dataclass(frozen=True, slots=True)
class Recode:
    """The same content in fewer tokens. The runner verifies it with `Component.restores`."""

    text: str
    note: str


@dataclass(frozen=True, slots=True)
class Trim:
    """Keep only these of `Candidate.lines`, each as it is or as a terminal would show it."""

    lines: Sequence[Line]
    note: str


@dataclass(frozen=True, slots=True)
class Replace:
    """A lossy form that marks its own gaps. No later component is offered the candidate."""

    text: str
    note: str
    points_at: str = ""  # the key of a result that must stay whole for this form to be true


Verdict = Declined | Recode | Trim | Replace


@dataclass(frozen=True, slots=True)
class Gate:
    """A named reason to decline."""

    name: str
    meaning: str  # one sentence, for the help and the reference page

    def __call__(self, detail: str = "") -> Declined:
        return Declined(self, detail)


class Seen(NamedTuple):
    """A tool result somewhere in the request."""

    result: ToolResult
    call: ToolCall
    index: int  # type: ignore[assignment]  # of its message


class Offer(Protocol):
    """The turn that a component is offered."""

    request: Request
    rates: Rates | None  # None for an unpriced model
    cold: bool  # the whole prompt is expected to be written anew
    sweeping: bool  # the candidates are frozen ones, reopened by a sweep
    services: Services
    calls: list[ModelCall]  # append each call as soon as it is paid for

    def before(self, candidate: Candidate) -> Iterator[Seen]:
        """The request's earlier results, oldest first."""

    def after(self, candidate: Candidate) -> Iterator[Seen]:
        """The request's later results, oldest first."""

    def is_whole(self, seen: Seen) -> bool:
        """Whether the forwarded request holds that result with nothing lost."""


def floor(default: int, meaning: str = "Leave results alone that have fewer tokens than this.") -> Any:
    """Declare a size floor, which `replay --lift-floors` finds and sets to 1."""
    return Field(default, ge=0, description=meaning, json_schema_extra={"floor": True})


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Component(Settings):
    """One named way to shrink candidates. Its fields are its settings; its docstring is its help."""

    name: ClassVar[str]
    gates: ClassVar[tuple[Gate, ...]] = ()  # its own; the runner's apply to every component
    lossy: ClassVar[bool] = False
    points: ClassVar[bool] = False  # its forms lean on another result, so the hook never runs it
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
        """How many of the latest results it never sweeps."""
        return 0

    def floor_tokens(self, offer: Offer) -> int:
        """The runner declines smaller candidates on the component's behalf."""
        return self.min_tokens

    def obstacle(self, services: Services) -> str:
        """Why it cannot act at all as things stand, with the fix; empty if it can."""
        return ""

    def judge(self, candidate: Candidate, offer: Offer) -> Verdict:
        raise NotImplementedError

    async def judge_all(self, candidates: Sequence[Candidate], offer: Offer) -> Sequence[Verdict]:
        """One verdict each. A component that waits for a model or a sandbox overrides this."""
        return [self.judge(candidate, offer) for candidate in candidates]

    def restores(self, form: str, source: str) -> bool:
        """Whether decoding `form`, one of its `Recode` texts, gives back all that `source` held."""
        return False
