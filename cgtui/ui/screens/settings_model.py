"""The settings that can be edited in place, derived from the fields of the config's models."""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from cgtui.components.descriptions import descriptions
from cgtui.components.registry import COMPONENTS
from cgtui.config.edit import REMOVE, save_flip, save_preset, save_settings
from cgtui.config.load import config_from
from cgtui.config.presets import PRESETS
from cgtui.config.settings import Config

UNSET = "unset"
_FILE_ONLY = ("version", "pipeline", "components", "prices", "keys", "filters")


@dataclass(frozen=True)
class Setting:
    section: str
    location: tuple[str, ...]  # in the config file; ("pipeline", NAME) is a component's switch
    name: str
    help: str
    value: Any
    default: Any  # under the same preset
    choices: tuple[Any, ...] = ()  # if there are only a few

    @property
    def is_switch(self) -> bool:
        return self.location[0] == "pipeline"

    def parse(self, typed: str) -> Any:
        """The value to save for what the user typed. Saving validates it."""
        typed = typed.strip()
        if isinstance(self.value, tuple):
            return [item.strip() for item in typed.strip("[]").split(",") if item.strip()]
        if typed in ("", UNSET):
            return REMOVE
        if not isinstance(self.default, str):
            for number in (int, float):
                try:
                    return number(typed)
                except ValueError:
                    continue
        return typed

    def save(self, file: Path, value: Any) -> Config:
        """Raises `UserError`, and writes nothing, if the value is not valid."""
        if self.is_switch:
            return save_flip(file, self.section, self.default if value is REMOVE else value)
        if self.location == ("preset",):
            return save_preset(file, self.default if value is REMOVE else value)
        return save_settings(file, {self.location: REMOVE if value is None else value})


def settings_of(config: Config, themes: Sequence[str]) -> list[Setting]:
    usual = config_from({"preset": config.preset})
    named = {"preset": tuple(PRESETS), "theme": tuple(themes)}
    general = [
        replace(setting, choices=named.get(setting.name, setting.choices))
        for setting in _fields(config, usual, (), "general")
    ]
    general[0] = replace(general[0], default=Config.model_fields["preset"].default)
    found = [setting for setting in general if len(setting.location) == 1]
    for name, kind in COMPONENTS.items():
        about = " ".join((inspect.getdoc(kind) or "").split())
        switch = (name in config.enabled, name in usual.enabled, (True, False))
        found.append(Setting(name, ("pipeline", name), name, about, *switch))
        found += _fields(config.component(name), usual.component(name), ("components", name), name)
    for setting in general:
        if len(setting.location) > 1:
            found.append(replace(setting, section=setting.location[0], name=setting.location[1]))
    return found


def written(value: Any) -> str:
    """A value as the user would type it."""
    if isinstance(value, tuple):
        return ", ".join(value)
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, float):
        return f"{value:.12g}"
    return UNSET if value is None else str(value)


def _fields(
    model: BaseModel, usual: BaseModel, location: tuple[str, ...], section: str, prefix: str = ""
) -> Iterator[Setting]:
    for name, field in type(model).model_fields.items():
        value, default = getattr(model, name), getattr(usual, name)
        if name in _FILE_ONLY:
            continue
        if isinstance(value, BaseModel):
            yield from _fields(value, default, (*location, name), section, f"{prefix}{name}.")
        else:
            choices = _choices(field.annotation) or ()
            about = descriptions(type(model))[name]
            yield Setting(section, (*location, name), prefix + name, about, value, default, choices)


def _choices(kind: Any) -> tuple[Any, ...] | None:
    """Every value of a type, or None if they are too many to list."""
    if kind is bool:
        return True, False
    if kind is type(None):
        return (None,)
    if get_origin(kind) is Literal:
        return get_args(kind)
    members = [_choices(member) for member in get_args(kind)]
    return tuple(value for member in members for value in member or ()) if members and all(members) else None
