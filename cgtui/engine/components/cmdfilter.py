"""The `cmdfilter` component, which drops the lines that a command filter knows to be noise."""

import tomllib
from collections.abc import Sequence
from functools import cache
from importlib import resources
from itertools import takewhile
from typing import Annotated, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from cgtui.agents.claude import tools
from cgtui.engine.components.anchors import SkipsFileReads, programs_of
from cgtui.engine.components.contract import Candidate, Declined, Gate, Offer, Settings, Verdict, floor
from cgtui.engine.components.extract import is_finished_progress
from cgtui.engine.components.lines import as_displayed, for_a_terminal, states_of
from cgtui.engine.components.matching import Matcher, compiled, matcher
from cgtui.engine.components.signals import LITTLE_TO_GAIN, trim
from cgtui.errors import UserError
from cgtui.model.session.record import UNMATCHED_GATE
from cgtui.model.shell import QUIET, SEARCHERS, Invocation, headline, invocations
from cgtui.model.wire.jsontext import utf8

_CAUSES = {"extra_forbidden": "unknown key", "tuple_type": "expected a list", "missing": "is required"}
_NOTHING = r"[^\s\S]"
NOT_A_COMMAND = Gate("not_a_command", "The result is not the output of a shell command.")
NO_FILTER_MATCH = Gate(UNMATCHED_GATE, "No filter knows the command or the shape of its output.")
LINES_ASKED_FOR = Gate(
    "lines_asked_for", "The agent asked for these lines, with an option or a tool such as grep."
)
MIXED_OUTPUT = Gate("mixed_output", "The command also runs a program that no filter knows.")
NO_KNOWN_NOISE = Gate("no_known_noise", "A filter matched the command, but none of the lines is noise.")

_PASSING_ON = ("cat", "head", "tail", "tee")


def as_matched(lines: Sequence[str]) -> list[bytes]:
    """The lines as patterns see them, without terminal escapes or trailing space."""
    shown = map(as_displayed, lines) if for_a_terminal("".join(lines)) else lines
    return utf8("\n".join(map(str.rstrip, shown))).split(b"\n")


def _valid(pattern: str) -> str:
    compiled(pattern)
    return pattern


Patterns = tuple[Annotated[str, AfterValidator(_valid)], ...]


class Example(Settings):
    """A command and its output, on which a filter is tested."""

    command: str
    output: str
    """Each line starts with `- ` if the filter drops it, and with two spaces if it stays."""

    @property
    def marked(self) -> list[tuple[bool, str]]:
        return [(line.startswith("-"), line[2:]) for line in self.output.rstrip("\n").split("\n")]


class Filter(Settings):
    """A command filter: the patterns for the lines of one tool's output that are noise."""

    name: str
    about: str = ""
    commands: Patterns = ()
    """Chooses the filter if a program in the command line, with its arguments, starts with a match."""
    shapes: Patterns = ()
    """Chooses the filter if a line of the output starts with a match."""
    unless: Patterns = ()
    """Switches the filter off if the command line holds a match, such as an option to show those lines."""
    drop: Patterns = Field(min_length=1)
    """A line that matches from start to end is noise."""
    headings: Patterns = ()
    """Like `drop`, but the line stays if an unknown line follows it."""
    drop_from: Patterns = ()
    """Nothing is dropped before the first line that starts with a match."""
    keep_from: Patterns = ()
    """A line that starts with a match opens a section in which nothing is dropped."""
    keep_until: Patterns = ()
    """A line that starts with a match ends that section."""
    prefix: Patterns = ()
    """Matches what the tool puts before the lines of programs it runs, so that their filters apply too."""
    examples: tuple[Example, ...] = ()

    @model_validator(mode="after")
    def _can_be_chosen(self) -> Self:
        if not self.commands and not self.shapes:
            raise ValueError("a filter needs `commands` or `shapes`")
        return self

    def knows(self, command: str) -> bool:
        """Whether the filter applies to this program with its arguments."""
        return bool(matcher(self.commands, "start")(utf8(command)))

    def is_overruled_by(self, command: str) -> bool:
        """Whether the command line matches `unless`, which turns the filter off."""
        return bool(matcher(self.unless, "anywhere")(utf8(command)))

    def unprefixed(self, lines: Sequence[bytes]) -> list[bytes]:
        prefix = compiled("|".join(f"(?:{pattern})" for pattern in self.prefix))
        return [line[found.end() :] if (found := prefix.match(line)) else line for line in lines]

    def noise(self, lines: Sequence[bytes]) -> set[int]:
        """The positions of the lines that this filter would drop."""
        found = map(matcher(self.drop + self.headings, "whole"), lines)
        known = {at: min(patterns) for at, patterns in enumerate(found) if patterns}
        return {at for at, pattern in known.items() if pattern < len(self.drop) or at + 1 in known}

    def guarded(self, lines: Sequence[bytes]) -> set[int]:
        """The positions of the lines that no filter may drop, whatever they look like."""
        opens, closes = matcher(self.keep_from, "start"), matcher(self.keep_until, "start")
        begins = matcher(self.drop_from, "start")
        found, keeping, begun = set(), False, not self.drop_from
        for at, line in enumerate(lines):
            keeping = not closes(line) if keeping else bool(opens(line))
            begun = begun or bool(begins(line))
            if keeping or not begun:
                found.add(at)
        return found


def fitting(filters: Sequence[Filter], commands: bytes, output: bytes) -> list[Filter]:
    """The filters that fit a command or its output. `commands` has one line for each program."""
    by_command = _starting_a_line(tuple(one.commands for one in filters))(commands)
    by_shape = _starting_a_line(tuple(one.shapes for one in filters))(output)
    return [filters[at] for at in sorted({*(by_command or ()), *(by_shape or ())})]


