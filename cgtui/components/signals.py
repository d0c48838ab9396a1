"""Lines that report an error, a failure, a warning or a summary. No component may drop them."""

from collections.abc import Iterable, Sequence

from cgtui.components.contract import Gate, Line, Trim, Verdict
from cgtui.components.lines import close_small_gaps, with_gaps, without_escapes
from cgtui.components.matching import matcher
from cgtui.wire.jsontext import utf8

LITTLE_TO_GAIN = Gate("little_to_gain", "What could go is hardly longer than the note that says so.")

_LEAST_GAIN = 200  # characters; the footer that names the original takes about half of that

# Matched against lower-case text. A word that is part of a path or a name reports nothing.
_WORD = r"(?:^|[^\w/-])(?:{})(?:$|[^\w/.-]|\.(?:$|\W))"
_FAILURE = (
    _WORD.format(
        r"errors?|err|errno|fail(?:s|ed|ing|ures?)?|fatal|panic(?:ked)?|exception|traceback"
        r"|abort(?:ed|ing)?|denied|refused|rejected|conflict|killed|crash(?:ed)?|critical|timed out"
        r"|cannot|can't|could not|couldn't|unable to|not found|no such|not ok|undefined reference|data race"
        r"|segmentation fault|out of memory|assertion|vulnerabilit(?:y|ies)|exit(?:ed with)? (?:code|status)"
    )
    + r"|(?:error|exception)(?::|$)|[✗✘✕✖❌×●]|^e {2,}|\berr_|\*\*\* "
)
_WARNING = _WORD.format(r"warn(?:ings?)?|deprecated") + r"|warning:|⚠"
_SUMMARY = (
    r"(?:^|[^\w.:/-])\d+ "
    r"(?:passed|passing|skipped|pending|tests?|problems?|issues?|packages?|files? changed)\b"
    r"|^\W*(?:tests?|test suites|test files|test result|summary|total|coverage)(?::|  )"
    r"|^(?:ok\s+\S+\s+(?:[\d.]+s|\(cached\))|pass$|ok$)|^\W*(?:successfully|finished|done in|build succe)"
    r"|^(?:\.\.\. )?\[(?:\d+ \w+ truncated|showing results|truncated)|^</?persisted-output>|^output too large"
)
_SIGNALS = (_WARNING, _FAILURE, _SUMMARY)
_ONLY_A_WARNING = [_SIGNALS.index(_WARNING)]


def reports_failure(text: str) -> bool:
    return bool(matcher((_FAILURE,), "anywhere")(_plain(text)))


def is_signal(text: str) -> bool:
    return bool(matcher(_SIGNALS, "anywhere")(_plain(text)))


def signals(lines: Iterable[Line]) -> list[Line]:
    """Those of `lines` that must stay: errors, failures, summaries, and the first of each warning."""
    return with_signals((), lines)


def with_signals(kept: Iterable[Line], offered: Iterable[Line]) -> list[Line]:
    """`kept`, and every other line of `offered` that must stay, in order."""
    keeping = {line.number: line for line in kept}
    signal = matcher(_SIGNALS, "anywhere")
    staying, said = [], set()
    for line in offered:
        plain = _plain(line.text)
        if line.number in keeping or (
            (kinds := signal(plain)) and (kinds != _ONLY_A_WARNING or plain not in said)
        ):
            staying.append(keeping.get(line.number, line))
            said.add(plain)
    return staying


def trim(kept: Iterable[Line], offered: Sequence[Line], note: str) -> Verdict:
    """Propose to keep `kept` and whatever else must stay, if that is worth a lossy form."""
    lines = close_small_gaps(with_signals(kept, offered), offered)
    total = offered[-1].number
    gain = len(with_gaps(offered, total)) - len(with_gaps(lines, total))
    return Trim(lines, note) if gain >= _LEAST_GAIN else LITTLE_TO_GAIN(f"{gain} < {_LEAST_GAIN} characters")


def _plain(text: str) -> bytes:
    return utf8(without_escapes(text).lower().rstrip())
