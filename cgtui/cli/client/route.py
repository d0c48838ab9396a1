"""Decides whether the proxy can send the client's requests exactly where the client would have."""

import os
import re
from collections.abc import Iterator

from cgtui.agents.claude.files import Layer, profile_layers
from cgtui.agents.claude.settings import ROUTE_VARIABLE, UserSettings
from cgtui.cli.client.queries import loaded_settings
from cgtui.paths import claude_dir

UNREAD_SETTINGS = ("--managed-settings", "--project-config-root")  # options that bring some
_PROVIDER = re.compile(r"CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE|GATEWAY|ANTHROPIC_\w+)")
_UNSUPPORTED = {
    "ANTHROPIC_UNIX_SOCKET": "the proxy connects to no socket file",
    "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "another program chooses the client's provider",
}
_POLICIES = ("policyHelper", "forceLoginGatewayUrl", "allowedProviders", "forceRemoteSettingsRefresh")


def why_direct(user: UserSettings, client: str | None) -> str:
    """Why this launch must not go through the proxy, or else nothing. `client` is asked if need be."""
    checks = (_unsupported(user), _managed(user), _undecided(user), _disputed(user, client))
    return next((reason for check in checks for reason in check), "")


def other_provider(user: UserSettings) -> str:
    """The variable that sends the client to Bedrock, Vertex or the like, if one does."""
    return next((name for name in user.variables if _PROVIDER.fullmatch(name) and user.is_on(name)), "")


def has_api_key(user: UserSettings) -> bool:
    """Whether its settings show that the client pays by the token. If not, it may be on a subscription."""
    keys = map(user.variable, ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"))
    return any((*keys, user.value("apiKeyHelper"), other_provider(user)))


def _unsupported(user: UserSettings) -> Iterator[str]:
    if name := other_provider(user):
        yield f"{name} is set, and cgtui relays only the Anthropic Messages API"
    for name, reason in _UNSUPPORTED.items():
        if user.variable(name):
            yield f"{name} is set, and {reason}"
    if user.variable("NODE_TLS_REJECT_UNAUTHORIZED") == "0":
        yield "NODE_TLS_REJECT_UNAUTHORIZED is 0, and the proxy always checks certificates"
    if option := user.arguments.given("--remote-control", "--rc", "--cloud", "--environment", "--desktop"):
        yield f"{option} does not work through a proxy"
    if option := user.arguments.given(*UNREAD_SETTINGS):
        yield f"{option} brings settings that cgtui does not read"


def _managed(user: UserSettings) -> Iterator[str]:
    """An administrator's settings outrank those of the launch."""
    for layer in user.managed:
        if "ANTHROPIC_BASE_URL" in layer.variables:
            yield f"{layer.source} fixes ANTHROPIC_BASE_URL"
        for name, hosts in layer.variables.items():
            if name.upper() == "NO_PROXY" and user.has_network_proxy and "127.0.0.1" not in hosts:
                yield f"{layer.source} fixes {name} without 127.0.0.1"
        for key in filter(layer.settings.get, _POLICIES):
            yield f"{layer.source} sets {key}, so its administrator decides where requests go"
        if layer.settings.get("forceLoginMethod") == "gateway":
            yield f"{layer.source} has the client sign in to a gateway"
    if user.variable("ANTHROPIC_BASE_URL"):
        return  # the client heeds no profile then
    for profile in profile_layers():
        if str(profile.settings.get("base_url") or "").rstrip("/") not in ("", "https://api.anthropic.com"):
            yield f"the profile {profile.source} has its own base_url"


def _undecided(user: UserSettings) -> Iterator[str]:
    """Settings that the client may come to apply after it has started."""
    for layer in user.untrusted:
        for name in _routes(layer):
            yield f"{layer.source} sets {name}, and you have not trusted this folder yet"
    for layer in user.layers:
        if named := ROUTE_VARIABLE.search(layer.unparsed):
            yield f"{layer.source} names {named[0]}, but is not valid JSON"
    if user.variable("CLAUDE_CONFIG_DIR") not in ("", os.environ.get("CLAUDE_CONFIG_DIR"), str(claude_dir())):
        yield "a settings file moves CLAUDE_CONFIG_DIR"
    for layer in user.worktree_layers():
        for name, value in _routes(layer).items():
            if value != user.variable(name):
                yield f"the session may move to a worktree, where {layer.source} sets {name}"
    if user.starts_a_worktree:
        left_behind = (each for each in user.project if each.source != str(user.workspace.repository_file))
        here = _routes(*left_behind)
        for layer in user.workspace.committed_layers():
            if _routes(layer) != here:
                yield f"a new worktree has {layer.source}, whose gateway or network settings differ"


def _disputed(user: UserSettings, client: str | None) -> Iterator[str]:
    """The client skips a whole file for one wrong value, and only it knows which values are wrong."""
    expected = _routes(*user.files)
    switched = any(name.startswith("CLAUDE_CODE_USE_") and user.is_on(name) for name in user.variables)
    if not (client and (expected or switched)) or not (loaded := loaded_settings(client, user.sources)):
        return
    if loaded.provider != "firstParty":
        yield f"its provider is {loaded.provider}, and cgtui relays only the Anthropic Messages API"
    if _routes(*loaded.files) != expected:
        where = f"finds a mistake in {loaded.refused[0]}" if loaded.refused else "has other settings"
        yield f"it {where}, so cgtui cannot tell where its requests would go"


def _routes(*layers: Layer) -> dict[str, str]:
    """The first layer counts most."""
    variables = (each for layer in reversed(layers) for each in layer.variables.items())
    return {name: value for name, value in variables if ROUTE_VARIABLE.fullmatch(name)}
