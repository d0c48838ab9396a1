"""Asks whether to resume or fork a session, and hands the terminal to `cgtui resume`."""

import time
from typing import Any, Literal

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Static

from cgtui.errors import UserError
from cgtui.history.resuming import Resumption
from cgtui.model.text import one_line, plain
from cgtui.paths import is_staged
from cgtui.ui.actions import bindings
from cgtui.ui.background import in_background
from cgtui.ui.screens.page import KeyHints, Page, errors_shown


class ResumeDialog(ModalScreen[Literal["resume", "fork"] | None]):
    """What coming back to a session will cost."""

    BINDINGS = bindings("resume")

    def __init__(self, resumption: Resumption) -> None:
        super().__init__()
        self._resumption = resumption

    def compose(self) -> ComposeResult:
        session = self._resumption
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = "It is already running. Fork it?" if session.is_running else "Resume it?"
            yield Static(one_line(session.title or session.place.id, "heading"))
            yield Static(plain(f"in {session.folder}\n", "muted"))
            yield Static(plain(session.cost(time.time())))
            yield KeyHints()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not (self._resumption.is_running and parameters == ("resume",))


async def ask_and_resume(page: Page[Any], session: str) -> None:
    """Call it from a worker. If the user agrees, the app ends."""
    shell = page.shell
    with errors_shown(page, "Cannot resume it"):
        if is_staged():
            raise UserError("this session is staged")
        prices = shell.config.latest().price_book()
        resumption = await in_background(Resumption.of, shell.home, session, prices)
        if page.is_active and (answer := await page.app.push_screen_wait(ResumeDialog(resumption))):
            shell.hand_over("resume", *["--fork"] * (answer == "fork"), "--", resumption.place.id)
