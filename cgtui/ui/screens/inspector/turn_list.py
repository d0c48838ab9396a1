"""The turn list: what each turn did, how it was billed, and what happened between turns."""

import re
from collections.abc import Sequence
from functools import lru_cache

from rich.text import Text
from textual.content import Content

from cgtui.agents.claude.remarks import remarks
from cgtui.ledger.labels import CacheLabel
from cgtui.ledger.ledger import Entry
from cgtui.ledger.misses import Miss
from cgtui.model.money.rates import Money
from cgtui.model.shell import headline, main_program
from cgtui.model.text import (
    counted,
    dollars,
    duration,
    fit,
    flush_right,
    net,
    one_line,
    plain,
    spread,
    tokens,
)
from cgtui.model.wire.message import ToolCall
from cgtui.model.wire.usage import Usage
from cgtui.report.passages import EVENT_STYLES
from cgtui.ui.model.finding import Place, rejections
from cgtui.ui.model.parts import Part, Region, new_parts, parts_of, purpose
from cgtui.ui.model.state import InspectorState
from cgtui.ui.model.timeline import TimelineRow
from cgtui.ui.model.view import SessionView
from cgtui.ui.screens.page import pane_title
from cgtui.ui.widgets.lines import LineList

_ROOMY = 50  # cells, from which the context and the saving are shown
_ROWS_KEPT = 200
_LARGE_RESULT = 1000  # tokens
_LEGIBLE, _LONGEST_WORD = 17, 10  # cells: the least for a row's main half, and the most for the other
_ARROW = plain(" → ", "muted")


