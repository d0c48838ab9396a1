"""The turn pane: the selected turn's regions, bill and outcome, then its blocks."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby, islice
from typing import NamedTuple

from rich.text import Text

from cgtui.ledger.ledger import Entry
from cgtui.ledger.sizes import TurnSizes
from cgtui.model.session.record import Origin, Result
from cgtui.model.text import (
    clock,
    counted,
    dollars,
    duration,
    fit,
    model_name,
    one_line,
    plain,
    rule,
    side_by_side,
    spread,
    tokens,
)
from cgtui.model.wire.message import ToolCall
from cgtui.report.wrapping import wrap
from cgtui.ui.model.parts import Part, Region, head_parts, history_of, message_parts, purpose
from cgtui.ui.model.state import InspectorState
from cgtui.ui.model.view import SessionView
from cgtui.ui.screens.inspector.texts import arriving_lines, text_lines
from cgtui.ui.screens.inspector.turn_summary import summary_lines
from cgtui.ui.screens.page import Pane, pane_title, shell_of
from cgtui.ui.widgets.lines import LineList, StaticLines

EARLIER, TOOLS = "earlier", "tools"
_GUTTERS = {
    Region.FROZEN: ("┊ ", "frozen"),
    Region.ATTEMPTED: ("┃ ", "attempted"),
    Region.REPLY: ("│ ", "faint"),
}
_RULES = {Region.ATTEMPTED: "▲ sent before   ▼ new", Region.REPLY: "▼ reply"}
_WHO = {Origin.OBSERVED: "would: ", Origin.PLUGIN: "plugin: ", Origin.SWEEP: "swept: "}
_PREVIEWED = ("user", "assistant", "result")
_LONGEST_PREVIEW, _LONGEST_UNFOLDED = 6, 400  # rows
_SOURCE_OF_PREVIEW, _SOURCE_OF_UNFOLDED = 3000, 200_000  # characters, more than those rows hold
_ROOMY, _TALL = 70, 12  # cells, rows
_STREAM_ROWS = 3


class TurnPane(Pane):
    """The pane that shows the selected turn, and under it any reply that is still arriving."""

    def __init__(self, state: InspectorState) -> None:
        self._summary, self.blocks, self._stream = StaticLines(), BlockList(state), StaticLines(id="stream")
        super().__init__(self._summary, self.blocks, self._stream, id="turn")
        self._state = state
        state.watch(
            self._redraw, lambda: (state.turn_stamp, state.feed.busy, state.live and state.live.status.port)
        )
        state.watch(lambda: self._stream.show(self._stream_lines), lambda: state.arriving)

    def on_resize(self) -> None:
        self._redraw()

    def _redraw(self) -> None:
        view, entry = self._state.view, self._state.view.entry
        if entry:
            title = _title(view, entry, (self.size.width or self.app.size.width) - 8)
            self.border_title = pane_title(self, "inspector.transcript", title)
            self.border_subtitle = _timing(entry)
        switches = shell_of(self).key_for("inspector.components")
        self._summary.show(partial(summary_lines, view, entry, switches) if entry else self._welcome)

    def _stream_lines(self, width: int) -> list[Text]:
        return arriving_lines(self._state.arriving, width, _STREAM_ROWS)

    def _welcome(self, width: int) -> Iterator[Text]:
        busy, live = self._state.feed.busy, self._state.live
        if busy or not live:
            yield plain(f"{busy}…" if busy else "This session has no turns.", "muted")
            return
        for line in (
            Text(),
            plain("Waiting for a first turn. In another terminal, run"),
            Text(),
            plain("    cgtui claude", "heading"),
            Text(),
            plain("or point any client at", "muted"),
            plain(f"ANTHROPIC_BASE_URL=http://127.0.0.1:{live.status.port}"),
            Text(),
            Text.assemble(
                (shell_of(self).key_for("inspector.sessions"), "heading"), " opens a past session."
            ),
            Text.assemble(("cgtui demo", "heading"), " plays one, with no key."),
        ):
            yield from wrap(line, width)


class BlockRow(NamedTuple):
    """A row of a turn's blocks."""

    draw: Callable[[int], Text]
    key: str = ""  # of the block or fold that it belongs to
    part: Part | None = None
    stops: bool = True


