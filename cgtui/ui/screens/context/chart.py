"""The chart of a session's context by turn, with marks for misses, compactions, sweeps and flips."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from rich.text import Text

from cgtui.ledger.ledger import Entry
from cgtui.model.session.session import Event
from cgtui.model.text import tokens
from cgtui.model.wire.threads import ThreadKind
from cgtui.model.wire.usage import Usage
from cgtui.ui.widgets.charts import AXIS, BLANK, BarLayout, Glyph, plot, stacked, strip

TIERS = {"read": Glyph("▒", "read"), "written": Glyph("█", "written"), "fresh": Glyph("░", "fresh")}
# Where a bar has several, the first of them shows.
MARKS = {
    "sweep": Glyph("S", "good"),
    "compaction": Glyph("C", "accent"),
    "miss": Glyph("✕", "bad"),
    "flip": Glyph("F", "warn"),
    "ping": Glyph("·", "muted"),
}


class ContextChart:
    """The chart of some of a session's turns, with a cursor on one of them."""

    def __init__(self, entries: Sequence[Entry], events: Sequence[Event], position: int) -> None:
        self.entries = entries
        self.cursor = min(range(len(entries)), key=lambda at: abs(entries[at].position - position), default=0)
        self.marks = _marks(entries, events)
        self._usage = [entry.turn.record.usage or Usage() for entry in entries]

    @property
    def entry(self) -> Entry:
        return self.entries[self.cursor]

    def columns(self, width: int) -> BarLayout:
        return BarLayout(len(self.entries), width - AXIS)

    def lines(self, width: int, height: int) -> Iterator[Text]:
        columns, height = self.columns(width), max(height - 1, 1)
        cursor, top = columns.bar_of(self.cursor), max(1, *(usage.context for usage in self._usage))
        groups = [columns.turns_of(bar) for bar in range(columns.bars)]
        shown = [self.cursor if self.cursor in group else max(group, key=self._weight) for group in groups]
        bars = [stacked(_parts(self._usage[at]), top, height) for at in shown]
        yield from plot(bars, height, lambda part: tokens(round(part * top)), cursor, columns.bar_width)
        marked = ({mark for at in group for mark in self.marks[at]} for group in groups)
        inks = (next((ink for mark, ink in MARKS.items() if mark in marks), BLANK) for marks in marked)
        yield strip(
            (Glyph(glyph.center(max(columns.bar_width - 1, 1)), style) for glyph, style in inks),
            cursor,
            columns.bar_width,
        )

    def _weight(self, at: int) -> tuple[bool, int]:
        return self.entries[at].label.is_miss, self._usage[at].context

    def tier_figures(self) -> Text:
        amounts = (amount for amount, _ in _parts(self._usage[self.cursor]))
        named = zip(TIERS.items(), amounts, strict=True)
        return Text("  ").join(
            Text.assemble(ink, f" {name} {tokens(amount)}") for (name, ink), amount in named
        )


def _parts(usage: Usage) -> list[tuple[int, Glyph]]:
    """A turn's tokens by tier. Where the server looped, they are scaled to the last of its prompts."""
    amounts = (usage.cache_read, usage.cache_write, usage.input)
    scaled = (amount * usage.context // max(usage.prompt, 1) for amount in amounts)
    return list(zip(scaled, TIERS.values(), strict=True))


def _marks(entries: Sequence[Entry], events: Sequence[Event]) -> list[list[str]]:
    starts = [entry.turn.record.started or 0 for entry in entries]
    marks = []
    for entry, (before, started) in zip(entries, pairwise([*starts[:1], *starts]), strict=True):
        record = entry.turn.record
        happened = {event.kind for event in events if before < event.at <= started}
        applies = {
            "sweep": record.decision.made_sweep,
            "compaction": record.thread.kind is ThreadKind.COMPACTION or "compaction" in happened,
            "miss": entry.label.is_miss,
            "flip": "flip" in happened,
            "ping": record.thread.kind is ThreadKind.PING,
        }
        marks.append([mark for mark in MARKS if applies[mark]])
    return marks
