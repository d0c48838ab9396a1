"""Code, JSON and Markdown in the palette's styles, a line at a time as it is asked for."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import PurePath
from typing import Any

from rich.text import Text

from cgtui.model.text import lines, safe

# Beyond these a lexer stalls the screen, and colour would not help anyone read.
_LONGEST_TEXT = 400_000
_LONG_LINE = re.compile(r"^.{5000}", re.MULTILINE)
_STYLES = {
    "Token.Comment": "muted",
    "Token.Generic.Deleted": "dropped",
    "Token.Generic.Emph": "italic",
    "Token.Generic.Heading": "heading",
    "Token.Generic.Inserted": "good",
    "Token.Generic.Strong": "bold",
    "Token.Generic.Subheading": "heading",
    "Token.Keyword": "keyword",
    "Token.Literal.Number": "number",
    "Token.Literal.String": "string",
    "Token.Name.Builtin": "accent",
    "Token.Name.Class": "accent",
    "Token.Name.Function": "accent",
    "Token.Name.Tag": "accent",
    "Token.Operator.Word": "keyword",
}


def highlighted(text: str, language: str) -> Iterator[Text]:
    """One `Text` for each line of `text`. `language` is a name or a file suffix, or empty."""
    readable = language and len(text) < _LONGEST_TEXT and not _LONG_LINE.search(text)
    if not readable or (lexer := _lexer(language)) is None:
        yield from lines(text)
        return
    line = Text()
    for _, token, value in lexer.get_tokens_unprocessed(safe(text) + "\n"):
        *ended, rest = value.split("\n")
        for part in ended:
            yield line.append(part, _style(token))
            line = Text()
        line.append(rest, _style(token))


def language_of(text: str, path: str = "") -> str:
    if suffix := PurePath(path).suffix:
        return suffix[1:].lower()
    if text.startswith("diff --git"):
        return "diff"
    return "json" if re.match(r'\s*(\{\s*"|\[\s*[{\["])', text) else ""


@cache
def _lexer(language: str) -> Any:
    from pygments.lexers import find_lexer_class_by_name

    try:
        return find_lexer_class_by_name(language)()
    except ValueError:
        return None


@cache
def _style(token: Any) -> str:
    return _STYLES.get(str(token)) or (_style(token.parent) if token.parent else "")
