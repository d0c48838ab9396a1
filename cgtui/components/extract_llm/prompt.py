"""What the model is asked, and how the program is found in its reply."""

import re
from functools import cache
from importlib.resources import files
from textwrap import dedent
from typing import NamedTuple

import msgspec

from cgtui.components.services import Aggressiveness, ModelCall, Prompt, Specimen
from cgtui.wire.jsontext import digest


class Removal(NamedTuple):
    share: float
    advice: str


REMOVAL: dict[Aggressiveness, Removal] = {
    "low": Removal(0.3, "Drop only what is plainly noise."),
    "medium": Removal(0.5, "Drop noise and routine lines that the agent is unlikely to need."),
    "high": Removal(0.7, "Keep only what the agent needs for its next step."),
}
_SHOWN_CHARACTERS = 9000  # the program reads all of the input; the model needs only its shape
# After a long result, a small model has forgotten its instructions and writes a script that opens files.
_CLOSING = (
    "Write the program, in a few lines and with no functions or imports. "
    "It reads the variable INPUT and sets the variable OUTPUT."
)
_FENCED = re.compile(r"^[ \t]*```[^\n`]*\n(.*?)(?:^[ \t]*```|\Z)", re.DOTALL | re.MULTILINE)
_SETS_OUTPUT = re.compile(r"^[ \t]*OUTPUT[ \t]*(?::[^=\n]+)?=", re.MULTILINE)


@cache
def built_in_instructions() -> str:
    return files(__package__).joinpath("prompt.md").read_text(encoding="utf-8")


class Brief(msgspec.Struct, frozen=True, kw_only=True):
    """Everything that one call asks of a model."""

    specimen: Specimen
    context: str = ""
    instructions: str = ""  # in place of the built-in ones
    aggressiveness: Aggressiveness = "medium"
    candidate: str = ""
    cache_context: bool = False
    rejected: tuple[str, str] | None = None  # an earlier program, and why it was rejected

    @classmethod
    def of(cls, call: ModelCall) -> "Brief":
        """The same result and conversation as that call's, to be asked about with today's prompt."""
        context = "\n".join(call.prompt.context.split("\n")[1:-1])  # without its tags
        return cls(
            specimen=call.specimen,
            context=context,
            aggressiveness=call.aggressiveness,
            candidate=call.candidate,
        )

    @property
    def version(self) -> str:
        text = self.instructions or built_in_instructions()
        return f"{'built-in' if text == built_in_instructions() else 'custom'}@{digest(text)[:8]}"

    def prompt(self) -> Prompt:
        instructions = self.instructions or built_in_instructions()
        context = _quoted("conversation", self.context) if self.context else ""
        return Prompt(instructions, context, self._task(), self.cache_context, self.candidate)

    def _task(self) -> str:
        text, (share, advice) = self.specimen.text, REMOVAL[self.aggressiveness]
        parts = [
            _quoted("command", self.specimen.subject[:500]),
            _quoted("tool_result", _excerpt(text)),
            f"INPUT has {text.count(chr(10)) + 1} lines. {advice} Aim to remove about {share:.0%} of it.",
        ]
        if self.specimen.identifiers:
            parts.append(f"Identifiers to keep: {', '.join(self.specimen.identifiers)}")
        if self.rejected:
            parts.append(
                "Your last program was thrown away. Mend it.\n```python\n{}\n```\n{}".format(*self.rejected)
            )
        return "\n\n".join([*parts, _CLOSING])


def program_in(reply: str) -> str:
    """The last code block that sets OUTPUT, or else the first; or the reply, if it is bare code."""
    reply = reply.replace("\r\n", "\n").rpartition("</think>")[2]  # local models reason inline
    blocks = [dedent(block).strip("\n") for block in _FENCED.findall(reply)]
    setting = [block for block in blocks or [reply.strip()] if _SETS_OUTPUT.search(block)]
    return setting[-1] if setting else next(iter(blocks), "")


def _quoted(tag: str, data: str) -> str:
    """Data in tags that it cannot close."""
    return f"<{tag}>\n{data.replace(f'</{tag}', f'< /{tag}')}\n</{tag}>"


def _excerpt(text: str) -> str:
    if len(text) <= _SHOWN_CHARACTERS:
        return text
    third = _SHOWN_CHARACTERS // 3
    middle = (len(text) - third) // 2
    return "\n(more of INPUT, not shown)\n".join((text[:third], text[middle : middle + third], text[-third:]))
