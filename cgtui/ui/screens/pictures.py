"""Charts of a session, whose cursor is the selected turn."""

from collections.abc import Callable, Iterable

from rich.text import Text
from textual.app import ComposeResult

from cgtui.analysis.ledger import Ledger, Totals
from cgtui.engine.session import Session
from cgtui.ui.actions import bindings
from cgtui.ui.screens.page import Page
from cgtui.ui.screens.pictures_view import MARKS, Timeline
from cgtui.ui.tables import bar
from cgtui.ui.text import clock, dollars, fit, model_name, net, one_line, plain, share, spread
from cgtui.ui.widgets.charts import Chart
from cgtui.ui.widgets.lines import Readout

_SECONDS_BETWEEN_UPDATES = 1


def headline(totals: Totals) -> Text:
    spent = dollars(None if totals.unpriced and not totals.spend else totals.spend)
    kind = " API-equivalent" if totals.equivalent_spend else ""
    return Text.assemble(("spent ", "muted"), spent, (f"{kind}  net ", "muted"), net(totals.overall.net))


class PicturesScreen(Page[int]):
    """Dismissed with the position of the turn under the cursor, if that moved or was chosen."""

    BINDINGS = bindings("pictures")
    CSS_PATH = "pictures.tcss"

    def __init__(self, session: Session, ledger: Ledger, selected: int = 0) -> None:
        super().__init__()
        self._session, self._ledger, self._selected = session, ledger, selected
        self._thread: str | None = None  # the only one that is shown
        self._known = len(ledger.entries)
        self._timeline = Timeline(list(ledger.entries), session.events, selected)
        self._about = Readout(id="about")
        self._context_chart = self._chart(Timeline.context, "context")
        self._savings_chart = self._chart(Timeline.savings, "savings")
        self._contents_chart = self._chart(Timeline.contents, "contents")

    def _chart(self, draw: Callable[[Timeline, int, int], Iterable[Text]], name: str) -> Chart:
        return Chart(lambda *size: draw(self._timeline, *size) if self._known else (), name)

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
        position = self._timeline.entry.position if self._known else 0
        entries = [
            entry for entry in self._ledger.entries if self._thread in (None, entry.turn.record.thread.id)
        ]
        self._known = len(self._ledger.entries)
        self._timeline = Timeline(entries, self._session.events, position)
        self._show()

    def _show(self) -> None:
        about = f"thread {self._thread}" if self._thread else "all threads"
        self.set_heading("Pictures", about, headline(self._ledger.totals))
        if not self._known:
            self._about.show(lambda width: [plain("No turns yet.", "muted")])
            return
        self._about.show(self._describe)
        self._context_chart.border_title = Text.assemble("Context  ", self._timeline.tier_figures())
        self._savings_chart.display = bool(self._timeline.saved[-1] or self._timeline.costs[-1])
        self._savings_chart.border_title = Text.assemble("So far  ", self._timeline.saving_figures())
        self._contents_chart.border_title = "What this turn's context is made of, estimated"
        for chart in self.query(Chart):
            chart.redraw()

    def _describe(self, width: int) -> Iterable[Text]:
        entry = self._timeline.entry
        record = entry.turn.record
        thread = record.thread.agent_type or record.thread.kind
        marks = [mark for mark in self._timeline.marks[self._timeline.cursor] if mark not in ("miss", thread)]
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
        self._timeline.cursor = max(min(at, len(self._timeline.entries) - 1), 0)
        self._show()

    def on_chart_clicked(self, click: Chart.Clicked) -> None:
        columns = self._timeline.columns(self._context_chart.size.width)
        if (clicked := click.cell // columns.bar_width) < columns.bars:
            self._go(columns.turns_of(clicked)[0])

    def action_next(self) -> None:
        self._go(self._timeline.cursor + 1)

    def action_previous(self) -> None:
        self._go(self._timeline.cursor - 1)

    def action_leap(self) -> None:
        self._go(self._timeline.cursor + max(len(self._timeline.entries) // 10, 1))

    def action_leap_back(self) -> None:
        self._go(self._timeline.cursor - max(len(self._timeline.entries) // 10, 1))

    def action_first(self) -> None:
        self._go(0)

    def action_last(self) -> None:
        self._go(len(self._timeline.entries))

    def action_next_mark(self) -> None:
        self._to_mark(range(self._timeline.cursor + 1, len(self._timeline.entries)), "later")

    def action_previous_mark(self) -> None:
        self._to_mark(reversed(range(self._timeline.cursor)), "earlier")

    def _to_mark(self, among: Iterable[int], side: str) -> None:
        if (found := next((at for at in among if self._timeline.marks[at]), None)) is None:
            self.notify(f"No {side} turn is marked.")
        else:
            self._go(found)

    def action_thread(self) -> None:
        if self._known:
            self._thread = None if self._thread else self._timeline.entry.turn.record.thread.id
            self._rebuild()

    def action_choose(self) -> None:
        if self._known:
            self.dismiss(self._timeline.entry.position)

    def action_back(self) -> None:
        if self._known and self._timeline.entry.position != self._selected and not self.shell.is_first(self):
            self.action_choose()
        else:
            super().action_back()
