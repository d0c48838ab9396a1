"""Judges whether a name, such as a variable's or a column's, makes its value a likely secret."""

import re
from enum import Enum, auto
from functools import lru_cache

# Every name with a hint holds one of these, so a search can skip the text that is far from them.
CUES = (
    r"(?i:pass|pw|secret|token|cred|cookie|auth|salt|psk"
    r"|(?:api|access|private|account|signing|encryption|master|license)[\W_]?key)|_KEY"
)

_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SURE_WORD = re.compile(
    r"(?:pass_?(?:w(?:or)?d|phrase|code)|secret|(?:^|_|pg|db|ssh|root|store|key|require)(?:pass|pwd|pw|psk)"
    r"|(?:api|access|private|secret|account|signing|encryption|master|license)_?key"
    r"|(?:api|access|auth|refresh|bot)_?token)(?![a-z])"
)
_POSSIBLE_WORD = re.compile(
    r"(?:token|credentials?|cookie|(?:^|_)(?:auth|authorization|salt|creds))(?![a-z])"
)
# Words that may follow without changing what the name stands for.
_QUALIFIERS = re.compile(
    r"(?:_(?:key|base|b|value|data|string|hash|hex|old|new|prod|production|staging|dev|test|live))*"
)
# Words that make it the name of a fact about a secret, such as its file or its length.
_FACTS = re.compile(
    r"_(?:file|path|dir|folder|name|id|arn|ref|env|var|url|uri|endpoint|host|port|user|username|email|header"
    r"|field|column|prefix|suffix|pattern|regex|re|format|type|kind|mode|method|provider|backend|store|source"
    r"|policy|algorithm|alg|encryption|scope|issuer|audience|domain|version|len|length|size|bytes|min|max|limit"
    r"|count|budget|usage|rate|ttl|timeout|age|expiry|expires|expiration|lifetime|at|date|time|ms|seconds|days"
    r"|enabled|required|reset|label|prompt|hint|message|msg|error|err|status|command|cmd|helper|through)s?(?:_|$)"
)
_FILE = re.compile(r"\.(?:go|py|rs|rb|[cm]?[jt]sx?|java|kt|cs|c|h|cpp|php|sh|md|txt|json|ya?ml|toml|html)$")
_STAND_IN = re.compile(
    r"\$[{(]|\$env:|\$[A-Za-z_]+$|\$[A-Z_\d]+$|\{.*\}$|\{\{|#\{|%[(\w]+[%)]s?$"  # a variable
    r"|~?\.{0,2}/[A-Za-z][a-z.]+/|[A-Z]:\\|\\+[a-z]+\\|https?://"  # where the secret is kept
    r"|<.*>$|[<\[]\w+$|[A-Z_]+>$|MASKED_\d|-----|\W*$"
    r"|(?i:\W*(?:x+|true|false|null|none|undefined|string|number|boolean|required|optional|redacted|hidden"
    r"|password|pass|secret|token|test|example|value|text)\W*$)"
)
_SCHEME = re.compile(r"^(?:Bearer|Basic|[Tt]oken)(?: |$)")
_PROSE = re.compile(r"(?i)(?=.* ).*\b(?:password|token|key)s?\b| |.* $")
_MIXED = re.compile(r"(?=.*[A-Za-z])(?=.*\d)\S{6,}$")


class Hint(Enum):
    """How strongly a name says that its value is secret."""

    NONE = auto()
    WEAK = auto()  # as `passwordInput`: the value must mix letters and digits
    POSSIBLE = auto()  # as `token`, which a lexer has too: the value must not be a plain word
    SURE = auto()


@lru_cache(maxsize=4096)
def hint_of(name: str) -> Hint:
    if name in ("PASS", "PWD") or _FILE.search(name):  # a test's verdict, the shell's folder, a source file
        return Hint.NONE
    words = "_".join(_NAME_PART.findall(name)).lower()
    sure, possible = _endings(_SURE_WORD, words), _endings(_POSSIBLE_WORD, words)
    if any(map(_QUALIFIERS.fullmatch, sure)) or name.endswith("_TOKEN"):
        return Hint.SURE
    if any(map(_QUALIFIERS.fullmatch, possible)) or name.endswith("_KEY"):
        return Hint.POSSIBLE
    if all(_FACTS.search(ending) for ending in (*sure, *possible)):
        return Hint.WEAK if "_KEY_" in name and not _FACTS.search(words.partition("_key")[2]) else Hint.NONE
    return Hint.SURE if sure and name.isupper() else Hint.WEAK


def secrets_named(name: str, value: str) -> list[str]:
    """The lines of `value`, if its name makes it a likely secret."""
    if (hint := hint_of(name)) is Hint.NONE:
        return []
    value = _SCHEME.sub("", value)
    if not is_literal(value) or _PROSE.match(value):
        return []
    if hint is Hint.WEAK and not _MIXED.match(value):
        return []
    if hint is Hint.POSSIBLE and not _is_token(value):
        return []
    return [line for line in value.splitlines() if is_literal(line)]


def is_literal(value: str) -> bool:
    """Whether it can be a secret itself, and is not a variable, a path or a placeholder."""
    return len(value) >= 4 and not _STAND_IN.match(value)


def _endings(word: re.Pattern[str], words: str) -> list[str]:
    """What follows each match of `word` in the words of a name."""
    return [words[found.end() :] for found in word.finditer(words)]


def _is_token(value: str) -> bool:
    is_no_word = len(value) >= 16 or (len(value) >= 6 and any(map(str.isdigit, value)))
    return is_no_word and " " not in value.replace("; ", ";")
