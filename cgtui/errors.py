"""The error that is shown to the user as one sentence, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """An error that the user can fix. The message names the cause."""


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    names = list(known)
    close = get_close_matches(str(name).lower(), names, n=1)
    hint = f"did you mean `{close[0]}`?" if close else f"expected one of {', '.join(names)}"
    return f"unknown {kind} `{name}`; {hint}"
