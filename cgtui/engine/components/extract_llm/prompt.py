"""Builds the prompt that asks a model for a program, then runs and assesses the reply."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import islice
from textwrap import dedent
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from cgtui.engine.components.contract import Candidate
from cgtui.engine.components.extract_llm.acceptance import assess
from cgtui.engine.components.extract_llm.gates import CALL_FAILED, NO_PROGRAM, TRUNCATED
from cgtui.model.services import Aggressiveness, Model, ModelCall, ProgramInput, Prompt, Sandbox
from cgtui.model.wire.jsontext import digest
from cgtui.model.wire.message import Message, ToolCall, split_reminders
from cgtui.model.wire.request import Request

_IDENTIFIER = re.compile(
    r"`([\w./:-]{4,80})`"
    r"|\b([\w/-]{2,80}\.[a-z]{1,4}|[A-Za-z]\w{0,40}_\w{1,80}|[A-Za-z][a-z]+[A-Z]\w{1,80}|[A-Z]{2,10}-\d+)\b"
)
_MOST_IDENTIFIERS = 12
_LOOK_BACK = 200  # messages searched for the latest user and assistant text
_RECENT_CHARACTERS = 2000  # of each message


def input_of(candidate: Candidate, request: Request) -> ProgramInput:
    """A candidate as a program reads it: with no gap markers, and in no other component's encoding."""
    if candidate.lines is None:
        return input_in(request, candidate.call, candidate.original, recoded_tokens=candidate.tokens)
    return input_in(request, candidate.call, "\n".join(line.text for line in candidate.lines))


def input_in(request: Request, call: ToolCall, text: str, recoded_tokens: int = 0) -> ProgramInput:
    words = _last_words(request)
    named = dict.fromkeys(quoted or bare for quoted, bare in _IDENTIFIER.findall(words))
    identifiers = tuple(islice((name for name in named if name in text), _MOST_IDENTIFIERS))
    return ProgramInput(text, subject_of(call), identifiers, request.family, recoded_tokens)


def subject_of(call: ToolCall) -> str:
    return call.command or f"{call.name} {call.subject}".rstrip()


def conversation(request: Request, messages: int | None) -> str:
    """The last `messages` as text, clipped and without tool results. None gives the whole conversation."""
    said = []
    for prefix in islice(request.history.prefixes(), messages):
        text = "\n".join(_parts(prefix.message, with_results=messages is None))
        if text and prefix.message.role != "system":
            said.append(f"{prefix.message.role}: {text[: None if messages is None else _RECENT_CHARACTERS]}")
    return "\n\n".join(reversed(said))


def _parts(message: Message, with_results: bool) -> Iterator[str]:
    if prose := prose_of(message):
        yield prose
    for block in message.blocks:
        if block.call:
            yield f"[{block.call.name}] {block.call.subject}"
        elif block.result and with_results:
            yield block.result.text


def prose_of(message: Message) -> str:
    """A message's text blocks, without its reminders."""
    texts = (split_reminders(block.text)[0] for block in message.blocks if block.type == "text")
    return "\n".join(filter(None, texts))


def _last_words(request: Request) -> str:
    last: dict[str, str] = {}
    for prefix in islice(request.history.prefixes(), _LOOK_BACK):
        if not last.get(role := prefix.message.role):
            last[role] = prose_of(prefix.message)[:_RECENT_CHARACTERS]
    return f"{last.get('user', '')}\n{last.get('assistant', '')}"


class RemovalTarget(NamedTuple):
    """The share of a result that a prompt asks to remove, and the sentence that asks for it."""

    share: float
    advice: str


REMOVAL: dict[Aggressiveness, RemovalTarget] = {
    "low": RemovalTarget(0.3, "Drop only what is plainly noise."),
    "medium": RemovalTarget(0.5, "Drop noise and routine lines that the agent is unlikely to need."),
    "high": RemovalTarget(0.7, "Keep only what the agent needs for its next step."),
}
_SHOWN_CHARACTERS = 9000  # the program reads all of the input; the model needs only its shape
# After a long result, a small model has forgotten its instructions and writes a script that opens files.
_CLOSING = (
    "Write the program, in a few lines and with no functions or imports. "
    "It reads the variable INPUT and sets the variable OUTPUT."
)
_FOR_A_FAMILY = (
    "Write one program for all of these. It will run on every later output of this command, one at a time, "
    "so drop only the kinds of line that you know to be noise, and keep any that you have not seen."
)
_ROOM = "raise model.max_reply_tokens, or set model.thinking to none"
_FENCED = re.compile(r"^[ \t]*```[^\n`]*\n(.*?)(?:^[ \t]*```|\Z)", re.DOTALL | re.MULTILINE)
_SETS_OUTPUT = re.compile(r"^[ \t]*OUTPUT[ \t]*(?::[^=\n]+)?=", re.MULTILINE)


