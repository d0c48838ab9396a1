"""The context screen: a turn's parts under the chart of all turns, compared with an earlier turn."""

from collections.abc import Iterator

from rich.text import Text
from textual.app import ComposeResult

from cgtui.ledger.ledger import Entry
from cgtui.model.cache.difference import Cause, first_difference
from cgtui.model.text import clock, dollars, fit, model_name, one_line, plain, tokens
from cgtui.report.cache import diff_lines, summary
from cgtui.report.contents import Contents, Group
from cgtui.report.context import short_path
from cgtui.ui.actions import bindings
from cgtui.ui.background import in_background
from cgtui.ui.model.finding import Matches, Place
from cgtui.ui.model.state import InspectorState
from cgtui.ui.screens.context.chart import MARKS, ContextChart
from cgtui.ui.screens.context.rows import ContextRow, context_rows, headings, row_line
from cgtui.ui.screens.following import FollowingPage
from cgtui.ui.screens.page import Hints, Pane
from cgtui.ui.widgets.charts import Chart
from cgtui.ui.widgets.lines import LineList, StaticLines

_NAME_IN_A_TITLE = 30  # cells


class ContextScreen(FollowingPage):
    """The parts of one turn's context, with their sizes and costs."""

    BINDINGS = bindings("context")
    AUTO_FOCUS = "LineList"
    CSS = """
    ContextScreen {
        #chart { height: 10; }
        &.-short #chart { height: 6; }
        #change { padding: 0 1; max-height: 30%; }
        #parts { height: 1fr; }
        #parts StaticLines { padding: 0 1; }
        #parts LineList { height: 1fr; }
    }
    """

    def __init__(self, state: InspectorState, *, files: bool = False) -> None:
        """Open on the turn that the user is at, or else the largest. `files` unfolds them, by cost."""
        super().__init__(state)
        view = self.view
        self._thread: str | None = None  # the only one that the chart shows
        self._pinned: Entry | None = None  # the turn to compare with
        self._unfolded, self._by_cost = {Group.FILES} if files else set(), files
        self._contents: Contents | None = None
        self._known = 0  # how many turns `_contents` covers
        self._rows: list[ContextRow] = []
        self._context_tokens = 0
        largest = max(view.entries, key=_context_of, default=None)
        position = view.selected if state.moves or state.is_growing or not largest else largest.position
        self._turns = ContextChart(list(view.entries), view.session.events, position)
        self._chart = Chart(lambda *size: self._turns.lines(*size) if self._turns.entries else (), "chart")
        self._change, self._headings, self._list = StaticLines(id="change"), StaticLines(), LineList()
        self._parts = Pane(self._headings, self._list, id="parts")

    def compose_body(self) -> ComposeResult:
        yield from (self._chart, self._change, self._parts)

    def on_mount(self) -> None:
        self.set_heading("Context")
        self._chart.border_subtitle = Text("  ").join(
            Text.assemble(ink, f" {mark}") for mark, ink in MARKS.items()
        )
        self._list.show(0, self._draw_row, empty="Adding up…" if self.view.entries else "No turns yet.")

    def leading_hints(self) -> Hints:
        row = self._rows[self._list.cursor] if self._rows else None
        if row and row.folds:
            return {"list.choose": "fold" if row.part.group in self._unfolded else "unfold"}
        return {"list.choose": "find it"} if row and self._places(row) else {}

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._contents is not None or action in ("back", "zoom")

    async def catch_up(self) -> None:
        if not (entries := list(self.view.entries)):
            return
        contents = await in_background(Contents, entries, self.view.session.project)
        is_first, self._contents = self._contents is None, contents
        self._known = len(entries)
        self._chart_turns()
        if is_first:
            self._list.place(
                next((at for at, row in enumerate(self._rows) if row.part.group in self._unfolded), 0)
            )
            self.refresh_bindings()

    def _chart_turns(self) -> None:
        position = self._turns.entry.position if self._turns.entries else 0
        known = self.view.entries[: self._known]
        entries = [entry for entry in known if self._thread in (None, entry.turn.record.thread.id)]
        self._turns = ContextChart(entries, self.view.session.events, position)
        self._show()

    # Drawing

    @property
    def _earlier(self) -> Entry | None:
        """The pinned turn, or the one whose cache this turn should have read, or its thread's last."""
        entry = self._turns.entry
        before = reversed(self.view.entries[: entry.position])
        same_thread = (each for each in before if each.turn.record.thread.id == entry.turn.record.thread.id)
        return self._pinned or self.view.ledger.source_of(entry) or next(same_thread, None)

    def _show(self) -> None:
        assert self._contents is not None
        view, entry, earlier = self.view, self._turns.entry, self._earlier
        record, sizes = entry.turn.record, view.sizes(entry)
        thread = record.thread.agent_type or record.thread.kind
        facts = (
            f"turn {entry.position + 1} of {len(view.entries)}",
            thread,
            model_name(record.model),
            clock(record.started),
        )
        bill = plain(
            f"this turn {dollars(entry.spend)}" if record.usage else "this turn has no bill", "muted"
        )
        self.set_heading("Context", " · ".join(filter(None, facts)), bill)
        self._chart.border_title = self._turns.tier_figures()
        self._chart.redraw()
        change = list(self._change_lines(entry, earlier))
        self._change.show(lambda width: (fit(line, width) for line in change))
        now = self._contents.sizes(sizes)
        before = self._contents.sizes(view.sizes(earlier)) if earlier else now
        was = self._rows[self._list.cursor].part if self._rows else None
        self._rows = list(context_rows(self._contents, now, before, self._unfolded, by_cost=self._by_cost))
        self._context_tokens = sizes.total
        whole = f"{sizes.total:,} tokens {'billed' if record.usage else 'estimated'}"
        self._parts.border_title = (
            f"{whole} · the session cost {dollars(view.ledger.totals.spend or entry.spend)}"
        )
        self._parts.border_subtitle = "the parts are estimates that add up to both"
        self._headings.show(lambda width: [headings(width)])
        self._list.show(len(self._rows), self._draw_row)
        self._list.place(
            next((at for at, row in enumerate(self._rows) if row.part == was), self._list.cursor)
        )
        self.key_hints.redraw()

    def _draw_row(self, index: int, width: int) -> Text:
        row = self._rows[index]
        return row_line(row, self._context_tokens, row.part.group in self._unfolded, width)

    def _change_lines(self, entry: Entry, earlier: Entry | None) -> Iterator[Text]:
        """What changed since the earlier turn, with the first lines that differ."""
        if earlier is None:
            yield plain("No earlier turn belongs to this thread.", "muted")
            return
        since = plain(f"Since turn {earlier.position + 1}{', pinned' if self._pinned else ''}: ", "bold")
        if not self._pinned and (miss := self.view.finding(entry)):
            cost = f"cache miss, +{dollars(entry.miss_cost)}: " if entry.miss_cost else ""
            yield since + one_line(cost + summary(miss), "bad")
            yield from diff_lines(miss.finding.diff)
            return
        first, second = sorted((earlier, entry), key=lambda each: each.position)
        found = first_difference(*(self.view.forms.forwarded(each.turn) for each in (first, second)))
        if found and found.cause is not Cause.LOOK_BACK:
            yield since + one_line(found.what, "warn")
            yield from diff_lines(found.diff())
        else:
            growth = _context_of(entry) - _context_of(earlier)
            amount = f"{tokens(abs(growth))} tokens {'fewer' if growth < 0 else 'more'}"
            yield since + plain(f"{amount}, and nothing cached has changed.")

    # Keys and the mouse

    def _places(self, row: ContextRow) -> list[Place]:
        """Where a part's blocks were first sent. Of a file or a command, those are its results."""
        assert self._contents is not None
        if source := self._contents.sources.get(row.part):
            return [Place(each.position, each.key) for each in source.reads or source.edits]
        return [Place(each.position, each.key) for each in self._contents.blocks.get(row.part, ())]

    def on_line_list_moved(self) -> None:
        self.key_hints.redraw()

    def on_line_list_chosen(self, chosen: LineList.Chosen) -> None:
        row = self._rows[chosen.index]
        if row.folds:
            self._unfolded ^= {row.part.group}
            self._show()
        elif places := self._places(row):
            self.dismiss(
                Matches(short_path(row.part.name or row.part.group, _NAME_IN_A_TITLE), places, ranked=True)
            )

    def _go(self, at: int) -> None:
        self._turns.cursor = max(min(at, len(self._turns.entries) - 1), 0)
        self._show()

    def on_chart_clicked(self, click: Chart.Clicked) -> None:
        columns = self._turns.columns(self._chart.size.width)
        if self._contents and (clicked := click.cell // columns.bar_width) < columns.bars:
            self._go(columns.turns_of(clicked)[0])

    def action_turn(self, turns: int) -> None:
        self._go(self._turns.cursor + turns)

    def action_leap(self, part: float) -> None:
        turns = max(int(abs(part) * len(self._turns.entries)), 1)
        self.action_turn(turns if part > 0 else -turns)

    def action_mark(self, direction: int) -> None:
        marks = self._turns.marks
        onwards = range(self._turns.cursor + direction, len(marks) if direction > 0 else -1, direction)
        if (found := next((at for at in onwards if marks[at]), None)) is None:
            self.notify(f"No {'later' if direction > 0 else 'earlier'} turn is marked.")
        else:
            self._go(found)

    def action_thread(self) -> None:
        self._thread = None if self._thread else self._turns.entry.turn.record.thread.id
        self._chart_turns()

    def action_pin(self) -> None:
        self._pinned = None if self._pinned else self._turns.entry
        self._show()

    def action_costliest(self) -> None:
        self._by_cost = not self._by_cost
        self._show()

    def action_inspect(self) -> None:
        self.dismiss(self._turns.entry.position)


def _context_of(entry: Entry) -> int:
    usage = entry.turn.record.usage
    return usage.context if usage else 0
