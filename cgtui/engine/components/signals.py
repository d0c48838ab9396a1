"""Protected lines: those that no filter may drop, whether it is built in or written by a model.

A line is protected if it reports an error, a warning, a `file:line:` diagnostic or a run's summary.
Where several such lines are identical, one of them is enough.
"""

import re
from collections.abc import Iterable, Sequence
from enum import StrEnum

from cgtui.agents.claude import tools
from cgtui.engine.components.contract import Gate, Line, Repeat, Trim, Verdict
from cgtui.engine.components.lines import close_small_gaps, with_gaps, without_escapes
from cgtui.engine.components.matching import matcher
from cgtui.model.wire.jsontext import utf8
from cgtui.model.wire.message import ToolCall

LITTLE_TO_GAIN = Gate("little_to_gain", "The droppable lines are hardly longer than their markers.")

_LEAST_GAIN = 200  # characters; the footer that names the original takes about half of that


class Protection(StrEnum):
    """The reason why a line is protected. A line that fits several has the first."""

    ERROR = "error"
    WARNING = "warning"
    DIAGNOSTIC = "diagnostic"
    SUMMARY = "summary"


# Matched against lower-case text. A word inside a path or a name does not count.
_WORD = r"(?:^|[^\w/-])(?:{})(?:$|[^\w/.-]|\.(?:$|\W))"
# "can't" is ordinary prose, unless it opens a message: after a program's name, a time or a log level.
_OPENING = r"(?:^\W*|[:\]|]\s+|\d\d:\d\d\S*\s+|\b(?:info|debug|notice)\s+|\bmsg\W+)(?:{})\b"
_FILE = r"(?:[^\s:()]*\.[a-z][\w+]*|[^\s:()]*/[^\s:()]*[a-z]|\w*(?:make|docker|gem|rake|just)file)"
_PATTERNS = {
    Protection.ERROR: (
        _WORD.format(
            r"errors?|err|errno|fail(?:s|ed|ing|ures?)?|fatal|panic(?:ked)?|exception|traceback"
            r"|abort(?:ed|ing)?|denied|refused|rejected|conflict|killed|crash(?:ed)?|critical|timed out"
            r"|could not be|not found|no such|not ok|undefined reference|data race|segmentation fault"
            r"|out of memory|assertion|vulnerabilit(?:y|ies)|exit(?:ed with)? (?:code|status)"
        ),
        _OPENING.format(r"cannot|can['\x{2019}]t|could not|couldn['\x{2019}]t|unable to"),
        r"(?:error|exception)(?::|$)|[✗✘✕✖❌×●]|^e {2,}|\berr_|\*\*\* ",
    ),
    Protection.WARNING: (_WORD.format(r"warn(?:ings?)?|deprecated"), r"warning:|⚠"),
    # A search hit has no space after its line number, or the whole indentation of its line.
    Protection.DIAGNOSTIC: (
        rf"^\s*(?:[a-z]:)?{_FILE}:\d+(?::| -) \S",
        rf"{_FILE}(?::\d+:\d+(?:-\d+)?|\(\d+(?:, ?\d+)*\))(?::| -) \S",
        rf'^\s*(?:--> {_FILE}:\d+|file ".+", line \d+)',
    ),
    Protection.SUMMARY: (
        r"(?:^|[^\w.:/-])\d+ (?:pass(?:ed|ing)?|skipped|pending|tests?|examples?|specs?|assertions"
        r"|problems?|issues?|offenses?|packages?|files? (?:changed|checked|reformatted|inspected))\b",
        r"^\W*(?:tests?|tests run|test suites|test files|test result|summary|total|coverage)(?::|  )",
        r"^(?:ok\s+\S+\s+(?:[\d.]+s|\(cached\))|pass$|ok$|ok \(|\W+(?:tests|pass) \d+$)",
        r"^\W*(?:success|finished|(?:done|built|compiled) (?:in|succe)|build (?:succe|complete))",
        r"\b(?:tests|checks|specs) passed\b|^\W*passed\W+\d+|\bno tests (?:ran|to run)\b|\] build success",
        # The client's own notes that it has cut the output.
        r"^(?:\.\.\. )?\[(?:\d+ \w+ truncated|showing results|truncated)",
        r"^</?persisted-output>|^output too large",
    ),
}
# A path alone, after a version control status or the columns of `ls -l`, or before those of a diffstat.
_FILE_ENTRY = re.compile(
    r"\s*(?:[A-Z?!]{1,2}\d*\s+|(?:new file|\w+ed|both \w+|typechange):\s+|[-dl][-rwxst]{9}.*\s)?"
    r"(?:[\w@~+./-]+ -> )?(?=\S*[./])[\w@~+./()\[\]-]+(?:\s+\|\s+\d+ ?[+-]*)?\s*"
    r'|\s*[A-Z?!]{1,2} +".+"|\t(?:new file|\w+ed|both \w+): +.+'  # git's two ways with a space in a path
)
_LONGEST_ENTRY = 300  # characters
_DIGITS = re.compile(r"\d+")
_KINDS = tuple(_PATTERNS)
_EXPRESSIONS = tuple("|".join(patterns) for patterns in _PATTERNS.values())
_IN_ANY_LINE = tuple(f"(?m){expression}" for expression in _EXPRESSIONS)


