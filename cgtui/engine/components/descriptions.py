"""Reads the description of each setting from the string under its declaration.

Pydantic can do this too, but it reads the source of every class at every start.
"""

import ast
import inspect
from functools import cache
from itertools import pairwise
from textwrap import dedent

from pydantic import BaseModel


@cache
def descriptions(model: type[BaseModel]) -> dict[str, str]:
    """The description of each field, on one line; empty for a field that has none."""
    said: dict[str, str] = {}
    for kind in reversed(model.__mro__):
        if issubclass(kind, BaseModel) and kind is not BaseModel:
            said.update(_docstrings(kind))
    return {
        name: " ".join((field.description or said.get(name, "")).split())
        for name, field in model.model_fields.items()
    }


@cache
def _docstrings(kind: type) -> dict[str, str]:
    try:
        [definition] = ast.parse(dedent(inspect.getsource(kind))).body
    except OSError:  # a generated class has no source, and inherits its descriptions
        return {}
    found = {}
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = text
    return found
