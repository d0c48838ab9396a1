"""Long work that only reads, kept off the screen's thread and out of the way of quitting."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import ParamSpec, TypeVar

from cgtui.progress import OnProgress, no_progress

Given = ParamSpec("Given")
Result = TypeVar("Result")


async def in_background(job: Callable[Given, Result], *args: Given.args, **kwargs: Given.kwargs) -> Result:
    """Run a job in a thread that the process, unlike with `asyncio.to_thread`, does not wait for at exit.

    Not for running components: Python ends such a thread by unwinding it, which aborts inside RE2.
    """
    outcome: Future[Result] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(job(*args, **kwargs))
            except Exception as error:
                outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def until_cancelled(
    job: Callable[..., Result], *args: object, on_progress: OnProgress = no_progress
) -> Result:
    """Run a job in a thread. Its last argument is an `OnProgress`, which ends it if this is cancelled."""
    unwanted = threading.Event()

    def stop_if_unwanted(done: float) -> None:
        if unwanted.is_set():
            raise asyncio.CancelledError
        on_progress(done)

    try:
        return await asyncio.to_thread(job, *args, stop_if_unwanted)
    finally:
        unwanted.set()
