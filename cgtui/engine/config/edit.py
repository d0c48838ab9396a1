"""Changes settings in a config file, and keeps its comments and layout."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq

from cgtui.engine.config.document import dumped, parse
from cgtui.engine.config.load import config_from
from cgtui.engine.config.presets import PRESETS
from cgtui.engine.config.settings import VERSION, Config
from cgtui.engine.levers.registry import LEVERS
from cgtui.textfile import read_text, write_text

REMOVE = object()  # as a value: take the setting out, so that the preset decides


def save_settings(file: Path, changes: Mapping[tuple[str, ...], Any]) -> Config:
    """Save the changes and return the new config. Nothing is written if it is not valid."""
    _, text = edited(file, changes)
    config = config_from(parse(text, file))
    write_text(file, text)
    return config


def edited(file: Path, changes: Mapping[tuple[str, ...], Any]) -> tuple[str, str]:
    """The file's text as it is, and as it would be with these changes."""
    text = _text_of(file)
    document = parse(text, file)
    # The parser keeps comments only beside settings.
    preamble = "" if document else "".join(f"{line}\n" for line in text.splitlines() if line.startswith("#"))
    if not document:
        document = CommentedMap(version=VERSION)
    for location, value in changes.items():
        _put(document, location, value)
        for lever in (name for name, kind in LEVERS.items() if location[0] in kind.model_fields):
            _put(document, ("switches", lever), REMOVE)  # it would outrank the new value
    return text, preamble + dumped(document)


def nested(changes: Mapping[tuple[str, ...], Any]) -> CommentedMap:
    """A config that holds only these settings."""
    document = CommentedMap()
    for location, value in changes.items():
        _put(document, location, value)
    return document


def as_yaml(changes: Mapping[tuple[str, ...], Any]) -> str:
    """The lines to paste into a config file, one for each top-level setting."""
    document = nested(changes)
    for value in document.values():
        if isinstance(value, CommentedMap):
            value.fa.set_flow_style()
    return dumped(document).rstrip()


def save_flip(file: Path, name: str, on: bool) -> Config:
    """Save a flip under `switches`, where it holds under any preset."""
    return save_settings(file, {("switches", name): on})


def save_preset(file: Path, name: str) -> Config:
    """Save a preset. The file's `pipeline` would hide it, so its additions move to `switches`."""
    own = config_from(parse(_text_of(file), file), file=file)
    added = (each for each in own.pipeline if each not in PRESETS[own.preset]["pipeline"])
    changes: dict[tuple[str, ...], Any] = {("preset",): name, ("pipeline",): REMOVE}
    return save_settings(file, changes | {("switches", each): True for each in added})


def _text_of(file: Path) -> str:
    return read_text(file) if file.exists() else ""


def _put(section: CommentedMap, location: tuple[str, ...], value: Any) -> None:
    key, *deeper = location
    if deeper:
        if not isinstance(section.get(key), CommentedMap):
            if value is REMOVE:
                return
            section[key] = CommentedMap()
        _put(section[key], tuple(deeper), value)
        if not section[key]:
            _remove(section, key)
    elif value is REMOVE:
        _remove(section, key)
    elif isinstance(value, list | tuple):
        old = section.get(key)
        section[key] = _sequence(old if isinstance(old, CommentedSeq) else _inline(), list(value))
    else:
        section[key] = value


def _remove(section: CommentedMap, key: str) -> None:
    if key not in section:
        return
    # The comments below a setting are attached to it, though they are about the next one.
    position, attached = list(section).index(key), section.ca.items.pop(key, None)
    del section[key]
    below = attached[2].value.splitlines()[1:] if attached and attached[2] else []
    if position < len(section) and any(below):
        about = "\n".join(line.strip().removeprefix("#").removeprefix(" ") for line in below)
        section.yaml_set_comment_before_after_key(list(section)[position], about, indent=section.lc.col or 0)


def _inline() -> CommentedSeq:
    empty = CommentedSeq()
    empty.fa.set_flow_style()
    return empty


def _sequence(old: CommentedSeq, items: list[Any]) -> CommentedSeq:
    """Edit a list in place, so that its items keep their comments."""
    for position, item in enumerate(items):
        while position < len(old) and old[position] not in items[position:]:
            del old[position]
        if position == len(old) or old[position] != item:
            old.insert(position, item)
    del old[len(items) :]
    return old
