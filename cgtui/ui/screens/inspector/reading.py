"""Reading a block: its tabs, the turn that decided it, and handing it to other programs."""

from textual import events, on

from cgtui.ui import outside
from cgtui.ui.actions import bindings
from cgtui.ui.model.finding import Place
from cgtui.ui.screens.inspector.detail import Tab
from cgtui.ui.screens.inspector.panes import Panes
from cgtui.ui.widgets.lines import LineList


class Reading(Panes):
    BINDINGS = bindings("reading")

    @on(LineList.Moved, "#blocks, #components")
    def _read_row(self, event: LineList.Moved) -> None:
        if event.source is self.transcript:
            self.stop_following()
        self.draw_detail()

    def on_click(self, event: events.Click) -> None:
        if tab := event.style.meta.get("tab"):
            self.detail.tab = Tab(tab)
            self.draw_detail()

    def action_next_tab(self) -> None:
        self._cycle_tabs(1)

    def action_previous_tab(self) -> None:
        self._cycle_tabs(-1)

    def _cycle_tabs(self, direction: int) -> None:
        tabs = list(Tab)
        self.detail.tab = tabs[(tabs.index(self.detail.tab) + direction) % len(tabs)]
        if self.shows_account:
            self.set_focus(self.transcript)
        self.draw_detail()

    def action_deciding_turn(self) -> None:
        subject = self.subject
        if subject and (position := subject.fate.decided_in) is not None:
            self.go_to(Place(position, self.transcript.key))
        else:
            self.notify("No turn of this session decided this block.")

    def action_copy(self) -> None:
        outside.copy(self.app, self._value()[0])

    def action_pager(self) -> None:
        outside.open_in(self.app, "PAGER", *self._value())

    def action_editor(self) -> None:
        outside.open_in(self.app, "EDITOR", *self._value())

    def _value(self) -> tuple[str, str]:
        assert self.subject is not None
        return self.subject.value(self.detail.tab)
