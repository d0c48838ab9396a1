"""Reads a config file, and says where and why one is wrong."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cgtui.engine.components.cmdfilter import CmdFilter, parse_filter
from cgtui.engine.config.presets import PRESETS
from cgtui.engine.config.settings import VERSION, Config
from cgtui.engine.config.upgrade import upgraded
from cgtui.errors import UserError, unknown
from cgtui.model.wire.jsontext import Json
from cgtui.paths import Home
from cgtui.textfile import read_text

_MAY_BE_UNSET = {name for name, field in Config.model_fields.items() if field.default is None}
Location = tuple[str | int, ...]  # of a setting: the keys that lead to it


def load_config(path: Path | None = None, preset: str | None = None) -> Config:
    """The config at `path`, or else the user's own, which need not exist."""
    file = path or Home.locate().config_file
    settings: Mapping[str, Any] = {}
    if path or file.exists():
        from cgtui.engine.config.document import parse  # slow to import

        settings = parse(read_text(file), file)
    return _with_own_filters(config_from(settings, preset, file))


def load_preset(name: str) -> Config:
    """A preset alone, with the user's command filters but none of their settings."""
    return _with_own_filters(config_from({}, name))


def config_from(settings: Mapping[str, Any], preset: str | None = None, file: Path | None = None) -> Config:
    """The config that `settings` make on top of the preset that they name. Raises `UserError`.

    A `preset` given here goes on top of them, and their `switches` go on top of everything.
    """

    def refusal(location: Location, cause: str) -> UserError:
        line = _line_of(settings, location)
        where = f"{file}:{line}: " if file and line else f"{file}: " if file else ""
        return UserError(where + cause)

    if not (settings or preset):
        return Config.model_construct()  # the defaults, without the time that building a validator takes
    version = settings.get("version")
    if isinstance(version, int) and version > VERSION:
        raise refusal(
            ("version",), f"this is config format {version}, and this cgtui reads {VERSION}; upgrade cgtui"
        )
    name = preset or str(settings.get("preset") or "default")
    if name not in PRESETS:
        cause = unknown("preset", name, PRESETS)
        raise UserError(cause) if preset else refusal(("preset",), cause)
    own = _without_empty_sections(upgraded(settings))
    layered = _merged(own, PRESETS[name]) if preset else _merged(PRESETS[name], own)
    try:
        config = Config.model_validate(layered | {"preset": name})
    except ValidationError as error:
        # A misspelt setting is also a missing one, and the spelling is the cause.
        first = min(error.errors(), key=lambda problem: problem["type"] == "missing")
        raise refusal(first["loc"], _explain(first)) from None
    # `--preset off` must change nothing new, whatever was saved.
    for switch, on in config.switches.items() if preset != "off" else ():
        try:
            config = config.with_flip(switch, on)
        except UserError as error:
            raise refusal(("switches", switch), str(error)) from None
    return config


def _with_own_filters(config: Config) -> Config:
    folder = Home.locate().config_dir / "filters"
    own = tuple(parse_filter(read_text(file), file.stem, str(file)) for file in sorted(folder.glob("*.toml")))
    if not own:
        return config
    cmdfilter = config.component(CmdFilter.name)
    assert isinstance(cmdfilter, CmdFilter)
    return config.with_component(cmdfilter.model_copy(update={"filters": cmdfilter.filters + own}))


def _without_empty_sections(settings: Mapping[str, Any]) -> Json:
    """The settings without null sections, which come from commenting out all of their lines."""
    kept = {key: value for key, value in settings.items() if value is not None or key in _MAY_BE_UNSET}
    if isinstance(components := kept.get("components"), Mapping):
        kept["components"] = {name: {} if own is None else own for name, own in components.items()}
    return kept


def _merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> Json:
    merged = dict(under)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(under.get(key), Mapping)
        merged[key] = _merged(under[key], value) if both else value
    return merged


def _line_of(node: Any, location: Location) -> int | None:
    """The line of the innermost part of `location` that the file holds."""
    line = None
    for part in location:
        if not hasattr(node, "lc") or part not in (node.lc.data or ()):
            break
        line, node = node.lc.data[part][0] + 1, node[part]
    return line


def _explain(problem: ErrorDetails) -> str:
    location = problem["loc"]
    if problem["type"] == "extra_forbidden":
        section, _, inner = str(location[-1]).partition(".")
        if inner and section in _settings_at(location[:-1]):
            return f"{_dotted(location[:-1])}write `{section}:`, and `{inner}:` indented on the next line"
        kind = "component" if location[:-1] == ("components",) else "setting"
        return _dotted(location[:-1]) + unknown(kind, location[-1], _settings_at(location[:-1]))
    cause = _PLAINER.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
    return _dotted(location) + cause.replace("Input should be", "expected")


def _dotted(location: Location) -> str:
    # pydantic adds list positions and the names of a union's members, which the user never wrote.
    names = [part for part in location if isinstance(part, str) and "[" not in part and part not in _TYPES]
    return f"{'.'.join(names)}: " if names else ""


def _settings_at(location: Location) -> list[str]:
    model: type[BaseModel] = Config
    for part in location:
        if field := model.model_fields.get(str(part)):
            kinds = (field.annotation, *get_args(field.annotation))
            model = next(kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel))
    return list(model.model_fields)


_TYPES = ("bool", "int", "float", "str")
_PLAINER = {
    "tuple_type": "expected a list, such as [one, two]",
    "model_type": "expected settings beneath it",
    "dict_type": "expected settings beneath it",
    "int_parsing": "expected a whole number",
    "int_type": "expected a whole number",
    "bool_parsing": "expected true or false",
    "missing": "this setting is required",
}
