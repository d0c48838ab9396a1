"""What a component may ask of the world outside the engine: a model and a sandbox."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

import msgspec

from cgtui.money.rates import Money, Rates
from cgtui.wire.usage import Usage


class Fault(StrEnum):
    SYNTAX = "program_rejected"
    RUNTIME = "runtime_error"
    BUDGET = "budget_exceeded"
    NOT_A_STRING = "output_not_a_string"


class Repair(msgspec.Struct, frozen=True):
    """One Python-ism that was mended."""

    name: str
    line: int  # in the program as written
    before: str
    after: str


class Run(msgspec.Struct, frozen=True, omit_defaults=True):
    """What came of running a program on one input."""

    output: str = ""
    summary: str = ""
    fault: Fault | None = None
    message: str = ""
    line: int | None = None  # from 1, in the program as written
    column: int | None = None
    repairs: tuple[Repair, ...] = ()
    repaired: str = ""  # the source that ran, if it needed repairs
    printed: str = ""


class Sandbox(Protocol):
    async def run(self, program: str, text: str) -> Run:
        """Never raises for anything the program does."""


class Prompt(msgspec.Struct, frozen=True, omit_defaults=True):
    instructions: str
    context: str  # the conversation, shared by every call of one turn
    task: str
    cache_context: bool = False


class Completion(msgspec.Struct, frozen=True, omit_defaults=True):
    text: str = ""
    usage: Usage | None = None
    truncated: bool = False
    failure: str = ""  # why the call failed, with its status
    seconds: float = 0


class Model(Protocol):
    name: str
    rates: Rates | None

    async def complete(self, prompt: Prompt) -> Completion:
        """Never raises: a failure or a missed deadline is a `Completion` that says so."""


class ModelCall(msgspec.Struct, frozen=True, omit_defaults=True):
    """One paid call, with all that is needed to reproduce its verdict."""

    component: str
    candidate: str  # the result's key
    model: str
    prompt: Prompt
    completion: Completion
    cost: Money
    program: str = ""
    run: Run | None = None
    reason: str = ""  # the name of its failure; empty if it was accepted
    detail: str = ""
    saved_tokens: int = 0


@dataclass(frozen=True, slots=True)
class Services:
    model: Model | None = None
    no_model: str = "no model is set up"  # why `model` is None, with the fix
    sandbox: Sandbox | None = None
    calls_in_session: int = 0
    spent_today: Money = 0
