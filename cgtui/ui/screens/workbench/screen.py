"""The workbench: a program beside its input and output, and the ways to take it from there."""

from collections.abc import Sequence

from textual import work

from cgtui.components.extract_llm.prompt import ProgramTask
from cgtui.components.programs import Programs
from cgtui.components.services import ModelCall
from cgtui.config.edit import save_flip
from cgtui.errors import UserError
from cgtui.store.filters import FilterLibrary
from cgtui.ui import outside
from cgtui.ui.actions import bindings
from cgtui.ui.screens.asking import ProgramAsker
from cgtui.ui.screens.dialogs import ConfirmDialog
from cgtui.ui.screens.workbench.attempts import Attempts
from cgtui.ui.screens.workbench.editing import Editing
from cgtui.ui.screens.workbench.forms import SaveForm
from cgtui.ui.screens.workbench.stepping import Stepping


class Workbench(Stepping, Editing, Attempts):
    BINDINGS = bindings("workbench")
    CSS_PATH = "workbench.tcss"
    AUTO_FOCUS = "#report"

    @classmethod
    def of(
        cls, call: ModelCall, asker: ProgramAsker | None = None, earlier: Sequence[ModelCall] = ()
    ) -> "Workbench":
        return cls(ProgramTask.of(call), [*earlier, call], asker=asker, token_worth=call.token_worth)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "repair" and self.trial and not (self.trial.fix or self.trial.run.repairs):
            return None
        return action != "write" or self.unwritten

    def action_copy(self) -> None:
        output = self.trial.run.output if self.trial else ""
        texts: dict[object, str] = {self.input_pane: self.brief.specimen.text, self.output_pane: output}
        outside.copy(self.app, texts.get(self.focused, self.editor.text))

    def action_back(self) -> None:
        leave = super().action_back
        if self.editor.has_focus and not self.maximized:
            self.report.focus()
        elif self.unwritten and not self.maximized:
            question = ConfirmDialog("Leave without writing?", f"{self.file} does not hold your changes.")
            self.app.push_screen(question, lambda agreed: leave() if agreed else None)
        else:
            leave()

    @work(group="save")
    async def action_save(self) -> None:
        name = self.file.stem if self.file else ""
        form = SaveForm(
            FilterLibrary(self.shell.home), await self.current(), self.brief.specimen.subject, name
        )
        if not (rule := await self.app.push_screen_wait(form)):
            return
        said = f"It now runs on results of {rule} at no model cost."
        try:
            if Programs.name not in self.shell.config.read().enabled:
                save_flip(self.shell.config.file, Programs.name, True)
                said += f" Your config's `pipeline` now lists `{Programs.name}`."
        except UserError as error:
            self.notify(f"Saved, but `{Programs.name}` is still off: {error}", severity="error")
        else:
            self.notify(said, title="Filter saved")
