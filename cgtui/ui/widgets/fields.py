"""The parts of a form."""

from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input, Label

from cgtui.model.text import safe


class LineInput(Input):
    """A line of text that leaves enter, up and down to its screen, so that the key hints show them."""

    def __init__(self, value: str, placeholder: str = "") -> None:
        super().__init__(safe(value).partition("\n")[0], placeholder, compact=True, select_on_focus=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("submit", "scroll_up", "scroll_down")


class Field(Horizontal):
    """A control after its label."""

    DEFAULT_CSS = """
    Field {
        height: 1;
        & > Label { width: 16; color: $foreground 64%; }
        & > Input, & > Select { width: 1fr; }
    }
    """

    def __init__(self, label: str, control: Widget) -> None:
        super().__init__(Label(label), control)
