"""Searching, filtering and jumping."""

from collections.abc import Callable
from functools import partial

from textual import on, work

from cgtui.analysis.entries import Entry
from cgtui.errors import UserError
from cgtui.ui.actions import bindings
from cgtui.ui.background import in_background
from cgtui.ui.model import finding
from cgtui.ui.model.filtering import GUIDE, TurnFilter, vocabulary
from cgtui.ui.model.finding import Found
from cgtui.ui.screens.dialogs import Ask
from cgtui.ui.screens.inspector.detail import Subject, Tab
from cgtui.ui.screens.inspector.panes import Panes
from cgtui.ui.text import plain
from cgtui.ui.widgets.lines import LineList

_REJECTIONS = "rejections"
_SEARCH_HINT = "Prompts, replies, tool calls, results and originals. A capital makes case matter."


class Finding(Panes):
    BINDINGS = bindings("finding")
    _last_search = ""
    _waiting_jump: Callable[[], None] | None = None

    @work(group="finding", exclusive=True)
    async def action_search(self) -> None:
        if words := await self.app.push_screen_wait(Ask("Search", _SEARCH_HINT, self._last_search)):
            self._last_search, view = words, self.view
            found = await in_background(finding.search, list(view.session.turns), words)
            if view is self.view:
                self._visit(found)

    @work(group="finding", exclusive=True)
    async def action_filter(self) -> None:
        query = self.view.filter.query if self.view.filter else ""
        hint, words = plain(GUIDE, "muted"), vocabulary(self.view.entries)
        while (given := await self.app.push_screen_wait(Ask("Filter turns", hint, query, words))) is not None:
            try:
                self.view.filter = TurnFilter(given) if given.strip() else None
            except UserError as error:
                query, hint = given, plain(f"✗ {error}\n\n", "bad") + plain(GUIDE, "muted")
                continue
            self.found = None
            self.view.arrange()
            self.draw_session()
            return

    def action_next(self) -> None:
        self._step(1)

    def action_previous(self) -> None:
        self._step(-1)

    def action_miss(self) -> None:
        self._jump("cache misses", finding.misses)

    def action_reduction(self) -> None:
        if self.detail.tab is not Tab.DIFF:
            self.detail.tab = Tab.GATES
        self._jump("reductions", finding.reductions)

    def action_rejection(self) -> None:
        self._jump(_REJECTIONS, finding.rejections)

    def action_dearest(self) -> None:
        self._visit(finding.dearest(self.view.listed))

    def action_prompt(self) -> None:
        self._jump("prompts", finding.prompts)

    @on(LineList.Chosen, "#components")
    def _go_to_gate(self) -> None:
        name, gate = self.components.row
        self.detail.tab = Tab.GATES
        self.set_focus(self.transcript)
        self._jump(f"{name} at {gate}", finding.decided_by(name, gate))

    def _jump(self, title: str, keys: Callable[[Entry], list[str]]) -> None:
        """Where the components are still being run over a file, there may be none only as yet."""
        found = finding.places(title, self.view.listed, keys)
        self._waiting_jump = partial(self._jump, title, keys) if self.feed.busy and not found.places else None
        if self._waiting_jump:
            self.notify(f"{title}: looking…", timeout=2)
        else:
            self._visit(found)

    def resume_jump(self) -> None:
        if self._waiting_jump:
            self._waiting_jump()

    def _visit(self, found: Found) -> None:
        """Asking for the same places again goes on through them."""
        if self.found and self.found.title == found.title:
            found.at = min(self.found.at, len(found.places) - 1)
        self.found = found if found.places else None
        if self.found:
            self._step(1)
        else:
            where = (
                "among the filtered turns" if self.view.filter and not found.pattern else "in this session"
            )
            self.notify(f"{found.title}: none {where}.")
            self.draw_header()
        self.refresh_bindings()

    def _step(self, direction: int) -> None:
        assert self.found is not None
        if self.shows_account:
            self.set_focus(self.transcript)
        self.go_to(self.found.step(self.view.selected, direction))
        self.stop_following()
        if (subject := self.subject) and (tab := _tab_for(self.found, subject)):
            self.detail.tab = tab
            self.draw_detail()


def _tab_for(found: Found, subject: Subject) -> Tab | None:
    """The one that shows what was found, if only one does."""
    if found.pattern:
        fate = subject.fate
        return Tab.TEXT if fate.form is None or found.pattern.search(fate.sent) else Tab.DIFF
    if found.title == _REJECTIONS:
        return Tab.PROGRAM if subject.calls else Tab.GATES
    return None
