"""Searches long texts with RE2, which takes linear time and is much faster than `re` at alternatives."""

from collections.abc import Iterable, Iterator

import re2

Span = tuple[int, int]

_MOST_MEMORY = 1 << 30  # RE2 takes only what it needs, and a list of many secrets needs much


class Scanner:
    """A pattern that sees each character outside ASCII as `?`, so that offsets are those of the text."""

    def __init__(self, pattern: str) -> None:
        options = re2.Options()
        options.max_mem, options.encoding = _MOST_MEMORY, re2.Options.Encoding.LATIN1
        self._pattern = re2.compile(_ascii(pattern), options)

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


def _ascii(text: str) -> bytes:
    return text.encode("ascii", "replace")
