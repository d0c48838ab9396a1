"""Reads the user's Claude Code settings, and builds those of one launch. It edits no file."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from cgtui.agents.claude.arguments import ClientArguments
from cgtui.agents.claude.files import Layer, Workspace, managed_layers, state_layer
from cgtui.errors import UserError
from cgtui.model.client import IDLE_TOKENS, RESERVE_TOKENS, ClientSetup, LaunchInfo
from cgtui.model.wire.addresses import NETWORK_VARIABLES
from cgtui.model.wire.jsontext import Json, loads
from cgtui.model.wire.message import Ttl
from cgtui.paths import claude_dir

# The variables that decide where a request goes, and who can read it on the way.
ROUTE_VARIABLE = re.compile(
    "|".join(NETWORK_VARIABLES)
    + r"|ANTHROPIC_(BASE_URL|UNIX_SOCKET)|NODE_TLS_REJECT_UNAUTHORIZED"
    + r"|CLAUDE_CODE_USE_\w+"
)
_OFF_BEHIND_A_PROXY = ("ENABLE_TOOL_SEARCH", "CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING")
_NEVER = 10**9  # tokens
_WINDOW, _IDLE_TOKENS = "CLAUDE_CODE_AUTO_COMPACT_WINDOW", "CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS"
_MAIN_TTL, _SUBAGENT_TTL = "CLAUDE_CODE_PROMPT_CACHE_TTL", "CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL"


@dataclass(frozen=True)
class UserSettings:
    """The settings that the client would have, if it were started here with these arguments."""

    arguments: ClientArguments
    workspace: Workspace
    piped: bool = False  # its standard output is no terminal

    @classmethod
    def read(cls, arguments: ClientArguments | None = None, *, piped: bool = False) -> "UserSettings":
        try:
            folder = Path.cwd()
        except OSError:  # it has been removed, and so has no settings
            folder = Path(os.devnull)
        return cls(arguments or ClientArguments(), Workspace(folder), piped)

    def value(self, key: str) -> Any:
        """The effective value of a settings key, or None. Objects and lists are joined across the layers."""
        values = [layer.settings[key] for layer in reversed(self.layers) if key in layer.settings]
        return reduce(_joined, values, None)

    def variable(self, name: str) -> str:
        return self.variables.get(name, "")

    def is_on(self, name: str) -> bool:
        return _is_true(self.variable(name))

    @cached_property
    def variables(self) -> dict[str, str]:
        """The client's environment. Settings outrank the shell, but an untrusted folder sets no route."""
        found = dict(os.environ) | self._state.variables
        for layer in reversed(self.layers):
            trusted = layer not in self.untrusted
            found |= {k: v for k, v in layer.variables.items() if trusted or not ROUTE_VARIABLE.fullmatch(k)}
        return found

    @property
    def setup(self) -> ClientSetup:
        """The settings that bear on the bill. Of several windows, the smallest is taken."""
        keys = ("promptCacheTtl", "subagentPromptCacheTtl", "idleCompaction")
        window = min(self._windows, default=self.value("autoCompactWindow"))
        setup = own_setup(
            self.variables, {key: self.value(key) for key in keys} | {"autoCompactWindow": window}
        )
        if setup.window and (percent := self.variable("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE")).isdecimal():
            return replace(
                setup, window=min(setup.window, (setup.window + RESERVE_TOKENS) * int(percent) // 100)
            )
        return setup

    @property
    def has_own_window(self) -> bool:
        """Whether the user has a window that outranks the setting `autoCompactWindow`."""
        return bool(self._windows or self.arguments.given("--autocompact"))

    @property
    def _windows(self) -> list[int]:
        """The window of `--autocompact`, or else those that `/autocompact` saved for each model."""
        if size := re.fullmatch(r"(\d+)([km]?)", (self.arguments.value("--autocompact") or "").lower()):
            return [int(size[1]) * {"": 1, "k": 1000, "m": 10**6}[size[2]]]
        models = Layer("", {"all": self.value("modelSettings")}).section("all").values()
        saved = (each.get("autoCompactWindow") for each in models if isinstance(each, dict))
        return [each for each in saved if isinstance(each, int)]

    @property
    def network(self) -> dict[str, str]:
        """The corporate proxy and authorities that the client would use, for cgtui to use too."""
        # An empty value is kept, since it cancels the shell's.
        return {name: self.variables[name] for name in NETWORK_VARIABLES if name in self.variables}

    @property
    def has_network_proxy(self) -> bool:
        return any(
            value for name, value in self.network.items() if re.fullmatch("(?i)(https?|all)_proxy", name)
        )

    @cached_property
    def layers(self) -> list[Layer]:
        """The one that counts most first."""
        return [*self.managed, Layer("--settings", self.own), *self.project, *self._personal]

    @cached_property
    def managed(self) -> list[Layer]:
        return managed_layers()

    @cached_property
    def own(self) -> Json:
        """From their `--settings`."""
        return _given(self.arguments.settings) if self.arguments.settings else {}

    @cached_property
    def project(self) -> list[Layer]:
        return self.workspace.layers(self._wanted_sources)

    @cached_property
    def untrusted(self) -> list[Layer]:
        """The layers that wait for the trust dialog. The client shows none with `-p`, or into a pipe."""
        given = self.arguments.given
        unasked = (self.piped or given("-p", "--print")) and not given("--bg", "--background")
        return [] if unasked or self.workspace.is_trusted(self._state) else self.project

    @property
    def files(self) -> list[Layer]:
        """The settings files that apply from the start."""
        return [*self.managed, *([] if self.untrusted else self.project), *self._personal]

    @property
    def sources(self) -> Collection[str]:
        """The client's names for those files."""
        return [each for each in self._wanted_sources if each == "user" or not self.untrusted]

    @property
    def restricted(self) -> bool:
        by_variable = _is_true(os.environ.get("CLAUDE_CODE_RESTRICTED", ""))  # no file can set it
        return by_variable or bool(self.arguments.given("--restricted"))

    @property
    def starts_a_worktree(self) -> bool:
        return bool(self.project and self.arguments.given("-w", "--worktree"))

    def worktree_layers(self) -> list[Layer]:
        """The settings of the worktrees that this session may start in, or return to."""
        resumes = self.project and self.arguments.resumes
        made = self.workspace.worktree_layers() if resumes or self.starts_a_worktree else []
        return [*made, *(self.workspace.committed_layers() if self.starts_a_worktree else ())]

    @cached_property
    def _personal(self) -> list[Layer]:
        return [Layer.read(claude_dir() / "settings.json")] if "user" in self._wanted_sources else []

    @cached_property
    def _state(self) -> Layer:
        return state_layer()

    @property
    def _wanted_sources(self) -> list[str]:
        given = self.arguments.value("--setting-sources")
        return [] if self.restricted else re.findall(r"\w+", "user,project,local" if given is None else given)


def proxy_variables(user: UserSettings, base_url: str) -> dict[str, str]:
    """The variables that send the client through the proxy, and keep it as it would be without one."""
    bypass = user.variable("no_proxy") or user.variable("NO_PROXY")
    variables = {"ANTHROPIC_BASE_URL": base_url, "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1"}
    if user.has_network_proxy and bypass != "*":
        variables["NO_PROXY"] = variables["no_proxy"] = ",".join(filter(None, (bypass, "127.0.0.1")))
    if not (user.variable("ANTHROPIC_BASE_URL") or user.is_on("CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS")):
        variables |= {name: "true" for name in _OFF_BEHIND_A_PROXY if not user.variable(name)}
    return variables


def own_setup(variables: Mapping[str, str], settings: Json) -> ClientSetup:
    """The client's settings that bear on the bill, as the user has them."""

    def tokens(value: object) -> int | None:
        return int(str(value)) if str(value).isdecimal() else None

    def lifetime(variable: str, key: str) -> Ttl | None:
        chosen = variables.get(variable) or settings.get(key)
        if chosen == "5m" or _is_true(variables.get("FORCE_PROMPT_CACHING_5M", "")):
            return "5m"
        return "1h" if chosen == "1h" or _is_true(variables.get("ENABLE_PROMPT_CACHING_1H", "")) else None

    window = tokens(variables.get(_WINDOW) or settings.get("autoCompactWindow"))
    idle_tokens = tokens(variables.get(_IDLE_TOKENS)) or IDLE_TOKENS
    return ClientSetup(
        window=window and window - RESERVE_TOKENS,
        idle_tokens=_NEVER if settings.get("idleCompaction") is False else idle_tokens,
        main_ttl=lifetime(_MAIN_TTL, "promptCacheTtl"),
        subagent_ttl=lifetime(_SUBAGENT_TTL, "subagentPromptCacheTtl"),
    )


def variables_for(setup: ClientSetup) -> dict[str, str]:
    """The client's variables for each part of a set-up that is given."""
    values = {
        _WINDOW: setup.window and setup.window + RESERVE_TOKENS,
        _IDLE_TOKENS: setup.idle_tokens,
        _MAIN_TTL: setup.main_ttl,
        _SUBAGENT_TTL: setup.subagent_ttl,
    }
    return {name: str(value) for name, value in values.items() if value}


def lever_settings(user: UserSettings, launch: LaunchInfo) -> Json:
    """The client's settings for what the levers fixed at launch. With the plugin, that is only its tools."""
    denied, own = list(launch.setup.denied_tools), variables_for(launch.own)
    settings: Json = {"permissions": {"deny": denied}} if denied else {}
    changed = {name: value for name, value in variables_for(launch.setup).items() if value != own.get(name)}
    if launch.plugin:
        return settings
    if _WINDOW in changed and not (user.variable(_WINDOW) or user.has_own_window):
        # A client that the agent starts would inherit a variable.
        settings["autoCompactWindow"] = int(changed.pop(_WINDOW))
    return settings | ({"env": changed} if changed else {})


def _is_true(value: str) -> bool:
    return value.strip().lower() in ("1", "true", "yes", "on")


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
