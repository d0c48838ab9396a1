"""Finds the secrets in a text that have a known shape, or that stand beside a name that suggests one.

No `re` pattern may search far and then fail, since it is tried at every position near a name.
"""

import re
from collections.abc import Iterator

from cgtui.history.masking.names import CUES, Hint, hint_of, is_literal, secrets_named
from cgtui.history.masking.scanner import Scanner, Span, long_words, replaced
from cgtui.history.masking.tables import secrets_in_manifests, secrets_in_tables
from cgtui.model.wire.jsontext import loads

DEEPEST_ESCAPING = 3  # JSON in a string of JSON in a string of JSON
_REACH = 400  # characters from a name, within which its pattern lies

_GAP = r"\s{1,80}(?:\d{1,7}[\t→] {0,80})?"  # it may cross into a numbered line
_NAME = r"(?P<name>[A-Za-z_][\w.-]{0,80})"
_QUOTED = r"""(?P<quote>["'`])(?P<quoted>(?:(?!(?P=quote))[^\\\n]|\\.)*)(?P=quote)"""
_WORD = r"""(?:[^\s"'`\\]|\\[^\snrtu"'\\])"""
_VALUE = re.compile(rf"(?:[bru@]?{_QUOTED}|(?P<bare>{_WORD}{{1,4000}}))")

_ARGUMENT = rf"""("[^"\n]+"|'[^'\n]+'|{_WORD}+)"""
# The option before a password, by the programs that take it.
_PASSWORD_OPTIONS = {
    r"mysql\w*|mariadb[\w-]*|7za?|unrar": "-p",
    r"sshpass|mongo\w*|cqlsh|login": "-p ?",
    r"(?:redis|valkey)-cli": "(?:-a|AUTH) ",
    r"sqlcmd|bcp|zip|unzip|ipmitool|mosquitto_[ps]ub": "-P ",
    r"ldap[a-z]+|add-generic-password": "-w ",
    r"keytool|jarsigner": r"-\w*(?:store|key)pass ",
    r"openssl": "(?:-k |-pass[a-z]* pass:)",
    r"ssh-keygen": "-[NP] ",
    r"htpasswd": r"-\w*b\w* \S+ \S+ ",
    r"rabbitmqctl": r"(?:add_user|change_password) \S+ ",
    r"secret set": "(?:-b|--body) ",
    r"create secret": r"--from-literal[= ][\w.-]+=",
    r"xfreerdp\d?": "/p:",
    r"lftp": r"-u [^\s,]+,",
}
_SHAPE_PATTERNS = (
    r"(?:^|[^A-Za-z0-9])(sk-[\w-]{20,}|AGE-SECRET-KEY-1\w{50,}|gsk_\w{40,})",
    r"([sr]k_(?:live|test)_\w{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}"
    r"|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{35}|npm_[A-Za-z0-9]{36}"
    r"|whsec_\w{20,}|SG\.[\w-]{22}\.[\w-]{43}|hvs\.[\w-]{24,}|ya29\.[\w-]{30,}|GOCSPX-[\w-]{20,}"
    r"|do[por]_v1_[0-9a-f]{64}|shp(?:at|ss|ca)_[0-9a-f]{32}|lin_api_\w{40}"
    r"|pypi-AgE[\w-]{40,}|hf_[A-Za-z]{34}|eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]+)",
    r"://[^\s/:@]*:([^\s/\"']{3,200})@",
    r"\b(?:sqlplus|expdp|impdp) (?:-\w+ )*\w+/([^\s@]+)",
    r'getConnection\([^,\n]+,[^,\n]+, ?"([^"\n]+)',
    r"\bkey(?::| is) ([0-9a-f]{40})\b",  # which would pass for a commit
    r"\w:([^\s/:\"']+)@tcp\(",  # a Go database address
    r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,})",
    r"[?&](?:sig|X-Amz-Signature|X-Goog-Signature)=([\w%+/=-]{16,})",
    rf"\b(?:curl|http|smbclient)\b[^\n]{{0,200}}? (?:-[uUa]|--user|--auth) [\"']?[^\s:%]+[:%]({_WORD}+)",
    r"(?:IDENTIFIED (?:WITH \w+ )?BY|identified by) '([^'\n]+)'",
    rf"(?m:^|\s)[\w.*-]+:(?:[56]432|\*):[\w*-]+:[\w*-]+:({_WORD}+)",  # .pgpass
    r"(\$(?:2[aby]|argon2i?d?|apr1|[156y])\$[\w$./+=,]{20,})",  # a password's hash
    rf"(?:echo|printf) (?:-n )?{_ARGUMENT} ?\| ?(?:sudo -S|[^\n|;&]{{0,100}}(?:password-stdin|with-token))",
    rf"echo [\"']?\w+:({_WORD}+)[\"']? ?\| ?(?:sudo )?chpasswd",
    *(
        rf"\b(?:{programs}) (?:[^\n|;&]{{0,200}}? )??{option}{_ARGUMENT}"
        for programs, option in _PASSWORD_OPTIONS.items()
    ),
)
_SHAPES = [Scanner(pattern) for pattern in _SHAPE_PATTERNS]
_ANY_SHAPE = Scanner("|".join(_SHAPE_PATTERNS))

