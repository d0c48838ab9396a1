"""Reads and writes the YAML of a config file, with its comments and line numbers."""

import io
from collections.abc import Mapping
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import YAMLError

from cgtui.errors import UserError

_MOST_VALUES = 100_000


def parse(text: str, file: Path) -> CommentedMap:
    """The file's settings. Raises `UserError`, with the line where that is known."""
    try:
        document = _yaml().load(text)
    except RecursionError:
        raise UserError(f"{file}: its settings are nested too deeply") from None
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise UserError(f"{file}{f':{mark.line + 1}' if mark else ''}: not valid YAML: {cause}") from None
    if document is None:
        return CommentedMap()
    if not isinstance(document, CommentedMap):
        raise UserError(f"{file}:1: expected settings such as `preset: default`")
    if _expands_too_far(document):
        raise UserError(f"{file}: its aliases expand to more than the limit of {_MOST_VALUES:,} values")
    return document


def dumped(document: CommentedMap) -> str:
    text = io.StringIO()
    _yaml().dump(document, text)
    return text.getvalue()


def _expands_too_far(document: CommentedMap) -> bool:
    values: list[object] = [document]
    for value in values:
        if isinstance(value, Mapping):
            values += [*value, *value.values()]
        elif isinstance(value, list | tuple):
            values += value
        if len(values) > _MOST_VALUES:
            return True
    return False


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 1000
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml
