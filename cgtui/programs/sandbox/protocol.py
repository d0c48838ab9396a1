"""The messages between the sandbox and its worker, one JSON line each, and the limits on a run."""

from typing import IO, TypeVar

import msgspec

from cgtui.model.services import Run
from cgtui.model.wire.jsontext import dumps, loads_as

MAX_SOURCE_CHARACTERS = 20_000
MAX_OUTPUT_CHARACTERS = 16_000_000
MAX_STEPS = 10_000_000
PREVIEW_CHARACTERS = 120  # of a string in a trace
MAX_MEMORY_BYTES = 1 << 30
MAX_SECONDS = 2.0
# The worker stops a program itself where it can, and reports the line. After this long it is killed.
KILL_SECONDS = MAX_SECONDS + 0.3

OUT_OF_STEPS = f"the program took more than {MAX_STEPS:,} steps"
OUT_OF_TIME = f"the program ran for more than {MAX_SECONDS:g} s"
OUT_OF_MEMORY = f"the program needed more than {MAX_MEMORY_BYTES >> 20:,} MB of memory"
TOO_DEEP = "the program's calls, expressions or values are nested too deeply"


class Job(msgspec.Struct, frozen=True):
    """A program and its input, as they are sent to the worker."""

    program: str
    text: str
    steps: bool = False  # whether to record them


class TraceStep(msgspec.Struct, frozen=True, array_like=True):
    """The state of a program as it reached a line."""

    number: int  # from 1, counting the steps that were not recorded
    line: int  # in the program as written
    scope: str  # the function; empty at the top level
    variables: dict[str, str]  # short previews, the function's own first
    printed: int  # how many characters of `Run.printed` there were by then


class Fix(msgspec.Struct, frozen=True):
    """A suggested edit that removes a fault, but may change what the program does."""

    does: str
    program: str


class Trace(msgspec.Struct, frozen=True):
    """The worker's reply: the run, a fix to offer, and the steps if they were asked for."""

    run: Run
    fix: Fix | None = None
    steps: tuple[TraceStep, ...] = ()


Message = TypeVar("Message", Job, Trace)


def send(pipe: IO[bytes], message: Job | Trace) -> None:
    pipe.write(dumps(message) + b"\n")
    pipe.flush()


def receive(pipe: IO[bytes], kind: type[Message]) -> Message:
    """Read one message. Raises `EOFError` once the other side is gone."""
    line = pipe.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    return loads_as(line, kind)
