"""The user's own keys, from `keys` in the config."""

import re
from collections.abc import Mapping

from textual import keys as textual_keys

from cgtui.config.hints import unknown
from cgtui.errors import UserError
from cgtui.ui.actions import ACTIONS

Keys = str | int | list[str | int]  # YAML reads a digit as a number

_MODIFIERS = re.compile(r"(?:(?:ctrl|shift|alt|meta|super)\+)*")
_NAMED = {key.value for key in textual_keys.Keys} | set(textual_keys.KEY_NAME_REPLACEMENTS.values())


def keymap_of(keys: Mapping[str, Keys]) -> dict[str, str]:
    """Textual ignores what it does not know, so a slip would otherwise leave an action with no key."""
    actions = [action.id for action in ACTIONS]
    keymap: dict[str, str] = {}
    taken: dict[tuple[str, str], str] = {}
    for action, given in keys.items():
        if action not in actions:
            raise UserError(f"keys: {unknown('action', action, actions)}")
        chosen = [str(key) for key in (given if isinstance(given, list) else [given])]
        for key in chosen:
            if not _is_key(key):
                raise UserError(f"keys: {action}: unknown key `{key}`; expected one like x, ctrl+x or f2")
            if (other := taken.setdefault((action.partition(".")[0], key), action)) != action:
                raise UserError(f"keys: `{key}` is given to both {other} and {action}")
        if chosen:
            keymap[action] = ",".join("comma" if key == "," else key for key in chosen)
    return keymap


def _is_key(key: str) -> bool:
    bare = _MODIFIERS.sub("", key, count=1)
    return len(bare) == 1 or bare in _NAMED or textual_keys.key_to_character(bare) is not None
