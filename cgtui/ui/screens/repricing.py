"""What the screens that replay traffic share: the wait, and the choice of a model to price for."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

from rich.text import Text
from textual import work
from textual.worker import WorkerCancelled, get_current_worker

from cgtui.advice.what_if import check_priced
from cgtui.engine.config.settings import Config
from cgtui.errors import UserError
from cgtui.model.text import plain
from cgtui.progress import OnProgress
from cgtui.report.table import Table, bar
from cgtui.report.wrapping import wrap
from cgtui.ui.actions import bindings
from cgtui.ui.screens.dialogs import InputDialog
from cgtui.ui.screens.page import Page

T = TypeVar("T")

_BAR = 20
_WIDEST_NOTE = 100


class RepricingScreen(Page[None]):
    """The base of a screen that replays traffic."""

    BINDINGS = bindings("repricing")

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.as_model: str | None = None

    def on_mount(self) -> None:
        self.start_over()

    @work(group="replaying", exclusive=True)
    async def start_over(self) -> None:
        await self.replay()

    async def replay(self) -> None:
        raise NotImplementedError

    async def meanwhile(self, title: str, job: Callable[[OnProgress], T]) -> T | None:
        """Run `job` in a thread, under a progress bar. It stops if the user leaves or asks anew."""
        worker, loop = get_current_worker(), asyncio.get_running_loop()

        def draw(done: float) -> None:
            if worker.is_running and not worker.is_cancelled:
                self.set_heading(title, "replaying…", bar(done, 1, _BAR) + plain(f" {done:4.0%}", "muted"))

        def on_progress(done: float) -> None:
            if worker.is_cancelled:
                raise WorkerCancelled
            with suppress(RuntimeError):  # the app has just closed
                loop.call_soon_threadsafe(draw, done)

        draw(0)
        try:
            return await asyncio.to_thread(job, on_progress)
        except UserError as error:
            self.set_heading(title, "it could not be replayed")
            self.notify(str(error), severity="error", timeout=60)
            return None

    def action_model(self) -> None:
        hint = "A model's full name, such as claude-opus-5-6. Leave it empty to go back."
        self.app.push_screen(
            InputDialog("Price for another model", hint, self.as_model or ""), self._price_for
        )

    def _price_for(self, answer: str | None) -> None:
        if answer is None:
            return
        model = answer.strip() or None
        try:
            check_priced(model, self.config.price_book())
        except UserError as error:
            self.notify(str(error), severity="error")
        else:
            self.as_model = model
            self.start_over()


def sheet(table: Table, width: int) -> Iterator[Text]:
    """A table with its note, as the lines of a text."""
    yield from table.lines(width)
    yield Text()
    yield from wrap(plain(table.note, "muted"), min(width, _WIDEST_NOTE))
