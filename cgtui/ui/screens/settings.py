"""The settings screen: every field of the config's models, edited straight into the config file."""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen

from cgtui.engine.components.descriptions import descriptions
from cgtui.engine.components.extract_llm.component import ExtractLlm
from cgtui.engine.config.edit import REMOVE, save_flip, save_preset, save_settings
from cgtui.engine.config.load import config_from, load_config
from cgtui.engine.config.presets import PRESETS
from cgtui.engine.config.settings import PIPELINE, SWITCHES, Config
from cgtui.engine.levers.registry import LEVERS
from cgtui.errors import UserError
from cgtui.model.text import fit, one_line, plain
from cgtui.ui.actions import bindings
from cgtui.ui.screens.asking import ProgramAsker
from cgtui.ui.screens.dialogs import InputDialog
from cgtui.ui.screens.page import Page, errors_shown
from cgtui.ui.themes import theme_files
from cgtui.ui.widgets.lines import LineList, TextView

UNSET = "unset"
_FILE_ONLY = ("version", "pipeline", "switches", "components", "prices", "keys", "filters")
_SECTION, _NAME, _VALUE = 13, 29, 26  # widths of the columns


@dataclass(frozen=True)
class Setting:
    """One setting, with its value and its place in the config file."""

    section: str
    location: tuple[str, ...]  # in the config file; ("switches", NAME) is a switch
    name: str
    help: str
    value: Any
    default: Any  # under the same preset
    choices: tuple[Any, ...] = ()  # if there are only a few

    @property
    def is_switch(self) -> bool:
        return self.location[0] == "switches"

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
        """Write a value to the file. Raises `UserError`, and writes nothing, if it is not valid."""
        if self.is_switch:
            return save_flip(file, self.section, self.default if value is REMOVE else value)
        if self.location == ("preset",):
            return save_preset(file, self.default if value is REMOVE else value)
        return save_settings(file, {self.location: REMOVE if value is None else value})


def settings_of(config: Config, themes: Sequence[str]) -> list[Setting]:
    usual = config_from({"preset": config.preset})
    of_levers = {
        field for name, kind in LEVERS.items() if name not in PIPELINE for field in kind.model_fields
    }
    named = {"preset": tuple(PRESETS), "theme": tuple(themes)}
    general = [
        replace(setting, choices=named.get(setting.name, setting.choices))
        for setting in _fields(config, usual, (), "general")
        if setting.location[0] not in of_levers
    ]
    general[0] = replace(general[0], default=Config.model_fields["preset"].default)
    found = [setting for setting in general if len(setting.location) == 1]
    for name, kind in SWITCHES.items():
        about = " ".join((inspect.getdoc(kind) or "").split())
        switch = (name in config.enabled, name in usual.enabled, (True, False))
        found.append(Setting(name, ("switches", name), name, about, *switch))
        if name in PIPELINE:
            found += _fields(config.component(name), usual.component(name), ("components", name), name)
        else:
            found += _fields(config.lever(name), usual.lever(name), (), name)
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


