"""The bundled sessions as they are written down: what each side says, and what each tool printed."""

import tomllib
from importlib.resources import files

import msgspec

from cgtui.wire.jsontext import Json
from cgtui.wire.threads import MAIN

_FOLDER = files("cgtui.demo") / "scripts"


class _Written(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Call(_Written, frozen=True):
    input: Json
    tool: str = "Bash"
    program: str = ""  # what the cheap model writes, if it is asked to filter the result
    # Its result is one of these.
    result: str = ""
    output: str = ""  # a file under outputs/
    agent: str = ""  # the last thing that this subagent says

    @property
    def printed(self) -> str:
        if not self.output:
            return self.result
        # As bytes, since a progress bar's carriage returns are part of it.
        return (_FOLDER / "outputs" / f"{self.output}.txt").read_bytes().decode().rstrip()


class ScriptStep(_Written, frozen=True):
    """One turn."""

    agent: str = MAIN
    wait: float = 9  # simulated seconds since the step before
    user: str = ""
    compacts: bool = False  # the reply replaces the history
    # What the client changes, from this turn on.
    change: Json = {}
    instruct: str = ""
    remove_tool: str = ""
    # The reply.
    thinking: str = ""
    text: str = ""
    calls: tuple[Call, ...] = ()


class Script(_Written, frozen=True):
    name: str
    model: str
    system: dict[str, str]  # of "main" and of a "subagent"
    tools: list[Json]
    turns: list[ScriptStep]

    @classmethod
    def load(cls, name: str) -> "Script":
        agent, steps = (
            tomllib.loads((_FOLDER / f"{stem}.toml").read_text("utf-8")) for stem in ("agent", name)
        )
        return msgspec.convert({"name": name, **agent, **steps}, cls)

    @property
    def programs(self) -> dict[str, str]:
        """By command."""
        return {
            call.input["command"]: call.program for step in self.turns for call in step.calls if call.program
        }

    @property
    def seconds(self) -> float:
        return sum(step.wait for step in self.turns)
