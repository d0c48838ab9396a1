"""The workbench's editors: one for the program, and a dialog for the prompt that asks for another."""

import re
from typing import get_args

from msgspec.structs import replace
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Select, Static, TextArea

from cgtui.engine.components.extract_llm.prompt import ProgramTask, built_in_instructions
from cgtui.model.services import Aggressiveness, Run
from cgtui.model.text import plain
from cgtui.ui.actions import bindings
from cgtui.ui.highlight import highlighted
from cgtui.ui.screens.page import KeyHints
from cgtui.ui.widgets.fields import Field, LineInput

_TOKEN = re.compile(r"\w+|.")


class ProgramEditor(TextArea):
    """A text area that marks a fault, the repairs and the traced line where they are."""

    def __init__(self, text: str, language: str = "python") -> None:
        super().__init__(text, show_line_numbers=True, highlight_cursor_line=False, classes="pane")
        self._lexer = language
        self._coloured: tuple[str, list[Text]] = ("", [Text()])
        self._run = Run()
        self._traced: int | None = None

    def mark(self, run: Run, traced: int | None = None) -> None:
        self._run, self._traced = run, traced
        self.notify_style_update()  # drops the rendered lines
        self.refresh()

    def go_to(self, line: int, column: int = 1) -> None:
        self.move_cursor(self.clamp_visitable((line - 1, column - 1)), center=True)

    def put(self, text: str) -> None:
        """Replace the whole text, as one step that can be undone."""
        if text == self.text:
            return
        cursor = self.cursor_location
        self.history.checkpoint()
        self.replace(text, (0, 0), self.document.end)
        self.move_cursor(self.clamp_visitable(cursor))

    def get_line(self, line_index: int) -> Text:
        if self._coloured[0] != self.text:
            # One cell for each character, so that the cursor and the marks stay in place.
            text = "\n".join(self.document.lines).replace("\t", " ")
            self._coloured = self.text, list(highlighted(text, self._lexer))
        line, number = self._coloured[1][line_index].copy(), line_index + 1
        line.end = ""
        for repair in self._run.repairs:
            if repair.line == number and repair.before:
                line.highlight_words([repair.before.partition("\n")[0]], "underline")
        if number == self._traced:
            line.stylize("cursor")
        if number == self._run.line:
            line.stylize("" if number == self._traced else "flagged")
            if token := _TOKEN.match(line.plain, (self._run.column or 1) - 1):
                line.stylize("bad", *token.span())
                line.stylize("bold reverse", *token.span())
        return line

    def on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            event.stop()
            event.prevent_default()
            row, column = min(self.selection)
            before = self.document[row][:column]
            depth = len(before) - len(before.lstrip()) + (4 if before.rstrip().endswith(":") else 0)
            self.replace("\n" + " " * depth, *self.selection, maintain_selection_offset=False)


class AskDialog(ModalScreen[tuple[ProgramTask, str] | None]):
    """A dialog that answers with a task and a model's name, which is empty for the configured one."""

    BINDINGS = bindings("form")
    DEFAULT_CSS = "AskDialog { Field { margin-bottom: 1; } ProgramEditor { height: 35vh; } }"

    def __init__(self, asked: ProgramTask, model: str) -> None:
        super().__init__()
        self._asked = asked
        self._model = LineInput(model, "the configured one")
        levels = get_args(Aggressiveness)
        self._level = Select.from_values(levels, value=asked.aggressiveness, allow_blank=False, compact=True)
        self._prompt = ProgramEditor(asked.instructions or built_in_instructions(), "markdown")
        self._prompt.border_title = "Prompt, for this workbench only"

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = "Ask a model for a program"
            yield Field("Model", self._model)
            yield Field("Aggressiveness", self._level)
            yield self._prompt
            if self._asked.rejected:
                yield Static(plain("The rejected program and its error are sent too.", "muted"))
            yield KeyHints()

    def action_submit(self) -> None:
        task = replace(self._asked, instructions=self._prompt.text, aggressiveness=self._level.value)
        self.dismiss((task, self._model.value.strip()))

    def action_cancel(self) -> None:
        self.dismiss(None)
