"""Lines that report an error, a failure, a warning or a summary. No component may drop them."""

import re
from collections.abc import Iterable, Sequence

from cgtui.components.contract import Line
from cgtui.components.lines import without_escapes

# Matched against lower-case text. A word that is part of a path or a name reports nothing.
_FAILURE = re.compile(
    r"(?<![\w/-])(?:errors?|err!|errno|fail(?:s|ed|ing|ures?)?|fatal|panic(?:ked)?|exception|traceback"
    r"|abort(?:ed|ing)?|denied|refused|rejected|conflict|killed|crash(?:ed)?|critical|timed out"
    r"|cannot|can't|could not|couldn't|unable to|not found|no such|not ok|undefined reference|data race"
    r"|segmentation fault|out of memory|assertion|vulnerabilit(?:y|ies)|exit(?:ed with)? (?:code|status))"
    r"(?![\w/-]|\.\w)|(?:error|exception)(?::|$)|[✗✘✕✖❌×●]|^e {2,}|\berr_|\*\*\* "
)
_WARNING = re.compile(r"(?<![\w/-])(?:warn(?:ings?)?|deprecated)(?![\w/-]|\.\w)|warning:|⚠")
_SUMMARY = re.compile(
    r"(?<![\w.:/-])\d+ (?:passed|passing|skipped|pending|tests?|problems?|issues?|packages?|files? changed)\b"
    r"|^\W*(?:tests?|test suites|test files|test result|summary|total|coverage)(?::|  )"
    r"|^(?:ok\s+\S+\s+(?:[\d.]+s|\(cached\))|pass$|ok$)|^\W*(?:successfully|finished|done in|build succe)"
    r"|^(?:\.\.\. )?\[(?:\d+ \w+ truncated|showing results|truncated)|^</?persisted-output>|^output too large"
)


def reports_failure(text: str) -> bool:
    return bool(_FAILURE.search(without_escapes(text).lower()))


def signals(lines: Iterable[Line]) -> list[Line]:
    """Those of `lines` that must stay: errors, failures, summaries, and the first of each warning."""
    found, warned = [], set()
    for line in lines:
        text = without_escapes(line.text).lower().rstrip()
        if _FAILURE.search(text) or _SUMMARY.search(text):
            found.append(line)
        elif text not in warned and _WARNING.search(text):
            warned.add(text)
            found.append(line)
    return found


def with_signals(kept: Iterable[Line], offered: Sequence[Line]) -> list[Line]:
    """`kept`, and every line of `offered` that must stay, in order."""
    staying = {line.number: line for line in kept}
    said = {line.text for line in staying.values()}
    for line in signals(line for line in offered if line.number not in staying):
        if line.text not in said or not _only_warns(line.text):
            staying[line.number] = line
    return [staying[number] for number in sorted(staying)]


def _only_warns(text: str) -> bool:
    text = without_escapes(text).lower().rstrip()
    return not (_FAILURE.search(text) or _SUMMARY.search(text))
