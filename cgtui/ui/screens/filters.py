"""The lists of the user's filters and of the commands that lack one. Both lead to the workbench."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace
from rich.text import Text
from textual import work
from textual.app import ComposeResult

from cgtui.advice.filters import RecurringCommand, recorded_uses, uncovered
from cgtui.advice.outputs import CommandCost, FilterUse, PastOutput
from cgtui.engine.components.extract_llm.prompt import ProgramTask, input_in
from cgtui.engine.components.programs import Programs, filter_in
from cgtui.model.money.rates import Money
from cgtui.model.services import ProgramInput, SavedFilter
from cgtui.model.text import counted, one_line, plain
from cgtui.report.filters import commands_table, filters_table
from cgtui.store.filters import FilterLibrary
from cgtui.ui.actions import bindings
from cgtui.ui.highlight import highlighted
from cgtui.ui.model.block import SelectedBlock
from cgtui.ui.model.history import OutputHistory
from cgtui.ui.model.state import InspectorState
from cgtui.ui.model.workbench import WorkbenchState
from cgtui.ui.screens.asking import ProgramAsker
from cgtui.ui.screens.dialogs import ConfirmDialog
from cgtui.ui.screens.page import Hints, Page, errors_shown
from cgtui.ui.screens.workbench.screen import Workbench
from cgtui.ui.widgets.lines import LineList, StaticLines, TextView
from cgtui.ui.widgets.tables import TableList

_TITLE, _WOULD_PAY = "Filters", "Where a filter would pay"
_SHOWN_TO_A_MODEL = 3  # outputs
_FAILURES_SHOWN = 3


class FiltersScreen(Page[int]):
    """Each saved filter with its rule, and what it has done in the sessions that cgtui recorded."""

    BINDINGS = bindings("filters")
    CSS = "FiltersScreen { TableList { height: 2fr; } TextView { height: 3fr; padding-left: 1; } }"

    def __init__(self, state: InspectorState) -> None:
        super().__init__()
        self._asker, self._library = ProgramAsker.of(state), FilterLibrary(state.source.home)
        self._filters: Sequence[SavedFilter] = ()
        self._uses: dict[str, FilterUse] = {}
        self._list, self._detail = TableList(), TextView(classes="pane")

    def compose_body(self) -> ComposeResult:
        self._list.border_title = "Your filters"
        yield self._list
        yield self._detail

    def on_mount(self) -> None:
        self._history = OutputHistory(self.shell.config, self.shell.opened)
        self._count_uses()

    @work(group="uses")
    async def _count_uses(self) -> None:
        count = partial(recorded_uses, self._asker.home, self._asker.config)
        self._uses = await self.with_progress(_TITLE, "reading your captures", count) or {}
        self._reload()

    def on_screen_resume(self) -> None:
        self._reload()

    def _reload(self) -> None:
        self._filters = self._library.filters()
        is_off = self._filters and Programs.name not in self.shell.config.latest().enabled
        warning = plain(f"none runs while `{Programs.name}` is off" if is_off else "", "warn")
        self.set_heading(_TITLE, counted(len(self._filters), "filter"), warning)
        self._list.show(filters_table(self._filters, self._uses), empty="None yet.")
        self.on_line_list_moved()
        self.refresh_bindings()

    @property
    def _selected(self) -> SavedFilter | None:
        return self._filters[self._list.rows.cursor] if self._filters else None

    def on_line_list_moved(self) -> None:
        saved = self._selected
        self._detail.border_title = one_line(self._library.file_of(saved).name if saved else "")
        self._detail.show(lambda width: self._lines_of(saved) if saved else self._introduction())

    def _lines_of(self, saved: SavedFilter) -> Iterator[Text]:
        failures = reversed(self._uses.get(saved.name, FilterUse()).failures)
        faults = [saved.problem] if saved.problem else list(dict.fromkeys(failures))[:_FAILURES_SHOWN]
        yield from (one_line(f"✗ {fault}", "warn") for fault in faults)
        yield from highlighted(saved.program, "python")

    def _introduction(self) -> Iterator[Text]:
        advice, ask = map(self.shell.key_for, ("inspector.advice", "inspector.ask"))
        yield plain("A filter is a small program that shortens the output of one command, at no cost.")
        yield Text()
        yield plain(
            f"In the inspector, {advice} shows where one would pay, and {ask} starts one on any result."
        )

    def leading_hints(self) -> Hints:
        saved = self._selected
        return {"filters.edit": "edit", "filters.flip": "disable" if saved and saved.enabled else "enable"}

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self._filters) or action not in ("edit", "flip", "delete")

    def on_line_list_chosen(self) -> None:
        self.action_edit()

    @work(group="opening", exclusive=True)
    async def action_edit(self) -> None:
        if saved := self._selected:
            find = partial(self._history.examples, saved.rule, 0)
            outputs = await self.with_progress(_TITLE, "reading your history", find) or []
            state = _on_outputs(outputs, program=saved.program, file=self._library.file_of(saved))
            self.app.push_screen(Workbench(state, self._asker, self._history))

    def action_flip(self) -> None:
        if saved := self._selected:
            with errors_shown(self):
                self._library.switch(saved, not saved.enabled)
            self._reload()

    @work(group="deleting")
    async def action_delete(self) -> None:
        if not (saved := self._selected):
            return
        question = ConfirmDialog(f"Delete {saved.name}?", f"This removes {self._library.file_of(saved)}.")
        if await self.app.push_screen_wait(question):
            with errors_shown(self):
                self._library.delete(saved)
        self._reload()


def _on_outputs(outputs: Sequence[PastOutput], **options: Any) -> WorkbenchState:
    state = WorkbenchState(ProgramTask(program_input=ProgramInput("")), outputs=outputs, **options)
    if outputs:
        state.show_output(0)
    return state


class CommandsScreen(Page[None]):
    """The recurring commands that no filter covers. Choosing one starts a filter for it."""

    CSS = "CommandsScreen { TableList { height: 1fr; } #note { padding: 0 1; } }"

    def __init__(self, costs: Mapping[str, CommandCost], bill: Money, asker: ProgramAsker) -> None:
        super().__init__()
        self._costs, self._bill, self._asker = costs, bill, asker
        self._commands: list[RecurringCommand] = []
        self._list, self._note = TableList(), StaticLines(id="note")

    def compose_body(self) -> ComposeResult:
        yield self._list
        yield self._note

    def on_mount(self) -> None:
        self._history = OutputHistory(self.shell.config, self.shell.opened)

    def on_screen_resume(self) -> None:
        self._commands = uncovered(self._costs, self.shell.config.latest(), self.shell.home)
        table = commands_table(self._commands, self._bill)
        self.set_heading(_WOULD_PAY, counted(len(self._commands), "command"))
        self._list.show(table, empty="Every recurring command has a filter.")
        self._note.show(table.note_lines)

    def leading_hints(self) -> Hints:
        return {"list.choose": "have a model write its filter"}

    def on_line_list_chosen(self, event: LineList.Chosen) -> None:
        is_paying = any(worker.is_running for worker in self.workers if worker.group == "starting")
        if not is_paying:
            self._start_filter(self._commands[event.index].rule)

    @work(group="starting")
    async def _start_filter(self, rule: str) -> None:
        find = partial(self._history.examples, rule, 1)
        if outputs := await self.with_progress(_WOULD_PAY, "reading your history", find):
            state = _on_outputs(outputs, rule=rule)
            state.task = replace(
                state.task,
                samples=_other_samples(outputs),
                aggressiveness=self._asker.config.extract_llm.aggressiveness,
            )
            self.set_heading(_WOULD_PAY, "asking for a program…")
            if call := await self._asker.ask(self.app, state.task, token_worth=state.token_worth):
                state.add_attempt(call)
            self.app.push_screen(Workbench(state, self._asker, self._history))
        elif outputs is not None:
            self.notify(f"No program could shorten a past output of {rule}.")
            self.on_screen_resume()


def _other_samples(outputs: Sequence[PastOutput]) -> tuple[ProgramInput, ...]:
    """The outputs that a model sees beside the first. They are spread over the costlier half."""
    step = max(len(outputs) // (2 * _SHOWN_TO_A_MODEL), 1)
    return tuple(each.as_input() for each in outputs[step::step][: _SHOWN_TO_A_MODEL - 1])


def open_on_filter(page: Page[Any], asker: ProgramAsker, block: SelectedBlock) -> None:
    """Open the workbench on a result, with the saved filter that ran on it."""
    library, name = FilterLibrary(asker.home), filter_in(block.history.trail)
    saved = next((each for each in library.filters() if each.name == name), None)
    if not (saved and block.part and block.part.call):
        page.notify(f"The filter {name} is not in {library.folder}.", severity="warning")
        return
    task = ProgramTask(
        program_input=input_in(block.entry.turn.request, block.part.call, block.history.original)
    )
    state = WorkbenchState(task, program=saved.program, file=library.file_of(saved))
    page.app.push_screen(Workbench(state, asker))
