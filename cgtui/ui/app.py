"""The shell around every screen: the theme, the keys, the help and the command palette."""

import asyncio
import gc
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import RenderableType
from textual import events
from textual.app import App, ComposeResult, SystemCommand
from textual.binding import Binding
from textual.notifications import SeverityLevel
from textual.screen import Screen

from cgtui.child import CGTUI
from cgtui.errors import UserError
from cgtui.model.text import figure, one_line, safe
from cgtui.paths import Home
from cgtui.proxy.flags import ProxyFlags
from cgtui.ui.actions import ACTIONS, BY_ID, BoundAction, bindings, key_name, offered
from cgtui.ui.model.config import ConfigSource
from cgtui.ui.terminal import InputQueue, TerminalDriver
from cgtui.ui.themes import ThemeLoader, palette
from cgtui.ui.widgets.lines import StaticLines

if TYPE_CHECKING:
    from cgtui.ui.screens.page import Connect

_STARTING_SECONDS = 3
_THREAD_TURN = 0.001  # seconds; a key waits for a background thread this long, many times over


def _collect_again() -> None:
    gc.freeze()
    gc.enable()


class Shell(App[None], inherit_bindings=False):
    """The Textual app, which holds what every screen shares."""

    TITLE = "cgtui"
    CSS_PATH = "app.tcss"
    # One way out survives any keymap and any dialog.
    BINDINGS = [*bindings("app"), Binding("ctrl+q", "quit", priority=True), Binding("ctrl+c", "quit")]  # noqa: RUF012
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]  # noqa: RUF012
    ESCAPE_TO_MINIMIZE = False

    def __init__(
        self, first: Screen[Any] | Callable[[], Screen[Any]], flags: ProxyFlags | None = None
    ) -> None:
        """Start on `first`. A screen that is slow to make is given as a function, and has a placeholder."""
        super().__init__(driver_class=TerminalDriver)
        self.input = InputQueue(self, super().on_event)
        self.failure: UserError | None = None
        self.next_command: list[str] = []  # of cgtui, which takes this process's place
        self.opened: Path | None = None  # the file or folder that the user named
        self.connect: Connect | None = None  # to the proxy, if the app is live
        self.home = Home.locate()
        flags = self._launch_flags = flags or ProxyFlags()
        self.config = ConfigSource(self.home, flags.config, flags.preset)
        self.theme_loader = ThemeLoader(self, self.config)
        self._first = first
        self.console.push_theme(palette(self.theme_variables))

    def on_mount(self) -> None:
        self._delivering = asyncio.create_task(self.input.run())
        self.theme_changed_signal.subscribe(self, lambda theme: self._repaint())
        self.theme_loader.watch()
        if not gc.isenabled():
            self.set_timer(_STARTING_SECONDS, _collect_again)
        if isinstance(self._first, Screen):
            self.push_screen(self._first)
        else:
            self.call_after_refresh(self._make_first, self._first)

    def on_unmount(self) -> None:
        self._delivering.cancel()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent | events.Paste) and not event.is_forwarded:
            self.input.waiting.put_nowait(event)
        else:
            await super().on_event(event)

    def compose(self) -> ComposeResult:
        placeholder = StaticLines(id="heading")
        placeholder.show(lambda width: [figure("cgtui", "opening…")])
        yield placeholder

    def _make_first(self, make: Callable[[], Screen[Any]]) -> None:
        try:
            self.push_screen(make())
        except UserError as error:
            self.fail(error)

    def panic(self, *renderables: RenderableType) -> None:
        self._return_code = 1  # Textual leaves it at 0 when one of its own threads fails
        super().panic(*renderables)

    def run(self, **options: Any) -> None:
        """Run in the terminal. Raises what ended the app, or `SystemExit` after a crash."""
        if not sys.stdin.isatty():
            raise UserError("the inspector needs a terminal; `cgtui report` prints the same figures")
        gc.disable()  # starting up makes many objects that last, and each pass over them shows as a pause
        sys.setswitchinterval(_THREAD_TURN)
        super().run(**options)
        if self.failure:
            raise self.failure
        if self.return_code:
            raise SystemExit(self.return_code)
        if self.next_command:
            from cgtui.history.kept import discard_unpacked

            discard_unpacked()
            os.execv(CGTUI[0], [*CGTUI, *self.next_command])

    def hand_over(self, *arguments: str) -> None:
        """End the app, and run one of cgtui's commands in its terminal."""
        self.next_command = [*self._launch_flags.as_arguments(), *arguments]
        self.exit()

    def fail(self, error: UserError) -> None:
        """Give the terminal back, for the command to report the error."""
        self.failure = error
        self.exit()

    def alert(self, message: str, how: str = "notification") -> None:
        """Reach a user who is in another window: by the "bell", or by a "notification" (OSC 9) as well."""
        if how == "off":
            return
        self.notify(message, severity="warning", timeout=10)
        self.bell()
        if how == "notification" and self._driver:
            sequence = f"\x1b]9;cgtui: {one_line(message).plain}\x07"
            # tmux hands on only what is wrapped for it, and only with `allow-passthrough` on.
            self._driver.write(f"\x1bPtmux;\x1b{sequence}\x1b\\" if "TMUX" in os.environ else sequence)

    def _repaint(self) -> None:
        self.console.pop_theme()
        self.console.push_theme(palette(self.get_css_variables()))
        for screen in self.screen_stack:
            screen.query("*").refresh()

    def is_first(self, screen: Screen[Any]) -> bool:
        """Whether there is nothing to go back to.

        Where tasks start eagerly, as they do from Python 3.12, a screen mounts before it is on the stack.
        """
        return self.screen_stack[1:2] in ([], [screen])

    def key_for(self, action_id: str) -> str:
        """The key to name in a hint, as the user has bound it."""
        return key_name(self._keys_of(action_id)[0])

    def _keys_of(self, action_id: str) -> list[str]:
        return self._keymap.get(action_id, BY_ID[action_id].keys).split(",")

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Show a toast, never as markup whatever the caller's default: messages quote recorded text."""
        super().notify(safe(message), title=safe(title), severity=severity, timeout=timeout, markup=False)

    def get_system_commands(self, screen: Screen[Any]) -> Iterator[SystemCommand]:
        for action, keys, enabled in offered(screen):
            if enabled and action.scope not in ("lines", "list") and action.id != "app.command_palette":
                about = f"{key_name(keys[0])} · {action.id}"
                yield SystemCommand(action.help, about, partial(self.simulate_key, keys[0]))
        yield SystemCommand("Change the theme", "Preview and pick one", self.action_change_theme)

    def action_help(self) -> None:
        from cgtui.ui.screens.help import HelpScreen

        if isinstance(self.screen, HelpScreen):
            self.screen.dismiss(None)
        else:
            self.push_screen(HelpScreen(self._actions_here()))

    def _actions_here(self) -> list[BoundAction]:
        """The actions that work now, and their neighbours that only wait for a search, a proxy or a turn."""
        now = {offer.action.id: offer for offer in offered(self.screen)}
        scopes = {offer.action.scope for offer in now.values()}
        return [
            now.get(action.id) or BoundAction(action, self._keys_of(action.id), enabled=False)
            for action in ACTIONS
            if action.scope in scopes
        ]
