"""Searches long texts with RE2, which takes linear time and is much faster than `re` at alternatives."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import re2

Span = tuple[int, int]

_IS_BASE64 = bytes(bytes([byte]).isalnum() or byte in b"_+/-" for byte in range(256))
_MOST_MEMORY = 1 << 30  # RE2 takes only what it needs, and a list of many secrets needs much


class Scanner:
    """A pattern that sees each character outside ASCII as `?`, so that offsets are those of the text."""

    def __init__(self, pattern: str) -> None:
        self._source = pattern

    @cached_property
    def _pattern(self) -> Any:
        options = re2.Options()
        options.max_mem, options.encoding = _MOST_MEMORY, re2.Options.Encoding.LATIN1
        return re2.compile(_ascii(self._source), options)

    @classmethod
    def for_literals(cls, literals: Iterable[str]) -> "Scanner":
        return cls("|".join(re2.escape(each).decode() for each in sorted(set(map(_ascii, literals)))))

    def occurs_in(self, text: str) -> bool:
        return self._pattern.search(_ascii(text)) is not None

    def captures(self, text: str) -> Iterator[str]:
        """The first group of each match."""
        return (text[found.start(1) : found.end(1)] for found in self._pattern.finditer(_ascii(text)))

    def starts(self, text: str) -> Iterator[int]:
        """The start of each match, overlapping ones included."""
        data, position = _ascii(text), 0
        while position < len(data) and (found := self._pattern.search(data, position)):
            yield found.start()
            position = found.start() + 1

    def surroundings(self, text: str, margin: int) -> list[Span]:
        """Separate spans that hold every short match, with at least `margin` characters on each side."""
        data, position = _ascii(text), 0
        spans: list[Span] = []
        while position < len(data) and (found := self._pattern.search(data, position)):
            start = max(found.start() - margin, 0)
            if spans and start <= spans[-1][1]:
                start = spans.pop()[0]
            # Matches in the next `margin` characters are covered without being searched for.
            position = found.start() + margin
            spans.append((start, position + 2 * margin))
        return spans


def long_words(text: str, shortest: int) -> Iterator[Span]:
    """Each run of at least so many Base64 characters. This is ten times as fast as a pattern."""
    flags, needle, end = _ascii(text).translate(_IS_BASE64) + b"\0", b"\1" * shortest, 0
    while (start := flags.find(needle, end)) >= 0:
        end = flags.index(0, start)
        yield start, end


def replaced(text: str, spans: Iterable[tuple[int, int, str]]) -> str:
    """The text with each span, given in order, replaced by its mask."""
    parts, done = [], 0
    for start, end, mask in spans:
        if end > done:
            parts += [text[done:start], mask]
            done = end
    return "".join(parts) + text[done:]


def _ascii(text: str) -> bytes:
    return text.encode("ascii", "replace")
