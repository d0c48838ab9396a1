"""Saves a piece of advice in the config, and takes it out again."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from cgtui.advice.advice import Advice, Advisory
from cgtui.engine.config.document import parse
from cgtui.engine.config.edit import REMOVE, edited, save_settings
from cgtui.engine.config.settings import Config
from cgtui.errors import UserError
from cgtui.paths import Home, write_private

_FILE = "applied.json"
_Location = tuple[str, ...]


class ChangedSetting(msgspec.Struct, frozen=True):
    """One value in the config file, before and after. None means that the file had none."""

    location: _Location
    before: Any
    after: Any


class AppliedChange(msgspec.Struct, frozen=True):
    """The advice that was last saved. It is stored: never rename a field."""

    at: float
    title: str
    predicted: float  # what cgtui should save in all, as a share of the bill without it
    file: str = ""
    settings: list[ChangedSetting] = []
    earlier: "AppliedChange | None" = None  # the one before it, which an undo goes back to

    @classmethod
    def load(cls, home: Home) -> "AppliedChange | None":
        try:
            return msgspec.json.decode((home.data_dir / _FILE).read_bytes(), type=cls)
        except (OSError, ValueError):
            return None


def apply_advice(advisory: Advisory, advice: Advice, config: Config, file: Path, home: Home) -> None:
    """Save the change in the config file, and note what it promised. Raises `UserError`."""
    changes = advice.suggestion.changes(config)
    before, after = (dict(_values(parse(text, file))) for text in edited(file, changes))
    settings = [
        ChangedSetting(location, before.get(location), after.get(location))
        for location in before | after
        if before.get(location) != after.get(location) and location != ("version",)
    ]
    predicted, earlier = advisory.predicted_share(advice), AppliedChange.load(home)
    save_settings(file, changes)
    _note(
        AppliedChange(
            time.time(), advice.suggestion.title, predicted, str(file.absolute()), settings, earlier
        ),
        home,
    )


def undo_advice(home: Home) -> tuple[AppliedChange, list[_Location]]:
    """Take back the last advice. Returns it, and the settings that stay because they were edited since."""
    applied = AppliedChange.load(home)
    if applied is None:
        raise UserError("there is nothing to undo, as no advice has been applied")
    if not applied.file:
        raise UserError(
            f"“{applied.title}” was applied by an older cgtui, which kept no way back; edit the config"
        )
    file = Path(applied.file)
    now = dict(_values(parse(edited(file, {})[0], file)))
    untouched = [each for each in applied.settings if now.get(each.location) == each.after]
    # A switch goes last, since saving a lever's setting takes its switch out.
    untouched.sort(key=lambda each: each.location[0] == "switches")
    if untouched:
        save_settings(
            file, {each.location: REMOVE if each.before is None else each.before for each in untouched}
        )
    _note(applied.earlier, home)
    return applied, [each.location for each in applied.settings if each not in untouched]


def _values(section: Mapping[str, Any], location: _Location = ()) -> Iterator[tuple[_Location, Any]]:
    for key, value in section.items():
        if isinstance(value, Mapping):
            yield from _values(value, (*location, key))
        else:
            yield (*location, key), value


def _note(applied: AppliedChange | None, home: Home) -> None:
    try:
        home.create()
        write_private(home.data_dir / _FILE, msgspec.json.encode(applied, enc_hook=_plain))
    except OSError as error:
        raise UserError(
            f"the config is saved, but not the note of it: {home.data_dir}: {error.strerror}"
        ) from None


def _plain(value: Any) -> Any:
    """The YAML parser gives subclasses of the plain types, which remember their layout."""
    return next(kind(value) for kind in (str, float, int) if isinstance(value, kind))
