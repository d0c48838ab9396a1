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
_FORMER_SCOPES = re.compile(r"^(?:moving|finding|reading|flipping|opening)\.")  # of the inspector's actions
# Config format 1 is older than these actions, so its users may have given their keys to others.
_NEWER = re.compile(
    r"(?:backtest|filters|switches)\..*|workbench\.\w+_output"
    r"|picker\.(?:advice|dearest|earlier|later|unit|switches)"
    r"|inspector\.(?:conversation|verdict|files|filters|export)"
)
_LIST = {"lines", "list"}
_PAGE = {"app", "page", *_LIST}
# The scopes whose keys work beside a screen's own, where they are not those of `_PAGE`.
_BESIDE = {
    "advice": {*_PAGE, "repricing"},
    "replay": {*_PAGE, "repricing"},
    "pictures": _PAGE - _LIST,
    "switches": {*_PAGE, "inspector"},
    "ask": {"typing", *_LIST},
    "backtest": {"form"},
    **{dialog: set[str]() for dialog in ("confirm", "form", "typing")},
}


def keymap_of(keys: Mapping[str, Keys | tuple[str, ...]]) -> dict[str, str]:
    """Textual's keymap for them. Raises `UserError` for a slip, which would leave an action with no key."""
    chosen: dict[str, list[str]] = {}
    for name, given in keys.items():
        if (action := _FORMER_SCOPES.sub("inspector.", name)) not in BY_ID:
            raise UserError(f"keys: {unknown('action', action, BY_ID)}")
        for key in map(str, given if isinstance(given, list | tuple) else [given]):
            if not _is_key(key):
                raise UserError(f"keys: {name}: unknown key `{key}`; expected one like x, ctrl+x or f2")
            chosen.setdefault(action, []).append("comma" if key == "," else key)
    chosen |= _made_way(chosen)
    _refuse_clashes(chosen)
    return {action: ",".join(keys) for action, keys in chosen.items()}


def _made_way(chosen: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """The newer actions whose key the user has taken. They keep it with alt."""
    moved = {}
    for action in (each for each in ACTIONS if _NEWER.fullmatch(each.id) and each.id not in chosen):
        beside = (keys for id, keys in chosen.items() if _on_one_screen(action, BY_ID[id]))
        taken, usual = {key_name(key) for keys in beside for key in keys}, action.keys.split(",")
        if taken & set(map(key_name, usual)):
            moved[action.id] = [f"alt+{key}" if key_name(key) in taken else key for key in usual]
    return moved


def _refuse_clashes(chosen: Mapping[str, list[str]]) -> None:
    bound = {each: set(map(key_name, chosen.get(each.id) or each.keys.split(","))) for each in ACTIONS}
    for one, other in combinations(ACTIONS, 2):
        if (shared := bound[one] & bound[other]) and _on_one_screen(one, other):
            # Config format 1 lets a key for moving in lists take over a screen's usual key.
            if one.scope in _LIST and other.scope not in _PAGE and other.id not in chosen:
                continue
            raise UserError(f"keys: `{min(shared)}` is given to both {one.id} and {other.id}; change one")


def _on_one_screen(one: Action, other: Action) -> bool:
    pairs = ((one.scope, other.scope), (other.scope, one.scope))
    return any(b == a or b in _BESIDE.get(a, _PAGE) for a, b in pairs)


def _is_key(key: str) -> bool:
    bare = _MODIFIERS.sub("", key, count=1)
    return len(bare) == 1 or bare in _NAMED or textual_keys.key_to_character(bare) is not None
