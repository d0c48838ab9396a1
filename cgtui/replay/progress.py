"""How long work says how far it has got."""

from collections.abc import Callable

Tell = Callable[[float], None]  # is told what fraction is done, and may raise to stop the work


def unheard(done: float) -> None:
    pass


def between(start: float, end: float, tell: Tell) -> Tell:
    """For a part of the work."""
    return lambda done: tell(start + done * (end - start))
