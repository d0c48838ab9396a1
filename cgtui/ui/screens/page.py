"""What every screen is built on."""

from typing import TYPE_CHECKING, TypeVar, cast

from rich.text import Text
from textual.app import ComposeResult
from textual.screen import Screen

from cgtui.ui.actions import bindings
from cgtui.ui.text import one_line, spread
from cgtui.ui.widgets.footer import KeyHints
from cgtui.ui.widgets.lines import Readout

if TYPE_CHECKING:
    from cgtui.ui.app import Shell

Result = TypeVar("Result")


class Page(Screen[Result | None]):
    """A heading, a body and the key hints. Going back from the only page quits."""

    BINDINGS = bindings("page")
    ALLOW_IN_MAXIMIZED_VIEW = "#heading, KeyHints"

    def __init__(self) -> None:
        super().__init__()
        self.heading = Readout(id="heading")

    @property
    def shell(self) -> "Shell":
        return cast("Shell", self.app)

    def compose(self) -> ComposeResult:
        yield self.heading
        yield from self.compose_body()
        yield KeyHints()

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def set_heading(self, title: str, about: str = "", figures: Text | None = None) -> None:
        left = Text.assemble(one_line(title, "heading"), "  ", one_line(about, "muted"))
        self.heading.show(lambda width: [spread(left, figures or Text(), width)])

    def action_zoom(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused:
            panes = (node for node in self.focused.ancestors_with_self if node.has_class("pane"))
            self.maximize(cast("Readout", next(panes, self.focused)), container=False)

    def action_back(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.shell.is_first(self):
            self.app.exit()
        else:
            self.dismiss(None)
