"""What counts as a word, both in a text that is indexed and in a query. Anything typed is a valid query."""

import re
import unicodedata
from collections import defaultdict
from functools import cache, cached_property
from typing import NamedTuple

_SHORTEST_PREFIX = 3  # letters; a shorter one would stand for a large part of the index
_MOST_TERMS, _LONGEST_QUERY = 64, 2000
_BEFORE, _SNIPPET = 30, 200  # characters
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, of which each character is indexed as a word.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
    "\uff66-\uff9f\U00020000-\U0003ffff"
)
_ODD = rf"[{_UNSPACED}\U0001f000-\U0001faff\ud800-\udfff]+"
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# The rest of a camelCase name from each of its capitals. Starting at the capital is five times quicker.
_HUMP = re.compile(r"([A-Z])(?<=[A-Za-z0-9].)(?=([a-z]{2}[A-Za-z0-9]{0,40}\b|(?<=[a-z].)[A-Z]{1,5}\b))")
_TERM = re.compile(r'["“”]([^"“”]*)(["“”]?)|([^\s"“”]+)')
_GAP = r"[\W_]*"
_BEGINS_A_WORD = r"(?:(?<![A-Za-z0-9].)|(?<![a-z0-9]))"
_ENDS_A_WORD = r"(?:(?![a-z0-9])|(?<![A-Za-z0-9]))"
_TOKEN = re.compile(r"[^\W_]+")


def indexable(text: str) -> str:
    """A text as FTS5's tokenizer should see it, followed by the inner parts of its camelCase names."""
    text = _spaced(_uncoloured(text))
    humps = dict.fromkeys(_HUMP.findall(text.replace("_", " ")))
    return " ".join([text, *map("".join, humps)])


class _Term(NamedTuple):
    """A word, or words that must stand together: a phrase, or an identifier such as `retry_count`."""

    text: str
    is_prefix: bool

    @property
    def expression(self) -> str:
        return f'"{self.text}"' + "*" * self.is_prefix

    @property
    def pattern(self) -> str:
        """It spells out each letter's cases and begins with one, which lets `re` skip ahead."""
        first, *rest = (each for word in _TOKEN.findall(self.text) for each in (*map(_spellings, word), _GAP))
        return first + _BEGINS_A_WORD + "".join(rest[:-1]) + ("" if self.is_prefix else _ENDS_A_WORD)


class Query:
    """Terms that a text must all hold. Outside quotes, a word also finds the words that it begins."""

    def __init__(self, typed: str) -> None:
        self.typed, terms = typed, []
        for phrase, closed, word in _TERM.findall(unicodedata.normalize("NFC", typed[:_LONGEST_QUERY])):
            text = _spaced(phrase or word)
            if words := _TOKEN.findall(text):
                is_prefix = not closed and (len(words[-1]) >= _SHORTEST_PREFIX or word.endswith("*"))
                terms.append(_Term(text, is_prefix))
        self._terms = terms[:_MOST_TERMS]

    def __bool__(self) -> bool:
        return bool(self._terms)

    @property
    def together(self) -> str:
        """The FTS5 expression for the terms side by side, in their order."""
        return " + ".join(term.expression for term in self._terms)

    @property
    def anywhere(self) -> str:
        """And for all of them, anywhere in a text."""
        return " ".join(term.expression for term in self._terms)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Finds any one of the terms."""
        return re.compile("|".join(term.pattern for term in self._terms))

    @cached_property
    def phrase(self) -> re.Pattern[str]:
        """Finds the terms side by side."""
        return re.compile(r"[^\W_]{0,40}+[\W_]{1,40}+".join(term.pattern for term in self._terms))

    def matches(self, text: str) -> bool:
        """Whether a text holds every term, found without the index."""
        text = _uncoloured(text)
        return all(pattern.search(text) for pattern in self._patterns)

    def snippet(self, text: str) -> str:
        """One line of a text, around the terms side by side, or else around the longest."""
        text = unicodedata.normalize("NFC", _uncoloured(text))
        found = self.phrase.search(text) or self._patterns[0].search(text)
        at = found.start() if found else 0
        before = " ".join(f"{text[max(at - 10 * _BEFORE, 0) : at]}|".split())[:-1]
        after = " ".join(text[at : at + 10 * _SNIPPET].split())
        line = (f"…{before[-_BEFORE:]}" if len(before) > _BEFORE else before) + after
        return f"{line[:_SNIPPET]}…" if len(line) > _SNIPPET else line

    @cached_property
    def _patterns(self) -> list[re.Pattern[str]]:
        longest_first = sorted(self._terms, key=lambda term: -len(term.text))
        return [re.compile(term.pattern) for term in longest_first]


def _uncoloured(text: str) -> str:
    return _COLOURS.sub("", text) if "\x1b" in text else text


def _spaced(text: str) -> str:
    """With a space around each character of a script that has none, and no emoji, which FTS5 may join to."""
    text = text.replace("\0", " ")
    if text.isascii():
        return text
    return re.sub(_ODD, lambda run: f" {' '.join(filter(str.isalnum, run[0]))} ", text)


def _spellings(letter: str) -> str:
    """A pattern for a letter in either case and with any accent, as the index takes it."""
    base = unicodedata.normalize("NFD", letter.lower())[0]
    letters = letter + letter.lower() + (base + _accented()[base] if base in _accented() else "")
    return f"[{letters}{''.join(each.upper() for each in letters if len(each.upper()) == 1)}]"


@cache
def _accented() -> dict[str, str]:
    found = defaultdict[str, str](str)
    for letter in map(chr, (*range(0xC0, 0x250), *range(0x1E00, 0x1F00))):
        if letter.islower() and (base := unicodedata.normalize("NFD", letter)[0]).isascii():
            found[base] += letter
    return dict(found)
