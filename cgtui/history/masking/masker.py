"""Masks known secrets in any text, however they are spelled there, and random-looking strings too.

A mask stays on its line and is the same wherever its secret occurs, so line numbers, duplicates
and a program's verdict survive.
"""

import html
import json
import re
from base64 import b64encode
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote

from cgtui.history.masking.patterns import DEEPEST_ESCAPING, unescaped
from cgtui.history.masking.randomness import random_spans
from cgtui.history.masking.scanner import Scanner, replaced
from cgtui.model.wire.jsontext import utf8

_SHORTEST = 4  # characters; no secret is shorter
_SHORTEST_PIECE, _LONGEST_PIECE = 8, 1000
_CUT = re.compile(r"[\r\n…]|\.\.\.|\Z")
_WORD_START = re.compile(r"(?<![^\W_])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[\d\[]m)|(?<= -p)")
_WORD_END = re.compile(r"(?![^\W_])")
_HTML_SAFE_JSON = {ord(sign): f"\\u{ord(sign):04x}" for sign in "<>&"}  # as Go writes it


class Masker:
    """Replaces each of these secrets with its own `MASKED_n`, in one pass however many there are."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self.count = 0  # of different secrets
        self._masks: dict[str, str] = {}  # by spelling
        self._random_masks: dict[str, str] = {}
        for secret in dict.fromkeys(secrets):
            self._add(secret)
        self._openings = Scanner.for_literals(spelling[:_SHORTEST_PIECE] for spelling in self._masks)
        self._lengths: dict[str, set[int]] = {}  # of the spellings, by their first characters
        for spelling in self._masks:
            self._lengths.setdefault(spelling[:_SHORTEST], set()).add(len(spelling))
        long = {text: mask for text, mask in self._masks.items() if not _is_wordlike(text)}
        self._heads = _Heads(long)
        self._tails = _Heads({text[::-1]: mask for text, mask in long.items()})

    def mask(self, text: str) -> str:
        if self._masks:
            spans = [*self._whole(text), *self._heads.cut_off(text)]
            last = len(text)
            spans += [(last - to, last - at, mask) for at, to, mask in self._tails.cut_off(text[::-1])]
            text = replaced(text, sorted(spans, key=lambda span: (span[0], -span[1])))
        return replaced(text, ((at, to, self._random_mask(text[at:to])) for at, to in random_spans(text)))

    def _new_mask(self) -> str:
        self.count += 1
        return f"MASKED_{self.count}"

    def _random_mask(self, string: str) -> str:
        if string not in self._random_masks:
            self._random_masks[string] = self._new_mask()
        return self._random_masks[string]

    def _add(self, secret: str) -> None:
        readings = [secret, unescaped(secret), unquote(secret), html.unescape(secret)]
        mask = next((self._masks[reading] for reading in readings if reading in self._masks), None)
        mask = mask or self._new_mask()
        for reading in dict.fromkeys(readings):
            for spelling in _spellings(reading):
                if len(spelling) >= _SHORTEST and "\n" not in spelling:
                    self._masks.setdefault(spelling, mask)

    def _whole(self, text: str) -> Iterator[tuple[int, int, str]]:
        lengths, covered = self._lengths, 0
        for start in self._openings.starts(text):
            for length in lengths.get(text[start : start + _SHORTEST], ()):
                end = start + length
                # A huge secret that repeats itself would be compared again at each of its characters.
                if end > len(text) or (start < covered and length > _LONGEST_PIECE):
                    continue
                found = text[start:end]
                if found in self._masks and (
                    not _is_wordlike(found) or (_WORD_START.match(text, start) and _WORD_END.match(text, end))
                ):
                    covered = max(covered, end)
                    yield start, end, self._masks[found]


class _Heads:
    """Finds the start of a secret whose end was cut off, as in a title or an excerpt."""

    def __init__(self, masks: dict[str, str]) -> None:
        self._masks = masks
        self._sorted = sorted(masks)
        self._openings = Scanner.for_literals(text[:_SHORTEST_PIECE] for text in masks)
        self._longest = min(max(map(len, masks), default=0), _LONGEST_PIECE)

    def cut_off(self, text: str) -> Iterator[tuple[int, int, str]]:
        if not self._masks:
            return
        for start in self._openings.starts(text):
            cut = _CUT.search(text, start, start + self._longest + len("..."))
            end = cut.start() if cut else start
            if _SHORTEST_PIECE <= end - start <= self._longest and (mask := self._mask_of(text[start:end])):
                yield start, end, mask

    def _mask_of(self, piece: str) -> str | None:
        at = bisect_left(self._sorted, piece)
        if at < len(self._sorted) and self._sorted[at].startswith(piece) and not _is_wordlike(piece):
            return self._masks[self._sorted[at]]
        return None


def _is_wordlike(text: str) -> bool:
    """Whether it could turn up inside another word or number by chance."""
    return len(text) < 6 or (len(text) < 12 and (text.isalpha() or text.isdigit()))


def _spellings(secret: str) -> set[str]:
    """The ways to write a secret in a URL, XML, a shell, CSV, Base64, and strings of JSON or TOON."""
    raw = utf8(secret)
    found = {secret, quote(raw, safe=""), quote(raw), quote_plus(raw), b64encode(raw).decode()}
    found |= {html.escape(secret), html.escape(secret, quote=False), secret.replace('"', '""')}
    found |= {secret.replace("'", written) for written in ("\\'", "'\\''", "''")}
    newest = found
    for _ in range(DEEPEST_ESCAPING):
        newest = {escaped for text in newest for escaped in _escapings(text)} - found
        found |= newest
    return found


def _escapings(text: str) -> tuple[str, ...]:
    plain, in_ascii = json.dumps(text, ensure_ascii=False)[1:-1], json.dumps(text)[1:-1]
    return plain, in_ascii, in_ascii.replace("/", "\\/"), plain.translate(_HTML_SAFE_JSON)
