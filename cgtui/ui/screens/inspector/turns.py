"""The turn list: what each turn brought, how it was billed, and what happened between turns."""

from collections.abc import Sequence

from rich.text import Text

from cgtui.analysis.entries import Entry
from cgtui.analysis.labels import Label
from cgtui.analysis.misses import Miss
from cgtui.engine.record import TurnRecord
from cgtui.money.rates import Money
from cgtui.ui.model.finding import rejections
from cgtui.ui.model.parts import new_parts
from cgtui.ui.model.timeline import Row
from cgtui.ui.model.view import SessionView
from cgtui.ui.text import counted, dollars, duration, fit, net, one_line, plain, spread, tokens
from cgtui.ui.widgets.lines import LineList
from cgtui.wire.threads import Kind
from cgtui.wire.usage import Usage

_EVENT_STYLES = {"flip": "accent", "config": "accent", "incident": "bad", "compaction": "whatif"}
_ASIDES = {Kind.COMPACTION: "compaction", Kind.SIDE: "side call", Kind.PING: "keep-alive ping"}
_ROOMY = 50  # cells, from which the bar and the saving are shown


class TurnList(LineList):
    view: SessionView
    difference: Sequence[Money] = ()  # that a flip would have made to each turn

    def show_view(self, view: SessionView, difference: Sequence[Money]) -> None:
        self.view, self.difference = view, difference
        rows = view.timeline.rows
        empty = "No turn matches." if view.filter else ""
        self.show(len(rows), lambda index, width: self._row(rows[index], width), empty=empty)
        self.place(view.timeline.row_of.get(view.selected, 0))
        if view.following:
            self.scroll_end(animate=False, immediate=True)
        self.border_title = one_line(f"Turns · {view.filter.query}" if view.filter else "Turns")
        self.border_subtitle = f"{view.selected + 1} of {len(view.entries)}" if view.entries else ""

    def stops_at(self, index: int) -> bool:
        timeline = self.view.timeline
        return timeline.row_of.get(timeline.rows[index].position) == index

    def _row(self, row: Row, width: int) -> Text:
        digits = len(str(len(self.view.entries)))
        number = f"{row.position + 1:>{digits}} " if row.kind == "turn" else " " * (digits + 1)
        start = Text.assemble((number, "muted"), ("│ " * row.depth, "faint"))
        room = width - start.cell_len
        if row.event:
            return start + fit(one_line(f"◆ {row.event.text}", _EVENT_STYLES[row.event.kind]), room)
        entry = self.view.entries[row.position]
        if row.kind == "turn":
            return start + spread(_subject(entry), self._figures(entry, width), room)
        note = {"agent": self._agent, "why": self._why, "sweep": self._sweep}[row.kind]
        return start + spread(*note(entry), room)

    def _figures(self, entry: Entry, width: int) -> Text:
        record = entry.turn.record
        usage = record.usage
        spend = dollars(entry.spend) if usage else "–"
        cells = [plain(f"{tokens(usage.context) if usage else '':>4}", "muted")]
        if width >= _ROOMY:
            cells.append(_bar(usage or Usage(), self.view.timeline.largest_context, width // 7))
        if entry.position < len(self.difference):
            amount = net(self.difference[entry.position])
            cells.append(Text(" " * (8 - amount.cell_len)) + amount)
        else:
            cells.append(_cut(entry, short=width < _ROOMY))
        if width >= _ROOMY or not self.difference:
            cells.append(plain(f"{spend:>6}", "bad" if entry.label.is_miss else ""))
        return Text(" ").join(cells)

    def _agent(self, entry: Entry) -> tuple[Text, Text]:
        agent = self.view.timeline.agent_of(entry.position)
        assert agent is not None
        folded = agent.id in self.view.folded
        spend = sum(self.view.entries[position].spend or 0 for position in agent.positions)
        total = f"{counted(len(agent.positions), 'turn')} {dollars(spend):>6}" if folded else ""
        title = Text.assemble(("▸ " if folded else "╭ ", "faint"), one_line(agent.title, "accent"))
        return title, plain(total, "muted")

    def _why(self, entry: Entry) -> tuple[Text, Text]:
        finding = self.view.finding(entry)
        if not isinstance(finding, Miss):
            return one_line(f"✗ {trouble(entry.turn.record)}", "bad"), Text()
        idle = f"idle {duration(finding.idle or 0)}"
        cause = idle if entry.label is Label.TTL_EXPIRY else finding.finding.what
        return one_line(f"↳ miss: {entry.label}, {cause}", "bad"), Text()

    def _sweep(self, entry: Entry) -> tuple[Text, Text]:
        sweep = entry.turn.record.decision.sweep
        assert sweep is not None
        return plain(f"↳ {sweep.trigger} sweep: −{tokens(sweep.removable_tokens)} tokens", "good"), Text()


def trouble(record: TurnRecord) -> str:
    if record.succeeded:
        return f"400, retried without the new changes: {record.refused_first}"
    return f"{record.status or 'the client hung up'} {record.error}"


def _subject(entry: Entry) -> Text:
    if aside := _ASIDES.get(entry.turn.record.thread.kind):
        return plain(aside, "muted")
    parts = new_parts(entry.turn)
    if said := [part for part in parts if part.kind == "user"]:
        return Text.assemble(("❯ ", "attempted"), one_line(said[-1].text, "bold"))
    if calls := [call for part in parts if (call := part.call)]:
        more = f" +{len(calls) - 1}" if len(calls) > 1 else ""
        subject = calls[0].subject
        subject = subject.rpartition("/")[2] if "file_path" in calls[0].input else subject
        return Text.assemble(one_line(calls[0].name + more), " ", one_line(subject, "muted"))
    return plain(parts[0].kind if parts else "nothing new", "muted")


def _bar(usage: Usage, largest: int, width: int) -> Text:
    """As long as the context, and split by the tier it was billed at."""
    length = max(round(width * usage.context / largest), bool(usage.prompt))
    written, fresh = (
        round(length * part / max(usage.prompt, 1)) for part in (usage.cache_write, usage.input)
    )
    fresh = min(fresh, length - written)
    read = length - written - fresh
    return Text.assemble(
        ("━" * read, "read"), ("■" * written, "written"), ("□" * fresh, "fresh"), " " * (width - length)
    )


def _cut(entry: Entry, *, short: bool = False) -> Text:
    """Tokens newly removed. A tilde marks those that only would have been."""
    decision = entry.turn.record.decision
    removed = sum(tally.first for tally in decision.removed.values())
    would = sum(tally.first for tally in decision.would_remove.values())
    if rejections(entry):
        mark, amount, style = "✗", removed, "bad"
    else:
        mark, amount, style = ("−", removed, "good") if removed else ("~" * bool(would), would, "whatif")
    return plain(f"{mark:1}" if short else f"{mark + (tokens(amount) if amount else ''):>5}", style)
