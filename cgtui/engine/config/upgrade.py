"""Translates the names that earlier releases used in a config file into today's."""

import re
from collections.abc import Mapping
from typing import Any

_FORMER_SCOPES = re.compile(r"^(?:moving|finding|reading|flipping|opening)\.")  # of the inspector's actions
_RENAMED_ACTIONS = {
    "inspector.dearest": "inspector.costliest",
    "inspector.files": "inspector.context",
    "inspector.pictures": "inspector.context",
    "picker.later": "breakdown.later",
    "bill.pictures": "bill.context",
    "pictures.previous": "context.previous_turn",
    "pictures.next": "context.next_turn",
    "pictures.choose": "context.inspect",
}


def upgraded(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with today's action ids. Where two actions became one, it gets the keys of both."""
    if not isinstance(given := settings.get("keys"), Mapping):
        return dict(settings)
    keys: dict[str, list[Any]] = {}
    for action, bound in given.items():
        keys.setdefault(_action_id(str(action)), []).extend(bound if isinstance(bound, list) else [bound])
    return {**settings, "keys": keys}


def _action_id(former: str) -> str:
    name = _FORMER_SCOPES.sub("inspector.", former)
    return _RENAMED_ACTIONS.get(name) or re.sub(r"^pictures\.", "context.", name)
