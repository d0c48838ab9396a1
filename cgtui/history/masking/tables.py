"""Finds the secrets that are named by what stands above them: a column's heading, or a manifest's kind."""

import csv
import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress

from cgtui.history.masking.names import Hint, hint_of, is_literal, secrets_named

_LONGEST_HEADER, _LONGEST_ROW = 2000, 100_000
_GUTTER = re.compile(r"(?m)^ {0,8}\d{1,7}[\t→]")  # the line numbers of a file that was read
_SEPARATORS = ("|", "│", "┃", "\t", ",", ";", "  ")
_HEADING = re.compile(r"(?:(?:[^\W\d]|#)[\w #()-]{0,40})?")
_RULE = re.compile(r"[\s|:+=─-╿-]{3,}")
_TOON_HEADER = re.compile(r"[^{]*\[\d+\]\{(.*)\}:")
_INSERT = re.compile(r"(?:INSERT INTO|insert into) \S{1,200} ?\(([^()]{1,2000})\)\s*(?i:VALUES)\s*")
_SQL_ROW = re.compile(r"\(((?:'[^']*+'|[^'()]|\([^()]*+\))*+)\)\s*,?\s*")
_COPY_HEADER = re.compile(r"COPY \S+ \((.*)\) FROM stdin;")

_SECRET_KIND = re.compile(r"""kind"?: ?["']?Secret\b""")
_YAML_DATA = re.compile(r"(?m)^( *)(?:data|stringData):[ \r]*\n((?:\1 .*\n?)+)")
_YAML_VALUE = re.compile(r"""(?m)^ +(?:[\w.-]+: +)?["']?(\S*[^\s"':])["']?\r?$""")
_JSON_DATA = re.compile(r'"(?:data|stringData)": ?\{([^{}]*)')
_JSON_VALUE = re.compile(r'": ?"([^"]+)"')


def secrets_in_tables(text: str) -> Iterator[str]:
    """The cells of each column with a secret's name: in CSV, TOON, Markdown, SQL, and a database's output."""
    if "INSERT INTO" in text or "insert into" in text:
        yield from _inserted(text)
    lines = without_gutter(text).split("\n")
    names: list[str] = []
    separator = ""
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if _RULE.fullmatch(line):
            continue
        if names and len(cells := _cells(line, separator)) == len(names):
            for name, cell in zip(names, cells, strict=True):
                yield from secrets_named(name, cell)
        else:
            names, separator = _header(line.rstrip(), is_underlined=bool(_RULE.fullmatch(following)))


def secrets_in_manifests(text: str) -> Iterator[str]:
    """The values of each Kubernetes Secret, in YAML or JSON, as they stand and decoded."""
    if "Secret" not in text:
        return
    for manifest in filter(_SECRET_KIND.search, without_gutter(text).split("apiVersion")):
        values = [value for _, data in _YAML_DATA.findall(manifest) for value in _YAML_VALUE.findall(data)]
        values += [value for data in _JSON_DATA.findall(manifest) for value in _JSON_VALUE.findall(data)]
        yield from with_decoded(values)


def with_decoded(values: list[str]) -> Iterator[str]:
    """Each value that can be a secret, and its text if it is Base64."""
    for value in filter(is_literal, values):
        yield value
        with suppress(ValueError):
            if (decoded := b64decode(value, validate=True).decode().strip()).isprintable():
                yield from filter(is_literal, [decoded])


def without_gutter(text: str) -> str:
    return _GUTTER.sub("", text) if _GUTTER.match(text) else text


def _header(line: str, *, is_underlined: bool) -> tuple[list[str], str]:
    """The names and the separator of a header that has a secret's column. No names for any other line."""
    if len(line) > _LONGEST_HEADER:
        return [], ""
    if declared := _TOON_HEADER.fullmatch(line) or _COPY_HEADER.fullmatch(line):
        return _cells(declared[1], ","), "," if declared.re is _TOON_HEADER else "\t"
    separator = next((each for each in _SEPARATORS if each in line.strip()), "\n")
    # Source code also has lists of names, aligned fields and lines of one word.
    is_code = separator in ("  ", "\n") and not (is_underlined or (line.isupper() and separator == "  "))
    if is_code or ", " in line or line.startswith("\t") or line.endswith((",", ";")):
        return [], ""
    names = _cells(line, separator)
    is_header = all(map(_HEADING.fullmatch, names)) and any(map(_names_a_secret, names))
    return names if is_header else [], separator


def _names_a_secret(heading: str) -> bool:
    return heading.count(" ") < 3 and hint_of(heading) is not Hint.NONE


def _cells(line: str, separator: str) -> list[str]:
    if len(line) > _LONGEST_ROW:
        return []
    if separator in (",", ";"):
        cells = next(csv.reader([line.strip().replace("\r", " ")], delimiter=separator), [])
    elif separator == "  ":
        cells = re.split(" {2,}", line.strip())
    else:
        cells = line.replace("│", "┃").split("┃") if separator in "│┃" else line.split(separator)
    return [cell.strip(" \r`\ufeff") for cell in cells]


def _inserted(text: str) -> Iterator[str]:
    for statement in _INSERT.finditer(text):
        names, position = [name.strip(' \n`"') for name in statement[1].split(",")], statement.end()
        while row := _SQL_ROW.match(text, position, position + _LONGEST_ROW):
            cells = csv.reader([" ".join(row[1].splitlines()).strip()], quotechar="'", skipinitialspace=True)
            for name, cell in zip(names, next(cells, []), strict=False):
                yield from secrets_named(name, cell)
            position = row.end()
