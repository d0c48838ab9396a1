"""Regular expressions that behave as Python's do, run by RE2 in linear time where possible.

Where RE2 lacks a construct or would answer differently, Python's engine runs, bounded only by the time
limit.
"""

import re
from functools import lru_cache
from itertools import islice
from typing import Any

import re2

FLAGS = {
    name: int(re.RegexFlag[name])
    for name in ("A", "ASCII", "I", "IGNORECASE", "M", "MULTILINE", "S", "DOTALL", "X", "VERBOSE")
}
_INLINE_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s"}
_READ_OTHERWISE = re.compile(r"\{,|\[:|\\B|\(\?[a-z]*-")
# RE2 knows only ASCII words, digits and spaces, and its `$` never matches before a final newline.
_CLASSES = re.compile(r"\\[wWdDsSb]|\(\?[a-z]*i")
_CLASSED_OTHERWISE = re.compile(r"[\x0b\x1c-\x1f]|(?![\x00-\x7f])[\w\s]")
_ESCAPE = re.compile(r"\\(?:[0-7]{3}|0[0-7]?|(?P<number>[1-9]\d?)|g<(?P<name>\w+)>|.)", re.DOTALL)

Match = re.Match[str]
Found = tuple[list[str | None], list[tuple[int, int]], dict[str, int]]


@lru_cache(256)
def _engines(pattern: str, flags: int) -> tuple[re.Pattern[str], Any]:
    python = re.compile(pattern, flags)
    if python.flags & (re.VERBOSE | re.ASCII) or _READ_OTHERWISE.search(pattern):
        return python, None
    options = re2.Options()
    options.log_errors = False
    inline = "".join(f"(?{letter})" for flag, letter in _INLINE_FLAGS.items() if flags & flag)
    try:
        return python, re2.compile(inline + pattern, options)
    except re2.error:
        return python, None


def _engine(pattern: str, flags: int, text: str) -> re.Pattern[str]:
    python, linear = _engines(pattern, flags)
    uses_classes = flags & re.IGNORECASE or _CLASSES.search(pattern)
    differs = (uses_classes and _CLASSED_OTHERWISE.search(text)) or (
        "$" in pattern and text.endswith("\n") and not python.flags & re.MULTILINE
    )
    return python if differs or linear is None else linear


def _matches(pattern: str, flags: int, text: str, most: int = 0) -> list[Match]:
    matches = list(islice(_engine(pattern, flags, text).finditer(text), most or None))
    if any(match.start() == match.end() for match in matches):  # the engines treat empty matches differently
        return list(islice(re.finditer(pattern, text, flags), most or None))
    return matches


def _found(match: Match) -> Found:
    groups = range(match.re.groups + 1)
    names = sorted(match.re.groupindex.items(), key=lambda named: named[1])
    return [match[group] for group in groups], [match.span(group) for group in groups], dict(names)


def find(pattern: str, flags: int, text: str, how: str) -> Found | None:
    match = getattr(_engine(pattern, flags, text), how)(text)
    return _found(match) if match else None


def finditer(pattern: str, flags: int, text: str) -> list[Found]:
    return [_found(match) for match in _matches(pattern, flags, text)]


def findall(pattern: str, flags: int, text: str) -> list[str | tuple[str, ...]]:
    hits = [match.groups("") or (match[0],) for match in _matches(pattern, flags, text)]
    return [hit if len(hit) > 1 else hit[0] for hit in hits]


def split(pattern: str, flags: int, text: str, most: int) -> list[str | None]:
    pieces, done = [], 0
    for match in _matches(pattern, flags, text, most):
        pieces += [text[done : match.start()], *match.groups()]
        done = match.end()
    return [*pieces, text[done:]]


def sub(pattern: str, flags: int, text: str, new: str | list[str], most: int) -> str:
    """Replace matches with `new`, a template or a text for each. RE2's `sub` garbles non-ASCII templates."""
    pieces, done = [], 0
    for index, match in enumerate(_matches(pattern, flags, text, most)):
        pieces += [text[done : match.start()], _expanded(new, match) if isinstance(new, str) else new[index]]
        done = match.end()
    return "".join([*pieces, text[done:]])


def _expanded(template: str, match: Match) -> str:
    def expand(escape: Match) -> str:
        if group := escape["number"] or escape["name"]:
            return match[int(group) if group.isdigit() else group] or ""
        return re.sub("", escape[0], "")

    return _ESCAPE.sub(expand, template)
