"""The screens that open from the inspector. Each is imported when it is first asked for."""

from dataclasses import replace

from textual import work
from textual.screen import Screen

from cgtui.ui.actions import bindings
from cgtui.ui.model.finding import Place
from cgtui.ui.screens.inspector.panes import Panes


class Opening(Panes):
    BINDINGS = bindings("opening")

    def _open(self, screen: Screen[int | None]) -> None:
        """It may answer with a turn to go to."""
        view = self.view

        def returned(position: int | None) -> None:
            if position is not None and view is self.view:
                self.go_to(Place(position))

        self.app.push_screen(screen, returned)

    def action_bill(self) -> None:
        from cgtui.ui.screens.bill import BillScreen

        self._open(BillScreen(self.view.session, self.view.ledger, self.view.selected))

    def action_pictures(self) -> None:
        from cgtui.ui.screens.pictures import PicturesScreen

        self._open(PicturesScreen(self.view.session, self.view.ledger, self.view.selected))

    def action_cache(self) -> None:
        from cgtui.ui.screens.cache import CacheScreen

        view = self.view
        self._open(CacheScreen(view.session, view.ledger, view.selected, self.config.sweep.margin_seconds))

    def action_calls(self) -> None:
        from cgtui.ui.screens.calls import CallsScreen

        self._open(CallsScreen(self.view.session, self.asker))

    def action_advice(self) -> None:
        from cgtui.ui.screens.advice import AdviceScreen

        self.app.push_screen(AdviceScreen(self.own_config))

    def action_replay(self) -> None:
        from cgtui.ui.screens.replay import ReplayScreen

        session = self.view.session
        self.app.push_screen(ReplayScreen(replace(session, turns=list(session.turns)), self.config))

    @work(group="asking")
    async def action_ask(self) -> None:
        from cgtui.ui.screens.calls_bench import open_on_result

        entry, part = self.view.entry, self.transcript.part
        if entry and part and part.block.result and part.call:
            await open_on_result(self.app, self.asker, entry.turn.request, part.block.result, part.call)
        else:
            self.notify("A program filters a tool result. Put the transcript's cursor on one.")

    def action_debug(self) -> None:
        from cgtui.ui.screens.calls_bench import open_on_call

        subject = self.subject
        calls = subject and (subject.calls or list(subject.entry.turn.record.decision.calls))
        if calls:
            open_on_call(self.app, self.asker, calls[-1], calls)
        else:
            rejection, ask = map(self.shell.key_for, ("finding.rejection", "opening.ask"))
            self.notify(f"This turn has no program. {rejection} finds a rejected one; {ask} asks for one.")
