"""The plugin's folder, and what keeps a client from loading it.

The client loads the plugin in place from the data folder. That path outlives any upgrade of cgtui, and the
files in it are brought up to date whenever the server starts.
"""

import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from cgtui.agents.claude.files import limits_layer, remote_layer
from cgtui.agents.claude.settings import UserSettings
from cgtui.model.wire.jsontext import dumps
from cgtui.paths import Home, write_private

NAME = "cgtui"
FIRST_VERSION = (2, 1, 287)  # of the client that loads mods by default
NOTHING_BILLED = "Nothing has been billed yet."  # its `/bill` in a new session
_SOURCE = Path(__file__).with_name("mod")


def plugin_folder(home: Home) -> Path:
    return home.data_dir / "plugin"


def status_folder(home: Home) -> str:
    """Where the server leaves each session's figures for `cgtui statusline`."""
    return str(home.data_dir / "run" / "status")


def write_plugin(home: Home, address_file: Path) -> Path:
    """Bring the plugin's folder up to date, and return it. Raises `OSError`."""
    # The first command that starts is used, since an upgrade may move the interpreter.
    commands = [[sys.executable, "-P", "-m", "cgtui"], [shutil.which("cgtui") or "cgtui"], ["cgtui"]]
    installation = {
        "commands": commands,
        "env": {"CGTUI_HOME": str(home.data_dir)} if home.data_dir == home.config_dir else {},
        "address": str(address_file),
        "status": status_folder(home),
        "original": str(home.originals / "0.txt"),
    }
    files = {path.relative_to(_SOURCE): path.read_bytes() for path in _SOURCE.rglob("*.js*")}
    home.create()
    for name, content in (files | {Path("cgtui.json"): dumps(installation)}).items():
        path = plugin_folder(home) / name
        with suppress(FileNotFoundError):
            if path.read_bytes() == content:  # a write would make running clients reload it
                continue
        path.parent.mkdir(parents=True, exist_ok=True)
        write_private(path, content)
    return plugin_folder(home)


def originals_rule(home: Home) -> str:
    """The permission rule that lets the agent read originals back. Two slashes start an absolute path."""
    literal = re.sub(r"[\\\[\]*?]", r"\\\g<0>", str(home.originals))
    return f"Read(/{literal}/**)"


def why_not_loaded(user: UserSettings, version: tuple[int, ...]) -> str:
    """Why a client of this version would not load the plugin, or else nothing."""
    if version < FIRST_VERSION:
        return f"it needs Claude Code {'.'.join(map(str, FIRST_VERSION))} or later"
    switches = filter(user.is_on, ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"))
    if switch := user.arguments.given("--bare", "--safe-mode") or next(switches, ""):
        return f"{switch} turns plugins off"
    for layer in (*user.layers, remote_layer()):
        if layer.settings.get("disableAllHooks"):
            return f"{layer.source} sets disableAllHooks"
    for layer in (*user.managed, remote_layer()):
        for key in filter(layer.settings.get, ("allowManagedHooksOnly", "allowManagedModsOnly")):
            return f"{layer.source} sets {key}"
    if limits_layer().section("restrictions").get("allow_web_fetch") == {"allowed": False}:
        return "your organisation's policy keeps plugins from reaching any server"
    return ""
