"""Moving between the tabs, and through the trace."""

from collections.abc import Callable

from cgtui.ui.screens.workbench.panes import TABS, Panes
from cgtui.ui.screens.workbench.trial import Stepper
from cgtui.ui.widgets.lines import LineList


class Stepping(Panes):
    async def action_next_tab(self, by: int = 1) -> None:
        self.tab = TABS[(TABS.index(self.tab) + by) % len(TABS)]
        await self._step(lambda stepper: None) if self.tab == "Trace" else self.draw()

    async def action_previous_tab(self) -> None:
        await self.action_next_tab(-1)

    async def _step(self, move: Callable[[Stepper], object]) -> None:
        stepper, self.tab = await self.recorded(), "Trace"
        if stepper.steps:
            move(stepper)
            self.editor.go_to(stepper.step.line)
            if stepper.input_line is not None:
                self.input_pane.place(stepper.input_line)
        self.draw()

    async def action_step(self) -> None:
        steps = int(self.tab == "Trace")  # the first press only opens the trace
        await self._step(lambda stepper: stepper.move(steps))

    async def action_step_back(self) -> None:
        await self._step(lambda stepper: stepper.move(-1))

    async def action_next_visit(self) -> None:
        await self._step(lambda stepper: stepper.visit(1))

    async def action_previous_visit(self) -> None:
        await self._step(lambda stepper: stepper.visit(-1))

    async def action_first_step(self) -> None:
        await self._step(lambda stepper: stepper.move(-stepper.at))

    async def action_last_step(self) -> None:
        await self._step(lambda stepper: stepper.move(len(stepper.steps)))

    async def on_line_list_chosen(self, event: LineList.Chosen) -> None:
        if (await self.recorded()).seek(event.index):
            await self._step(lambda stepper: None)
        else:
            self.notify("No recorded step holds that line in a variable.")
