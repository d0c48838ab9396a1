"""Themes: their files, the styles that they give to text, and reloading them and the keys.

Any `rich.text.Text` in the app may name a style by its meaning: `plain("+$0.36", "good")`.
Textual's own widgets look such names up in a text's spans, but not in its base style.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from rich.style import Style
from rich.theme import Theme as RichTheme
from textual.app import App
from textual.color import Color, ColorParseError
from textual.theme import Theme

from cgtui.engine.config.upgrade import upgraded
from cgtui.errors import UserError, unknown
from cgtui.paths import Home, bundled
from cgtui.textfile import read_text
from cgtui.ui.keymap import Keys, keymap_of
from cgtui.ui.model.config import ConfigSource

# Each style's theme colour, and how much of it shows over the background.
# A theme overrides one with a variable such as `ink-frozen`.
_INKS = {
    "muted": ("foreground", 0.64),  # labels and asides
    "faint": ("foreground", 0.38),  # rules and empty bars
    "accent": ("primary", 1),  # keys, headings and tool names
    "good": ("success", 1),
    "bad": ("error", 1),
    "warn": ("warning", 1),
    "whatif": ("secondary", 1),  # what would have happened
    "frozen": ("primary", 0.62),
    "attempted": ("accent", 1),
    "read": ("primary", 0.62),  # tokens by the tier they were billed at
    "written": ("accent", 1),
    "fresh": ("secondary", 1),
    "dropped": ("error", 0.85),
    "keyword": ("secondary", 1),
    "string": ("success", 0.9),
    "number": ("accent", 1),
}
_WASHES = {
    "cursor": ("primary", 0.26),
    "resting": ("foreground", 0.09),  # the cursor of a pane without focus
    "flagged": ("error", 0.2),  # a failing line
}
INK_NAMES = (*_INKS, *_WASHES)
DEFAULT_THEME = "dark"
_SECONDS_BETWEEN_LOOKS = 1


def palette(colours: Mapping[str, str]) -> RichTheme:
    """The styles under a Textual theme, given its CSS variables."""
    background = Color.parse(colours["background"])

    def mix(name: str, source: str, strength: float) -> Color:
        if chosen := colours.get(f"ink-{name}"):
            return Color.parse(chosen)
        return background.blend(Color.parse(colours[source]), strength)

    styles = {name: Style(color=mix(name, *ink).rich_color) for name, ink in _INKS.items()}
    styles |= {name: Style(bgcolor=mix(name, *wash).rich_color) for name, wash in _WASHES.items()}
    styles["heading"] = styles["accent"] + Style(bold=True)
    styles["match"] = styles["warn"] + Style(reverse=True, bold=True)
    return RichTheme(styles)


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


class _Appearance(msgspec.Struct):
    theme: str | None = None
    keys: dict[str, Keys] | None = None


def theme_files(home: Home) -> dict[str, Path]:
    """The theme files by name. A user's own takes the place of a bundled one."""
    folders = (bundled("themes"), home.config_dir / "themes")
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.toml"))}


def read_theme(path: Path) -> Theme:
    try:
        colours = msgspec.structs.asdict(msgspec.toml.decode(read_text(path), type=_ThemeFile))
    except ValueError as error:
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


class ThemeLoader:
    """Applies the theme and keys again whenever their files change. A bad edit changes nothing."""

    def __init__(self, app: App[Any], config: ConfigSource) -> None:
        self._app, self._config = app, config
        self._seen: dict[Path, int] = {}
        self._chosen = ""  # by the config; the palette may have picked another since

    def watch(self) -> None:
        self.update()
        # Looking at a few files costs nothing, and works for folders that do not exist yet.
        self._app.set_interval(_SECONDS_BETWEEN_LOOKS, self.update)

    def update(self) -> None:
        themes = theme_files(self._config.home)
        now = {path: _changed_at(path) for path in (*themes.values(), self._config.file)}
        changed, self._seen = [path for path in now if now[path] != self._seen.get(path)], now
        for path in changed:
            try:
                self._apply_config() if path == self._config.file else self._register(read_theme(path))
            except UserError as error:
                self._app.notify(str(error), title="Not applied", severity="error", timeout=12)

    def _register(self, theme: Theme) -> None:
        self._app.register_theme(theme)
        if theme.name == (self._app.theme if self._chosen in self._app.available_themes else DEFAULT_THEME):
            self._use(theme.name)

    def _apply_config(self) -> None:
        appearance = _appearance_in(self._config.file)
        if appearance is None:
            return
        self._app.set_keymap(keymap_of(appearance.keys or {}))
        name = appearance.theme or DEFAULT_THEME
        if name not in self._app.available_themes:
            raise UserError(unknown("theme", name, theme_files(self._config.home)))
        if name != self._chosen:
            self._chosen = self._app.theme = name

    def _use(self, name: str) -> None:
        if self._app.theme == name:
            self._app.mutate_reactive(type(self._app).theme)
        else:
            self._app.theme = name


def _appearance_in(config_file: Path) -> _Appearance | None:
    """The config's theme and keys alone, since validating it all would hold up the first frame."""
    if not config_file.exists():
        return _Appearance()
    from cgtui.engine.config.document import parse  # slow to import

    try:
        return msgspec.convert(upgraded(parse(read_text(config_file), config_file)), _Appearance)
    except (UserError, ValueError):
        return None  # the screen that loads the config says what is wrong with it


def _changed_at(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0
