"""Applies a function to many sessions, on several cores where that pays."""

import gc
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import redirect_stderr
from itertools import islice, starmap
from typing import Any, TypeVar

T = TypeVar("T")

_MAX_WORKERS = 8


def worker_count(jobs: int, size: int, worth_workers: int) -> int:
    """Less than `worth_workers` bytes are read before the workers would have started."""
    return min(os.cpu_count() or 1, _MAX_WORKERS, jobs) if size > worth_workers else 1


def in_workers(function: Callable[..., T], jobs: Sequence[tuple[Any, ...]], workers: int) -> Generator[T]:
    """The result of each job's arguments, in order. With several workers, all of it must pickle."""
    if workers <= 1:
        yield from starmap(function, jobs)
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context, resource_tracker

    with redirect_stderr(sys.__stderr__):  # the tracker inherits it, and Textual's stand-in has no file
        resource_tracker.ensure_running()

    pool = ProcessPoolExecutor(workers, get_context("spawn"), _start_worker, gc.get_threshold())
    try:
        submitted = (pool.submit(function, *job) for job in jobs)
        running = deque(islice(submitted, 4 * workers))
        while running:
            running.extend(islice(submitted, 1))
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(*gc_thresholds: int) -> None:
    gc.set_threshold(*gc_thresholds)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets it too, and ends the pool
