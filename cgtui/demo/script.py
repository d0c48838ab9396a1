"""The bundled sessions as they are written down: what each side says, and what each tool printed."""

import tomllib
from importlib.resources import files

import msgspec

from cgtui.model.wire.jsontext import Json
from cgtui.model.wire.threads import MAIN

_FOLDER = files("cgtui.demo") / "scripts"
_PAYMENTS = 715  # in a statement

DEMO = ("statements", "rounding-bug")


class _Written(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Call(_Written, frozen=True):
    """A scripted tool call, with its result."""

    input: Json
    tool: str = "Bash"
    program: str = ""  # what the cheap model writes, if it is asked to filter the result
    # Its result is one of these.
    result: str = ""
    output: str = ""  # a file under outputs/
    statement: int = 0  # the month of a made-up bank statement
    agent: str = ""  # the last thing that this subagent says

    @property
    def printed(self) -> str:
        if not self.output:
            return _statement(self.statement) if self.statement else self.result
        # As bytes, since a progress bar's carriage returns are part of it.
        return (_FOLDER / "outputs" / f"{self.output}.txt").read_bytes().decode().rstrip()


def _statement(month: int) -> str:
    """A large file as the agent reads it. Twelve of them would be too much to ship."""
    rows = ["date,invoice,payer,amount,currency,status"]
    for at in range(_PAYMENTS):
        day, payer, amount = 1 + at * 28 // _PAYMENTS, at * 37 % 50, 100 + at * 7919 % 4000
        status = "returned" if at % 143 == 7 * month else "settled"
        rows.append(
            f"2026-{month:02}-{day:02},INV-{month:02}{at:03},Customer {payer},{amount}.00,EUR,{status}"
        )
    return "\n".join(f"{number}\t{row}" for number, row in enumerate(rows, 1))


class ScriptStep(_Written, frozen=True):
    """One turn."""

    agent: str = MAIN
    wait: float = 9  # simulated seconds since the step before
    user: str = ""
    compacts: bool = False  # the reply replaces the history
    summary: str = ""  # the client offers to compact before this turn, and this is what it would keep
    # What the client changes, from this turn on.
    change: Json = {}
    instruct: str = ""
    remove_tool: str = ""
    # The reply.
    thinking: str = ""
    text: str = ""
    calls: tuple[Call, ...] = ()


class Script(_Written, frozen=True):
    """One staged session."""

    name: str
    model: str
    system: dict[str, str]  # of "main" and of a "subagent"
    tools: list[Json]
    turns: list[ScriptStep]

    @classmethod
    def load(cls, *names: str) -> "Script":
        """These scripts, one after the other, as one session."""
        agent, *parts = (
            tomllib.loads((_FOLDER / f"{stem}.toml").read_text("utf-8")) for stem in ("agent", *names)
        )
        turns = [turn for part in parts for turn in part["turns"]]
        return msgspec.convert({"name": " ".join(names), **agent, "turns": turns}, cls)

    @property
    def programs(self) -> dict[str, str]:
        """By command."""
        return {
            call.input["command"]: call.program for step in self.turns for call in step.calls if call.program
        }

    @property
    def seconds(self) -> float:
        return sum(step.wait for step in self.turns)
