"""The base of every screen: a heading, a body and a footer of key hints."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.messages import Prune
from textual.screen import Screen
from textual.widget import Widget

from cgtui.errors import UserError
from cgtui.model.text import one_line, plain, side_by_side, spread
from cgtui.paths import Home
from cgtui.progress import OnProgress
from cgtui.report.table import bar
from cgtui.ui.actions import BoundAction, bindings, key_name, offered
from cgtui.ui.background import until_cancelled
from cgtui.ui.model.config import ConfigSource
from cgtui.ui.themes import ThemeLoader
from cgtui.ui.widgets.lines import StaticLines

if TYPE_CHECKING:
    from cgtui.proxy.client import ControlClient

Connect = Callable[[], Awaitable["ControlClient"]]
# Actions to name before the others, by id, each with its label.
Hints = Mapping[str, str]
_OPPOSITES = {
    "lines.down": "lines.up",
    "inspector.next": "inspector.previous",
    "context.previous_turn": "context.next_turn",
    "breakdown.earlier": "breakdown.later",
}
_BAR = 20  # cells
Result = TypeVar("Result")
T = TypeVar("T")


class AppServices(Protocol):
    """What a screen may ask of the app."""

    home: Home
    config: ConfigSource
    theme_loader: ThemeLoader
    opened: Path | None  # the file or folder that the user named
    connect: Connect | None  # to the proxy, if the app is live

    def key_for(self, action_id: str) -> str: ...
    def is_first(self, screen: Screen[Any]) -> bool: ...
    def alert(self, message: str, how: str = "notification") -> None: ...
    def hand_over(self, *arguments: str) -> None: ...
    def fail(self, error: UserError) -> None: ...


def shell_of(widget: Widget) -> AppServices:
    return cast(AppServices, widget.app)


@contextmanager
def errors_shown(widget: Widget, title: str = "") -> Iterator[None]:
    """Show a `UserError` that the block raises as a notification."""
    try:
        yield
    except UserError as error:
        widget.notify(str(error), title=title, severity="error")


def pane_title(widget: Widget, action_id: str, title: str) -> Content:
    """A pane's title, after the key of the action that goes to it."""
    key = f"[{shell_of(widget).key_for(action_id)}] "
    return Content.assemble((key, "$foreground 50% not bold"), one_line(title).plain)


class KeyHints(StaticLines):
    """The footer: the keys that matter now, on one line."""

    DEFAULT_CSS = "KeyHints { dock: bottom; padding: 0 1; }"

    def __init__(self, leading: Callable[[], Hints] = dict) -> None:
        super().__init__()
        self._leading = leading
        self._offers: dict[str, BoundAction] = {}

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda screen: self._look_up())
        self._look_up()

    def _look_up(self) -> None:
        self._offers = {offer.action.id: offer for offer in offered(self.screen)}
        self.show(self._line)

    def _line(self, width: int) -> list[Text]:
        """The footer's row, with as many whole hints as fit. Help and the way out always do."""
        way_out = {"page.back": "back"} if "page.back" in self._offers else {"app.quit": "quit"}
        last = way_out | {"app.help": "help"}
        labels = dict(self._leading())
        for id, offer in self._offers.items():
            if offer.action.footer and id not in last:
                labels.setdefault(id, offer.action.footer)
        right = Text("  ").join(self._hints(last))
        return [spread(side_by_side(self._hints(labels), width - right.cell_len - 2), right, width)]

    def _hints(self, labels: Hints) -> Iterator[Text]:
        for id, label in labels.items():
            if offer := self._offers.get(id):
                pair = filter(None, (offer, self._offers.get(_OPPOSITES.get(id, ""))))
                keys = "/".join(key_name(each.keys[0]) for each in pair)
                key_style, label_style = ("heading", "muted") if offer.enabled else ("faint", "faint")
                yield Text.assemble((keys, key_style), " ", (label, label_style))


class Pane(Vertical):
    """Several widgets in one frame, which zoom together."""

    ALLOW_MAXIMIZE = True
    DEFAULT_CLASSES = "pane"


class Page(Screen[Result | None]):
    """A screen of a heading, a body and the key hints. Going back from the only page quits."""

    BINDINGS = bindings("page")
    ALLOW_IN_MAXIMIZED_VIEW = "#heading, KeyHints"

    def __init__(self) -> None:
        super().__init__()
        self.heading = StaticLines(id="heading")
        self.key_hints = KeyHints(self.leading_hints)

    @property
    def shell(self) -> AppServices:
        return shell_of(self)

    def compose(self) -> ComposeResult:
        yield self.heading
        yield from self.compose_body()
        yield self.key_hints

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    async def on_prune(self, event: Prune) -> None:
        # Textual would end them only after the panes are gone, and they might redraw one until then.
        self.workers.cancel_node(self)

    def leading_hints(self) -> Hints:
        return {}

    def set_heading(self, title: str, about: str = "", figures: Text | None = None) -> None:
        left = Text.assemble(one_line(title, "heading"), "  ", one_line(about, "muted"))
        self.heading.show(lambda width: [spread(left, figures or Text(), width)])

    async def with_progress(self, title: str, doing: str, job: Callable[[OnProgress], T]) -> T | None:
        """Run a job in a thread under a progress bar, until it ends or its worker is cancelled.

        A `UserError` is shown, and the result is then None.
        """
        done = 0.0

        def note(fraction: float) -> None:
            nonlocal done
            done = fraction

        def draw() -> None:
            self.set_heading(title, f"{doing}…", bar(done, 1, _BAR) + plain(f" {done:4.0%}", "muted"))

        draw()
        redrawing = self.set_interval(0.1, draw)
        try:
            return await until_cancelled(job, on_progress=note)
        except UserError as error:
            self.set_heading(title, f"{doing} failed")
            self.notify(str(error), severity="error", timeout=60)
            return None
        finally:
            redrawing.stop()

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
