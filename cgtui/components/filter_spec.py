"""A command filter: which lines of one tool's output are known noise. Filters are TOML files."""

import tomllib
from collections.abc import Sequence
from functools import cache
from importlib import resources
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from cgtui.components.contract import Settings
from cgtui.components.lines import as_displayed
from cgtui.errors import UserError
from cgtui.wire.jsontext import utf8

_CAUSES = {"extra_forbidden": "unknown key", "tuple_type": "expected a list", "missing": "is required"}


@cache
def _any_of(patterns: tuple[str, ...], before: str = "") -> Any:
    # RE2 takes linear time whatever a user's pattern is.
    import re2

    options = re2.Options()
    options.log_errors = False
    either = "|".join(f"(?:{pattern})" for pattern in patterns)
    try:
        return re2.compile(utf8(f"{before}(?:{either})" if before else either), options)
    except re2.error as error:
        raise ValueError(f"not an RE2 pattern: {error.args[0].decode(errors='replace')}") from None


def as_matched(line: str) -> bytes:
    return utf8(as_displayed(line).rstrip())


def _valid(pattern: str) -> str:
    _any_of((pattern,))
    return pattern


Patterns = tuple[Annotated[str, AfterValidator(_valid)], ...]


class Example(Settings):
    command: str
    output: str
    """Each line starts with `- ` if the filter drops it, and with two spaces if it stays."""

    @property
    def marked(self) -> list[tuple[bool, str]]:
        return [(line.startswith("-"), line[2:]) for line in self.output.rstrip("\n").split("\n")]


class Filter(Settings):
    """Known noise of one tool."""

    name: str
    about: str = ""
    commands: Patterns = ()
    """Chooses the filter if a program of the command line, with its arguments, starts so."""
    shapes: Patterns = ()
    """Chooses the filter if a line of the output starts so, whatever the command."""
    drop: Patterns = Field(min_length=1)
    """Whole lines that are noise."""
    headings: Patterns = ()
    """Whole lines that are noise unless an unknown line follows, which they then explain."""
    keep_from: Patterns = ()
    """Nothing is dropped from a line that starts so..."""
    keep_until: Patterns = ()
    """...until one that starts so, or the end."""
    prefix: Patterns = ()
    """What the tool puts before the lines of programs it runs, whose filters then apply too."""
    examples: tuple[Example, ...] = ()

    @model_validator(mode="after")
    def _can_be_chosen(self) -> Self:
        if not self.commands and not self.shapes:
            raise ValueError("a filter needs `commands` or `shapes`")
        return self

    def fits(self, commands: bytes, output: bytes) -> bool:
        """Whether it is chosen. `commands` has a line for each program of the command line."""
        return _starts_a_line(self.commands, commands) or _starts_a_line(self.shapes, output)

    def unprefixed(self, line: bytes) -> bytes:
        found = self.prefix and _any_of(self.prefix).match(line)
        return line[found.end() :] if found else line

    def noise(self, lines: Sequence[bytes]) -> set[int]:
        """The positions of the lines that it knows to be noise."""
        drop = _any_of(self.drop)
        dropped = {at for at, line in enumerate(lines) if drop.fullmatch(line)}
        if self.headings:
            heading = _any_of(self.headings)
            headings = {at for at, line in enumerate(lines) if heading.fullmatch(line)}
            dropped |= headings & {at - 1 for at in dropped | headings}
        return dropped

    def guarded(self, lines: Sequence[bytes]) -> set[int]:
        """The positions of the lines that no filter may drop, whatever they look like."""
        found, keeping = set(), False
        for at, line in enumerate(lines):
            keeping = not _starts(self.keep_until, line) if keeping else _starts(self.keep_from, line)
            if keeping:
                found.add(at)
        return found


def _starts_a_line(patterns: tuple[str, ...], text: bytes) -> bool:
    return bool(patterns and _any_of(patterns, "(?m)^").search(text))


def _starts(patterns: tuple[str, ...], line: bytes) -> bool:
    return bool(patterns and _any_of(patterns).match(line))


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
        lines = [spec.unprefixed(as_matched(line)) for _, line in example.marked]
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
