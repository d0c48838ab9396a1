"""Recorded text made safe to show, and figures as people read them. Nothing here needs Textual."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import PureWindowsPath

from rich.text import Text

from cgtui.model.money.rates import Money, usd

# Controls, lone surrogates, and the marks that break a line or reorder it.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_CONTROL_PICTURES = 0x2400
_WIDEST_ROW = 400


def safe(text: str) -> str:
    """Text that cannot steer a terminal. A control shows as its picture, such as ␛."""
    if text.isascii() and text.isprintable():  # several times quicker, which an enormous line needs
        return text
    return _UNSAFE.sub(_stand_in, text.replace("\r\n", "\n")).expandtabs(4)


def _stand_in(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(_CONTROL_PICTURES + code) if code < 0x20 else "\ufffd"


def plain(text: str, style: str = "") -> Text:
    """Recorded text for a widget, which would read a bare string as markup."""
    return Text.assemble((safe(text), style))


def one_line(text: str, style: str = "") -> Text:
    """The start of a recorded text, for a row or a title."""
    return plain(" ".join(text[:_WIDEST_ROW].split()), style)


def lines(text: str, style: str = "") -> Iterator[Text]:
    return (plain(line.removesuffix("\r"), style) for line in text.split("\n"))


def spread(left: Text, right: Text, width: int) -> Text:
    """One row with `right` at its far end. `left` gives way."""
    room = max(width - right.cell_len - 1, 1)
    return Text.assemble(fit(left, room), " ", right)


def figure(label: str, value: str, style: str = "") -> Text:
    return Text.assemble(plain(f"{label} ", "muted"), plain(value, style))


def side_by_side(facts: Iterable[Text], width: int, gap: str = "  ") -> Text:
    """The first fact, and as many of the others as fit whole."""
    line = Text()
    for fact in facts:
        if not line:
            line = fact if fact.cell_len <= width else fit(fact, width)
        elif fact and line.cell_len + len(gap) + fact.cell_len <= width:
            line = Text.assemble(line, (gap, "faint"), fact)
    return line


def rule(title: Text, width: int) -> Text:
    start = Text.assemble(("── ", "faint"), title, " ")
    return Text.assemble(start, ("─" * max(width - start.cell_len, 0), "faint"))


def fit(text: Text, width: int) -> Text:
    """Exactly `width` cells of it, cut or padded."""
    text = text.copy()
    text.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return text


def flush_right(text: Text, width: int) -> Text:
    return Text.assemble(" " * (width - text.cell_len), text)


def dollars(amount: Money | None, *, signed: bool = False) -> str:
    """Small amounts get more places, so that something never reads as nothing."""
    if amount is None:
        return "unpriced"
    size = abs(usd(amount))
    places = 2 if size >= 0.0995 or not amount else 3 if size >= 0.00095 else 4
    sign = "−" if amount < 0 else "+" if signed and amount else ""
    return f"{sign}<$0.0001" if 0 < size < 0.0001 else f"{sign}${size:,.{places}f}"


def net(amount: Money) -> Text:
    return plain(dollars(amount, signed=True), "bad" if amount < 0 else "good" if amount else "muted")


def tokens(count: int) -> str:
    """At most five cells: 950, 9.5k, 126k, 1.2M."""
    for unit, suffix in ((10**9, "G"), (10**6, "M"), (1000, "k")):
        if abs(count) >= unit * 0.9995:
            scaled = count / unit
            return f"{scaled:.1f}{suffix}" if abs(scaled) < 9.95 else f"{scaled:.0f}{suffix}"
    return str(count)


def share(part: float, whole: float) -> str:
    if not whole:
        return "–"
    percent = 100 * part / whole
    places = 1 if 0 < abs(percent) < 9.95 or 99.5 <= percent < 100 else 0
    percent = min(percent, 99.9) if percent < 100 else percent  # nearly all is not all
    return f"{percent:.{places}f}%".replace("-", "−")


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 7200:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 172_800 else f"{seconds / 86_400:.0f} days"


def clock(at: float | None, pattern: str = "%H:%M:%S") -> str:
    return "" if at is None else datetime.fromtimestamp(at).strftime(pattern)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def model_name(model: str) -> str:
    return safe(re.sub(r"^claude-|-\d{8}$", "", model))


def project_name(folder: str) -> str:
    return PureWindowsPath(folder).name or folder  # which takes either kind of slash
