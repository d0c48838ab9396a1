"""Adding up the figures of several sessions."""

from collections import Counter
from dataclasses import fields
from typing import Any


def absorb(mine: Any, theirs: Any) -> None:
    """Add one dataclass of sums to another, field by field. Texts are names, and stay as they are."""
    for field in fields(mine):
        setattr(mine, field.name, _sum(getattr(mine, field.name), getattr(theirs, field.name)))


def _sum(mine: Any, theirs: Any) -> Any:
    match mine:
        case bool() | set():
            return mine | theirs
        case int() | list():
            return mine + theirs
        case Counter():
            mine.update(theirs)
        case dict():
            for key, value in theirs.items():
                mine[key] = _sum(mine[key], value) if key in mine else value
        case tuple():
            return type(mine)(*map(_sum, mine, theirs))
        case str():
            pass
        case _:
            absorb(mine, theirs)
    return mine