class SettingsScreen(Page[None]):
    """The list of settings, each of which is saved as it is changed."""

    BINDINGS = bindings("settings")
    CSS = """
    SettingsScreen {
        #settings { height: 1fr; }
        #about { height: 5; padding-left: 1; }
    }
    """

    def __init__(self, config_file: Path, component: str | None = None) -> None:
        super().__init__()
        self._file, self._start = config_file, component
        self._config = config_from({})
        self._settings: list[Setting] = []
        self._list = LineList(id="settings", classes="pane")
        self._about = TextView(id="about", classes="pane")

    def compose_body(self) -> ComposeResult:
        self._list.border_title = "Settings"
        self._about.can_focus = False
        yield self._list
        yield self._about

    def on_mount(self) -> None:
        flag = f"--preset {preset} goes on top of these" if (preset := self.shell.config.preset) else ""
        self.set_heading("Settings", f"each change is saved to {self._file}", plain(flag, "warn"))
        self._reload()
        self._go_to(next((at for at, each in enumerate(self._settings) if each.section == self._start), 0))

    def on_line_list_chosen(self) -> None:
        self.action_change()

    def action_change(self, reset: bool = False) -> None:
        if self._settings:
            self._edit(self._settings[self._list.cursor], reset)

    def action_next_section(self) -> None:
        self._go_to(next((at for at in self._sections() if at > self._list.cursor), self._list.cursor))

    def action_previous_section(self) -> None:
        self._go_to(max((at for at in self._sections() if at < self._list.cursor), default=0))

    @work(group="settings")
    async def _edit(self, setting: Setting, reset: bool) -> None:
        if reset:
            await self._save_with_consent(setting, REMOVE)
        elif setting.choices == (True, False):
            await self._save_with_consent(setting, not setting.value)
        elif not setting.choices:
            shown = "" if setting.value is None else written(setting.value)
            self.app.push_screen(InputDialog(setting.name, setting.help, shown, take=self._save_typed))
        elif (at := await self.app.push_screen_wait(ChoiceDialog(setting))) is not None:
            await self._save_with_consent(setting, setting.choices[at])

    async def _save_with_consent(self, setting: Setting, value: Any) -> None:
        paying = _starts_paying(self._config, setting, value)
        if not paying or await ProgramAsker(self.shell.home, self._config).consent(self.app):
            with errors_shown(self, "Not saved"):
                self._save(setting, value)

    def _save_typed(self, typed: str) -> None:
        setting = self._settings[self._list.cursor]
        self._save(setting, setting.parse(typed))

    def _save(self, setting: Setting, value: Any) -> None:
        setting.save(self._file, value)
        self.shell.theme_loader.update()
        self._reload()

    def _reload(self) -> None:
        try:
            self._config = load_config(self._file) if self._file.exists() else config_from({})
        except UserError as error:
            self._settings, problem = [], plain(str(error), "bad")
            self._about.show(lambda width: [problem])
        else:
            self._settings = settings_of(self._config, list(theme_files(self.shell.home)))
        self._list.show(len(self._settings), self._row, empty="Fix the config file, then come back.")
        self._explain()

    def _go_to(self, row: int) -> None:
        self._list.place(row)
        self._explain()

    def _sections(self) -> Iterator[int]:
        return (at for at in range(len(self._settings)) if self._opens_section(at))

    def _opens_section(self, at: int) -> bool:
        return not at or self._settings[at - 1].section != self._settings[at].section

    def _row(self, at: int, width: int) -> Text:
        setting = self._settings[at]
        section = one_line(setting.section if self._opens_section(at) else "", "heading")
        name = one_line("switch" if setting.is_switch else setting.name)
        changed = setting.value != setting.default and setting.name != "preset"
        style = "warn" if changed else "good" if setting.is_switch and setting.value else ""
        value = one_line(written(setting.value) or "none", style)
        cells = [fit(section, _SECTION), fit(name, _NAME), plain("* " if changed else "  ", "warn")]
        room = width - _SECTION - _NAME - 2
        if room < 2 * _VALUE:
            return Text.assemble(*cells, fit(value, room))
        about = fit(one_line(setting.help, "muted"), room - _VALUE - 1)
        return Text.assemble(*cells, fit(value, _VALUE), " ", about)

    @on(LineList.Moved)
    def _explain(self) -> None:
        if self._settings:
            setting = self._settings[self._list.cursor]
            self._about.border_title = one_line(".".join(setting.location))
            self._about.border_subtitle = one_line(f"default: {written(setting.default) or 'none'}")
            self._about.show(lambda width: [plain(setting.help)])


class ChoiceDialog(ModalScreen[int | None]):
    """A dialog that picks one of a setting's values, and gives its index."""

    BINDINGS = bindings("ask")

    def __init__(self, setting: Setting) -> None:
        super().__init__()
        self._setting = setting

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = one_line(self._setting.name)
            yield LineList()

    def on_mount(self) -> None:
        setting, options = self._setting, self.query_one(LineList)
        options.styles.height = len(setting.choices) + 1
        options.show(len(setting.choices), self._option)
        options.place(setting.choices.index(setting.value) if setting.value in setting.choices else 0)

    def _option(self, at: int, width: int) -> Text:
        choice = self._setting.choices[at]
        holds = ", ".join(PRESETS[choice]["pipeline"]) if self._setting.name == "preset" else ""
        return fit(Text.assemble(plain(written(choice).ljust(10)), (holds, "muted")), width)

    def on_line_list_chosen(self, event: LineList.Chosen) -> None:
        self.dismiss(event.index)


def _starts_paying(config: Config, setting: Setting, value: Any) -> bool:
    value = setting.default if value is REMOVE else value
    if ExtractLlm.name in config.enabled:
        return False
    if setting.location == ("preset",):
        return ExtractLlm.name in PRESETS[value]["pipeline"]
    return setting.location == ("switches", ExtractLlm.name) and bool(value)
