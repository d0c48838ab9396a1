"""Whether hooks run in a launch, and whether cgtui's can run beside the user's."""

import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from cgtui.agents.claude.files import Layer, remote_layer
from cgtui.agents.claude.settings import UserSettings
from cgtui.cli.client.route import UNREAD_SETTINGS
from cgtui.model.wire.jsontext import Json
from cgtui.paths import Home, claude_dir
from cgtui.proxy.running import token_file

_EVENT = "PostToolUse"
_MATCHER = "Bash|Grep|mcp__.*"
_SECONDS = 5
_CLASH = "has a PostToolUse hook for the same tools, whose changes ours could undo"


def why_no_hooks(user: UserSettings) -> str:
    """Why no hook that the launch adds would run, or else nothing."""
    if shutil.which("curl") is None:
        return "cgtui's hooks need curl, which is not on PATH"
    if option := user.arguments.given("--cloud", "--environment", "--desktop", *UNREAD_SETTINGS):
        return f"with {option}, cgtui cannot tell whether hooks run"
    switches = filter(user.is_on, ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"))
    if switch := user.arguments.given("--bare", "--safe-mode") or next(switches, ""):
        return f"{switch} turns hooks off"
    for layer in (*user.layers, remote_layer()):
        if layer.settings.get("disableAllHooks"):
            return f"{layer.source} turns hooks off"
    for layer in (*user.managed, remote_layer()):
        locked = layer.settings.get("strictPluginOnlyCustomization")
        if layer.settings.get("allowManagedHooksOnly") or locked is True or "hooks" in _listed(locked):
            return f"{layer.source} allows only its own hooks"
    return ""


def why_no_tool_hook(user: UserSettings) -> str:
    """Why cgtui's PostToolUse hook must stay off, or else nothing."""
    return why_no_hooks(user) or next(_clashes(user), "")


def hook_settings(home: Home, proxy_url: str) -> Json:
    return {"hooks": {_EVENT: [{"matcher": _MATCHER, "hooks": [_asking(home, f"{proxy_url}/cgtui/hook")]}]}}


def session_hook_settings(home: Home, proxy_url: str, launch: str) -> Json:
    """The hooks that tell cgtui which session a launch runs, and that ask it before a compaction."""
    entry = {"hooks": [_asking(home, f"{proxy_url}/cgtui/session?launch={launch}")]}
    return {"hooks": {"SessionStart": [entry], "PreCompact": [entry]}}


def _asking(home: Home, url: str) -> Json:
    """With the proxy down an HTTP hook complains on every call, and this command says nothing."""
    curl = ["curl", "-qsf", "--noproxy", "*", "-m", str(_SECONDS - 1), "-H", f"@{token_file(home)}"]
    command = shlex.join([*curl, "-H", "Expect:", "--data-binary", "@-", url]) + " || true"
    return {"type": "command", "timeout": _SECONDS, "command": command}


def _clashes(user: UserSettings) -> Iterator[str]:
    """Of two hooks the last to finish wins, so ours could bring back a secret that theirs removed."""
    arguments, plugins = user.arguments, _plugins(user)
    layers = [*user.layers, *user.worktree_layers(), *(each for plugin in plugins for each in _hooks(plugin))]
    for layer in layers:
        if any(map(_matches_our_tools, _listed(layer.section("hooks").get(_EVENT)))):
            yield f"{layer.source} {_CLASH}"
    if arguments.given("--plugin-url") or any(each.is_file() for each in plugins):
        yield "cgtui cannot see the hooks of a plugin in an archive"
    agents = arguments.value("--agents") or "{}"
    if _EVENT in (agents if agents.lstrip().startswith("{") else _text(Path(agents))):
        yield f"--agents {_CLASH}"
    places = [*user.workspace.upwards(), *map(Path, arguments.values("--add-dir"))]
    places += filter(None, [user.workspace.repository])
    for folder in (claude_dir(), *(place / ".claude" for place in places), *plugins):
        for pattern in ("agents/**/*.md", "commands/**/*.md", "skills/*/SKILL.md"):
            for file in folder.glob(pattern):
                front_matter = re.match(r"---.*?\n---", _text(file), re.DOTALL)
                if front_matter and re.search(rf"\b{_EVENT}\b", front_matter[0]):
                    yield f"{file} {_CLASH}"


def _plugins(user: UserSettings) -> list[Path]:
    folder = claude_dir() / "plugins"
    found = [each for each in folder.glob("cache/*/*/*") if each.is_dir()]
    for copies in Layer.read(folder / "installed_plugins.json").section("plugins").values():
        found += [Path(str(each.get("installPath"))) for each in _listed(copies) if isinstance(each, dict)]
    for given in map(Path, user.arguments.values("--plugin-dir")):  # a plugin, or a folder of them
        found += [given, *(each for each in given.glob("*") if each.is_dir())]
    return found


def _hooks(plugin: Path) -> Iterator[Layer]:
    """A plugin's manifest may hold hooks, or name more files that do."""
    manifest = Layer.read(plugin / ".claude-plugin" / "plugin.json")
    for entry in ["hooks/hooks.json", *_listed(manifest.settings.get("hooks"))]:
        if isinstance(entry, dict):
            yield Layer(manifest.source, {"hooks": entry.get("hooks", entry)})
        else:
            yield Layer.read(plugin / str(entry))


def _matches_our_tools(entry: Any) -> bool:
    matcher = str(entry.get("matcher") or "*") if isinstance(entry, dict) else "*"
    pattern = re.sub(r"\s*[,|]\s*", "|", matcher)  # a list of names may have commas and spaces
    try:
        return "mcp" in matcher or any(re.search(pattern, tool) for tool in ("Bash", "Grep", "mcp__a__b"))
    except re.error:  # such as "*", which matches every tool
        return True


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text("utf-8-sig", errors="replace")
    return ""