_NAMES = Scanner(rf"{CUES}|(?i:bearer|login|\bpat\b)")
_CREDENTIALS = [
    re.compile(pattern)
    for pattern in (
        r"(?:[Bb]earer|[Aa]uthorization[\"': ]{1,6}(?:Basic|[Tt]oken)) (?![A-Za-z][a-z]+\s)([\w.~+/=-]{12,})",
        r"[Cc]ookie: ?[\w-]{1,80}=([^\n\"'\\]{8,})",
        rf"(?:requirepass|masterauth|rootpw|bindpw) [\"']?({_WORD}+)",
        r"[Aa]uth=?\([\"'][^\"'\n]{1,80}[\"'], ?[\"']([^\"'\n]{1,200})",
        r"(?:PASSWORD|with password) '([^'\n]{1,200})'",
        # .netrc
        rf"(?:machine \S{{1,200}}|default(?={_GAP}login))(?:{_GAP}(?:login|account|port) \S{{1,200}}){{0,3}}"
        rf"{_GAP}password[ \t]{{1,80}}\"?({_WORD}+)",
    )
]
# An assignment or a label ends where its value starts.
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
        rf"(?:ENV|setenv|setx|set -g?x|(?:config|configure) set) (?:\S{{1,200}}:)?{_NAME} +",
        # One record, listed with a field on each line.
        rf"(?m:^) ?{_NAME}(?: {{1,80}}\| | {{3,80}}(?=\S*\d))(?=\S{{1,200}}(?:\n|\Z))",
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
    )
]
# A sentence such as "the token for staging is X", "change the password to X" or "use API key X".
_SENTENCE = re.compile(
    r"(?i:\b(?P<name>pass(?:word|phrase|code)|pwd?|secret|token|(?:api|access|license|secret) key)"
    r"(?P<verb>(?: (?:for|of|on|to)(?: [\w.@-]{1,40}){1,3}?)? (?:is|was)(?: now| still)?| to)?):? "
    rf"(?:{_QUOTED}|(?P<bare>{_WORD}{{4,200}}))"
)
# In any other wording, a word counts if it is made as people make passwords and a mention is near it.
_MENTION = re.compile(r"(?i)\b(?:pass(?:word|wd|phrase)?|pw|cred(?:ential)?s|login|secret|token|pat)\b")
_MENTION_REACH = 80  # characters
_WORD_NEARBY = re.compile(r"(?<![^\s\"'`>=:,/(])[\w!@#$%^&*-]{8,23}(?=[\s\"'`<,;)]|\.?\Z|\.\s)")
_LIKE_A_PASSWORD = re.compile(
    r"(?=.*[a-z])(?=.*[A-Z]).*(?:[A-Za-z]\d\d(?<!32|64)|\d[!@#$%^&*]|[!@#$%^&*]\d|\d[A-Za-z]+\d)"
)
_BLOB = 5000  # characters; such a word is masked as a whole if it is random
_PRIVATE_KEY = re.compile(r"BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(.*?(?:-----END|\Z))", re.DOTALL)
_KEY_LINE = re.compile(
    rf"(?<![\\A-Za-z0-9+/=])(?:[A-Za-z0-9+/=]{{40,}}|[A-Za-z0-9+/=]{{8,}}(?={_GAP}-----END))"
)