@cache
def _starting_a_line(groups: tuple[Patterns, ...]) -> Matcher:
    either = ("|".join(f"(?:{pattern})" for pattern in group) or _NOTHING for group in groups)
    return matcher(tuple(f"(?m)^(?:{pattern})" for pattern in either), "anywhere")


def parse_filter(text: str, name: str, source: str) -> Filter:
    """A user's filter, tried on its own examples. Raises `UserError`, naming `source` and the cause."""
    try:
        spec = _parsed(text, name)
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{source}: not valid TOML: {error}") from None
    except ValidationError as error:
        fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        cause = _CAUSES.get(fault["type"], fault["msg"].removeprefix("Value error, "))
        raise UserError(
            ": ".join([source, *(key for key in fault["loc"] if isinstance(key, str)), cause])
        ) from None
    for number, example in enumerate(spec.examples, 1):
        lines = spec.unprefixed(as_matched([line for _, line in example.marked]))
        noise = spec.noise(lines) - spec.guarded(lines)
        for at, (dropped, line) in enumerate(example.marked):
            if dropped != (at in noise):
                raise UserError(
                    f"{source}: example {number}: the filter {'keeps' if dropped else 'drops'} {line!r}"
                )
    return spec


@cache
def bundled_filters() -> tuple[Filter, ...]:
    files = sorted((resources.files(__package__) / "filters").iterdir(), key=lambda file: file.name)
    return tuple(_parsed(file.read_text("utf-8"), file.name.removesuffix(".toml")) for file in files)


def _parsed(text: str, name: str) -> Filter:
    return Filter.model_validate({"name": name, **tomllib.loads(text)})


class CmdFilter(SkipsFileReads):
    """Drops known noise, such as passing tests and download progress, from a command's output.

    Filters are chosen by the command or by the shape of the output. A line that no filter knows stays, and
    nothing is dropped if the command asks for those lines, as `go test -run` does.
    """

    name = "cmdfilter"
    gates = (NOT_A_COMMAND, NO_FILTER_MATCH, LINES_ASKED_FOR, MIXED_OUTPUT, NO_KNOWN_NOISE, LITTLE_TO_GAIN)
    lossy = True
    needs_lines = True

    min_tokens: int = floor(150)
    filters: tuple[Filter, ...] = ()
    """Your own filters, read from the `filters` folder. One with a bundled filter's name replaces it."""
    disable: tuple[str, ...] = ()
    """Names of filters not to use."""

    def judge(self, candidate: Candidate, offer: Offer) -> Verdict:
        call = candidate.call
        if not call.command and call.name not in tools.SHELL_OUTPUT:
            return NOT_A_COMMAND()
        if declined := self.decline_file(candidate):
            return declined
        offered = candidate.lines or ()
        chosen, noise = self.noise_in(call.command, [line.text for line in offered])
        names = ", ".join(one.name for one in chosen)
        if not chosen:
            return NO_FILTER_MATCH(headline(call.command))
        if not noise:
            return NO_KNOWN_NOISE(names)
        if declined := self._decline_if_wanted(candidate, chosen):
            return declined
        kept = [line for at, line in enumerate(offered) if at not in noise]
        return trim(kept, offered, f"filter {names}: {len(noise):,} lines of noise")

    def _decline_if_wanted(self, candidate: Candidate, chosen: Sequence[Filter]) -> Declined | None:
        """A decline if the command suggests that lines which look like noise are wanted, else None."""
        command = candidate.call.command
        runs = invocations(command)
        if any(map(_picks_lines, programs_of(command))) or any(
            one.is_overruled_by(command) for one in chosen
        ):
            return LINES_ASKED_FOR()
        printing = [run for run in runs if not (run.piped or run.redirected or run.name in QUIET)]
        unknown = [run for run in printing if not any(one.knows(str(run)) for one in chosen)]
        if unknown and len(printing) > 1:
            return MIXED_OUTPUT(unknown[0].name)
        return None if printing and not unknown else self.decline_possible_file(candidate)

    def noise_in(self, command: str, output: Sequence[str]) -> tuple[list[Filter], set[int]]:
        """The filters that apply, and the positions of the lines that they would drop."""
        lines = as_matched(output)
        chosen = self._chosen(lines, invocations(command))
        for outer in [one for one in chosen if one.prefix]:
            lines = outer.unprefixed(lines)
            chosen += [one for one in self._chosen(lines, ()) if one not in chosen]
        noise = {at for one in chosen for at in one.noise(lines) if _is_all_shown(output[at])}
        return chosen, noise.difference(
            *(one.guarded(lines) for one in chosen if one.keep_from or one.drop_from)
        )

    def _chosen(self, lines: list[bytes], runs: Sequence[Invocation]) -> list[Filter]:
        by_name = {one.name: one for one in (*bundled_filters(), *self.filters)}
        output, commands = b"\n".join(lines), utf8("\n".join(str(run).partition("\n")[0] for run in runs))
        return fitting([one for one in by_name.values() if one.name not in self.disable], commands, output)


def _is_all_shown(line: str) -> bool:
    """Whether the last state of a redrawn line, which is all that patterns see, has lost nothing."""
    return (
        "\r" not in line
        or len(states_of(line)) == bool(as_displayed(line).strip())
        or is_finished_progress(line)
    )


def _picks_lines(run: Invocation) -> bool:
    """Whether a program selects or reorders its input lines, as grep and sort do."""
    if run.name not in SEARCHERS:
        return run.piped and run.name not in _PASSING_ON
    options = takewhile(lambda arg: arg.startswith("-"), run.args)
    inverts = any(arg == "--invert-match" or ("v" in arg and arg[1] != "-") for arg in options)
    return not (run.piped and inverts)
