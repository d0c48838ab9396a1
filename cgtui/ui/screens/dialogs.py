"""Small questions, asked over the screen that needs the answer."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from cgtui.ui.actions import bindings
from cgtui.ui.text import one_line, plain
from cgtui.ui.widgets.footer import KeyHints


class Confirm(ModalScreen[bool]):
    BINDINGS = bindings("confirm")

    def __init__(self, title: str, question: str) -> None:
        super().__init__()
        self._title, self._question = title, question

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = one_line(self._title)
            yield Static(plain(self._question))
            yield KeyHints()

    def action_yes(self) -> None:
        self.dismiss(True)

    def action_no(self) -> None:
        self.dismiss(False)


class Ask(ModalScreen[str | None]):
    """One line of text; None if the user backs out."""

    BINDINGS = bindings("ask")

    def __init__(self, title: str, hint: str | Text = "", value: str = "") -> None:
        super().__init__()
        self._title, self._value = title, value
        self._hint = plain(hint, "muted") if isinstance(hint, str) else hint

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = one_line(self._title)
            yield Input(self._value, compact=True)
            yield Static(self._hint, classes="hint")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)

    def action_cancel(self) -> None:
        self.dismiss(None)
