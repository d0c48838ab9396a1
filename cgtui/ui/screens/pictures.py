"""The pictures screen: charts of context by turn, savings against cost, and what a context holds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

from rich.text import Text
from textual.app import ComposeResult

from cgtui.ledger.anatomy import composition, cuts_of
from cgtui.ledger.ledger import Entry, Totals
from cgtui.ledger.prompt_cost import heads_of
from cgtui.model.session.session import Event
from cgtui.model.text import clock, dollars, fit, model_name, net, one_line, plain, share, spread, tokens
from cgtui.model.wire.threads import ThreadKind
from cgtui.model.wire.usage import Usage
from cgtui.report.table import bar
from cgtui.ui.actions import bindings
from cgtui.ui.model.state import InspectorState
from cgtui.ui.screens.page import Page
from cgtui.ui.widgets.charts import AXIS, BLANK, BarLayout, Chart, Glyph, level, plot, stacked, strip
from cgtui.ui.widgets.lines import StaticLines

TIERS = {"read": Glyph("▒", "read"), "written": Glyph("█", "written"), "fresh": Glyph("░", "fresh")}
# Where a bar has several, the first of them shows.
MARKS = {
    "sweep": Glyph("S", "good"),
    "compaction": Glyph("C", "accent"),
    "miss": Glyph("✕", "bad"),
    "flip": Glyph("F", "warn"),
    "ping": Glyph("·", "muted"),
}
_COST = Glyph("▒", "bad")
_LEGEND_WIDTH = 37
_SECONDS_BETWEEN_UPDATES = 1


class SessionCharts:
    """The charts of some of a session's turns, with a cursor on one of them."""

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

    def columns(self, width: int) -> BarLayout:
        return BarLayout(len(self.entries), width - AXIS)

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
            (Glyph(glyph.center(max(columns.bar_width - 1, 1)), style) for glyph, style in inks),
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
            "sweep": record.decision.sweep and not record.decision.sweep.gate,
            "compaction": record.thread.kind is ThreadKind.COMPACTION or "compaction" in happened,
            "miss": entry.label.is_miss,
            "flip": "flip" in happened,
            "ping": record.thread.kind is ThreadKind.PING,
        }
        marks.append([mark for mark in MARKS if applies[mark]])
    return marks


def headline(totals: Totals) -> Text:
    spent = dollars(None if totals.unpriced and not totals.spend else totals.spend)
    kind = " API-equivalent" if totals.equivalent_spend else ""
    return Text.assemble(("spent ", "muted"), spent, (f"{kind}  net ", "muted"), net(totals.overall.net))


