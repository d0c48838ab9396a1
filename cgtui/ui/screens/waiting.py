"""Long work for a screen, in a thread and under a progress bar."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import redirect_stderr, suppress
from multiprocessing import resource_tracker
from typing import Any, TypeVar

from textual.worker import WorkerCancelled, get_current_worker

from cgtui.errors import UserError
from cgtui.model.text import plain
from cgtui.progress import OnProgress
from cgtui.report.table import bar
from cgtui.ui.screens.page import Page

T = TypeVar("T")

_BAR = 20


async def with_progress(page: Page[Any], title: str, doing: str, job: Callable[[OnProgress], T]) -> T | None:
    """Run `job` for the current worker, and stop it if that is cancelled. It gives None after an error."""
    worker, loop = get_current_worker(), asyncio.get_running_loop()

    def draw(done: float) -> None:
        if worker.is_running and not worker.is_cancelled:
            page.set_heading(title, f"{doing}…", bar(done, 1, _BAR) + plain(f" {done:4.0%}", "muted"))

    def on_progress(done: float) -> None:
        if worker.is_cancelled:
            raise WorkerCancelled
        with suppress(RuntimeError):  # the app has just closed
            loop.call_soon_threadsafe(draw, done)

    # Worker processes inherit standard error, which Textual has replaced by an object with no file.
    with redirect_stderr(sys.__stderr__):
        resource_tracker.ensure_running()
    draw(0)
    try:
        return await asyncio.to_thread(job, on_progress)
    except UserError as error:
        page.set_heading(title, f"{doing} failed")
        page.notify(str(error), severity="error", timeout=60)
        return None
