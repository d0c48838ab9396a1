"""What a likely secret looks like: it has a telling shape, or stands beside a telling name.

No pattern may search far and then fail, since it is tried at every position of long texts.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache

from cgtui.model.wire.jsontext import loads

DEEPEST_ESCAPING = 3  # JSON in a string of JSON in a string of JSON

_GAP = r"\s{1,80}(?:\d{1,7}[\t→] {0,80})?"  # it may cross into a numbered line
_NAME = r"(?P<name>[A-Za-z_][\w.-]{0,80})"
_QUOTED = r"""(?P<quote>["'`])(?P<quoted>(?:(?!(?P=quote))[^\\\n]|\\.)*)(?P=quote)"""
_WORD = r"""(?:[^\s"'`\\]|\\(?![nrtu"'\\]))"""
_VALUE = re.compile(rf"(?:[bru@]?{_QUOTED}|(?P<bare>{_WORD}{{1,4000}}))")

_SHAPES = [
    re.compile(pattern)
    for pattern in (
        r"(sk-(?<![A-Za-z0-9]sk-)[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}"
        r"|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{35}|npm_[A-Za-z0-9]{36}"
        r"|whsec_\w{20,}|SG\.[\w-]{22}\.[\w-]{43}|hvs\.[\w-]{24,}|ya29\.[\w-]{30,}|GOCSPX-[\w-]{20,}"
        r"|do[por]_v1_[0-9a-f]{64}|shp(?:at|ss|ca)_[0-9a-f]{32}|lin_api_\w{40}"
        r"|pypi-AgE[\w-]{40,}|hf_[A-Za-z]{34}|eyJ(?<![\w-]eyJ)[\w-]{8,}\.eyJ[\w-]+\.[\w-]+)",
        r"(?:[Bb]earer|[Aa]uthorization[\"': ]{1,6}(?:Basic|[Tt]oken)) (?![A-Za-z][a-z]+\s)([\w.~+/=-]{12,})",
        r"://[^\s/:@]{0,80}:([^\s/\"']{3,200})@",
        r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,})",
        r"[?&](?:sig|X-Amz-Signature|X-Goog-Signature)=([\w%+/=-]{16,})",
        r"[Cc]ookie: ?[\w-]{1,80}=([^\n\"'\\]{8,})",
        rf"curl\b[^\n]{{0,200}}? (?:-u|--user) [\"']?[^\s:]{{1,80}}:({_WORD}+)",
        rf"(?:mysql\w{{0,8}} (?:[^\n|;&]{{0,200}}? )?-p|sshpass -p ?| login [^\n|;&]{{0,200}}?-p "
        rf"|requirepass )[\"']?({_WORD}+)",
        r"[Aa]uth=?\([\"'][^\"'\n]{1,80}[\"'], ?[\"']([^\"'\n]{1,200})",
        r"(?:PASSWORD|IDENTIFIED BY|with password|identified by) '([^'\n]{1,200})'",
        # .netrc
        rf"(?:machine \S{{1,200}}|default(?={_GAP}login))(?:{_GAP}(?:login|account|port) \S{{1,200}}){{0,3}}"
        rf"{_GAP}password[ \t]{{1,80}}\"?({_WORD}+)",
    )
]
# Each ends where the value starts.
_ASSIGNMENT = re.compile(
    rf"(?<![\w.])(?![Cc]ookie: ){_NAME}(?<![.-])[\"']?\]?(?:: ?[\w&]{{1,20}}(?= = ))?"
    rf"(?P<sign>[ \t]{{0,80}}(?::=|=>|\?=|=(?!=)|:(?!:))[ \t]{{0,80}})(?:[|>]-?{_GAP})?"
)
_LABELS = [
    re.compile(pattern)
    for pattern in (
        # A name and value pair, as in Kubernetes, AWS and .NET.
        rf"(?:[Nn]ame|[Kk]ey)[\"']? {{0,80}}[:=] ?[\"']?{_NAME}[\"']?,?(?:{_GAP})?"
        r"[\"']?\w{0,12}[Vv]alue[\"']? {0,80}[:=] ?",
        rf"--{_NAME}(?:[ =]|[\"'], ?)(?!-)",
        rf"\.(?:set|[Ww]ith){_NAME}\((?=[\"'])",
        rf"(?:ENV|setenv|set -g?x) {_NAME} +",
        rf"\([\"'](?=[A-Z_]{{4}}){_NAME}[\"'], ?(?=[\"'])",
    )
]
_ENCLOSED = [
    re.compile(pattern)
    for pattern in (
        rf"<(?:\w{{1,20}}:)?{_NAME}(?: [^<>\n]{{0,200}})?>(?:{_GAP})?(?:<!\[CDATA\[)?"
        rf"(?P<value>[^<\n]{{1,4000}}?)(?:\]\]>)?(?:{_GAP})?</",
        rf"<key>{_NAME}</key>(?:{_GAP})?<string>(?P<value>[^<\n]+)",
        rf'"value": ?"(?P<value>(?:[^"\\\n]|\\.)+)",(?:{_GAP})?"name": ?"{_NAME}"',
        rf"(?P<name>password|passphrase) is:? [\"'`]?(?=[a-z]{{0,40}}[\d_-]\w)(?P<value>{_WORD}+(?<![.,]))",
    )
]
_PRIVATE_KEY = re.compile(r"BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(.*?(?:-----END|\Z))", re.DOTALL)
_KEY_LINE = re.compile(
    rf"(?<![\\A-Za-z0-9+/=])(?:[A-Za-z0-9+/=]{{40,}}|[A-Za-z0-9+/=]{{8,}}(?={_GAP}-----END))"
)