class BlockList(LineList):
    """A turn's blocks, open at what is new, with all that was sent before folded above."""

    _entry: Entry | None = None
    _rows: tuple[BlockRow, ...] = ()
    _sizes: TurnSizes  # of `_entry`
    unfolded: frozenset[str] = frozenset()

    def __init__(self, state: InspectorState) -> None:
        super().__init__(id="blocks")
        self._state = state
        state.watch(self._redraw, lambda: state.turn_stamp)

    @property
    def key(self) -> str:
        return self._rows[self.cursor].key if self._rows else ""

    @property
    def _indent(self) -> int:
        """The indent of a block's text, which is past the longest name of a kind where there is room."""
        return 10 if self.row_width >= _ROOMY else 2

    @property
    def _room(self) -> int:
        return self.row_width - self._indent - 4

    @property
    def _zoomed(self) -> bool:
        return self.screen.maximized is self.parent

    def _redraw(self) -> None:
        """Show the turn. The cursor goes to the sought block, or stays, or finds the thing of most note."""
        entry, key = self._state.view.entry, self._state.sought
        same = entry and self._entry and entry.turn.record.uid == self._entry.turn.record.uid
        stay, row = same and not key, self.cursor
        key = key or (self.key if same else "")
        self._entry, self.unfolded = entry, self.unfolded if same else frozenset()
        if entry:
            self._sizes = self._state.view.sizes(entry)
        self._lay_out()
        if entry and key and not any(row.key == key for row in self._rows):
            in_head = any(part.key == key for part in head_parts(entry.turn))
            self.unfolded |= {TOOLS if in_head else EARLIER}
            self._lay_out()
        if not same:
            self.scroll_home(animate=False, immediate=True)
        self._go_to(key, row if stay else None)

    def stops_at(self, index: int) -> bool:
        return self._rows[index].stops

    def action_choose(self) -> None:
        key = self.key
        self.unfolded ^= {key}
        self._lay_out()
        self._go_to(key)

    def on_resize(self) -> None:
        key, row = self.key, self.cursor
        self._lay_out()
        self._go_to(key, row)

    def moved(self) -> None:
        self._state.set_following(False)
        self._point()

    def _point(self) -> None:
        self._state.point_at_block(self.key, self._rows[self.cursor].part if self._rows else None)

    def _go_to(self, key: str, row: int | None = None) -> None:
        """Put the cursor on a block. A reader who is part of the way down it stays at that `row`."""
        stops = [at for at, each in enumerate(self._rows) if each.stops]
        if wanted := [at for at in stops if self._rows[at].key == key]:
            self.place(row if row is not None and row in wanted else wanted[0])
        else:
            self.place(max(stops, key=self._interest, default=0))
        self._point()

    def _interest(self, index: int) -> tuple[int, ...]:
        part = self._rows[index].part
        if part is None or self._entry is None or part.region is Region.FROZEN:
            return ()
        decision = self._entry.turn.record.decision
        return (
            any(call.candidate == part.key and call.reason for call in decision.calls),
            sum(trail.tokens - trail.tokens_after for trail in decision.trails if trail.form.key == part.key),
            part.region is Region.ATTEMPTED and part.kind in ("result", "user"),
        )

    def _lay_out(self) -> None:
        rows = self._rows = tuple(self._build(self._entry)) if self._entry else ()
        self.show(len(rows), lambda index, width: rows[index].draw(width))

    def _build(self, entry: Entry) -> Iterator[BlockRow]:
        turn = entry.turn
        # Where there is room, the last reply stays in sight, since what is new answers it.
        earlier = max(turn.request.history.answered.depth - (self.size.height >= _TALL), 0)
        head = list(self._head(entry, earlier))
        parts = list(message_parts(turn, 0 if EARLIER in self.unfolded else earlier))
        yield from head
        spare = self.size.height - len(head) - len(parts) - len(_RULES)
        previews = self._previews(entry, [part for part in parts if part.region is not Region.FROZEN], spare)
        for region, group in groupby(parts, lambda part: part.region):
            if region in _RULES and (head or earlier or region is Region.REPLY):
                yield BlockRow(partial(rule, plain(_RULES[region], "muted")), stops=False)
            for part in group:
                yield from self._block(entry, part, previews.get(part.key, []))

    def _head(self, entry: Entry, earlier: int) -> Iterator[BlockRow]:
        request, decision = entry.turn.request, entry.turn.record.decision
        declared = len(request.tools.blocks)
        if declared or request.system.blocks:
            yield self._fold(TOOLS, f"{counted(declared, 'tool')} and the system prompt", self._sizes.head)
        elif self._sizes.head:
            name = Text.assemble(_GUTTERS[Region.FROZEN], ("  tools and system, not recorded", "muted"))
            yield BlockRow(lambda width: spread(name, _size(self._sizes.head, width), width), stops=False)
        if TOOLS in self.unfolded:
            for part in head_parts(entry.turn):
                yield from self._block(entry, part, [])
        if earlier:
            about = counted(earlier, "earlier message")
            if decision.replayed:
                about += f" · {counted(decision.replayed, 'reduction')} replayed"
            yield self._fold(EARLIER, about, self._sizes.before(earlier))

    def _fold(self, key: str, about: str, size: int) -> BlockRow:
        left = Text.assemble(
            _GUTTERS[Region.FROZEN], (f"{'▾' if key in self.unfolded else '▸'} {about}", "muted")
        )
        return BlockRow(lambda width: spread(left, _size(size, width), width), key)

    def _previews(self, entry: Entry, parts: list[Part], spare: int) -> dict[str, list[Text]]:
        """The opening rows of each block, shared out evenly so as to fill the pane. A cut is marked."""
        if spare <= 0:
            return {}
        wanted = [
            part for part in parts if part.kind in _PREVIEWED or (part.kind == "call" and part.language(""))
        ]
        most = spare if self._zoomed else _LONGEST_PREVIEW
        offered = {part.key: list(islice(self._content(entry, part), most + 1)) for part in wanted}
        turns = (key for at in range(most) for key, rows in offered.items() if at < len(rows))
        previews = {key: offered[key][:count] for key, count in Counter(islice(turns, spare)).items()}
        for key, rows in previews.items():
            if len(rows) < len(offered[key]):
                rows[-1].truncate(max(self._room - 2, 1))
                rows[-1].rstrip()
                rows[-1].append(" …", "muted")
        return previews

    def _content(self, entry: Entry, part: Part) -> Iterator[Text]:
        text, room = history_of(part, entry.turn, self._state.view.forms).sent, self._room
        said_in_heading = text == part.block.call.subject if part.block.call else not part.block.result
        # A heading also holds the tool's name and the size.
        fits = len(text) < room - 16 or (part.call and part.key not in self.unfolded)
        if said_in_heading and fits and "\n" not in text:
            return
        text = text[
            : _SOURCE_OF_UNFOLDED if part.key in self.unfolded or self._zoomed else _SOURCE_OF_PREVIEW
        ]
        for line in text_lines(text, part.language(text), room):
            if part.key in self.unfolded:
                yield from wrap(line, room)
            elif line.plain.strip():  # of a tool's output, the starts of many lines say more than one whole
                yield from [fit(line, room)] if part.call else wrap(line, room)

    def _block(self, entry: Entry, part: Part, preview: list[Text]) -> Iterator[BlockRow]:
        unfolded = part.key in self.unfolded
        body = list(islice(self._content(entry, part), _LONGEST_UNFOLDED)) if unfolded else preview
        if len(body) == _LONGEST_UNFOLDED:
            body.append(plain("… the Text tab has the rest", "muted"))
        # Prose starts on its heading's row, where a tool has its name.
        opening = body.pop(0) if body and not part.call and self.row_width >= _ROOMY else None
        yield BlockRow(partial(self._heading, entry, part, opening, bool(body)), part.key, part)
        for line in body:
            if not unfolded and part.call:
                line = plain(line.plain, "muted")
            yield BlockRow(
                partial(_body_row, part, Text(" " * self._indent) + line), part.key, part, stops=unfolded
            )

    def _heading(self, entry: Entry, part: Part, opening: Text | None, more: bool, width: int) -> Text:
        if call := part.call:
            about = Text.assemble(one_line(call.name, "accent"), " ", one_line(self._subject(call)))
        else:
            quiet = part.kind in ("reminder", "thinking") or part.region is Region.FROZEN
            start = part.block.name or ("" if more else part.text[:500].removeprefix("<system-reminder>"))
            about = opening or one_line(start, "muted" if quiet else "")
        failed = part.block.result and part.block.result.is_error
        kind = one_line("error" if failed else part.kind, "bad" if failed else "muted")
        left = Text.assemble(_GUTTERS[part.region], kind, " " * max(self._indent - kind.cell_len, 1), about)
        size = _size(self._tokens(entry, part), width)
        if opening:
            return left
        return spread(left, self._verdict(entry, part, width) or size, width)

    def _tokens(self, entry: Entry, part: Part) -> int:
        """A block's share of the billed context. A reply is no part of that, so it has its estimate."""
        request = entry.turn.request
        if part.region is Region.REPLY:
            return part.block.size.at(request.family)
        if part.message in (request.tools, request.system):
            before = len(request.tools.blocks) if part.message is request.system else 0
            return self._sizes.head_blocks[before + part.at].tokens
        return self._sizes.of(part.before.depth, part.at)

    def _subject(self, call: ToolCall) -> str:
        """A call's subject, with the project's paths relative, or a row would show little but their start."""
        project = self._state.view.session.project.rstrip("/")
        return call.subject[:_SOURCE_OF_PREVIEW].replace(f"{project}/", "") if project else call.subject

    def _verdict(self, entry: Entry, part: Part, width: int) -> Text | None:
        decided = self._state.view.forms.decided(entry.turn, part.key) if part.block.result else None
        if decided is None:
            return None
        trail = decided.trail
        rejected = any(c.candidate == part.key and c.reason for c in entry.turn.record.decision.calls)
        mark = plain("✗ program rejected  " if width >= _ROOMY else "✗ ", "bad") if rejected else Text()
        if not trail.form.removed:
            size = _size(self._tokens(entry, part), width)
            return mark + plain("left alone  " if width >= _ROOMY else "", "faint") + size
        observed = trail.form.origin is Origin.OBSERVED
        style = "whatif" if observed else "good"
        if width < _ROOMY:
            return mark + plain(f"{tokens(trail.tokens)} → {tokens(trail.tokens_after)}", style)
        names = " ".join(step.component for step in trail.steps if step.result is Result.ACTED)
        tier = entry.first_tier if decided.turn == entry.position else entry.replay_tier
        worth = dollars((trail.tokens - trail.tokens_after) * entry.rate(tier))
        by = f"{_WHO.get(trail.form.origin, '')}{names} {worth if entry.rates else ''}"
        return mark + plain(f"{by}  {trail.tokens:,} → {trail.tokens_after:,} tok", style)


def _body_row(part: Part, line: Text, width: int) -> Text:
    return Text.assemble(_GUTTERS[part.region], line)


def _size(count: int, width: int) -> Text:
    return plain(f"{count:,} tok" if width >= _ROOMY else tokens(count), "muted")


def _title(view: SessionView, entry: Entry, width: int) -> str:
    record = entry.turn.record
    agent = view.timeline.agent_of(entry.position)
    thread = agent.title.partition(":")[0] if agent else record.thread.kind
    thread = purpose(entry.turn) or thread
    label = f"cache {entry.label}" if entry.label == "hit" else entry.label
    facts = (f"Turn {entry.position + 1} of {len(view.entries)}", thread, label, model_name(record.model))
    return side_by_side(map(one_line, facts), width, " · ").plain


def _timing(entry: Entry) -> str:
    record = entry.turn.record
    took = duration(record.seconds) if record.seconds else ""
    held = f"held {duration(record.added_seconds)}" if record.added_seconds else ""
    return " · ".join(filter(None, (clock(record.started, "%b %d %H:%M:%S"), took, held)))
