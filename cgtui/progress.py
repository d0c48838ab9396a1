"""The callback through which slow work reports its progress."""

from collections.abc import Callable

OnProgress = Callable[[float], None]  # is given the fraction done, and may raise to stop the work


def no_progress(done: float) -> None:
    pass


def between(start: float, end: float, on_progress: OnProgress) -> OnProgress:
    """A callback for the part of the work that lies between those two fractions."""
    return lambda done: on_progress(start + done * (end - start))
