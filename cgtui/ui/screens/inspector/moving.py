"""Moving between panes, turns and live sessions."""

import re

from textual import on, work
from textual.widget import Widget

from cgtui.replay.outlook import outlook
from cgtui.ui.actions import bindings
from cgtui.ui.model.finding import Place
from cgtui.ui.model.view import SessionView
from cgtui.ui.screens.dialogs import Ask
from cgtui.ui.screens.inspector.panes import Panes
from cgtui.ui.widgets.lines import LineList


class Moving(Panes):
    BINDINGS = bindings("moving")

    def show_view(self, view: SessionView) -> None:
        if view is not self.view:
            self.view, self.found, self.difference = view, None, None
        self.outlook = outlook(view.session, view.ledger.prices)
        self.draw_session()

    @on(LineList.Chosen, "#turns")
    def _open_turn(self) -> None:
        if self.view.timeline.rows[self.turns.cursor].kind == "agent":
            self.action_fold()
        else:
            self.action_transcript()

    def action_next_pane(self) -> None:
        self._cycle_panes(1)

    def action_previous_pane(self) -> None:
        self._cycle_panes(-1)

    def _cycle_panes(self, direction: int) -> None:
        panes = [self.turns, self.transcript, self.detail, self.components]
        panes = [pane for pane in panes if pane.display]
        at = next((at for at, pane in enumerate(panes) if pane.has_focus), 0)
        self._focus_pane(panes[(at + direction) % len(panes)])

    def _focus_pane(self, pane: Widget) -> None:
        if not pane.display:
            return
        zoomed = self.maximized is not None
        if zoomed:
            self.minimize()
        self.set_focus(pane)
        if zoomed:
            self.action_zoom()

    def action_turns(self) -> None:
        self._focus_pane(self.turns)

    def action_transcript(self) -> None:
        self._focus_pane(self.transcript)

    def action_detail(self) -> None:
        self._focus_pane(self.detail)

    def action_components(self) -> None:
        self._focus_pane(self.components)

    def action_next_turn(self) -> None:
        self.turns.step(1)

    def action_previous_turn(self) -> None:
        self.turns.step(-1)

    @work(group="moving")
    async def action_turn_number(self) -> None:
        expected = f"A number from 1 to {len(self.view.entries)}."
        if given := await self.app.push_screen_wait(Ask("Go to turn", expected)):
            if re.fullmatch(r"\s*\d{1,9}\s*", given) and 0 < int(given) <= len(self.view.entries):
                self.go_to(Place(int(given) - 1))
            else:
                self.notify(expected, title="No such turn", severity="warning")

    def action_fold(self) -> None:
        view = self.view
        if not view.entries:
            return
        own = view.timeline.agent_of(view.selected)
        agents = view.timeline.started_in(view.selected) or ([own] if own else [])
        view.folded ^= {agent.id for agent in agents}
        if own in agents:
            view.selected, view.following = own.positions[0], False
        view.arrange()
        self.draw_session()

    def action_follow(self) -> None:
        self.view.following = True
        self.view.arrange()
        self.draw_session()

    def action_next_session(self) -> None:
        self._cycle_sessions(1)

    def action_previous_session(self) -> None:
        self._cycle_sessions(-1)

    def _cycle_sessions(self, direction: int) -> None:
        views = list(self.views.values())
        self.show_view(views[(views.index(self.view) + direction) % len(views)])
