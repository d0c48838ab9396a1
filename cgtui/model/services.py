"""The interfaces through which a component reaches a model and a sandbox."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, Protocol

import msgspec

from cgtui.model.money.rates import Money
from cgtui.model.wire.tokens import Family
from cgtui.model.wire.usage import Usage

Aggressiveness = Literal["low", "medium", "high"]


class Fault(StrEnum):
    """A way in which a program can fail to run to its end."""

    SYNTAX = "program_rejected"
    RUNTIME = "runtime_error"
    BUDGET = "budget_exceeded"
    NOT_A_STRING = "output_not_a_string"


class Repair(msgspec.Struct, frozen=True):
    """One Python construct that was rewritten as Starlark."""

    name: str
    line: int  # in the program as written
    before: str
    after: str


class Run(msgspec.Struct, frozen=True, omit_defaults=True):
    """The result of running a program on one input."""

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
    """A runner of Starlark programs."""

    async def run(self, program: str, text: str) -> Run:
        """Run a program on a text. Never raises for anything the program does."""


class Prompt(msgspec.Struct, frozen=True, omit_defaults=True):
    """The text that a model is sent."""

    instructions: str
    context: str  # the conversation, shared by every call of one turn
    task: str
    cache_context: bool = False
    candidate: str = ""  # the result's key, by which replay finds a recorded reply; it is not sent


class Completion(msgspec.Struct, frozen=True, omit_defaults=True):
    """A model's reply, or the reason why there is none."""

    text: str = ""
    usage: Usage | None = None
    truncated: bool = False
    failure: str = ""  # why the call failed, with its status
    seconds: float = 0


class Model(Protocol):
    """A language model that a component may call."""

    name: str

    def price(self, usage: Usage) -> Money:
        """What a call with this usage costs."""

    async def complete(self, prompt: Prompt) -> Completion:
        """Call the model. Never raises: a failure or a missed deadline is a `Completion` that says so."""


class ProgramInput(msgspec.Struct, frozen=True, omit_defaults=True):
    """A program's input, with the facts that its output is checked against."""

    text: str
    subject: str = ""  # the command that printed it, or else the tool and its argument
    identifiers: tuple[str, ...] = ()  # names in the text that the conversation mentions
    family: Family = Family.MODERN
    recoded_tokens: int = 0  # of a lossless form that it already has, which a program must beat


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
    program_input: ProgramInput = msgspec.field(default=ProgramInput(""), name="specimen")  # as it is stored
    prompt_version: str = ""
    aggressiveness: Aggressiveness = "medium"
    retry: bool = False  # the prompt held an earlier program and its error
    advice: str = ""  # the sum of expected cost and saving, in words
    against_advice: bool = False
    token_worth: Money = 0  # what the gate expected each removed token to save, over the turns to come


class SavedFilter(msgspec.Struct, frozen=True):
    """A program that the user kept."""

    name: str
    rule: str  # a shell-style pattern for the commands that it applies to
    program: str
    problem: str = ""  # why its file cannot be used
    enabled: bool = True


@dataclass(frozen=True, slots=True)
class Services:
    """The model, the sandbox and the user's files, as one request may use them."""

    model: Model | None = None
    no_model: str = "no model is set up"  # why `model` is None, with the fix
    sandbox: Sandbox | None = None
    calls_in_session: int = 0
    spent_today: Money = 0
    out_of_time: Callable[[], bool] = lambda: False  # whether the request's deadline has passed
    instructions: str = ""  # the user's own prompt, if there is one
    filters: tuple[SavedFilter, ...] = ()