def protection(text: str) -> Protection | None:
    """The reason why a line is protected, or None if it may be dropped."""
    found = matcher(_EXPRESSIONS, "anywhere")(utf8(_plain(text).lower()))
    return _KINDS[min(found)] if found else None


def reports_failure(text: str) -> bool:
    """Whether a line is an error, or a diagnostic that does not call itself a warning."""
    return protection(text) in (Protection.ERROR, Protection.DIAGNOSTIC)


def lost_lines(kept: Sequence[Line], offered: Iterable[Line]) -> list[Line]:
    """The protected lines of `offered` that `kept` has no copy of, each at its first occurrence."""
    numbers, lost = {line.number for line in kept}, []
    dropped = [(line, _plain(line.text)) for line in offered if line.number not in numbers]
    # Most often none is protected, and one search of them all shows that.
    if not matcher(_IN_ANY_LINE, "anywhere")(utf8("\n".join(plain for _, plain in dropped).lower())):
        return []
    seen = {_plain(line.text) for line in kept}
    for line, plain in dropped:
        if plain not in seen:
            seen.add(plain)
            if protection(plain):
                lost.append(line)
    return lost


def protected_lines(lines: Sequence[Line]) -> list[Line]:
    """The protected lines, with only the first of any that are identical."""
    return lost_lines((), lines)


def trim(kept: Sequence[Line], offered: Sequence[Line], note: str, repeats: Sequence[Repeat] = ()) -> Verdict:
    """A proposal to keep `kept` and the protected lines, if the gain is worth a lossy form."""
    lines = close_small_gaps([*kept, *lost_lines(kept, offered)], offered)
    total = offered[-1].number
    gain = len(with_gaps(offered, total)) - len(with_gaps(lines, total, repeats))
    if gain < _LEAST_GAIN:
        return LITTLE_TO_GAIN(f"{gain} < {_LEAST_GAIN} characters")
    return Trim(lines, note, repeats)


def needed_whole(call: ToolCall, text: str) -> str:
    """The kind of result, such as "prose", if none of its lines may be dropped; otherwise empty."""
    if call.name in tools.MESSAGING:
        return f"a message from {call.name}"
    lines = [line for line in without_escapes(text).split("\n") if line.strip()]
    # A log has sentences too, but it repeats them with different numbers.
    sentences = {_DIGITS.sub("", line) for line in lines if _is_a_sentence(line)}
    if 2 * sum(map(len, sentences)) > len(text):
        return "prose"
    files = sum(_FILE_ENTRY.fullmatch(line) is not None for line in lines if len(line) < _LONGEST_ENTRY)
    return "a list of files" if 2 * files > len(lines) else ""


def _is_a_sentence(line: str) -> bool:
    words = line.split()
    plain = sum(word.strip(".,;:()*").isalpha() for word in words)
    return len(words) >= 8 and plain >= 0.7 * len(words) and not line.lstrip().startswith(("{", "[", '"'))


def _plain(text: str) -> str:
    return without_escapes(text).rstrip()
