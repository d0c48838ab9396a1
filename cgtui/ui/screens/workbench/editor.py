"""The program's editor, which marks a fault, the repairs and the traced line where they are."""

import re

from rich.text import Text
from textual import events
from textual.widgets import TextArea

from cgtui.components.services import Run
from cgtui.ui.highlight import highlighted

_TOKEN = re.compile(r"\w+|.")


class ProgramEditor(TextArea):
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
