"""The `searchfold` component, which writes a repeated path once."""

import re
from collections.abc import Iterator
from itertools import groupby, takewhile
from typing import NamedTuple

from cgtui.agents.agent import CallKind
from cgtui.agents.registry import classify
from cgtui.engine.components.anchors import SkipsFileReads, is_search, mixes_in_a_file
from cgtui.engine.components.contract import Candidate, Gate, Offer, Recode, Verdict, floor
from cgtui.model.shell import invocations
from cgtui.model.text import counted

NOT_A_SEARCH = Gate("not_a_search", "The result is not from a search or a listing.")
NO_REPEATED_PATH = Gate("no_repeated_path", "No path or directory starts enough lines in a row.")
AMBIGUOUS = Gate("ambiguous_fold", "One of the lines could be mistaken for a heading.")

_PATH = r"(?=[^\s:]*[/.])[^\s:\[\]]{1,300}"
_HIT = re.compile(rf"({_PATH}):")
_NUMBERED_HIT = re.compile(rf"({_PATH}):\d+:")
_LISTED = re.compile(r"[^\s:\[\]]{0,300}/[^:\[\]]{0,300}")
_HEADING = re.compile(r"\[(?=[^\s]*[/.])([^\s:\[\]][^:\[\]]*)\]")
_NUMBER = re.compile(r"\d+([:-])")
_SEPARATOR = "--"  # grep's, between groups of context lines
_LEAST_GAIN = 12  # characters that a heading must save


class _Hit(NamedTuple):
    path: str  # empty for a line that has none
    line: str


class _Group(NamedTuple):
    heading: str  # a file, a directory with its slash, or empty
    lines: list[str]


class SearchFold(SkipsFileReads):
    """Writes a repeated path or directory once, as a heading, in the output of grep, rg, find and ls.

    A heading holds until the next heading or empty line. Every line keeps its number and its text.
    """

    name = "searchfold"
    gates = (NOT_A_SEARCH, NO_REPEATED_PATH, AMBIGUOUS)

    min_tokens: int = floor(50)

    def judge(self, candidate: Candidate, offer: Offer) -> Verdict:
        call, runs = candidate.call, invocations(candidate.call.command)
        if not is_search(call):
            # Output of an unknown command, as `reduce` may be given, is judged by its shape.
            declined = self.decline_possible_file(candidate)
            if declined or classify(call) is not CallKind.SHELL or runs:
                return declined or NOT_A_SEARCH()
        # If the output also holds a file's contents, fold only the lines that are surely search hits.
        strict = self.skip_file_reads and mixes_in_a_file(call)
        groups = list(_groups(_entries(candidate.text.split("\n"), strict)))
        headings = sum(bool(group.heading) for group in groups)
        if not headings:
            return NO_REPEATED_PATH()
        text = _written(groups)
        if not self.restores(text, candidate.text):
            return AMBIGUOUS()
        return Recode(text, counted(headings, "heading"))

    def restores(self, form: str, source: str) -> bool:
        return "\n".join(_unfolded(form)) == source


def _entries(lines: list[str], strict: bool) -> list[_Hit]:
    hits = [(_NUMBERED_HIT if strict else _HIT).match(line) for line in lines]
    paths = [hit[1] if hit else "" for hit in hits]
    # A context line is `path-12-text`, and only the hit beside it tells where its path ends.
    for order in (range(len(lines)), reversed(range(len(lines)))):
        beside = ""
        for at in order:
            if beside and lines[at].startswith(beside + "-") and not _NUMBERED_HIT.match(lines[at]):
                paths[at] = beside
            beside = paths[at]
    for at, line in enumerate(lines):
        if line == _SEPARATOR and 0 < at < len(lines) - 1 and paths[at - 1] == paths[at + 1]:
            paths[at] = paths[at - 1]
        elif not strict and not paths[at] and _LISTED.fullmatch(line):
            paths[at] = line
    return list(map(_Hit, paths, lines))


def _groups(entries: list[_Hit]) -> Iterator[_Group]:
    for has_path, run in groupby(entries, key=lambda entry: bool(entry.path)):
        part = list(run)
        yield from _shortest(part) if has_path else [_Group("", [entry.line for entry in part])]


def _shortest(run: list[_Hit]) -> list[_Group]:
    """The shortest way to group a run: with no heading, with one, or by subdirectory and file."""
    plain = [_Group("", [entry.line for entry in run])]
    shared, last = min(entry.path for entry in run), max(entry.path for entry in run)
    if shared == last:
        if len(run) == 1 or any(entry.line == shared for entry in run) or shared.endswith("/"):
            return plain
        return min(plain, [_Group(shared, [_under_file(entry) for entry in run])], key=_length)
    # The common prefix of the first and last paths in sorted order is common to all.
    folders = zip(shared.split("/")[:-1], last.split("/")[:-1], strict=False)
    directory = "".join(f"{name}/" for name, _ in takewhile(lambda pair: pair[0] == pair[1], folders))

    def child(entry: _Hit) -> tuple[str, ...]:
        return entry.path[len(directory) :].partition("/")[:2]

    apart = [group for _, part in groupby(run, key=child) for group in _shortest(list(part))]
    if not directory or any(entry.line == directory for entry in run):
        return apart
    return min(apart, [_Group(directory, [entry.line.removeprefix(directory) for entry in run])], key=_length)


def _under_file(entry: _Hit) -> str:
    rest = entry.line.removeprefix(entry.path)
    number = _NUMBER.match(rest, 1)
    return rest[1:] if number and number[1] == rest[0] else rest


def _length(groups: list[_Group]) -> int:
    headings = sum(len(group.heading) + _LEAST_GAIN for group in groups if group.heading)
    return headings + sum(len(line) for group in groups for line in group.lines)


def _written(groups: list[_Group]) -> str:
    lines, under_heading = [], False
    for heading, members in groups:
        if heading or under_heading:
            lines.append(f"[{heading}]" if heading else "")
        lines += members
        under_heading = bool(heading)
    return "\n".join(lines)


def _unfolded(form: str) -> Iterator[str]:
    heading = ""
    for line in form.split("\n"):
        if found := _HEADING.fullmatch(line):
            heading = found[1]
        elif heading and not line:
            heading = ""
        elif not heading or line == _SEPARATOR:
            yield line
        elif not heading.endswith("/") and (number := _NUMBER.match(line)):
            yield heading + number[1] + line
        else:
            yield heading + line
