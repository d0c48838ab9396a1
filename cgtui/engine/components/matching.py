"""Sets of RE2 patterns. They take linear time whatever the pattern, and one pass tries them all."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal

from cgtui.model.wire.jsontext import utf8

Matcher = Callable[[bytes], list[int] | None]


@cache
def matcher(patterns: tuple[str, ...], where: Literal["anywhere", "start", "whole"]) -> Matcher:
    """A function that gives the positions of the patterns that match a text. Raises `ValueError`."""
    if not patterns:
        return lambda text: None
    import re2

    kinds = {"anywhere": re2.Set.SearchSet, "start": re2.Set.MatchSet, "whole": re2.Set.FullMatchSet}
    members = kinds[where](_quiet())
    try:
        for pattern in patterns:
            members.Add(utf8(pattern))
        members.Compile()
    except re2.error:
        raise ValueError("the patterns are too large") from None
    match: Matcher = members.Match
    return match


@cache
def compiled(pattern: str) -> Any:
    """One compiled pattern, which can tell where its match ends. Raises `ValueError` if it is invalid."""
    import re2

    try:
        return re2.compile(utf8(pattern), _quiet())
    except re2.error as error:
        raise ValueError(f"not an RE2 pattern: {error.args[0].decode(errors='replace')}") from None


def _quiet() -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    return options
