"""The user's own keys, from `keys` in the config."""

import re
from collections.abc import Mapping, Sequence

from textual.keys import Keys, key_to_character

from cgtui.config.hints import unknown
from cgtui.errors import UserError
from cgtui.ui.actions import ACTIONS

_MODIFIERS = re.compile(r"(?:(?:ctrl|shift|alt|meta|super)\+)*")
_NAMED = {key.value for key in Keys}


def keymap_of(keys: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Textual ignores what it does not know, so a slip would otherwise leave an action with no key."""
    actions = [action.id for action in ACTIONS]
    taken: dict[tuple[str, str], str] = {}
    for action, chosen in keys.items():
        if action not in actions:
            raise UserError(f"keys: {unknown('action', action, actions)}")
        for key in chosen:
            if not _is_key(key):
                raise UserError(
                    f"keys: {action}: `{key}` is no key; write one like x, ctrl+x, f2 or pagedown"
                )
            if (other := taken.setdefault((action.partition(".")[0], key), action)) != action:
                raise UserError(f"keys: `{key}` is given to both {other} and {action}")
    return {
        action: ",".join("comma" if key == "," else key for key in chosen) for action, chosen in keys.items()
    }


def _is_key(key: str) -> bool:
    bare = _MODIFIERS.sub("", key, count=1)
    return len(bare) == 1 or bare in _NAMED or key_to_character(bare) is not None
