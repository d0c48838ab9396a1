"""Adds the plugin to every Claude Code of this user, and takes it out again."""

import json
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from cgtui.agents.claude.plugin import NAME, originals_rule, plugin_folder, write_plugin
from cgtui.errors import UserError
from cgtui.model.wire.jsontext import Json
from cgtui.paths import Home, claude_dir, write_private
from cgtui.proxy.running import address_file
from cgtui.textfile import read_text, write_text

PLUGIN = f"{NAME}@{NAME}"
_TIMEOUT = 60


class _Receipt(msgspec.Struct):
    """The settings file as it was before the first install, as far as an uninstall needs to know."""

    had_file: bool = True
    had_rule: bool = False
    sections: list[str] = []  # those that it had of the ones that an install adds to


@dataclass(frozen=True)
class Installation:
    """The plugin's place in the user's settings. Its methods raise `UserError`."""

    home: Home

    @property
    def settings_file(self) -> Path:
        return claude_dir() / "settings.json"

    @property
    def is_installed(self) -> bool:
        return PLUGIN in _section(self._settings(), "enabledPlugins")

    def changes(self) -> list[str]:
        """What an install would change, in words."""
        settings, folder, rule = self._settings(), plugin_folder(self.home), originals_rule(self.home)
        wanted = {
            f"add the local marketplace {folder}": self._marketplace(settings) == str(folder),
            f"enable the plugin {PLUGIN}": _section(settings, "enabledPlugins").get(PLUGIN) is True,
            f"allow {rule}, so that the agent can read trimmed output in full": rule in _allowed(settings),
        }
        return [change for change, is_done in wanted.items() if not is_done]

    def install(self) -> None:
        before, rule = self._settings(), originals_rule(self.home)
        try:
            folder = write_plugin(self.home, address_file(self.home))
            if not self._receipt_file.exists():
                sections = [*before, *(f"permissions.{name}" for name in _section(before, "permissions"))]
                receipt = _Receipt(self.settings_file.exists(), rule in _allowed(before), sections)
                write_private(self._receipt_file, msgspec.json.encode(receipt))
        except OSError as error:
            raise UserError(f"cannot write {error.filename}: {error.strerror}") from None
        if not self.changes():
            return
        if self._marketplace(before) not in ("", str(folder)):  # of another data folder
            _client("marketplace", "remove", NAME)
        _client("marketplace", "add", str(folder))
        _client("install", PLUGIN)
        if _section(self._settings(), "enabledPlugins").get(PLUGIN) is not True:
            _client("enable", PLUGIN)
        if rule not in _allowed(settings := self._settings()):
            settings.setdefault("permissions", {}).setdefault("allow", []).append(rule)
            self._save(settings)

    def uninstall(self) -> bool:
        """Take out what `install` added. False if there was nothing."""
        settings, receipt = self._settings(), _Receipt()
        with suppress(OSError, ValueError):
            receipt = msgspec.json.decode(self._receipt_file.read_bytes(), type=_Receipt)
        if not (self.is_installed or self._marketplace(settings) or self._receipt_file.exists()):
            return False
        if self.is_installed:
            _client("uninstall", PLUGIN)
        if self._marketplace(settings):
            _client("marketplace", "remove", NAME)
        settings, rule = self._settings(), originals_rule(self.home)
        if rule in _allowed(settings) and not receipt.had_rule:
            _allowed(settings).remove(rule)
        if (
            _section(settings, "permissions").get("allow") == []
            and "permissions.allow" not in receipt.sections
        ):
            del settings["permissions"]["allow"]
        for name in ("permissions", "enabledPlugins", "extraKnownMarketplaces"):
            if settings.get(name) == {} and name not in receipt.sections:
                del settings[name]
        if settings or receipt.had_file:
            self._save(settings)
        else:
            self.settings_file.unlink(missing_ok=True)
        self._receipt_file.unlink(missing_ok=True)
        return True

    @property
    def _receipt_file(self) -> Path:
        return self.home.data_dir / "installed.json"

    def _settings(self) -> Json:
        file = self.settings_file
        text = read_text(file, limit=16_000_000) if file.exists() else ""
        try:
            settings = json.loads(text) if text.strip() else {}
        except json.JSONDecodeError as error:
            raise UserError(f"{file}:{error.lineno}: {error.msg}. It was left as it is") from None
        if not _is_sound(settings):
            raise UserError(f"{file} does not have the shape of Claude Code's settings. It was left as it is")
        return dict(settings)

    def _save(self, settings: Json) -> None:
        if settings != self._settings():
            write_text(self.settings_file, json.dumps(settings, indent=2, ensure_ascii=False) + "\n")

    def _marketplace(self, settings: Json) -> str:
        """The folder from which the client loads the plugin; empty if it has none."""
        entry = _section(_section(settings, "extraKnownMarketplaces"), NAME)
        return str(_section(entry, "source").get("path", ""))


def _is_sound(settings: object) -> bool:
    permissions = settings.get("permissions", {}) if isinstance(settings, dict) else None
    return isinstance(permissions, dict) and isinstance(permissions.get("allow", []), list)


def _section(settings: Json, name: str) -> Json:
    found = settings.get(name)
    return found if isinstance(found, dict) else {}


def _allowed(settings: Json) -> list[str]:
    allowed: list[str] = _section(settings, "permissions").get("allow", [])
    return allowed


def _client(*arguments: str) -> None:
    """Run one of the client's own plugin commands."""
    command = [shutil.which("claude") or "claude", "plugin", *arguments]
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_TIMEOUT,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UserError(f"cannot run `claude plugin {arguments[0]}`: {error}") from None
    if done.returncode:
        raise UserError(
            f"`claude plugin {' '.join(arguments)}` failed: {(done.stderr or done.stdout).strip()}"
        )
