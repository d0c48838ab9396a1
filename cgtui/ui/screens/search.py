"""The search screen: where did we talk about that?"""

import time
from collections.abc import Callable
from functools import lru_cache

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult

from cgtui.history.locate import locate_named
from cgtui.history.places import Target
from cgtui.model.text import clock, counted, fit, one_line, plain, project_name
from cgtui.paths import Home
from cgtui.report.wrapping import marked, wrap
from cgtui.ui.actions import bindings
from cgtui.ui.background import in_background
from cgtui.ui.model.finding import Sought
from cgtui.ui.model.search import MOST_HITS, HitRow, SearchState
from cgtui.ui.screens.page import Hints, Page, Pane, errors_shown
from cgtui.ui.widgets.fields import LineInput
from cgtui.ui.widgets.lines import LineList, StaticLines

_GUIDE = 'Type words, the start of one, a name such as retry_count, or "a phrase".'
_HALF_A_YEAR = 182 * 86400


class HitList(LineList):
    """Going up from its first row leads back to the field."""

    def action_step(self, rows: int) -> None:
        if rows < 0 and not self.cursor:
            self.screen.focus_previous()
        else:
            self.step(rows)


class SearchScreen(Page[None]):
    """Searches all history as the user types. `inspect` opens a session on top of it."""

    BINDINGS = bindings("search", "query")
    AUTO_FOCUS = "Input"
    CSS = """
    SearchScreen {
        Pane, #hits { height: 1fr; }
        Input { margin: 0 1 1 1; }
        #about { padding: 0 1; }
    }
    """

    def __init__(self, home: Home, inspect: Callable[[Target, Sought | None], None]) -> None:
        super().__init__()
        self.state, self._inspect = SearchState(home), inspect
        self._field = LineInput("", "Search all history")
        self._field.cursor_blink = False
        self._list, self._about = HitList(id="hits"), StaticLines(id="about")
        self._rows: list[HitRow] = []
        self._answers = ""  # the query that they answer

    def compose_body(self) -> ComposeResult:
        yield Pane(self._field, self._list)
        yield self._about

    def on_mount(self) -> None:
        state = self.state
        state.watch(self._show, lambda: (state.query.typed, state.rows, state.indexing, state.trouble))
        state.watch(self.key_hints.redraw, self.leading_hints)
        state.publish()
        self.run_worker(state.follow_query())
        self.run_worker(state.follow_history(lambda: self.is_active))

    def on_unmount(self) -> None:
        self.state.close()

    def on_input_changed(self) -> None:
        self.state.type(self._field.value)

    async def _answered(self) -> None:
        """A key can come before the hits of the keys that were typed with it."""
        await self.state.answer(self._field.value)

    # Drawing

    @property
    def _selected(self) -> HitRow | None:
        return self._rows[self._list.cursor] if self._rows else None

    def _show(self) -> None:
        """The cursor stays on its hit while the index catches up, unless it is at the top."""
        state, cursor = self.state, self._list.cursor
        selected = self._selected if cursor and state.query.typed == self._answers else None
        self._rows, self._answers = state.rows, state.query.typed
        empty = _GUIDE if not state.query else "Nothing yet." if state.indexing else "Nothing matches."
        self._list.show(len(self._rows), self._row, empty=empty)
        self._list.place(
            next((at for at, row in enumerate(self._rows) if selected and row.hit == selected.hit), 0)
        )
        hits = sum(map(len, state.groups.values()))
        count = f"the best {hits} hits" if hits >= MOST_HITS else counted(hits, "hit")
        figures = f"{count} in {counted(len(state.groups), 'session')}" if hits else ""
        self.set_heading("Search", state.indexing, plain(figures, "muted"))
        self._describe()

    def _row(self, at: int, width: int) -> Text:
        session, hit, is_first, folded = self._rows[at]
        day = clock(hit.at or None, "%b %d" if time.time() - hit.at < _HALF_A_YEAR else "%b %Y")
        project, title = (
            (project_name(session.project), session.title or session.id) if is_first else ("", "")
        )
        row = Text.assemble(
            (_cell("" if folded else day, 8), "muted"),
            (_cell(project, width // 11), "accent"),
            _cell(title, width // 5),
            (_cell("" if folded else hit.speaker, 6), "good" if hit.kind == "prompt" else "muted"),
        )
        if folded:
            return row.append(f"and {folded} more", "muted")
        words = plain(self.state.snippet(hit)[: width - row.cell_len])
        return row.append_text(marked(words, self.state.query.pattern))

    @on(LineList.Moved)
    def _describe(self) -> None:
        """The selected hit in full, on rows that are always as many, so that the list does not jump."""
        state, row = self.state, self._selected
        trouble = [one_line(f"✗ {state.trouble}", "bad")] if state.trouble else []

        def draw(width: int) -> list[Text]:
            if row is None:
                return [Text()] * 3 + trouble
            session = row.hit.session
            about = (
                f"{session.title}  {session.project}  {session.id}  {clock(row.hit.at or None, '%F %H:%M')}"
            )
            words = list(wrap(marked(one_line(state.snippet(row.hit)), state.query.pattern), width))
            return [*[*words, Text(), Text()][:2], fit(one_line(about, "muted"), width), *trouble]

        self._about.show(draw)

    def leading_hints(self) -> Hints:
        if not self._rows:
            return {}
        if self.focused is self._field:
            return {"query.open": "open that turn", "query.hits": "choose", "search.resume": "resume"}
        return {"list.choose": "open that turn", "search.resume": "resume", "search.field": "search again"}

    # Keys

    def action_hits(self) -> None:
        if self._rows:
            self.set_focus(self._list)

    def action_field(self) -> None:
        self.set_focus(self._field)

    @on(LineList.Chosen)
    @work(group="opening", exclusive=True)
    async def action_open(self) -> None:
        await self._answered()
        if (row := self._selected) is None:
            return
        if row.folded:
            self.state.unfold(row.session)
            return
        hit, text = row.hit, row.hit.text()
        with errors_shown(self, "Cannot open it"):
            target = await in_background(locate_named, self.shell.home, hit.session.name)
            self._inspect(target, Sought(self.state.query, text) if text and hit.stored else None)

    @work(group="resuming", exclusive=True)
    async def action_resume(self) -> None:
        from cgtui.ui.screens.resuming import ask_and_resume

        await self._answered()
        if row := self._selected:
            await ask_and_resume(self, row.session.id)


@lru_cache(maxsize=1024)
def _cell(text: str, width: int) -> str:
    """A column's text and the space after it. Every row is drawn again at each key."""
    return f"{fit(one_line(text), width).plain} "
