"""The workbench's two questions: how to save a filter, and how to ask a model again."""

import re
from typing import TypeVar, get_args

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Label, Select, Static

from cgtui.components.anchors import anchor_in
from cgtui.components.extract_llm.prompt import ProgramTask, built_in_instructions
from cgtui.components.programs import applies, suggested_rule
from cgtui.components.services import Aggressiveness
from cgtui.errors import UserError
from cgtui.report.text import one_line, plain
from cgtui.store.filters import FilterLibrary
from cgtui.ui.actions import bindings
from cgtui.ui.screens.page import KeyHints
from cgtui.ui.screens.workbench.editor import ProgramEditor
from cgtui.ui.screens.workbench.trial import Trial
from cgtui.wire.message import ToolCall

Answer = TypeVar("Answer")


class Form(ModalScreen[Answer | None]):
    BINDINGS = bindings("form")
    HEADING = ""

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = self.HEADING
            yield from self.compose_fields()
            yield KeyHints()

    def compose_fields(self) -> ComposeResult:
        raise NotImplementedError

    def action_submit(self) -> None:
        raise NotImplementedError

    def action_cancel(self) -> None:
        self.dismiss(None)


class _Line(Input):
    """Leaves enter to the form, so that the key hints show it."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "submit"


def _field(label: str, control: Widget) -> Horizontal:
    return Horizontal(Label(label), control, classes="field")


class SaveForm(Form[str]):
    """Saves the filter, and answers with its rule."""

    HEADING = "Save as your own filter"

    def __init__(self, library: FilterLibrary, trial: Trial, subject: str, name: str = "") -> None:
        super().__init__()
        self._library, self._trial, self._subject = library, trial, subject
        self._call = ToolCall("", "Bash", {"command": subject})
        self._anchor = anchor_in(self._call, "\n".join(trial.input_lines))
        rule = suggested_rule(self._call) if subject else ""
        self._rule = _Line(one_line(rule).plain, placeholder="pytest*", compact=True)
        self._filename = _Line(name or "-".join(re.findall(r"\w+", rule)), compact=True)
        self._hint = Static(classes="hint")

    def compose_fields(self) -> ComposeResult:
        yield _field("Applies to", self._rule)
        yield _field("Name", self._filename)
        yield self._hint

    def on_input_changed(self) -> None:
        hint = plain("The rule fits a command, or one program in it; * stands for anything.\n", "muted")
        if self._subject:
            fits = applies(self._rule.value.strip(), self._call)
            hint += plain("✓ It fits ", "good") if fits else plain("✗ It does not fit ", "warn")
            hint += one_line(self._subject[:120]) + "\n"
        if not self._trial.found.accepted:
            hint += plain("✗ This input rejects the program. Such results will go as they are.\n", "warn")
        if self._anchor:
            hint += plain("! Filters skip file contents and diffs, unless skip_file_reads is off.\n", "warn")
        try:
            path = self._library.path_of(self._filename.value)
            hint += plain(f"! Replaces {path}", "warn") if path.exists() else plain(f"Saves {path}", "muted")
        except UserError as error:
            hint += plain(str(error), "bad")
        self._hint.update(hint)

    def action_submit(self) -> None:
        try:
            self._library.save(self._filename.value, self._rule.value, self._trial.program)
        except UserError as error:
            self._hint.update(plain(str(error), "bad"))
        else:
            self.dismiss(self._rule.value.strip())


class AskForm(Form[tuple[ProgramTask, str]]):
    """Answers with a brief and a model's name, which is empty for the configured one."""

    HEADING = "Ask a model for a program"

    def __init__(self, brief: ProgramTask, model: str) -> None:
        super().__init__()
        self._brief = brief
        self._model = _Line(one_line(model).plain, placeholder="the configured one", compact=True)
        levels = get_args(Aggressiveness)
        self._level = Select.from_values(levels, value=brief.aggressiveness, allow_blank=False, compact=True)
        self._prompt = ProgramEditor(brief.instructions or built_in_instructions(), "markdown")
        self._prompt.border_title = "Prompt, for this workbench only"

    def compose_fields(self) -> ComposeResult:
        yield _field("Model", self._model)
        yield _field("Aggressiveness", self._level)
        yield self._prompt
        if self._brief.rejected:
            yield Static(plain("The rejected program and its error are sent too.", "muted"))

    def action_submit(self) -> None:
        brief = replace(self._brief, instructions=self._prompt.text, aggressiveness=self._level.value)
        self.dismiss((brief, self._model.value.strip()))
