"""Finding likely secrets in recorded text, and masking them.

A mask stays on its line and is the same wherever its secret occurs, so line numbers, duplicates
and a program's verdict survive.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

_NAME = (
    r"(?:secret|token|passw(?:or)?d|passphrase|credentials?|(?:api|access|private|secret|account)[_-]?key)"
)
_SECRET_FIELD = re.compile(rf"(?:{_NAME}|authorization|cookie)$", re.IGNORECASE)
_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        # Keys that announce themselves.
        r"(sk-(?<![A-Za-z0-9]sk-)[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}"
        r"|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{35}|npm_[A-Za-z0-9]{36}"
        r"|whsec_\w{20,}"
        r"|pypi-AgE[\w-]{40,}|hf_[A-Za-z]{34}|eyJ[\w-]{8,2000}\.eyJ[\w-]+\.[\w-]+)",
        r"(?:[Bb]earer|[Aa]uthorization[\\\"': ]+(?:Basic|[Tt]oken)) ([\w.~+/=-]{12,})",
        r"://[^\s/:@]{0,80}:((?![$<{])[^\s/\"']{3,200})@",
        r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,})",
        r"\b[Cc]ookie: ?[\w-]+=([^\n\"'\\]{8,})",
        r"(?:curl\b[^\n]{0,200}? (?:-u|--user) [\"']?[^\s:]{1,80}:|--password )((?![$<{-])[^\s\"'`\\]{4,})",
        # A quoted value, an environment variable, or a bare value that is no word.
        rf"(?i){_NAME}\\*[\"']?\s?(?::=|=>|[:=])\s?\\*[\"']((?![$<{{ ])[^\"'\\\n]{{6,}})\\*[\"']",
        rf"(?:{_NAME.upper()}|_KEY|_PASS|--password|--token)=((?![$<{{])[^\s\"'`\\]{{4,}})",
        rf"(?i){_NAME} ?[:=] ?((?!u?int\d|float\d)(?=[a-z_+/-]*\d)[\w+/=!@#%^*-]{{6,}})(?![\w.(\[])",
    )
]
_PRIVATE_KEY = re.compile(r"BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(.*?)(?:-----END|\Z)", re.DOTALL)
_KEY_LINE = re.compile(r"(?<!\\)[A-Za-z0-9+/=]{16,}|(?<=\\n)[A-Za-z0-9+/=]{16,}")
_UNMISTAKABLE = re.compile(r"(?=.*\d)(?=.*[A-Za-z]).{8}|.{32}")
_OPAQUE = ("thinking", "redacted_thinking", "base64")  # types whose `signature` or `data` is not text


class Masker:
    """Show it everything with `learn` first: a secret that is named once is then masked everywhere."""

    def __init__(self) -> None:
        self._masks: dict[str, str] = {}
        self._everywhere: list[str] = []
        self._named_in: dict[str, list[str]] = {}  # by text: secrets too plain to look for elsewhere

    @property
    def count(self) -> int:
        return len(self._masks)

    def learn(self, value: Any) -> None:
        map_texts(value, self._learn)

    def mask(self, value: Any) -> Any:
        self._everywhere.sort(key=len, reverse=True)
        return map_texts(value, self._mask)

    def _learn(self, text: str, field: str) -> str:
        for secret in [text] if text and _SECRET_FIELD.search(field) else _secrets_in(text):
            if not _UNMISTAKABLE.match(secret):
                self._named_in.setdefault(text, []).append(secret)
            elif secret not in self._masks:
                self._everywhere.append(secret)
            self._masks.setdefault(secret, f"MASKED_{len(self._masks) + 1}")
        return text

    def _mask(self, text: str, field: str) -> str:
        for secret in (*self._everywhere, *self._named_in.get(text, ())):
            text = text.replace(secret, self._masks[secret])
        return text


def _secrets_in(text: str) -> Iterator[str]:
    for pattern in _PATTERNS:
        yield from pattern.findall(text)
    for body in _PRIVATE_KEY.findall(text):
        yield from _KEY_LINE.findall(body)


def map_texts(value: Any, change: Callable[[str, str], str], field: str = "") -> Any:
    """A copy of a JSON value, with `change(text, its field's name)` in place of each text."""
    if isinstance(value, str):
        return change(value, field)
    if isinstance(value, list | tuple):
        return [map_texts(item, change, field) for item in value]
    if isinstance(value, dict):
        opaque = ("signature", "data") if value.get("type") in _OPAQUE else ()
        return {
            name: item if name in opaque else map_texts(item, change, name) for name, item in value.items()
        }
    return value
