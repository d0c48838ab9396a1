"""The Python functions behind the prelude. They take and return plain data, and touch nothing else."""

import json
import math
import operator
import re
import string
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from cgtui.engine.components.signals import reports_failure
from cgtui.programs.sandbox import patterns

STRING_METHODS = frozenset(
    "casefold center endswith expandtabs format isascii isdecimal isdigit isidentifier isnumeric isprintable "
    "isspace ljust lstrip rjust rsplit rstrip split splitlines startswith strip swapcase zfill".split()
)
_PARSERS: dict[str, Callable[[Any], object]] = {"loads": json.loads, "int": int, "float": float}
_RARE_BREAK = re.compile("[\x0b\x0c\x1c-\x1e\x85\u2028\u2029]")


def _parses(parser: str, text: object) -> bool:
    try:
        _PARSERS[parser](text)
    except ValueError:
        return False
    return True


def _loads(text: str) -> object:
    """Parse JSON with Python, since Starlark's own decoder sorts keys and rounds big integers."""
    return json.loads(text, parse_constant=_finite, parse_float=_finite)


def _finite(number: str | float) -> float:
    # The interpreter would take these for None.
    if not math.isfinite(float(number)):
        raise ValueError(f"{number} is not a finite number")
    return float(number)


# The members of `py`. They receive the program's tuples, sets and keys unchanged.
EXACT: dict[str, Callable[..., object]] = {
    **{name: getattr(str, name) for name in sorted(STRING_METHODS)},
    "format": lambda template, /, *values, **named: _Formatter().format(template, *values, **named),
    "format_value": format,
    "percent": operator.mod,
    "str": str,
    "repr": repr,
    "int": int,
    "float": _finite,
    "round": round,
    "pow": pow,
    "ceil": math.ceil,
    "floor": math.floor,
    "parses": _parses,
    "dumps": json.dumps,
}


class _Formatter(string.Formatter):
    """`str.format` without access to the attributes of Python objects."""

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if "." in field_name:
            raise ValueError(f"the format field {{{field_name}}} names an attribute")
        return super().get_field(field_name, args, kwargs)


def _untagged(value: Any) -> Any:
    if isinstance(value, dict):
        raise TypeError("a struct or a match is not plain data")
    if not isinstance(value, list):
        return value
    kind, content = value
    if kind == "float":
        return float(content)
    return {"list": list, "tuple": tuple, "set": set, "dict": dict}[kind](map(_untagged, content))


FUNCTIONS: dict[str, Callable[..., object]] = {
    "exact": lambda name, args, options: EXACT[name](*_untagged(args), **_untagged(options)),
    "loads": _loads,
    "parses": _parses,
    "has_rare_breaks": lambda text: bool(_RARE_BREAK.search(text)),
    "is_error": reports_failure,
    "escape": re.escape,
    "find": patterns.find,
    "finditer": patterns.finditer,
    "findall": patterns.findall,
    "resplit": patterns.split,
    "sub": patterns.sub,
}
