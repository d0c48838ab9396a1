"""Themes as files, and keeping the app's theme and keys in step with the user's config."""

from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from textual.color import Color, ColorParseError
from textual.theme import Theme

from cgtui.config.hints import unknown
from cgtui.errors import UserError
from cgtui.paths import Home, bundled
from cgtui.ui.keymap import Keys, keymap_of
from cgtui.ui.palette import INK_NAMES

if TYPE_CHECKING:
    from cgtui.ui.app import Shell

DEFAULT_THEME = "dark"
_SECONDS_BETWEEN_LOOKS = 1


class _ThemeFile(msgspec.Struct, forbid_unknown_fields=True):
    background: str
    surface: str
    foreground: str
    primary: str
    accent: str
    secondary: str
    success: str
    warning: str
    error: str
    dark: bool = True
    inks: dict[str, str] = {}


class _Looks(msgspec.Struct):
    theme: str | None = None
    keys: dict[str, Keys] | None = None


def theme_files(home: Home) -> dict[str, Path]:
    """By name. A user's own takes the place of a bundled one."""
    folders = (bundled("themes"), home.config_dir / "themes")
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.toml"))}


def read_theme(path: Path) -> Theme:
    try:
        colours = msgspec.structs.asdict(msgspec.toml.decode(path.read_text("utf-8-sig"), type=_ThemeFile))
    except (ValueError, OSError) as error:
        raise UserError(f"{path}: {error}") from None
    dark, inks = colours.pop("dark"), colours.pop("inks")
    if stray := inks.keys() - INK_NAMES:
        raise UserError(f"{path}: {unknown('ink', min(stray), INK_NAMES)}")
    for name, colour in (*colours.items(), *inks.items()):
        try:
            Color.parse(colour)
        except (ColorParseError, ValueError):
            raise UserError(f"{path}: {name}: expected a colour such as #78b4f5, not {colour!r}") from None
    variables = {f"ink-{name}": colour for name, colour in inks.items()}
    return Theme(path.stem, **colours, dark=dark, variables=variables)


class Wardrobe:
    """Applies the theme and keys again whenever their files change. A bad edit changes nothing."""

    def __init__(self, app: "Shell") -> None:
        self._app = app
        self._seen: dict[Path, int] = {}
        self._chosen = ""  # by the config; the palette may have picked another since

    def watch(self) -> None:
        self.update()
        # Looking at a few files costs nothing, and works for folders that do not exist yet.
        self._app.set_interval(_SECONDS_BETWEEN_LOOKS, self.update)

    def update(self) -> None:
        themes = theme_files(self._app.home)
        now = {path: _changed_at(path) for path in (*themes.values(), self._app.config_file)}
        changed, self._seen = [path for path in now if now[path] != self._seen.get(path)], now
        for path in changed:
            try:
                self._apply_config() if path == self._app.config_file else self._register(read_theme(path))
            except UserError as error:
                self._app.notify(str(error), title="Not applied", severity="error", timeout=12)

    def _register(self, theme: Theme) -> None:
        self._app.register_theme(theme)
        if theme.name == (self._app.theme if self._chosen in self._app.available_themes else DEFAULT_THEME):
            self._wear(theme.name)

    def _apply_config(self) -> None:
        looks = _looks_in(self._app.config_file)
        if looks is None:
            return
        self._app.set_keymap(keymap_of(looks.keys or {}))
        name = looks.theme or DEFAULT_THEME
        if name not in self._app.available_themes:
            raise UserError(unknown("theme", name, theme_files(self._app.home)))
        if name != self._chosen:
            self._chosen = self._app.theme = name

    def _wear(self, name: str) -> None:
        if self._app.theme == name:
            self._app.mutate_reactive(type(self._app).theme)
        else:
            self._app.theme = name


def _looks_in(config_file: Path) -> _Looks | None:
    """Only these two settings are read, since validating them all would hold up the first frame."""
    if not config_file.exists():
        return _Looks()
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        return msgspec.convert(YAML(typ="safe").load(config_file.read_bytes()) or {}, _Looks)
    except (YAMLError, ValueError, OSError):
        return None  # the screen that loads the config says what is wrong with it


def _changed_at(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0