_NOT_A_WORD = re.compile(r"(?=.*[A-Za-z])(?=.*\d|.*\w[!@#$%^&*]\w)[^()\[\]{}<>|]{6,}|\d{6,}")
_DESCRIPTION = re.compile(  # what a sentence says of a password when it does not give it
    r"\w+(?:ed|ing|ble|id|al|ive|ent|ect|ly|ary|ty)|wrong|blank|weak|strong|short|long|fine|okay|good|right"
    r"|same|there|here|gone|stale|safe|secure|unset|known|unknown|shown|given|reset|public|private|random"
    r"|\w+-(?:\w+ed|\w+ing|only|sensitive|empty)"
)
_TYPE = re.compile(r"\w*(?:Str|String|Type|Ref|Bytes|Buffer|Array|Key)\W?")
_CODE = re.compile(
    r"[*&!]?[A-Za-z_][\w.:]*(?:[(\[<{]|\?\.)|[(\[{]|[*&]?[A-Za-z_]\w*(?:(?:\.|::|->)[A-Za-z_]\w*)+[!?]?$"
    r"|(?i:[*&]?(?:u?int|float|[iuf])\d+(?:array)?$)"
)
_IDENTIFIER = re.compile(r"[*&!]*[A-Za-z_]+[!?:.]?")
_LINE_OPENING = re.compile(r'(?:^|[\n"])(?:\S{1,200}:\d+:|[ \d]{0,12}[\t→])?[ \t+-]*\Z')
_LINE_END = re.compile(r"[ \t\r]{0,80}(?:\n|#|\Z)")
_ESCAPES = re.compile(r'(?:\\(?:["\\/nrt]|u[0-9a-fA-F]{4}))+')


def secrets_in(text: str) -> Iterator[str]:
    """Each likely secret, as it reads once any JSON escapes around it are undone."""
    text = replaced(text, ((start, end, "") for start, end in long_words(text, _BLOB)))
    for _ in range(DEEPEST_ESCAPING + 1):
        yield from filter(is_literal, _shaped(text))
        yield from secrets_in_manifests(text)
        if spans := _NAMES.surroundings(text, _REACH):
            yield from secrets_in_tables(text)
            yield from _beside_names(text, spans)
        if text == (text := unescaped(text)):
            return


def unescaped(text: str) -> str:
    """The text with one level of JSON's escapes undone. It need not be JSON."""
    return _ESCAPES.sub(lambda found: loads(f'"{found[0]}"'), text) if "\\" in text else text


def _shaped(text: str) -> Iterator[str]:
    if _ANY_SHAPE.occurs_in(text):
        for shape in _SHAPES:
            yield from (value.strip("\"'") for value in shape.captures(text))
    if "PRIVATE KEY" in text:
        for body in _PRIVATE_KEY.findall(text):
            yield from _KEY_LINE.findall(body)


def _beside_names(text: str, spans: list[Span]) -> Iterator[str]:
    for pattern in _CREDENTIALS:
        yield from filter(is_literal, (found[1] for found in _matches(pattern, text, spans)))
    for pattern in _ENCLOSED:
        for found in _matches(pattern, text, spans):
            yield from secrets_named(found["name"], found["value"])
    for pattern in (_ASSIGNMENT, *_LABELS):
        taken = 0
        for label in _matches(pattern, text, spans):
            if label.start() < taken or hint_of(label["name"]) is Hint.NONE:
                continue
            if written := _VALUE.match(text, label.end()):
                value = written["quoted"] if written["quote"] else _bare_value(label, written)
                taken = label.end() + len(value)
                yield from secrets_named(label["name"], value)
    yield from filter(is_literal, map(_stated_value, _matches(_SENTENCE, text, spans)))
    for mention in _matches(_MENTION, text, spans):
        near = max(mention.start() - _MENTION_REACH, 0), mention.end() + _MENTION_REACH
        words = (found[0] for found in _matches(_WORD_NEARBY, text, [near]))
        yield from (word for word in words if _LIKE_A_PASSWORD.match(word) and is_literal(word))


def _matches(pattern: re.Pattern[str], text: str, spans: list[Span]) -> Iterator[re.Match[str]]:
    """The matches that start in the spans. One that a span's end cuts short is read to its own end."""
    for start, end in spans:
        for found in pattern.finditer(text, start, end):
            if found.end() < end:
                yield found
            elif whole := pattern.match(text, found.start()):
                yield whole


def _stated_value(found: re.Match[str]) -> str:
    """The secret that a sentence gives, or "" if it only describes one, as "the token is expired" does."""
    value = found["quoted"] if found["quote"] else found["bare"].rstrip(".,;:?)")
    if _NOT_A_WORD.fullmatch(value) and " " not in value and not _CODE.match(value):
        return value if found["verb"] or not value.isdigit() else ""
    if not (found["verb"] and found["name"].lower().startswith("pass")):
        return ""
    if found["quote"]:
        return value
    ends_sentence = value != found["bare"] or _LINE_END.match(found.string, found.end())
    is_word = re.fullmatch(r"[\w-]{6,}", value) and not _DESCRIPTION.fullmatch(value.lower())
    return value if is_word and found["verb"] != " to" and (ends_sentence or value.count("-") > 1) else ""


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
