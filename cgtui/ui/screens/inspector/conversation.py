"""The conversation view: the whole session in one scroll, by prompt."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

from rich.text import Text
from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip

from cgtui.model.text import clock, dollars, plain
from cgtui.report.wrapping import marked
from cgtui.ui.actions import bindings
from cgtui.ui.model.finding import Place
from cgtui.ui.model.state import InspectorState
from cgtui.ui.model.view import SessionView
from cgtui.ui.screens.inspector.texts import arriving_lines
from cgtui.ui.screens.page import pane_title
from cgtui.ui.widgets.lines import SteppedLines

if TYPE_CHECKING:
    from cgtui.ui.screens.inspector.sections import Folds, SectionRow, Sections

_MARGIN, _WHEEL, _STREAM_ROWS = 3, 3, 6  # rows


class Spot(NamedTuple):
    """A row of the conversation. Rows are not numbered from the top, which would lay all of them out."""

    section: int
    row: int


class ConversationPane(SteppedLines):
    """The conversation, whose cursor is the inspector's selected turn and block."""

    BINDINGS = bindings("lines", "list")
    ALLOW_MAXIMIZE = False

    class Inspected(Message):
        """The user chose a row that does not fold."""

    _sections: "Sections | None" = None  # None while it is not shown
    _folds: "Folds"
    _view: SessionView | None = None
    _cursor = _top = Spot(0, 0)
    _moving = False  # the selection is changing because the cursor did
    _moves = 0  # of the state, as last followed
    _labels: object = None

    def __init__(self, state: InspectorState) -> None:
        super().__init__(id="conversation", classes="pane")
        self._state = state
        self._seen: list[Spot] = []
        self._stream: list[Text] = []
        state.watch(self._lay_out, lambda: (state.session_stamp, state.shows_conversation))
        state.watch(self._follow_selection, lambda: (state.moves, state.view.following))
        state.watch(self._show_stream, lambda: state.shows_conversation and state.arriving)
        state.watch(
            self.refresh, lambda: state.shows_conversation and state.matches and state.matches.pattern
        )

    @property
    def row(self) -> "SectionRow | None":
        return self._row(self._cursor) if self._seen else None

    # Laying out

    def _lay_out(self, place: Place | None = None) -> None:
        """Make the index anew. The reader stays at the same rows, unless new turns are followed."""
        state, before = self._state, self._sections
        if not (state.shows_conversation and self.size.width):
            self._sections, self._seen = None, []
            return
        from cgtui.ui.screens.inspector.sections import Folds, Sections

        if state.view is not self._view:
            self._view, self._folds, before = (
                state.view,
                Folds(outline=len(state.view.timeline.prompts) > 1),
                None,
            )
        sections = self._sections = Sections(state.view, self._folds, self.size.width - 2)
        spots = [
            self._moved(spot, before, sections) for spot in (self._top, self._cursor) if before and self._seen
        ]
        self._seen = []
        if state.view.following and state.is_growing:
            self._show(self._last(), self._last())
        elif len(spots) == 2 and spots[1]:
            self._show(spots[1], spots[0] or spots[1])
        elif sections.order:
            block = state.block if state.moves else None
            self._go_to(place or Place(state.view.selected, block.key if block else ""))
        self.refresh()

    def _moved(self, spot: Spot, before: "Sections", after: "Sections") -> Spot | None:
        at = after.index.get(before.order[spot.section][:2])
        return None if at is None or not after.rows(at) else Spot(at, min(spot.row, len(after.rows(at)) - 1))

    def on_resize(self) -> None:
        self._lay_out()

    def _show_stream(self) -> None:
        rows = arriving_lines(self._state.arriving, max(self.size.width - 4, 8), _STREAM_ROWS)
        self._stream = [Text("  ") + row for row in rows]
        if self._seen:
            self._show(self._cursor, self._top)
            self.refresh()

    def _row(self, spot: Spot) -> "SectionRow":
        assert self._sections is not None
        return self._sections.rows(spot.section)[spot.row]

    def _walk(self, start: Spot, direction: int = 1) -> Iterator[Spot]:
        """The rows from `start` on. It may lie past the end of its section."""
        assert self._sections is not None
        for section in range(start.section, len(self._sections.order) if direction > 0 else -1, direction):
            for row in range(len(self._sections.rows(section)))[::direction]:
                if section != start.section or (row - start.row) * direction >= 0:
                    yield Spot(section, row)

    def _stops(self, start: Spot, direction: int = 1) -> Iterator[Spot]:
        return (spot for spot in self._walk(start, direction) if self._row(spot).place)

    def _reach(self, start: Spot, rows: int) -> Spot:
        """The row that is `rows` away from `start`, or the last one in that direction."""
        return [start, *islice(self._walk(start, 1 if rows > 0 else -1), abs(rows) + 1)][-1]

    def _last(self) -> Spot | None:
        assert self._sections is not None
        return next(self._stops(Spot(len(self._sections.order) - 1, 2**31), -1), None)

    def _show(self, cursor: Spot | None, top: Spot | None) -> None:
        """Put the cursor on a row, and scroll from `top` only as far as brings it into view."""
        if cursor is None or top is None:
            return
        height = max(self.size.height - len(self._stream), 1)
        margin = min(_MARGIN, (height - 1) // 2)
        top = min(top, self._reach(cursor, -margin))
        top = max(top, self._reach(self._reach(cursor, margin), 1 - height))
        top = min(top, self._reach(self._reach(top, height - 1), 1 - height))
        was, before = self._cursor, self._seen
        self._cursor, self._top, self._seen = cursor, top, list(islice(self._walk(top), height))
        if self._seen == before and was in before:
            for spot in (was, cursor):
                self.refresh(Region(0, before.index(spot), self.size.width, 1))
        else:
            self.refresh()
        self._label()

    def _label(self) -> None:
        assert self._sections is not None
        view, position = self._state.view, self._sections.order[self._cursor.section].position
        prompt = view.timeline.prompt_of[position]
        about = view.filter.query if view.filter else prompt.title
        started = clock(view.entries[position].turn.record.started, "%b %d %H:%M")
        facts = (f"prompt {prompt.number} of {len(view.timeline.prompts)}", dollars(prompt.spend), started)
        if (about, facts) != self._labels:  # a new one redraws the frame
            self._labels = about, facts
            self.border_title = pane_title(self, "inspector.conversation", f"Conversation · {about}")
            self.border_subtitle = plain(" · ".join(filter(None, facts)))

    def render_line(self, y: int) -> Strip:
        if y >= len(self._seen):
            no_match = (
                [plain("No turn matches.", "muted")] if self._state.view.filter and not self._seen else []
            )
            return self.paint_row(
                next(islice(no_match or self._stream, y - len(self._seen), None), Text()), False
            )
        text, matches = self._row(self._seen[y]).text, self._state.matches
        if matches and matches.pattern:
            text = marked(text.copy(), matches.pattern)
        return self.paint_row(text, self._seen[y] == self._cursor)

    # Following the selection

    def _follow_selection(self) -> None:
        state = self._state
        if self._sections is None or self._moving:
            return
        if state.view.following and state.is_growing and not state.sought:
            self._show(self._last(), self._top)
        elif state.moves != self._moves:
            self._go_to(Place(state.view.selected, state.sought))
        self._moves = state.moves

    def _go_to(self, place: Place) -> None:
        """Unfold what hides a turn or its block, and show it near the top."""
        timeline, matches = self._state.view.timeline, self._state.matches
        pattern, name = matches.pattern if matches else None, place.key.partition(":")[0]
        position = timeline.called_in.get(name, place.position)  # a result stands with its call
        self._unfold(position, {name, f"said {position}"} if pattern else set(), bool(place.key))
        assert self._sections is not None
        opens = timeline.prompt_of[position].opening == position
        first = self._sections.index.get(("prompt" if opens else "turn", position), 0)
        last = self._sections.index.get(("turn", position), first)
        spots = [
            Spot(at, row) for at in range(first, last + 1) for row in range(len(self._sections.rows(at)))
        ]
        rows = {spot: row for spot in spots if (row := self._row(spot)).place}
        own = [spot for spot, row in rows.items() if row.place and row.place.key.partition(":")[0] == name]
        found = (spot for spot in own or rows if pattern and pattern.search(rows[spot].text.plain))
        heading = (spot for spot, row in rows.items() if opens and row.fold)
        wanted = chain(found, own if name else (), heading, self._stops(Spot(first, 0)))
        cursor = next(wanted, None) or self._last()
        self._show(cursor, self._top if cursor in self._seen else cursor)

    def _unfold(self, position: int, folds: set[str], within: bool) -> None:
        from cgtui.ui.screens.inspector.sections import Sections, fold_of

        view, toggled = self._state.view, self._folds.toggled
        prompt, caller, before = view.timeline.prompt_of[position], position, set(toggled)
        if not self._folds.shows(prompt) and (within or position != prompt.opening):
            toggled ^= {fold_of(prompt)}
        while (agent := view.timeline.agent_of(caller)) and agent.caller is not None:
            caller, folds = agent.caller, {*folds, agent.id}
        toggled |= folds
        if toggled != before:
            self._sections, self._seen = Sections(view, self._folds, self.size.width - 2), []

    # Keys and the mouse

    def step(self, rows: int) -> None:
        """A step of one moves the cursor. A longer one scrolls too."""
        if self._seen:
            direction = 1 if rows > 0 else -1
            target = self._reach(self._cursor, rows)
            cursor = next(chain(self._stops(target, direction), self._stops(target, -direction)))
            self._move(cursor, self._reach(self._top, rows) if abs(rows) > 1 else self._top)

    def action_end(self, direction: int) -> None:
        if self._seen:
            end = self._last() if direction > 0 else next(self._stops(Spot(0, 0)))
            self._move(end, end)

    def _move(self, cursor: Spot | None, top: Spot | None) -> None:
        was, state = self._row(self._cursor).place, self._state
        self._show(cursor, top)
        place, self._moving = self._row(self._cursor).place, True
        if place and (place != was or place.position != state.view.selected):
            self._select(place)
        if (at_end := self._cursor == self._last()) != state.view.following:
            state.set_following(at_end)
        self._moving, self._moves = False, state.moves

    def _select(self, place: Place) -> None:
        view = self._state.view
        if not view.filter or place.position in view.timeline.row_of:  # or the filter would be lifted
            self._state.go_to(place)

    def action_choose(self) -> None:
        if not (row := self.row):
            return
        if not row.fold:
            self.post_message(self.Inspected())
            return
        same = (
            spot for spot in self._walk(Spot(self._cursor.section, 0)) if self._row(spot).fold == row.fold
        )
        self._cursor = next(same)
        self._folds.toggled ^= {row.fold}
        self._state.view.following = False
        self._lay_out()

    def fold_prompts(self) -> None:
        """Fold every prompt to a line, or open them all again."""
        if self._sections is None or not self._seen:
            return
        from cgtui.ui.screens.inspector.sections import fold_of

        timeline = self._state.view.timeline
        opening = timeline.prompt_of[self._sections.order[self._cursor.section].position].opening
        self._folds.outline = not self._folds.outline
        self._folds.toggled -= set(map(fold_of, timeline.prompts))
        self._sections, self._seen = None, []
        self._select(Place(opening))
        self._state.view.following = False
        self._lay_out(Place(opening))
        self._state.publish()

    def on_mouse_scroll_down(self) -> None:
        self.step(_WHEEL)

    def on_mouse_scroll_up(self) -> None:
        self.step(-_WHEEL)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and offset.y < len(self._seen) and self._row(spot := self._seen[offset.y]).place:
            self._move(spot, self._top)
            if event.chain == 2:
                self.action_choose()