class PicturesScreen(Page[int]):
    """A session's charts. It is dismissed with the turn under the cursor, if that moved or was chosen."""

    BINDINGS = bindings("pictures")
    CSS = """
    PicturesScreen {
        #about { padding: 0 1; }
        #context { height: 2fr; }
        #savings { height: 1fr; }
        #contents { height: 6; }
        &.-tall #contents { height: 7; }
    }
    """

    def __init__(self, state: InspectorState) -> None:
        super().__init__()
        session, ledger, selected = state.view.session, state.view.ledger, state.view.selected
        self._session, self._ledger, self._selected = session, ledger, selected
        self._thread: str | None = None  # the only one that is shown
        self._known = len(ledger.entries)
        self._charts = SessionCharts(list(ledger.entries), session.events, selected)
        self._about = StaticLines(id="about")
        self._context_chart = self._chart(SessionCharts.context, "context")
        self._savings_chart = self._chart(SessionCharts.savings, "savings")
        self._contents_chart = self._chart(SessionCharts.contents, "contents")

    def _chart(self, draw: Callable[[SessionCharts, int, int], Iterable[Text]], name: str) -> Chart:
        return Chart(lambda *size: draw(self._charts, *size) if self._known else (), name)

    def compose_body(self) -> ComposeResult:
        yield from (self._about, self._context_chart, self._savings_chart, self._contents_chart)

    def on_mount(self) -> None:
        legend = (Text.assemble(ink, f" {mark}") for mark, ink in MARKS.items())
        self._context_chart.border_subtitle = Text("  ").join(legend)
        self._show()
        self.set_interval(_SECONDS_BETWEEN_UPDATES, self._catch_up)

    def _catch_up(self) -> None:
        if self._known != len(self._ledger.entries):
            self._rebuild()

    def _rebuild(self) -> None:
        position = self._charts.entry.position if self._known else 0
        entries = [
            entry for entry in self._ledger.entries if self._thread in (None, entry.turn.record.thread.id)
        ]
        self._known = len(self._ledger.entries)
        self._charts = SessionCharts(entries, self._session.events, position)
        self._show()

    def _show(self) -> None:
        about = f"thread {self._thread}" if self._thread else "all threads"
        self.set_heading("Pictures", about, headline(self._ledger.totals))
        if not self._known:
            self._about.show(lambda width: [plain("No turns yet.", "muted")])
            return
        self._about.show(self._describe)
        self._context_chart.border_title = Text.assemble("Context  ", self._charts.tier_figures())
        self._savings_chart.display = bool(self._charts.saved[-1] or self._charts.costs[-1])
        self._savings_chart.border_title = Text.assemble("So far  ", self._charts.saving_figures())
        self._contents_chart.border_title = "What this turn's context is made of, estimated"
        for chart in self.query(Chart):
            chart.redraw()

    def _describe(self, width: int) -> Iterable[Text]:
        entry = self._charts.entry
        record = entry.turn.record
        thread = record.thread.agent_type or record.thread.kind
        marks = [mark for mark in self._charts.marks[self._charts.cursor] if mark not in ("miss", thread)]
        facts = filter(None, [thread, model_name(record.model), clock(record.started), *marks])
        left = Text.assemble((f"Turn {entry.position + 1}  ", "bold"), one_line(" · ".join(facts)))
        spend = dollars(entry.spend) if record.usage else "no bill"
        yield spread(
            left,
            Text.assemble((entry.label.value, "bad" if entry.label.is_miss else "muted"), "  ", spend),
            width,
        )
        so_far = reversed(self._ledger.entries[: entry.position + 1])
        if used := next(filter(None, (earlier.turn.record.utilisation for earlier in so_far)), None):
            gauges = (
                Text.assemble(
                    (f"{window} limit ", "muted"), "▕", fit(bar(part, 1), 12), f"▏{share(part, 1)} used"
                )
                for window, part in used.items()
            )
            yield Text("    ").join(gauges)

    def _go(self, at: int) -> None:
        self._charts.cursor = max(min(at, len(self._charts.entries) - 1), 0)
        self._show()

    def on_chart_clicked(self, click: Chart.Clicked) -> None:
        columns = self._charts.columns(self._context_chart.size.width)
        if (clicked := click.cell // columns.bar_width) < columns.bars:
            self._go(columns.turns_of(clicked)[0])

    def action_step(self, turns: int) -> None:
        self._go(self._charts.cursor + turns)

    def action_leap(self, part: float) -> None:
        turns = max(int(abs(part) * len(self._charts.entries)), 1)
        self.action_step(turns if part > 0 else -turns)

    def action_next_mark(self) -> None:
        self._to_mark(range(self._charts.cursor + 1, len(self._charts.entries)), "later")

    def action_previous_mark(self) -> None:
        self._to_mark(reversed(range(self._charts.cursor)), "earlier")

    def _to_mark(self, among: Iterable[int], side: str) -> None:
        if (found := next((at for at in among if self._charts.marks[at]), None)) is None:
            self.notify(f"No {side} turn is marked.")
        else:
            self._go(found)

    def action_thread(self) -> None:
        if self._known:
            self._thread = None if self._thread else self._charts.entry.turn.record.thread.id
            self._rebuild()

    def action_choose(self) -> None:
        if self._known:
            self.dismiss(self._charts.entry.position)

    def action_back(self) -> None:
        if self._known and self._charts.entry.position != self._selected and not self.shell.is_first(self):
            self.action_choose()
        else:
            super().action_back()
