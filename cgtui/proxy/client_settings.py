"""Reads the user's Claude Code settings, and builds those of one launch. It edits no file."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cgtui.config.settings import Config
from cgtui.config.window import client_window
from cgtui.errors import UserError
from cgtui.paths import Home, claude_dir
from cgtui.proxy.client_arguments import SOURCES
from cgtui.proxy.running import NETWORK_VARIABLES, token_file
from cgtui.wire.jsontext import Json, loads

HOOK_MATCHER = "Bash|Grep|mcp__.*"
_HOOK_SECONDS = 5
_OTHER_PROVIDERS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
_MANAGED = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")


@dataclass(frozen=True)
class UserSettings:
    own: Json  # from their `--settings`
    layers: dict[str, Json]  # by where each is from, the one that counts most first

    @classmethod
    def read(cls, flag: str | None = None, sources: Collection[str] = SOURCES) -> "UserSettings":
        project = Path.cwd() / ".claude"
        places = (project / "settings.local.json", project / "settings.json", claude_dir() / "settings.json")
        files = [file for source, file in zip(SOURCES, places, strict=True) if source in sources]
        own = _given(flag) if flag else {}
        managed = _MANAGED / "managed-settings.json"
        return cls(
            own,
            {str(managed): _file(managed), "--settings": own} | {str(each): _file(each) for each in files},
        )

    def variable(self, name: str) -> str:
        """As the client will see it: settings outrank the environment."""
        for layer in self.layers.values():
            if name in (variables := _section(layer, "env")):
                return str(variables[name])
        return os.environ.get(name, "")

    @property
    def network(self) -> dict[str, str]:
        """The corporate proxy and authorities that the client would use, for cgtui to use too."""
        return {name: value for name in NETWORK_VARIABLES if (value := self.variable(name))}

    def why_no_proxy(self) -> str:
        if provider := next(
            (name for name in _OTHER_PROVIDERS if self.variable(name) not in ("", "0", "false")), None
        ):
            return f"{provider} is set, and cgtui relays only the Anthropic Messages API"
        source, managed = next(iter(self.layers.items()))
        return (
            f"{source} fixes ANTHROPIC_BASE_URL" if "ANTHROPIC_BASE_URL" in _section(managed, "env") else ""
        )

    def why_no_hook(self) -> str:
        if shutil.which("curl") is None:
            return "it needs curl, which is not on PATH"
        for source, layer in (self.layers | _plugin_hooks()).items():
            if layer.get("disableAllHooks") or layer.get("allowManagedHooksOnly"):
                return f"{source} turns hooks off"
            entries = _section(layer, "hooks").get("PostToolUse")
            if any(map(_matches_our_tools, entries if isinstance(entries, list) else ())):
                return f"{source} has a PostToolUse hook for the same tools, whose changes ours could undo"
        return ""


def launch_settings(
    user: UserSettings, home: Home, config: Config, base_url: str, window: int | None
) -> Json:
    bypass = user.variable("NO_PROXY") or user.variable("no_proxy")
    variables = {"ANTHROPIC_BASE_URL": base_url, "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1"}
    if any(user.variable(name) for name in ("HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy")):
        variables["NO_PROXY"] = variables["no_proxy"] = ",".join(filter(None, (bypass, "127.0.0.1")))
    if window:
        variables["CLAUDE_CODE_AUTO_COMPACT_WINDOW"] = str(client_window(window))
    if config.cache_ttl.main:
        variables["CLAUDE_CODE_PROMPT_CACHE_TTL"] = config.cache_ttl.main
    if config.cache_ttl.subagent:
        variables["CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL"] = config.cache_ttl.subagent
    # Two slashes start an absolute path in a permission rule.
    permissions = {"allow": [f"Read(/{home.originals}/**)"]}
    if config.remove_tools:
        permissions["deny"] = list(config.remove_tools)
    return merged(user.own, {"env": variables, "permissions": permissions})


def hook_settings(home: Home, proxy_url: str) -> Json:
    """With the proxy down an HTTP hook complains on every call, and this command says nothing."""
    curl = ["curl", "-qsf", "--noproxy", "*", "-m", str(_HOOK_SECONDS - 1), "-H", f"@{token_file(home)}"]
    command = (
        shlex.join([*curl, "-H", "Expect:", "--data-binary", "@-", f"{proxy_url}/cgtui/hook"]) + " || true"
    )
    hook = {"type": "command", "timeout": _HOOK_SECONDS, "command": command}
    return {"hooks": {"PostToolUse": [{"matcher": HOOK_MATCHER, "hooks": [hook]}]}}


def merged(theirs: Json, ours: Json) -> Json:
    return theirs | {name: _joined(theirs.get(name), value) for name, value in ours.items()}


def _joined(theirs: Any, ours: Any) -> Any:
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return merged(theirs, ours)
    return theirs + ours if isinstance(theirs, list) and isinstance(ours, list) else ours


def _given(flag: str) -> Json:
    try:
        settings = loads(
            flag if flag.lstrip().startswith("{") else Path(flag).expanduser().read_text("utf-8-sig")
        )
    except OSError as error:
        raise UserError(f"--settings {flag}: {error.strerror}") from None
    except ValueError as error:
        raise UserError(f"--settings is not JSON: {error}") from None
    if not isinstance(settings, dict):
        raise UserError("--settings must be a JSON object")
    return settings


def _file(path: Path) -> Json:
    try:
        settings = loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError):  # the client passes over such a file too
        return {}
    return settings if isinstance(settings, dict) else {}


def _section(layer: Json, name: str) -> Json:
    section = layer.get(name)
    return section if isinstance(section, dict) else {}


def _plugin_hooks() -> dict[str, Json]:
    installed = claude_dir() / "plugins" / "cache"
    return {str(path): _file(path) for path in installed.glob("*/*/*/hooks/hooks.json")}


def _matches_our_tools(entry: Any) -> bool:
    matcher = str(entry.get("matcher") or "*") if isinstance(entry, dict) else "*"
    try:
        return "mcp" in matcher or any(re.search(matcher, tool) for tool in ("Bash", "Grep", "mcp__a__b"))
    except re.error:  # such as "*", which matches every tool
        return True