@cache
def built_in_instructions() -> str:
    return files(__package__).joinpath("prompt.md").read_text(encoding="utf-8")


class ProgramTask(msgspec.Struct, frozen=True, kw_only=True):
    """Everything that one call asks of a model."""

    program_input: ProgramInput
    context: str = ""
    instructions: str = ""  # in place of the built-in ones
    aggressiveness: Aggressiveness = "medium"
    candidate: str = ""
    cache_context: bool = False
    samples: tuple[ProgramInput, ...] = ()  # more outputs of the command, for a filter that will be saved
    rejected: tuple[str, str] | None = None  # an earlier program, and why it was rejected

    @classmethod
    def of(cls, call: ModelCall) -> "ProgramTask":
        """The task of an earlier call, to be asked again with the current prompt."""
        context = "\n".join(call.prompt.context.split("\n")[1:-1])  # without its tags
        return cls(
            program_input=call.program_input,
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
        return Prompt(instructions, context, self._request(), self.cache_context, self.candidate)

    def _request(self) -> str:
        text, (share, advice) = self.program_input.text, REMOVAL[self.aggressiveness]
        shown, parts = (self.program_input, *self.samples), []
        for each in shown:
            excerpt = _excerpt(each.text, _SHOWN_CHARACTERS // min(len(shown), 2))
            parts += [_quoted("command", each.subject[:500]), _quoted("tool_result", excerpt)]
        scope = _FOR_A_FAMILY if self.samples else f"INPUT has {text.count(chr(10)) + 1} lines."
        parts.append(f"{scope} {advice} Aim to remove about {share:.0%} of it.")
        if self.program_input.identifiers and not self.samples:
            parts.append(f"Identifiers to keep: {', '.join(self.program_input.identifiers)}")
        if self.rejected:
            parts.append(
                "Your last program was thrown away. Fix it.\n```python\n{}\n```\n{}".format(*self.rejected)
            )
        return "\n\n".join([*parts, _CLOSING])


def program_in(reply: str) -> str:
    """The last code block that sets OUTPUT, or else the first; or the reply, if it is bare code."""
    reply = reply.replace("\r\n", "\n").rpartition("</think>")[2]  # local models reason inline
    blocks = [dedent(block).strip("\n") for block in _FENCED.findall(reply)]
    setting = [block for block in blocks or [reply.strip()] if _SETS_OUTPUT.search(block)]
    return setting[-1] if setting else next(iter(blocks), "")


def _quoted(tag: str, data: str) -> str:
    """The data inside a tag, with any closing tag in the data defused."""
    return f"<{tag}>\n{data.replace(f'</{tag}', f'< /{tag}')}\n</{tag}>"


def _excerpt(text: str, room: int) -> str:
    if len(text) <= room:
        return text
    third = room // 3
    middle = (len(text) - third) // 2
    return "\n(more of INPUT, not shown)\n".join((text[:third], text[middle : middle + third], text[-third:]))


async def ask(task: ProgramTask, model: Model, sandbox: Sandbox) -> ModelCall:
    """Ask for a program, run it and assess its output. The call is charged whatever comes of it."""
    prompt = task.prompt()
    completion = await model.complete(prompt)
    call = ModelCall(
        component="extract_llm",
        candidate=task.candidate,
        model=model.name,
        prompt=prompt,
        completion=completion,
        cost=model.price(completion.usage) if completion.usage else 0,
        program=program_in(completion.text),
        program_input=task.program_input,
        prompt_version=task.version,
        aggressiveness=task.aggressiveness,
        retry=task.rejected is not None,
    )
    if completion.failure:
        return replace(call, reason=CALL_FAILED.name, detail=f"model call failed: {completion.failure}")
    # A model that rambles on after a closed code block has still written a program.
    if completion.truncated and completion.text.count("```") < 2:
        detail = f"reply truncated after {len(completion.text):,} characters: {_ROOM}"
        return replace(call, reason=TRUNCATED.name, detail=detail)
    if not call.program:
        opening = " ".join(completion.text.split())[:80] or "it was empty"
        return replace(call, reason=NO_PROGRAM.name, detail=f"no program in reply: {opening}")
    run = await sandbox.run(call.program, task.program_input.text)
    found = assess(run, task.program_input)
    return replace(call, run=run, reason=found.reason, detail=found.detail, saved_tokens=found.saved_tokens)