_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_QUALIFIERS = r"(?:_(?:base|b|value|data|string|hash|hex|old|new|prod|production|staging|dev|test|live))*$"
_SURE_NAME = re.compile(
    r"(?:passw(?:or)?d|passphrase|secret|(?:^|_)(?:pass|pwd|pw)|(?:pg|db)pass"
    r"|(?:api|access|private|secret|account|signing|encryption|master|license)_?key"
    rf"|(?:api|access|auth|refresh|bot)_?token){_QUALIFIERS}"
)
_POSSIBLE_NAME = re.compile(rf"(?:token|credentials?|cookie|(?:^|_)(?:auth|authorization|salt)){_QUALIFIERS}")
_STAND_IN = re.compile(
    r"\$[{(]|\$env:|\$[A-Za-z_]+$|\$[A-Z_\d]+$|\{.*\}$|\{\{|#\{|%[(\w]+[%)]s?$"  # a variable
    r"|~?\.{0,2}/[A-Za-z][a-z.]+/|[A-Z]:\\|\\+[a-z]+\\|https?://"  # where the secret is kept
    r"|<.*>$|[<\[]\w+$|[A-Z_]+>$|MASKED_\d|-----|\W*$"
    r"|(?i:\W*(?:x+|true|false|null|none|undefined|string|number|boolean|required|optional|redacted|hidden"
    r"|password|pass|secret|token|test|example|value|text)\W*$)"
)
_SCHEME = re.compile(r"^(?:Bearer|Basic|[Tt]oken)(?: |$)")
_PROSE = re.compile(r"(?i)(?=.* ).*\b(?:password|token|key)s?\b| |.* $")
_TYPE = re.compile(r"\w*(?:Str|String|Type|Ref|Bytes|Buffer|Array|Key)\W?")
_CODE = re.compile(
    r"[*&!]?[A-Za-z_][\w.:]*(?:[(\[<{]|\?\.)|[(\[{]|[*&]?[A-Za-z_]\w*(?:(?:\.|::|->)[A-Za-z_]\w*)+[!?]?$"
    r"|(?i:[*&]?(?:u?int|float|[iuf])\d+(?:array)?$)"
)
_IDENTIFIER = re.compile(r"[*&!]*[A-Za-z_]+[!?:.]?")
_LINE_OPENING = re.compile(r'(?:^|[\n"])(?:\S{1,200}:\d+:|[ \d]{0,12}[\t→])?[ \t+-]*\Z')
_LINE_END = re.compile(r"[ \t\r]{0,80}(?:\n|#|\Z)")
_ESCAPES = re.compile(r'(?:\\(?:["\\/nrt]|u[0-9a-fA-F]{4}))+')


