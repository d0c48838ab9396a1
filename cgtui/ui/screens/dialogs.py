"""Small questions, asked over the screen that needs the answer."""

import re
from collections.abc import Callable, Sequence

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.suggester import Suggester
from textual.widgets import Input, Static

from cgtui.errors import UserError
from cgtui.model.text import one_line, plain
from cgtui.ui.actions import bindings
from cgtui.ui.screens.page import KeyHints


class ConfirmDialog(ModalScreen[bool]):
    """A question that takes yes or no."""

    BINDINGS = bindings("confirm")

    def __init__(self, title: str, question: str) -> None:
        super().__init__()
        self._title, self._question = title, question

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = one_line(self._title)
            yield Static(plain(self._question))
            yield KeyHints()


class _WordSuggester(Suggester):
    def __init__(self, words: Sequence[str]) -> None:
        super().__init__(case_sensitive=True)
        self._words = words

    async def get_suggestion(self, value: str) -> str | None:
        begun = re.split(r"[ !|]", value)[-1]
        word = next((word for word in self._words if begun and word.startswith(begun)), None)
        return word and value + word[len(begun) :]


class InputDialog(ModalScreen[str | None]):
    """A dialog for one line of text, whose words are completed from `words`. It gives None if cancelled.

    `take` is called with the line. If it raises `UserError`, the dialog shows that and stays open.
    """

    BINDINGS = bindings("ask", "typing")

    def __init__(
        self,
        title: str,
        hint: str = "",
        value: str = "",
        words: Sequence[str] = (),
        take: Callable[[str], object] = str,
    ) -> None:
        super().__init__()
        self._title, self._hint, self._take = title, plain(hint, "muted"), take
        self._input = Input(value, compact=True, suggester=_WordSuggester(words))

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = one_line(self._title)
            yield self._input
            yield Static(self._hint, classes="hint")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            self._take(event.value)
        except UserError as error:
            self.query_one(".hint", Static).update(plain(f"✗ {error}\n\n", "bad") + self._hint)
            self._input.select_all()
        else:
            self.dismiss(event.value)

    def action_complete(self) -> None:
        self._input.action_cursor_right()
