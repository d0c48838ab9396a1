"""Results go to standard output; progress and warnings go to standard error."""

import json
import math
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import click

_QUICK_SECONDS = 0.2
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return _UNPRINTABLE.sub("\ufffd", text)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))


def warn(message: str) -> None:
    click.echo(f"cgtui: {printable(message)}", err=True)


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Show a bar on a terminal, once the work has proved slow. Call what it yields with the fraction done."""
    due = time.monotonic() + _QUICK_SECONDS if sys.stderr.isatty() else math.inf
    with ExitStack() as stack:
        bar = cache(lambda: stack.enter_context(_bar(label)))
        yield lambda done: bar()(done) if time.monotonic() > due else None


@contextmanager
def _bar(label: str) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=1)
        yield lambda done: bar.update(task, completed=done)
