"""What every screen is built on."""

from typing import TYPE_CHECKING, TypeVar, cast

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import Screen

from cgtui.ui.actions import bindings
from cgtui.ui.text import one_line, spread
from cgtui.ui.widgets.footer import KeyHints, Leading
from cgtui.ui.widgets.lines import Readout

if TYPE_CHECKING:
    from cgtui.ui.app import Shell

Result = TypeVar("Result")


class Pane(Vertical):
    """Several widgets in one frame, which zoom together."""

    ALLOW_MAXIMIZE = True
    DEFAULT_CLASSES = "pane"


class Page(Screen[Result | None]):
    """A heading, a body and the key hints. Going back from the only page quits."""

    BINDINGS = bindings("page")
    ALLOW_IN_MAXIMIZED_VIEW = "#heading, KeyHints"

    def __init__(self) -> None:
        super().__init__()
        self.heading = Readout(id="heading")
        self.key_hints = KeyHints(self.leading_hints)

    @property
    def shell(self) -> "Shell":
        return cast("Shell", self.app)

    def compose(self) -> ComposeResult:
        yield self.heading
        yield from self.compose_body()
        yield self.key_hints

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def leading_hints(self) -> Leading:
        return {}

    def set_heading(self, title: str, about: str = "", figures: Text | None = None) -> None:
        left = Text.assemble(one_line(title, "heading"), "  ", one_line(about, "muted"))
        self.heading.show(lambda width: [spread(left, figures or Text(), width)])

    def action_zoom(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused:
            self.maximize(next(iter(self.query("Pane:focus-within")), self.focused), container=False)

    def action_back(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.shell.is_first(self):
            self.app.exit()
        else:
            self.dismiss(None)
