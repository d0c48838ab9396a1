"""The `reread` component, which sends only what is new in a file that is read again."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pydantic import Field

from cgtui.agents.claude import tools
from cgtui.engine.components.contract import Candidate, Component, Gate, Offer, Replace, Verdict, floor
from cgtui.engine.components.lines import gap_marker
from cgtui.model.shell import invocations
from cgtui.model.wire.message import ToolCall

NOT_A_READ = Gate("not_a_file_read", "The result is not consecutive lines of one file.")
NO_EARLIER_READ = Gate("no_earlier_read", "This request holds no whole earlier read of the file.")
LITTLE_IN_COMMON = Gate("little_in_common", "The reads share no run of `min_run` lines.")

_GUTTER = re.compile(r" *(\d+)(?:[\t→]|$)")
_SED_RANGE = re.compile(r"(\d+),(?:\d+|\$)p")
_READS_COMPARED = 8  # the newest


class _Excerpt(NamedTuple):
    """Consecutive lines of one file."""

    first: int  # the file's line number
    lines: list[str]  # without the gutter


class _SharedLines(NamedTuple):
    """A run of lines that two excerpts share, by their positions in each."""

    start: int
    earlier_start: int
    length: int


class Reread(Component):
    """Sends only the lines that differ when a file is read again.

    It knows `Read`, `cat FILE` and `sed -n A,Bp FILE`.
    """

    name = "reread"
    gates = (NOT_A_READ, NO_EARLIER_READ, LITTLE_IN_COMMON)
    lossy = True
    points = True

    min_tokens: int = floor(300)
    min_run: int = Field(8, ge=2)
    """The shortest run of unchanged lines to omit."""
    context_lines: int = Field(2, ge=0)
    """Unchanged lines to show on each side of what differs."""

    def judge(self, candidate: Candidate, offer: Offer) -> Verdict:
        path = _source(candidate.call)[0]
        if not path or candidate.result.is_error:
            return NOT_A_READ()
        reads = [
            seen
            for seen in offer.before(candidate)
            if _same_file(path, seen.call) and not seen.result.is_error and offer.is_whole(seen)
        ]
        if not reads:
            return NO_EARLIER_READ()
        if (now := _excerpt(candidate.call, candidate.original)) is None:
            return NOT_A_READ()
        verdict: Verdict = LITTLE_IN_COMMON()
        best = 0
        for seen in reversed(reads[-_READS_COMPARED:]):
            if then := _excerpt(seen.call, seen.result.text):
                runs = list(self._shared(now.lines, then.lines))
                if (omitted := sum(run.length for run in runs)) > best:
                    text = _form(candidate.original, runs, now, then)
                    best, verdict = omitted, Replace(text, f"{omitted:,} unchanged lines", seen.result.key)
        return verdict

    def _shared(self, now: list[str], then: list[str]) -> Iterator[_SharedLines]:
        size = self.min_run
        windows = {tuple(then[at : at + size]): at for at in reversed(range(len(then) - size + 1))}
        start = 0
        while start < len(now):
            earlier = windows.get(tuple(now[start : start + size]))
            if earlier is None:
                start += 1
                continue
            length, most = size, min(len(now) - start, len(then) - earlier)
            while length < most and now[start + length] == then[earlier + length]:
                length += 1
            before = self.context_lines if start else 0
            after = self.context_lines if start + length < len(now) else 0
            if length - before - after >= size:
                yield _SharedLines(start + before, earlier + before, length - before - after)
            start += length


def _source(call: ToolCall) -> tuple[str, int]:
    """The one file that a call prints, and the line it starts at; an empty path if there is none."""
    if call.name == tools.READ:
        return call.subject, 1
    match [run for run in invocations(call.command) if run.name != "cd"]:
        case [("cat", (path,), False, False)]:
            return path, 1
        case [("sed", ("-n", script, path), False, False)] if lines := _SED_RANGE.fullmatch(script):
            return path, int(lines[1])
    return "", 0


def _same_file(path: str, call: ToolCall) -> bool:
    if path.rpartition("/")[2] not in call.subject:
        return False
    shorter, longer = sorted((path.removeprefix("./"), _source(call)[0].removeprefix("./")), key=len)
    return bool(shorter) and (longer == shorter or longer.endswith("/" + shorter))


def _excerpt(call: ToolCall, text: str) -> _Excerpt | None:
    lines = text.split("\n")
    if call.name != tools.READ:
        return _Excerpt(_source(call)[1], lines)
    gutters = [gutter for gutter in map(_GUTTER.match, lines) if gutter]
    first = int(gutters[0][1]) if gutters else 0
    if [int(gutter[1]) for gutter in gutters] != list(range(first, first + len(lines))):
        return None
    return _Excerpt(first, [gutter.string[gutter.end() :] for gutter in gutters])


def _form(original: str, runs: list[_SharedLines], now: _Excerpt, then: _Excerpt) -> str:
    lines, shown, position = original.split("\n"), [], 0
    for start, earlier_start, length in runs:
        gap = gap_marker(now.first + start, now.first + start + length - 1).removesuffix("]")
        was = then.first + earlier_start
        shown += lines[position:start]
        shown.append(f"{gap}, the same as lines {was}-{was + length - 1} in an earlier read of this file]")
        position = start + length
    return "\n".join(shown + lines[position:])