class _Hint(Enum):
    """How strongly a name says that its value is secret."""

    NONE = auto()
    POSSIBLE = auto()  # a lexer has tokens too, so the value must not be a plain word
    SURE = auto()


def secrets_in(text: str) -> Iterator[str]:
    """Each likely secret, as it reads once any JSON escapes around it are undone."""
    for _ in range(DEEPEST_ESCAPING + 1):
        yield from filter(_is_literal, _shaped(text))
        for name, value in _named(text):
            yield from secrets_named(name, value)
        if text == (text := unescaped(text)):
            return


def secrets_named(name: str, value: str) -> list[str]:
    """The lines of `value`, if its name makes it a likely secret."""
    if (hint := _hint(name)) is _Hint.NONE:
        return []
    value = _SCHEME.sub("", value)
    if not _is_literal(value) or _PROSE.match(value):
        return []
    is_random = len(value) >= 6 and (any(map(str.isdigit, value)) or len(value) >= 16)
    is_token = is_random and " " not in value.replace("; ", ";")
    return (
        [line for line in value.splitlines() if _is_literal(line)] if hint is _Hint.SURE or is_token else []
    )


def unescaped(text: str) -> str:
    """One level of JSON's escapes undone, in a text that need not be JSON."""
    return _ESCAPES.sub(lambda found: loads(f'"{found[0]}"'), text)


def _is_literal(value: str) -> bool:
    return len(value) >= 4 and not _STAND_IN.match(value)


@lru_cache(maxsize=4096)
def _hint(name: str) -> _Hint:
    if name in ("PASS", "PWD"):  # a test's verdict, and the shell's folder
        return _Hint.NONE
    words = "_".join(_NAME_PART.findall(name)).lower()
    if _SURE_NAME.search(words) or name.endswith("_TOKEN"):
        return _Hint.SURE
    return _Hint.POSSIBLE if _POSSIBLE_NAME.search(words) or name.endswith("_KEY") else _Hint.NONE


def _shaped(text: str) -> Iterator[str]:
    for pattern in _SHAPES:
        yield from pattern.findall(text)
    for body in _PRIVATE_KEY.findall(text):
        yield from _KEY_LINE.findall(body)


def _named(text: str) -> Iterator[tuple[str, str]]:
    for pattern in _ENCLOSED:
        yield from ((found["name"], found["value"]) for found in pattern.finditer(text))
    for pattern in (_ASSIGNMENT, *_LABELS):
        taken = 0
        for label in pattern.finditer(text):
            if label.start() < taken or _hint(label["name"]) is _Hint.NONE:
                continue
            if found := _VALUE.match(text, label.end()):
                value = found["quoted"] if found["quote"] else _bare_value(label, found)
                taken = label.end() + len(value)
                yield label["name"], value


def _bare_value(label: re.Match[str], found: re.Match[str]) -> str:
    """An unquoted value without the punctuation after it, or nothing if it reads as code or prose."""
    text, name = label.string, label["name"]
    before = text[max(0, label.start() - 200) : label.start()]
    value = re.split(r"[&;](?=[\w ]{1,40}=)|</", found["bare"], maxsplit=1)[0].rstrip(",;)}]")
    if label.re is not _ASSIGNMENT:
        return value
    if label["sign"] == "=" and (name.isupper() or before.endswith(("?", "&", ";"))):
        return value
    if _CODE.match(value):
        return ""
    if not _IDENTIFIER.fullmatch(value):
        return value
    # A word may be a variable, a type or prose. It counts only on a line of its own, as in a config file.
    alone = _LINE_OPENING.search(before) and _LINE_END.match(text, found.start() + len(value))
    if not alone or len(value) < 5 or value.lower() in name.lower() or name.startswith(("self.", "this.")):
        return ""
    is_code = _TYPE.fullmatch(value) if label["sign"].strip() == ":" else not re.fullmatch("[a-z]+", value)
    return "" if is_code else value
