"""The user's own keys, from `keys` in the config."""

import re
from collections.abc import Mapping
from itertools import combinations

from textual import keys as textual_keys

from cgtui.errors import UserError, unknown
from cgtui.ui.actions import ACTIONS, BY_ID, Action, key_name

Keys = str | int | list[str | int]  # YAML reads a digit as a number

_MODIFIERS = re.compile(r"(?:(?:ctrl|shift|alt|meta|super)\+)*")
_NAMED = {key.value for key in textual_keys.Keys} | set(textual_keys.KEY_NAME_REPLACEMENTS.values())
_LIST = {"lines", "list"}
_PAGE = {"app", "page", *_LIST}
# The scopes whose keys work beside a screen's own, where they are not those of `_PAGE`.
_BESIDE = {
    "advice": {*_PAGE, "repricing"},
    "replay": {*_PAGE, "repricing"},
    "switches": {*_PAGE, "inspector"},
    "ask": {"typing", *_LIST},
    "backtest": {"form"},
    **{dialog: set[str]() for dialog in ("confirm", "form", "query", "resume", "typing")},
}


def keymap_of(keys: Mapping[str, Keys | tuple[str, ...]]) -> dict[str, str]:
    """Textual's keymap for the user's keys. Raises `UserError` for an unknown name or a key given twice."""
    chosen: dict[str, list[str]] = {}
    for action, given in keys.items():
        if action not in BY_ID:
            raise UserError(f"keys: {unknown('action', action, BY_ID)}")
        for key in map(str, given if isinstance(given, list | tuple) else [given]):
            if not _is_key(key):
                raise UserError(f"keys: {action}: unknown key `{key}`; expected one like x, ctrl+x or f2")
            chosen.setdefault(action, []).append("comma" if key == "," else key)
    for one, other in combinations(chosen, 2):
        shared = set(map(key_name, chosen[one])) & set(map(key_name, chosen[other]))
        if shared and _on_one_screen(BY_ID[one], BY_ID[other]):
            raise UserError(f"keys: `{min(shared)}` is given to both {one} and {other}; change one")
    return {action: ",".join(keys) for action, keys in (_displaced(chosen) | chosen).items()}


def _displaced(chosen: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """New keys for the actions whose usual key the user has taken: the same key, with alt."""
    moved = {}
    for action in ACTIONS:
        beside = (keys for id, keys in chosen.items() if _on_one_screen(action, BY_ID[id]))
        taken, usual = {key_name(key) for keys in beside for key in keys}, action.keys.split(",")
        if taken & set(map(key_name, usual)):
            moved[action.id] = [f"alt+{key}" if key_name(key) in taken else key for key in usual]
    return moved


def _on_one_screen(one: Action, other: Action) -> bool:
    pairs = ((one.scope, other.scope), (other.scope, one.scope))
    return any(b == a or b in _BESIDE.get(a, _PAGE) for a, b in pairs)


def _is_key(key: str) -> bool:
    bare = _MODIFIERS.sub("", key, count=1)
    return len(bare) == 1 or bare in _NAMED or textual_keys.key_to_character(bare) is not None
