"""Renders a model's Markdown for a terminal, a web page or a Markdown file.

HTML, links and images stay text, so nothing in a reply can load or run.
"""

import html
import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import takewhile
from typing import TYPE_CHECKING, Literal, NamedTuple

from rich.text import Text

from cgtui.model.text import plain, safe

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

CODE = "accent"  # the style of a code span
_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
_MARKS = {"bold": "**", "italic": "*", "strike": "~~"}
_LONGEST = 40_000  # characters; more would stall a screen, and is shown as it is
_SPECIAL = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+=#]|(?<=\d)[.)](?=\s|$)", re.MULTILINE)


class ProseBlock(NamedTuple):
    """A paragraph, heading, piece of code, table or rule, with its place in lists and quotes."""

    kind: Literal["paragraph", "heading", "code", "table", "rule"]
    marker: str  # what stands before its first line, such as "  - " or "> "
    lines: Sequence[Text] = ()  # of a table, its first row
    rows: Sequence[Sequence[Text]] = ()
    language: str = ""
    tight: bool = False  # it follows another item of its list

    @property
    def indent(self) -> str:
        """The prefix of each line after the first."""
        return re.sub(r"[^>]", " ", self.marker)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # slow to import

    rules = ["link", "image", "autolink", "reference", "entity"]
    return MarkdownIt("js-default", {"breaks": True, "maxNesting": 20}).disable(rules)


def blocks_of(text: str) -> Iterator[ProseBlock]:
    if len(text) > _LONGEST:
        yield ProseBlock("code", "", list(plain(text).split()))
        return
    markers: list[str] = []  # of each open list item and quote
    tokens, in_list = iter(_parser().parse(safe(text))), False
    for token in tokens:
        if token.type == "list_item_open":
            markers.append(f"{token.info}. " if token.info else "- ")
        elif token.type == "blockquote_open":
            markers.append("> ")
        elif token.type in ("list_item_close", "blockquote_close"):
            markers.pop()
        elif block := _leaf(token, tokens, "".join(markers)):
            yield block._replace(tight=in_list and (token.hidden or block.kind == "code") and bool(markers))
            markers, in_list = [re.sub(r"[^>]", " ", each) for each in markers], bool(markers)


def _leaf(token: "Token", rest: Iterator["Token"], marker: str) -> ProseBlock | None:
    match token.type:
        case "paragraph_open" | "heading_open":
            lines = list(_inline(next(rest)).split())
            return ProseBlock("heading" if token.type == "heading_open" else "paragraph", marker, lines)
        case "fence" | "code_block":
            language = re.match(r"[\w+#-]*", token.info.strip())
            lines = list(plain(token.content.rstrip("\n")).split(allow_blank=True))
            return ProseBlock("code", marker, lines, language=language[0] if language else "")
        case "table_open":
            rows: list[list[Text]] = []
            for each in takewhile(lambda each: each.type != "table_close", rest):
                if each.type == "tr_open":
                    rows.append([])
                elif each.type == "inline":
                    rows[-1].append(_inline(each))
            return ProseBlock("table", marker, rows[0], rows[1:])
        case "hr":
            return ProseBlock("rule", marker)
    return None


def _inline(token: "Token") -> Text:
    text, styles = Text(), []
    for child in token.children or ():
        if child.nesting > 0:
            styles.append(_STYLES[child.tag])
        elif child.nesting < 0:
            styles.pop()
        elif child.type in ("softbreak", "hardbreak"):
            text.append("\n")
        else:
            text.append(child.content, CODE if child.type == "code_inline" else "".join(styles[-1:]))
    return text


def as_html(text: str) -> str:
    if len(text) > _LONGEST:
        return f"<pre>{html.escape(safe(text))}</pre>"
    return str(_parser().render(safe(text)))


def as_markdown(text: str) -> str:
    """The Markdown rewritten with all of its text escaped."""
    blocks = (("\n" if _continues_list(block) else "\n\n") + _written(block) for block in blocks_of(text))
    return "".join(blocks).strip("\n")


def _continues_list(block: ProseBlock) -> bool:
    return block.tight and block.kind == "paragraph" and block.marker != block.indent


def _written(block: ProseBlock) -> str:
    match block.kind:
        case "code":  # outside any list, where no renderer can doubt where it starts and ends
            return fenced("\n".join(line.plain for line in block.lines), block.language)
        case "table":
            rows = ([_spans(cell, in_table=True) for cell in row] for row in (block.lines, *block.rows))
            head, *body = (f"| {' | '.join(row)} |" for row in rows)
            return "\n".join([head, "|" + "---|" * len(block.lines), *body])
        case "heading":
            return "#### " + " ".join(map(_spans, block.lines))
        case "rule":
            return "***"
    return block.marker + f"  \n{block.indent}".join(map(_spans, block.lines))


def _spans(line: Text, *, in_table: bool = False) -> str:
    written, at = "", 0
    for start, end, style in line.spans:
        inside, mark = line.plain[start:end], _MARKS.get(str(style), "")
        written += escaped(line.plain[at:start])
        if style == CODE and not (in_table and "|" in inside) and not written.endswith("`"):
            written += code_span(inside)
        else:
            words = inside.strip()
            marked = f"{mark}{escaped(words)}{mark}" if words else ""
            written += escaped(inside).replace(escaped(words), marked, 1)
        at = end
    return written + escaped(line.plain[at:])


def escaped(text: str) -> str:
    """Text that no Markdown renderer reads as markup."""
    text = safe(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _SPECIAL.sub(r"\\\g<0>", text)


def code_span(line: str) -> str:
    ticks, space = _fence(line, 1), " " if "`" in line else ""
    return f"{ticks}{space}{safe(line)}{space}{ticks}" if line.strip() else ""


def fenced(text: str, language: str = "") -> str:
    return f"{_fence(text, 3)}{language}\n{safe(text)}\n{_fence(text, 3)}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
