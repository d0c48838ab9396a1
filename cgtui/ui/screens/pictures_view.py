"""The three pictures of a session: context by turn, savings against cost, and what a context holds."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from rich.text import Text

from cgtui.analysis.anatomy import composition, cuts_of
from cgtui.analysis.entries import Entry
from cgtui.analysis.prompt_cost import heads_of
from cgtui.engine.session import Event
from cgtui.ui.tables import bar
from cgtui.ui.text import dollars, fit, plain, share, tokens
from cgtui.ui.widgets.charts import AXIS, BLANK, Columns, Ink, level, plot, stacked, strip
from cgtui.wire.threads import Kind
from cgtui.wire.usage import Usage

TIERS = {"read": Ink("▒", "read"), "written": Ink("█", "written"), "fresh": Ink("░", "fresh")}
# Where a bar has several, the first of them shows.
MARKS = {
    "sweep": Ink("S", "good"),
    "compaction": Ink("C", "accent"),
    "miss": Ink("✕", "bad"),
    "flip": Ink("F", "warn"),
    "ping": Ink("·", "muted"),
}
_COST = Ink("▒", "bad")
_LEGEND_WIDTH = 37


class Timeline:
    """Some of a session's entries in order, with a cursor on one of them."""

    def __init__(self, entries: Sequence[Entry], events: Sequence[Event], position: int) -> None:
        self.entries = entries
        self.cursor = min(range(len(entries)), key=lambda at: abs(entries[at].position - position), default=0)
        self.marks = _marks(entries, events)
        self._usage = [entry.turn.record.usage or Usage() for entry in entries]
        self.saved = list(accumulate(entry.saved for entry in entries))
        self.what_if = not any(self.saved) and any(entry.would_save for entry in entries)
        if self.what_if:
            self.saved = list(accumulate(entry.would_save for entry in entries))
        self.costs = list(accumulate(entry.llm + entry.overhead for entry in entries))
        self._heads = list(heads_of(entries))
        self._cuts = [(at, form.key, cut) for at, entry in enumerate(entries) for form, cut in cuts_of(entry)]

    @property
    def entry(self) -> Entry:
        return self.entries[self.cursor]

    def columns(self, width: int) -> Columns:
        return Columns(len(self.entries), width - AXIS)

    def context(self, width: int, height: int) -> Iterator[Text]:
        columns, height = self.columns(width), max(height - 1, 1)
        cursor, top = columns.bar_of(self.cursor), max(1, *(usage.context for usage in self._usage))
        groups = [columns.turns_of(bar) for bar in range(columns.bars)]
        shown = [self.cursor if self.cursor in group else max(group, key=self._weight) for group in groups]
        bars = [stacked(_parts(self._usage[at]), top, height) for at in shown]
        yield from plot(bars, height, lambda part: tokens(round(part * top)), cursor, columns.bar_width)
        marked = ({mark for at in group for mark in self.marks[at]} for group in groups)
        inks = (next((ink for mark, ink in MARKS.items() if mark in marks), BLANK) for marks in marked)
        yield strip(
            (Ink(glyph.center(max(columns.bar_width - 1, 1)), style) for glyph, style in inks),
            cursor,
            columns.bar_width,
        )

    def _weight(self, at: int) -> tuple[bool, int]:
        return self.entries[at].label.is_miss, self._usage[at].context

    def savings(self, width: int, height: int) -> Iterator[Text]:
        columns, top = self.columns(width), max(self.saved[-1], self.costs[-1], 1)
        bars = []
        for group in map(columns.turns_of, range(columns.bars)):
            at = self.cursor if self.cursor in group else group[-1]
            saved = level(self.saved[at], top, height, "whatif" if self.what_if else "good")
            cost = [_COST] * round(height * self.costs[at] / top)
            behind, front = (saved, cost) if self.saved[at] >= self.costs[at] else (cost or [_COST], saved)
            bars.append(front + behind[len(front) :])
        cursor = columns.bar_of(self.cursor)
        yield from plot(bars, height, lambda part: dollars(round(part * top)), cursor, columns.bar_width)

    def contents(self, width: int, height: int) -> Iterator[Text]:
        cuts: dict[str, int] = {}
        for at, key, cut in self._cuts:
            if at <= self.cursor:
                cuts[key] = cuts.get(key, 0) + cut
        kinds = composition(self.entry, self._heads[self.cursor], cuts)
        if not kinds:
            yield plain(" This turn has no bill.", "muted")
        across = min(max(width // _LEGEND_WIDTH, 1), -(-len(kinds) // height) or 1)
        room = width // across
        cells = [
            fit(
                Text.assemble(
                    f" {kind:<17}{tokens(count):>5}",
                    (f"{share(count, kinds.total()):>6} ", "muted"),
                    bar(count, kinds.total(), max(room - 31, 1)),
                ),
                room,
            )
            for kind, count in kinds.most_common(across * height)
        ]
        yield from (Text.assemble(*cells[row::height]) for row in range(height))

    def tier_figures(self) -> Text:
        amounts = (amount for amount, _ in _parts(self._usage[self.cursor]))
        named = zip(TIERS.items(), amounts, strict=True)
        return Text("  ").join(
            Text.assemble(ink, f" {name} {tokens(amount)}") for (name, ink), amount in named
        )

    def saving_figures(self) -> Text:
        name, style = ("would have saved", "whatif") if self.what_if else ("saved", "good")
        saved, cost = dollars(self.saved[self.cursor]), dollars(self.costs[self.cursor])
        return Text.assemble(("█", style), f" {name} {saved}  ", _COST, f" llm and overhead {cost}")


def _parts(usage: Usage) -> list[tuple[int, Ink]]:
    """Where the server looped, the bill sums several prompts, and is scaled to the last of them."""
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
            "sweep": record.decision.sweep and not record.decision.sweep.gate,
            "compaction": record.thread.kind is Kind.COMPACTION or "compaction" in happened,
            "miss": entry.label.is_miss,
            "flip": "flip" in happened,
            "ping": record.thread.kind is Kind.PING,
        }
        marks.append([mark for mark in MARKS if applies[mark]])
    return marks
