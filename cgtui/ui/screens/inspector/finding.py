"""Searching, filtering and jumping."""

import asyncio
from collections.abc import Callable

from textual import on, work

from cgtui.analysis.entries import Entry
from cgtui.errors import UserError
from cgtui.ui.actions import bindings
from cgtui.ui.model import finding
from cgtui.ui.model.finding import Found, TurnFilter
from cgtui.ui.screens.dialogs import Ask
from cgtui.ui.screens.inspector.detail import Tab
from cgtui.ui.screens.inspector.panes import Panes
from cgtui.ui.widgets.lines import LineList

_SEARCH_HINT = "Prompts, replies, tool calls, results and originals. A capital makes case matter."
_FILTER_HINT = (
    "thread:explore  tool:bash  component:toon  gate:no_filter_match\n"
    "miss  reduced  rejected\n\nEvery term must hold. An empty line shows all turns."
)


class Finding(Panes):
    BINDINGS = bindings("finding")

    @work(group="finding", exclusive=True)
    async def action_search(self) -> None:
        if words := await self.app.push_screen_wait(Ask("Search", _SEARCH_HINT)):
            self._visit(await asyncio.to_thread(finding.search, list(self.view.session.turns), words))

    @work(group="finding", exclusive=True)
    async def action_filter(self) -> None:
        query, hint = self.view.filter.query if self.view.filter else "", _FILTER_HINT
        while (given := await self.app.push_screen_wait(Ask("Filter turns", hint, query))) is not None:
            try:
                self.view.filter = TurnFilter(given) if given.strip() else None
            except UserError as error:
                query, hint = given, f"{error}\n\n{_FILTER_HINT}"
                continue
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
        self._jump("reductions", finding.reductions)

    def action_rejection(self) -> None:
        self._jump("rejections", finding.rejections)
        if self.found and (subject := self.subject) and subject.calls:
            self.detail.tab = Tab.PROGRAM
            self.draw_detail()

    def action_dearest(self) -> None:
        self._visit(finding.dearest(self.view.entries))

    @on(LineList.Chosen, "#components")
    def _go_to_gate(self) -> None:
        name, gate = self.components.row
        self.detail.tab = Tab.GATES
        self.set_focus(self.transcript)
        self._jump(f"{name} at {gate}", finding.decided_by(name, gate))

    def _jump(self, title: str, keys: Callable[[Entry], list[str]]) -> None:
        self._visit(finding.places(title, self.view.entries, keys))

    def _visit(self, found: Found) -> None:
        """Asking for the same places again goes on through them."""
        if self.found and self.found.title == found.title:
            found.at = min(self.found.at, len(found.places) - 1)
        self.found = found if found.places else None
        if self.found:
            self._step(1)
        else:
            self.notify(f"{found.title}: none in this session.")
            self.draw_header()
        self.refresh_bindings()

    def _step(self, direction: int) -> None:
        assert self.found is not None
        if self.components.has_focus:
            self.set_focus(self.transcript)
        self.go_to(self.found.step(self.view.selected, direction))
        self.stop_following()
        if (pattern := self.found.pattern) and (subject := self.subject):
            fate = subject.fate
            self.detail.tab = Tab.TEXT if fate.form is None or pattern.search(fate.sent) else Tab.DIFF
            self.draw_detail()
