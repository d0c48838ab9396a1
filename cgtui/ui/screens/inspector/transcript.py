"""A turn's blocks, open at what is new, with all that was sent before folded above."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby, islice
from typing import NamedTuple

from rich.text import Text

from cgtui.analysis.entries import Entry
from cgtui.engine.record import Origin, Result
from cgtui.ui.model.parts import Part, Region, fate_of, frozen_messages, head_parts, message_parts
from cgtui.ui.model.view import SessionView
from cgtui.ui.screens.inspector.texts import text_lines
from cgtui.ui.text import counted, dollars, fit, one_line, plain, rule, spread, tokens
from cgtui.ui.widgets.lines import LineList
from cgtui.ui.wrapping import wrap
from cgtui.wire.message import ToolCall

EARLIER, TOOLS = "earlier", "tools"
_GUTTERS = {
    Region.FROZEN: ("┊ ", "frozen"),
    Region.ATTEMPTED: ("┃ ", "attempted"),
    Region.REPLY: ("│ ", "faint"),
}
_RULES = {Region.ATTEMPTED: "▲ sent before   ▼ new", Region.REPLY: "▼ reply"}
_WHO = {Origin.OBSERVED: "would: ", Origin.HOOK: "hook: ", Origin.SWEEP: "swept: "}
_PREVIEWED = ("user", "assistant", "result")
_LONGEST_PREVIEW, _LONGEST_UNFOLDED = 6, 400  # rows
_SOURCE_OF_PREVIEW, _SOURCE_OF_UNFOLDED = 3000, 200_000  # characters, more than those rows hold
_ROOMY, _TALL = 70, 14


class Row(NamedTuple):
    draw: Callable[[int], Text]
    key: str = ""  # of the block or fold that it belongs to
    part: Part | None = None
    stops: bool = True


class Transcript(LineList):
    _view: SessionView
    _entry: Entry | None = None
    _rows: tuple[Row, ...] = ()
    unfolded: frozenset[str] = frozenset()

    @property
    def part(self) -> Part | None:
        return self._rows[self.cursor].part if self._rows else None

    @property
    def key(self) -> str:
        return self._rows[self.cursor].key if self._rows else ""

    @property
    def _indent(self) -> int:
        """Where there is room, a block's text lines up after the longest name of a kind."""
        return 10 if self.row_width >= _ROOMY else 2

    def show_turn(self, view: SessionView, key: str = "") -> None:
        """With the cursor on the block `key`; otherwise where it was, or on the newest thing of note."""
        entry = view.entry
        same = entry and self._entry and entry.turn.record.uid == self._entry.turn.record.uid
        stay, row = same and not key, self.cursor
        key = key or (self.key if same else "")
        self._view, self._entry, self.unfolded = view, entry, self.unfolded if same else frozenset()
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

    def _go_to(self, key: str, row: int | None = None) -> None:
        """A reader who is part of the way down an unfolded block stays at that `row`."""
        if row is not None and row < self.count and self._rows[row].key == key and self._rows[row].stops:
            self.place(row)
            return
        stops = [at for at, row in enumerate(self._rows) if row.stops]
        wanted = (at for at in stops if self._rows[at].key == key)
        at = next(wanted, None)
        self.place(max(stops, key=self._interest, default=0) if at is None else at)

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

    def _build(self, entry: Entry) -> Iterator[Row]:
        turn = entry.turn
        # Where there is room, the last reply stays in sight, since what is new answers it.
        earlier = max(frozen_messages(turn) - (self.size.height >= _TALL), 0)
        head = list(self._head(entry, earlier))
        parts = list(message_parts(turn, 0 if EARLIER in self.unfolded else earlier))
        yield from head
        spare = self.size.height - len(head) - len(parts) - len(_RULES)
        previews = self._previews(entry, [part for part in parts if part.region is not Region.FROZEN], spare)
        for region, group in groupby(parts, lambda part: part.region):
            if region in _RULES and (head or earlier or region is Region.REPLY):
                yield Row(partial(rule, plain(_RULES[region], "muted")), stops=False)
            for part in group:
                yield from self._block(entry, part, previews.get(part.key, []))

    def _head(self, entry: Entry, earlier: int) -> Iterator[Row]:
        request, decision = entry.turn.request, entry.turn.record.decision
        declared = len(request.tools.blocks)
        if declared or request.system.blocks:
            about = f"{counted(declared, 'tool')} and the system prompt"
            yield self._fold(TOOLS, about, request.head_size.at(request.family))
        if TOOLS in self.unfolded:
            for part in head_parts(entry.turn):
                yield from self._block(entry, part, [])
        if earlier:
            about = counted(earlier, "earlier message")
            if decision.replayed:
                about += f" · {counted(decision.replayed, 'reduction')} replayed"
            size = next(each.size for each in request.history.prefixes() if each.depth == earlier)
            removed = sum(tally.total - tally.first for tally in decision.removed.values())
            yield self._fold(EARLIER, about, max(size.at(request.family) - removed, 0))

    def _fold(self, key: str, about: str, size: int) -> Row:
        left = Text.assemble(
            _GUTTERS[Region.FROZEN], (f"{'▾' if key in self.unfolded else '▸'} {about}", "muted")
        )
        return Row(lambda width: spread(left, _size(size, width), width), key)

    def _previews(self, entry: Entry, parts: list[Part], spare: int) -> dict[str, list[Text]]:
        """The opening rows of each block, shared out evenly so as to fill the pane."""
        if spare <= 0:
            return {}
        wanted = [
            part for part in parts if part.kind in _PREVIEWED or (part.kind == "call" and part.language(""))
        ]
        offered = {part.key: list(islice(self._content(entry, part), _LONGEST_PREVIEW)) for part in wanted}
        turns = (key for at in range(_LONGEST_PREVIEW) for key, rows in offered.items() if at < len(rows))
        return {key: offered[key][:count] for key, count in Counter(islice(turns, spare)).items()}

    def _content(self, entry: Entry, part: Part) -> Iterator[Text]:
        text, room = fate_of(part, entry.turn, self._view.forms).sent, self.row_width - self._indent - 4
        said_in_heading = text == part.block.call.subject if part.block.call else not part.block.result
        # A heading also holds the tool's name and the size.
        fits = len(text) < room - 16 or (part.call and part.key not in self.unfolded)
        if said_in_heading and fits and "\n" not in text:
            return
        text = text[: _SOURCE_OF_UNFOLDED if part.key in self.unfolded else _SOURCE_OF_PREVIEW]
        for line in text_lines(text, part.language(text), room):
            if part.key in self.unfolded:
                yield from wrap(line, room)
            elif (
                line.plain.strip()
            ):  # of a tool's output, the starts of several lines say more than one whole
                yield from [fit(line, room)] if part.call else wrap(line, room)

    def _block(self, entry: Entry, part: Part, preview: list[Text]) -> Iterator[Row]:
        unfolded = part.key in self.unfolded
        body = list(islice(self._content(entry, part), _LONGEST_UNFOLDED)) if unfolded else preview
        if len(body) == _LONGEST_UNFOLDED:
            body.append(plain("… the Text tab has the rest", "muted"))
        # Prose starts on its heading's row, where a tool has its name.
        opening = body.pop(0) if body and not part.call and self.row_width >= _ROOMY else None
        yield Row(partial(self._heading, entry, part, opening, bool(body)), part.key, part)
        for line in body:
            if not unfolded and part.call:
                line = plain(line.plain, "muted")
            yield Row(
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
        size = _size(part.block.size.at(entry.turn.request.family), width)
        if opening:
            return left
        return spread(left, self._verdict(entry, part, width) or size, width)

    def _subject(self, call: ToolCall) -> str:
        """With the project's paths made relative, or a row would show little but their common start."""
        project = self._view.session.project.rstrip("/")
        return call.subject[:_SOURCE_OF_PREVIEW].replace(f"{project}/", "") if project else call.subject

    def _verdict(self, entry: Entry, part: Part, width: int) -> Text | None:
        decided = self._view.forms.decided(entry.turn, part.key) if part.block.result else None
        if decided is None:
            return None
        trail = decided.trail
        rejected = any(c.candidate == part.key and c.reason for c in entry.turn.record.decision.calls)
        mark = plain("✗ program rejected  " if width >= _ROOMY else "✗ ", "bad") if rejected else Text()
        if not trail.form.removed:
            return mark + plain("left alone  " * (width >= _ROOMY), "faint") + _size(trail.tokens, width)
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
