"""The conversation as an index of sections, each of which is laid out in rows only when it is looked at."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice, zip_longest
from typing import Literal, NamedTuple

from msgspec import Struct
from rich.text import Text

from cgtui.ledger.conversation import UserPrompt
from cgtui.model.text import fit, flush_right, lines, one_line, plain, rule, spread
from cgtui.report.passages import Narrator, Passage
from cgtui.report.prose import ProseBlock, blocks_of
from cgtui.report.wrapping import pieces, wrap
from cgtui.ui.highlight import highlighted
from cgtui.ui.model.finding import Place
from cgtui.ui.model.parts import Region, history_of, new_parts, parts_of
from cgtui.ui.model.view import SessionView
from cgtui.ui.screens.inspector.texts import text_lines

_WIDEST_PROSE, _ROOMY = 110, 100  # cells
_SAID_ROWS, _MOST_ROWS = 8, 300  # of a paste that is folded, and of anything that is not
_LONGEST_SOURCE = 100_000  # characters, more than those rows hold
_SECTIONS_KEPT = 200
_FIGURE_WIDTHS = (10, 12, 7)


class Section(NamedTuple):
    """A prompt's heading, a turn, a subagent's heading, the end of a prompt, or the end of the session."""

    kind: Literal["prompt", "turn", "agent", "closing", "end"]
    position: int
    depth: int = 0


class SectionRow(NamedTuple):
    """A row of the conversation. The cursor passes over one that has no place."""

    text: Text
    place: Place | None = None
    fold: str = ""  # what choosing it folds or unfolds


class Folds(Struct):
    """What the reader has folded or unfolded. Prompts start open, and everything else starts folded."""

    toggled: set[str] = set()
    outline: bool = False  # prompts start folded too

    def shows(self, prompt: UserPrompt) -> bool:
        return (fold_of(prompt) in self.toggled) == self.outline


def fold_of(prompt: UserPrompt) -> str:
    return f"prompt {prompt.number}"


class Sections:
    """The sections of a view, for one width and one set of folds."""

    def __init__(self, view: SessionView, folds: Folds, width: int) -> None:
        self._view, self._folds, self._width = view, folds, width
        self._conversation = view.timeline
        self._narrator = Narrator(view.timeline, view.forms, view.finding, view.compactions)
        self.order = [*self._sections(), Section("end", len(view.entries) - 1)] if view.entries else []
        self.index = {section[:2]: at for at, section in enumerate(self.order)}
        self.rows = lru_cache(_SECTIONS_KEPT)(self._rows)

    def _sections(self) -> Iterator[Section]:
        listed = self._view.timeline.row_of if self._view.filter else None
        for prompt in self._conversation.prompts:
            kept = (
                [Section("turn", at) for at in prompt.positions if at in listed]
                if listed is not None
                else None
            )
            if kept == []:
                continue
            yield Section("prompt", prompt.opening)
            if self._folds.shows(prompt):
                yield from kept or (*self._nested(prompt.top, 0), Section("closing", prompt.opening))

    def _nested(self, positions: list[int], depth: int) -> Iterator[Section]:
        for position in positions:
            yield Section("turn", position, depth)
            for agent in self._conversation.started_in(position):
                yield Section("agent", agent.positions[0], depth)
                if agent.id in self._folds.toggled:
                    yield from self._nested(agent.positions, depth + 1)

    def _rows(self, index: int) -> list[SectionRow]:
        kind, position, depth = self.order[index]
        prompt, narrator = self._conversation.prompt_of[position], self._narrator
        if kind == "prompt":
            return list(self._prompt(prompt, first=not index))
        if kind == "agent":
            agent = self._conversation.agent_of(position)
            assert agent is not None
            passages: Iterable[Passage] = [narrator.agent(agent)]
        elif kind == "turn":
            passages = narrator.turn(position)
        else:
            passages = narrator.closing(prompt) if kind == "closing" else narrator.events(position + 1)
        gutter = Text.assemble("  ", ("│ " * depth, "faint"))
        rows = (row for passage in passages for row in self._passage(passage, self._width - gutter.cell_len))
        return [row._replace(text=gutter + row.text) for row in rows]

    def _prompt(self, prompt: UserPrompt, *, first: bool) -> Iterator[SectionRow]:
        narrator, width, is_open = self._narrator, self._width, self._folds.shows(prompt)
        if not first and (is_open or not self._folds.outline):
            yield SectionRow(Text())
        for event in narrator.events(prompt.opening):
            yield from self._passage(event, width)
        day, time = narrator.time_of(prompt)
        if day:
            yield SectionRow(rule(plain(day, "muted"), width))
        figures = list(map(flush_right, narrator.figures(prompt), _FIGURE_WIDTHS))
        if not is_open and (misses := narrator.misses(prompt)):
            figures.insert(0, misses if width >= _ROOMY else plain("✗", "bad"))
        start = Text.assemble(
            ("▾ " if is_open else "▸ ", "attempted"), (f"{time}  " if time else "", "muted")
        )
        right, place = (
            Text(" ").join(figures),
            Place(prompt.opening, prompt.said[0].key if prompt.said else ""),
        )
        if not (is_open and prompt.said):
            yield SectionRow(
                spread(start + one_line(prompt.title, "bold"), right, width), place, fold_of(prompt)
            )
            return
        opening, _, rest = prompt.words.partition("\n")
        line = plain(opening[:_LONGEST_SOURCE], "bold")
        piece = next(pieces(line, width - start.cell_len - right.cell_len - 2))
        yield SectionRow(spread(start + piece.text, right, width), place, fold_of(prompt))
        if rest := "\n".join(filter(None, (line.plain[piece.end :], rest))):
            yield from self._said(rest, place, Text(" " * start.cell_len), width, "bold")

    def _passage(self, passage: Passage, width: int) -> Iterator[SectionRow]:
        place = Place(passage.position, passage.key)
        if passage.kind == "said":
            yield from self._said(passage.text, place, plain("❯ ", "attempted"), width, "muted")
        elif passage.kind == "reply":
            yield SectionRow(Text())
            for line in prose_lines(passage.text, width):
                yield SectionRow(line, place if line.plain.strip() else None)
        elif passage.kind == "note":
            note = one_line(passage.text, passage.style)
            hang = 0 if note.plain[:1].isalnum() else 2
            yield from (SectionRow(row, place) for row in wrap(note[hang:], width, note[:hang]))
        elif call := passage.call:
            is_open = call.id in self._folds.toggled
            mark, style = ("✗", "bad") if passage.style else ("▾" if is_open else "▸", "faint")
            name = one_line(call.name, passage.style or "accent")
            left = Text.assemble((f"{mark} ", style), name, " ", (passage.text, "muted"))
            yield SectionRow(spread(left, passage.figures, width), place, call.id)
            if is_open:
                gutter = plain("  ⎸ ", "faint")
                for line in _limited(self._output(passage, width - gutter.cell_len)):
                    yield SectionRow(gutter + line, place, call.id)
        elif agent := self._conversation.agent_of(passage.position):
            arrow = plain("▾ " if agent.id in self._folds.toggled else "▸ ", "attempted")
            yield SectionRow(
                spread(arrow + one_line(passage.text, "heading"), passage.figures, width), place, agent.id
            )

    def _said(self, text: str, place: Place, gutter: Text, width: int, style: str) -> Iterator[SectionRow]:
        room = min(width - gutter.cell_len, _WIDEST_PROSE)
        rows = _limited(row for line in lines(text[:_LONGEST_SOURCE], style) for row in wrap(line, room))
        fold = f"said {place.position}" if len(rows) > _SAID_ROWS + 1 else ""
        if fold and fold not in self._folds.toggled:
            rows[_SAID_ROWS:] = [plain("▸ and more", "muted")]
        for at, row in enumerate(rows):
            yield SectionRow((Text(" " * gutter.cell_len) if at else gutter) + row, place, fold)

    def _output(self, passage: Passage, width: int) -> Iterator[Text]:
        """A call in full, where its row leaves something out, and then its result as it was sent."""
        assert passage.call is not None
        called_in, turn = (
            self._conversation.called_in[passage.call.id],
            self._view.entries[passage.position].turn,
        )
        reply, history = (
            self._conversation.reply(called_in),
            self._view.entries[called_in].turn.request.history,
        )
        for part in (*(parts_of(reply, history, Region.REPLY) if reply else ()), *new_parts(turn)):
            if part.key in (passage.call.id, passage.key):
                text = history_of(part, turn, self._view.forms).sent[:_LONGEST_SOURCE]
                if (
                    part.block.call
                    and text.endswith(passage.text)
                    and "\n" not in text
                    and len(text) < width - 16
                ):
                    continue
                yield from (
                    row for line in text_lines(text, part.language(text), width) for row in wrap(line, width)
                )


def _limited(rows: Iterable[Text]) -> list[Text]:
    kept = list(islice(rows, _MOST_ROWS + 1))
    return (
        kept
        if len(kept) <= _MOST_ROWS
        else [*kept[:-1], plain("… the turn's Text tab has the rest", "muted")]
    )


def prose_lines(text: str, width: int) -> Iterator[Text]:
    """A reply's Markdown, rendered."""
    for at, block in enumerate(blocks_of(text[:_LONGEST_SOURCE])):
        if at and not block.tight:
            yield Text()
        gutter, indent = (_marker(each) for each in (block.marker, block.indent))
        for row in _block_lines(block, max(width - gutter.cell_len, 8)):
            yield gutter + row
            gutter = indent
    if len(text) > _LONGEST_SOURCE:
        yield plain("… the turn's Text tab has the rest", "muted")


