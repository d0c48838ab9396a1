"""What in a launch keeps one of cgtui's savings from working: its permissions, and its model."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from cgtui.agents.claude.settings import UserSettings
from cgtui.cli.client.route import other_provider
from cgtui.engine.config.settings import Config
from cgtui.engine.levers.remove_tools import RemoveTools
from cgtui.model.cache.models import LARGE_CONTEXT, SMALL_CONTEXT
from cgtui.paths import Home, claude_dir

_RULE = re.compile(r"([^\s,(]+)(?:\((.*)\))?", re.DOTALL)
_LISTED_RULE = re.compile(r"[^\s,(]+(?:\([^)]*\))?")  # on the command line, several share a word


def why_originals_are_unreadable(user: UserSettings, home: Home, config: Config) -> str:
    """Why the agent could not read back what a lossy form leaves out, or else nothing."""
    if user.restricted:
        return "--restricted keeps the agent inside the project"
    tools = " ".join(user.arguments.values("--tools"))
    if user.arguments.given("--tools") and not re.search(r"\b(Read|default)\b", tools):
        return "--tools leaves out Read"
    for layer in user.layers:
        if layer.section("permissions").get("blockReadsOutsideWorkingDirectories"):
            return f"{layer.source} keeps the agent inside the project"
    for layer in user.managed:
        if layer.settings.get("allowManagedPermissionRulesOnly"):
            return f"{layer.source} allows only its own permission rules"
    original = home.originals / "0.txt"
    for source, text in _restrictions(user, config):
        rule = _RULE.fullmatch(text)
        if rule and fnmatchcase("Read", rule[1]) and _covers(rule[2], original, user.workspace.folder):
            return f"{source} has the rule {text}"
    return ""


def model_name(user: UserSettings) -> str:
    """The model that the launch starts with, in lower case. It may be an alias, or empty."""
    model = user.arguments.value("--model") or user.variable("ANTHROPIC_MODEL") or user.value("model") or ""
    return (user.variable(f"ANTHROPIC_DEFAULT_{str(model).upper()}_MODEL") or str(model)).lower()


def context_cap(user: UserSettings) -> int:
    """The most tokens that the launch's settings let any model's context hold."""
    # On a cloud platform the large context may have to be asked for.
    unasked = bool(other_provider(user)) and "[1m]" not in model_name(user)
    return SMALL_CONTEXT if unasked or user.is_on("CLAUDE_CODE_DISABLE_1M_CONTEXT") else LARGE_CONTEXT


def why_no_compaction(user: UserSettings) -> str:
    """Why the client would not compact by itself at any window, or else nothing."""
    if name := next(filter(user.is_on, ("DISABLE_AUTO_COMPACT", "DISABLE_COMPACT")), ""):
        return f"{name} is set"
    return "autoCompactEnabled is false" * (user.value("autoCompactEnabled") is False)


def _restrictions(user: UserSettings, config: Config) -> Iterator[tuple[str, str]]:
    """The rules that outrank the launch's `allow`, by source."""
    yield from (("remove_tools", tool) for tool in RemoveTools.of(config).remove_tools)
    given = " ".join(user.arguments.values("--disallowedTools", "--disallowed-tools"))
    yield from (("--disallowedTools", rule) for rule in _LISTED_RULE.findall(given))
    for layer in user.layers:
        for rules in map(layer.section("permissions").get, ("deny", "ask")):
            yield from ((layer.source, str(rule)) for rule in (rules if isinstance(rules, list) else ()))


def _covers(pattern: str | None, file: Path, folder: Path) -> bool:
    """It errs towards yes, as `*` matches a slash too. A rule for a folder covers what is in it."""
    if not pattern or pattern == "*":
        return True
    anchors = {"//": [Path("/")], "~/": [Path.home()], "/": [folder, claude_dir()], "": [folder]}
    start = next(each for each in anchors if pattern.startswith(each))
    wanted = pattern.removeprefix(start).removeprefix("./").replace("**/", "*").rstrip("/")
    return any(
        fnmatchcase(str(path.relative_to(anchor)), wanted)
        for anchor in anchors[start]
        for path in (file, *file.parents)
        if path.is_relative_to(anchor) and path != anchor
    )