class TurnList(LineList):
    """The pane that lists the turns."""

    _shown: list[TimelineRow] | None = None
    _savings: Sequence[Money] = ()  # that a flip would have made on each turn

    def __init__(self, state: InspectorState) -> None:
        super().__init__(id="turns", classes="pane")
        self._state = state
        state.watch(self._redraw, lambda: (state.turn_stamp, state.switchboard.flip_effect))

    @property
    def view(self) -> SessionView:
        return self._state.view

    def moved(self) -> None:
        self._state.go_to(Place(self.view.timeline.rows[self.cursor].position))

    def _redraw(self) -> None:
        view, effect = self.view, self._state.switchboard.flip_effect
        rows, savings = view.timeline.rows, effect.by_turn if effect else ()
        if rows is not self._shown or savings != self._savings:  # a step redraws only its two rows
            self._shown, self._savings = rows, savings
            draw = lru_cache(_ROWS_KEPT)(lambda index, width: self._row(rows[index], width))
            self.show(len(rows), draw, empty="No turn matches." if view.filter else "")
            self._label()
        self.place(view.timeline.row_of.get(view.selected, 0))
        if view.following:
            self.scroll_end(animate=False, immediate=True)

    def on_resize(self) -> None:
        if self._shown is not None:
            self._label()

    def _label(self) -> None:
        """Name the columns in the border, where that takes no row."""
        view, width = self.view, self.row_width - 1
        self.border_title = pane_title(
            self, "inspector.turns", f"Turns · {view.filter.query}" if view.filter else "Turns"
        )
        self.border_subtitle = ""
        if view.filter:
            spend = dollars(sum(entry.spend or 0 for entry in view.listed))
            self.border_subtitle = f"{len(view.listed):,} of {counted(len(view.entries), 'turn')} · {spend}"
        elif view.entries:
            third = "flip" if self._savings else "cut" if width >= _ROOMY else ""
            names = self._columns(Text("ctx"), Text(), Text(third), Text("cost"), width).plain
            title = pane_title(self, "inspector.turns", "Turns")
            # A title ends two cells short of where a row does, so the last name moves left.
            ruled = re.sub(
                r"(?<= ) (?= )", "─", re.sub(r"  (\w+)$", r"\1", names).rjust(width - 2 - len(title))
            )
            self.border_title = title + Content.styled(ruled, "$foreground 50% not bold")

    def stops_at(self, index: int) -> bool:
        timeline = self.view.timeline
        return timeline.row_of.get(timeline.rows[index].position) == index

    def _row(self, row: TimelineRow, width: int) -> Text:
        digits = len(str(len(self.view.entries)))
        number = f"{row.position + 1:>{digits}} " if row.kind == "turn" else " " * (digits + 1)
        start = Text.assemble((number, "muted"), ("│ " * row.depth, "faint"))
        room = width - start.cell_len
        if row.event:
            return start + fit(one_line(f"◆ {row.event.text}", EVENT_STYLES[row.event.kind]), room)
        entry = self.view.entries[row.position]
        if row.kind == "turn":
            figures = self._figures(entry, width)
            return start + spread(subject_of(entry, room - figures.cell_len - 1), figures, room)
        note = {"agent": self._agent, "why": self._why, "sweep": self._sweep}[row.kind]
        return start + spread(*note(entry), room)

    def _figures(self, entry: Entry, width: int) -> Text:
        usage = entry.turn.record.usage
        third = _cut(entry, short=width < _ROOMY)
        if entry.position < len(self._savings):
            amount = self._savings[entry.position]
            third = net(amount) if amount else plain("·", "faint")
        return self._columns(
            plain(tokens(usage.context) if usage else "", "muted"),
            _bar(usage or Usage(), self.view.timeline.largest_context, width // 7),
            third,
            plain(dollars(entry.spend) if usage else "–", "bad" if entry.label.is_miss else ""),
            width,
        )

    def _columns(self, context: Text, bar: Text, third: Text, spend: Text, width: int) -> Text:
        if width >= _ROOMY:
            third = flush_right(third, 8 if self._savings else 5)
            cells = [flush_right(context, 4), fit(bar, width // 7), third, flush_right(spend, 6)]
        else:
            cells = [flush_right(third, 8)] if self._savings else [third, flush_right(spend, 6)]
        return Text(" ").join(filter(None, cells))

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
            return one_line(f"✗ {self.view.timeline.trouble(entry)}", "bad"), Text()
        idle = f"idle {duration(finding.idle or 0)}"
        if self.row_width >= _ROOMY:
            idle += ", so the cache expired"
        cause = idle if entry.label is CacheLabel.TTL_EXPIRY else finding.finding.what
        return one_line(f"↳ miss: {cause}", "bad"), Text()

    def _sweep(self, entry: Entry) -> tuple[Text, Text]:
        sweep = entry.turn.record.decision.sweep
        assert sweep is not None
        return plain(f"↳ {sweep.trigger} sweep: −{tokens(sweep.removable_tokens)} tokens", "good"), Text()


def subject_of(entry: Entry, width: int) -> Text:
    """A turn's name: what came in, then what the reply did. The more expensive of the two gets more room."""
    turn = entry.turn
    if aside := purpose(turn):
        return plain(aside, "muted")
    parts = new_parts(turn)
    reply = parts_of(turn.reply, turn.request.history, Region.REPLY) if turn.reply else []
    calls = [call for part in reply if (call := part.call)]
    words = [part for part in reply if part.kind == "assistant"]
    results = sorted((part for part in parts if part.block.result), key=lambda part: -part.block.size.modern)
    brought = [call for part in results if (call := part.call)]
    did = _in_full(calls) if calls else one_line(words[0].text if words else "")
    if said := [remark for remark in remarks(turn) if remark.kind != "interrupt"]:
        typed = Text.assemble(("❯ ", "attempted"), one_line(said[-1].text, "bold"))
        came = typed if said[-1].kind != "notice" else one_line(said[-1].text, "muted")
        return _both(came, _brief(calls), width)
    if brought and (not did or _outweigh_reply(results, entry)):
        return _both(_in_full(brought), _brief(calls) or plain("reply" if did else "", "muted"), width)
    if did:
        came = _brief(brought)
        return came + _ARROW + did if came and width - came.cell_len >= _LEGIBLE else _ARROW[1:] + did
    return one_line(parts[0].kind if parts else "nothing new", "muted")


def _both(came: Text, did: Text, width: int) -> Text:
    """What came in, with the reply after it if that leaves enough to read."""
    if not did or width - did.cell_len < _LEGIBLE:
        return came
    came.truncate(width - did.cell_len - _ARROW.cell_len, overflow="ellipsis")
    return came + _ARROW + did


def _outweigh_reply(results: list[Part], entry: Entry) -> bool:
    turn, family = entry.turn, entry.turn.request.family
    brought = sum(part.block.size.at(family) for part in results)
    # A transcript's count of the output is often only a lower bound.
    output = max((turn.record.usage or Usage()).output, turn.reply.size.at(family) if turn.reply else 0)
    costs_more = brought * entry.rate(entry.first_tier) >= output * entry.rate("output")
    return costs_more and brought >= _LARGE_RESULT


def _in_full(calls: list[ToolCall]) -> Text:
    """The first call, and how many more go with it."""
    call = calls[0]
    subject = call.subject.rpartition("/")[2] if "file_path" in call.input else call.subject
    name = (
        str(main_program(call.command) or call.command) if call.name == "Bash" else f"{call.name} {subject}"
    )
    return one_line(name) + plain(f" +{len(calls) - 1}" if len(calls) > 1 else "", "muted")


def _brief(calls: list[ToolCall]) -> Text:
    """The first call in a word or two: its program, or else its tool."""
    word = one_line(headline(calls[0].command) or calls[0].name.rpartition("__")[2] if calls else "", "muted")
    word.truncate(_LONGEST_WORD, overflow="ellipsis")
    return word


def _bar(usage: Usage, largest: int, width: int) -> Text:
    """A bar as long as the context, split by the tier it was billed at."""
    length = max(round(width * usage.context / largest), bool(usage.prompt))
    written, fresh = (
        round(length * part / max(usage.prompt, 1)) for part in (usage.cache_write, usage.input)
    )
    fresh = min(fresh, length - written)
    read = length - written - fresh
    return Text.assemble(("━" * read, "read"), ("■" * written, "written"), ("□" * fresh, "fresh"))


def _cut(entry: Entry, *, short: bool = False) -> Text:
    """Tokens newly removed. A tilde marks those that only would have been."""
    decision = entry.turn.record.decision
    removed = sum(tally.first for tally in decision.removed.values())
    would = sum(tally.first for tally in decision.would_remove.values())
    if rejections(entry):
        mark, amount, style = "✗", removed, "bad"
    else:
        mark, amount, style = ("−", removed, "good") if removed else ("~" if would else "", would, "whatif")
    return plain(mark + (tokens(amount) if amount and not short else ""), style)