def _marker(marker: str) -> Text:
    return plain(marker.replace("-", "•").replace(">", "▎"), "muted")


def _block_lines(block: ProseBlock, width: int) -> Iterator[Text]:
    if block.kind == "rule":
        yield plain("─" * min(width, _WIDEST_PROSE), "faint")
    elif block.kind == "table":
        yield from _table_lines(block, width)
    elif block.kind == "code":
        for line in highlighted("\n".join(line.plain for line in block.lines), block.language):
            yield from wrap(line, width, Text("  "))
    else:
        for line in block.lines:
            styled = Text.assemble(line, style="heading") if block.kind == "heading" else line
            yield from wrap(styled, min(width, _WIDEST_PROSE))


def _table_lines(block: ProseBlock, width: int) -> Iterator[Text]:
    grid = [[Text.assemble(cell, style="bold") for cell in block.lines], *block.rows]
    widths = [max(cell.cell_len for cell in column) for column in zip(*grid, strict=False)]
    widest = min(max(widths), width)
    while widest > 4 and sum(min(each, widest) + 2 for each in widths) - 2 > width:
        widest -= 1
    widths = [min(each, widest) for each in widths]
    for at, row in enumerate(grid):
        for cells in zip_longest(*map(wrap, row, widths), fillvalue=Text()):
            yield Text("  ").join(map(fit, cells, widths))
        if not at:
            yield plain("  ".join("─" * each for each in widths), "faint")
