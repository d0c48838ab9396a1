"""The model calls screen, and the ways from a call or a result to the workbench."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from rich.text import Text
from textual.app import App, ComposeResult

from cgtui.engine.components.extract_llm.component import TokenValue
from cgtui.engine.components.extract_llm.prompt import (
    ProgramTask,
    built_in_instructions,
    conversation,
    input_in,
)
from cgtui.model.services import ModelCall
from cgtui.model.text import (
    counted,
    dollars,
    figure,
    one_line,
)
from cgtui.model.wire.message import ToolCall, ToolResult
from cgtui.model.wire.request import Request
from cgtui.store.charges import Charges
from cgtui.store.filters import FilterLibrary
from cgtui.ui.actions import bindings
from cgtui.ui.model.state import InspectorState
from cgtui.ui.model.workbench import WorkbenchState
from cgtui.ui.outside import open_file
from cgtui.ui.screens.asking import ProgramAsker
from cgtui.ui.screens.call_text import call_lines, calls_table, reason_of
from cgtui.ui.screens.page import Page, errors_shown
from cgtui.ui.screens.workbench.screen import Workbench
from cgtui.ui.widgets.lines import LineList, TextView
from cgtui.ui.widgets.tables import TableList


class CallsScreen(Page[int]):
    """The model calls of a session, rejected ones first. It is dismissed with the turn of the chosen call."""

    BINDINGS = bindings("calls")
    CSS = "CallsScreen { TableList { height: 1fr; } TextView { height: 2fr; padding-left: 1; } }"

    def __init__(self, state: InspectorState) -> None:
        super().__init__()
        self._session, self._asker = state.view.session, ProgramAsker.of(state)
        self._calls: list[ModelCall] = []
        self._turns: list[int | None] = []  # of each call; None if the user asked for it
        self._list, self._detail = TableList(), TextView(classes="pane")

    def compose_body(self) -> ComposeResult:
        yield self._list
        yield self._detail

    def on_screen_resume(self) -> None:
        turns, charges = enumerate(self._session.turns), Charges(self._asker.home, self._asker.session)
        made: list[tuple[ModelCall, int | None]]
        made, today = [(call, at) for at, turn in turns for call in turn.record.decision.calls], None
        with errors_shown(self):
            made += [(call, None) for call in charges.asked()]
            today = charges.totals().today
        made.sort(key=lambda each: (not each[0].reason, reason_of(each[0])))
        self._calls, self._turns = [call for call, _ in made], [at for _, at in made]
        outcomes = (f"{reason} ×{count}" for reason, count in Counter(map(reason_of, self._calls)).items())
        self._list.border_title = " · ".join(outcomes)
        self.set_heading("Model calls", counted(len(made), "call"), self._figures(today))
        names = ["asked" if at is None else f"turn {at + 1}" for at in self._turns]
        empty = f"No call yet. On a result, {self.shell.key_for('inspector.ask')} asks a model for a program."
        self._list.show(calls_table(self._calls, names), empty=empty)
        self.on_line_list_moved()

    def _figures(self, today: int | None) -> Text:
        figures = figure("cost", dollars(sum(call.cost for call in self._calls)))
        if unwise := sum(call.cost for call in self._calls if call.against_advice):
            figures.append(f"  against advice {dollars(unwise)}", "warn")
        if today is not None:
            cap = self._asker.config.extract_llm.daily_cap
            figures.append("  today ", "muted").append(f"{dollars(today)} of {dollars(cap)}")
        return figures

    def on_line_list_moved(self) -> None:
        if self._calls:
            call = self._calls[self._list.rows.cursor]
            self._detail.border_title = one_line(call.program_input.subject)
            self._detail.show(partial(call_lines, call))

    def on_line_list_chosen(self, event: LineList.Chosen) -> None:
        if (turn := self._turns[event.index]) is None:
            self.action_debug()
        else:
            self.dismiss(turn)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return True if action != "debug" or self._calls else None

    def action_debug(self) -> None:
        open_on_call(self.app, self._asker, self._calls[self._list.rows.cursor], self._calls)

    def action_edit_prompt(self) -> None:
        with errors_shown(self):
            prompt = FilterLibrary(self._asker.home).editable_prompt(built_in_instructions())
            open_file(self.app, "EDITOR", prompt)


async def open_on_result(
    app: App[Any], asker: ProgramAsker, request: Request, result: ToolResult, call: ToolCall
) -> None:
    """Ask for a program for a result of `request`. With no call, the workbench has a starter program."""
    settings, rates = asker.config.extract_llm, asker.config.price_book().rates(request.model)
    task = ProgramTask(
        program_input=input_in(request, call, result.text),
        context=conversation(request, settings.messages_shown),
        aggressiveness=settings.aggressiveness,
        candidate=result.key,
    )
    worth = TokenValue.of(request, rates).token_worth if rates else 0
    made = await asker.ask(app, task, token_worth=worth)
    app.push_screen(Workbench(WorkbenchState(task, [made] if made else [], token_worth=worth), asker))


def open_on_call(
    app: App[Any], asker: ProgramAsker, call: ModelCall, among: Sequence[ModelCall] = ()
) -> None:
    """Open the workbench on a call, with those of `among` that were made for the same result."""
    others = [other for other in among if other.candidate == call.candidate and other is not call]
    state = WorkbenchState(ProgramTask.of(call), [*others, call], token_worth=call.token_worth)
    app.push_screen(Workbench(state, asker))
