"""Asking a model again, and going through its attempts."""

from msgspec.structs import replace
from textual import work

from cgtui.errors import UserError
from cgtui.store.filters import FilterLibrary
from cgtui.ui.screens.asking import ProgramAsker
from cgtui.ui.screens.workbench.forms import AskForm
from cgtui.ui.screens.workbench.panes import Panes


class Attempts(Panes):
    _model = ""  # the last one that the user named

    def action_next_attempt(self) -> None:
        if self.calls:
            self._open_attempt((self.attempt + 1) % len(self.calls))

    def _open_attempt(self, at: int) -> None:
        self.attempt, self.tab = at, "Attempts"
        if program := self.calls[at].program:
            self.editor.put(program)
        self.draw()

    @work(group="ask")
    async def action_ask(self) -> None:
        trial = await self.current()
        rejected = None if trial.found.accepted else (trial.program, trial.found.detail)
        try:
            asker = self.asker or ProgramAsker(self.shell.home, self.shell.config.read())
            instructions = self.brief.instructions or FilterLibrary(self.shell.home).instructions()
        except UserError as error:
            self.notify(str(error), severity="error")
            return
        form = AskForm(replace(self.brief, instructions=instructions, rejected=rejected), self._model)
        if answer := await self.app.push_screen_wait(form):
            self.brief, self._model = answer
            if call := await asker.ask(self.app, self.brief, self._model, self.worth):
                self.calls.append(call)
                self._open_attempt(len(self.calls) - 1)
