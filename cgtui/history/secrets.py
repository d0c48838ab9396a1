"""Masking known secrets in any text, however they are spelled there.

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

from cgtui.history.secret_patterns import DEEPEST_ESCAPING, unescaped
from cgtui.model.wire.jsontext import utf8

_ANCHOR = 4  # characters by which a spelling is looked up; no secret is shorter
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
        for secret in dict.fromkeys(secrets):
            self._add(secret)
        # Aho-Corasick would do this, but its libraries have no wheels for the newest Python.
        self._lengths: dict[str, set[int]] = {}  # of the spellings, by their anchor
        for spelling in self._masks:
            self._lengths.setdefault(spelling[:_ANCHOR], set()).add(len(spelling))
        long = {text: mask for text, mask in self._masks.items() if not _is_wordlike(text)}
        self._heads = _Heads(long)
        self._tails = _Heads({text[::-1]: mask for text, mask in long.items()})

    def mask(self, text: str) -> str:
        if not self._masks:
            return text
        spans = [*self._whole(text), *self._heads.cut_off(text)]
        spans += [(len(text) - to, len(text) - at, mask) for at, to, mask in self._tails.cut_off(text[::-1])]
        parts, done = [], 0
        for start, end, mask in sorted(spans, key=lambda span: (span[0], -span[1])):
            if end > done:
                parts += [text[done:start], mask]
                done = end
        return "".join(parts) + text[done:]

    def _add(self, secret: str) -> None:
        readings = [secret, unescaped(secret), unquote(secret), html.unescape(secret)]
        mask = next((self._masks[reading] for reading in readings if reading in self._masks), None)
        if mask is None:
            self.count += 1
            mask = f"MASKED_{self.count}"
        for reading in dict.fromkeys(readings):
            for spelling in _spellings(reading):
                if len(spelling) >= _ANCHOR and "\n" not in spelling:
                    self._masks.setdefault(spelling, mask)

    def _whole(self, text: str) -> Iterator[tuple[int, int, str]]:
        lengths, covered = self._lengths, 0
        for start in [at for at in range(len(text)) if text[at : at + _ANCHOR] in lengths]:
            for length in lengths[text[start : start + _ANCHOR]]:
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
        self._openings = {text[:_SHORTEST_PIECE] for text in masks}
        self._longest = min(max(map(len, masks), default=0), _LONGEST_PIECE)

    def cut_off(self, text: str) -> Iterator[tuple[int, int, str]]:
        line = 0
        for cut in _CUT.finditer(text):
            end = cut.start()
            for start in range(max(line, end - self._longest), end - _SHORTEST_PIECE + 1):
                if text[start : start + _SHORTEST_PIECE] in self._openings and (
                    mask := self._mask_of(text[start:end])
                ):
                    yield start, end, mask
                    break
            line = cut.end()

    def _mask_of(self, piece: str) -> str | None:
        at = bisect_left(self._sorted, piece)
        if at < len(self._sorted) and self._sorted[at].startswith(piece) and not _is_wordlike(piece):
            return self._masks[self._sorted[at]]
        return None


def _is_wordlike(text: str) -> bool:
    """Whether it could turn up inside another word or number by chance."""
    return len(text) < 6 or (len(text) < 12 and (text.isalpha() or text.isdigit()))


def _spellings(secret: str) -> set[str]:
    """As it is written in a URL, XML, a shell, CSV, Base64, and strings of JSON or TOON."""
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
