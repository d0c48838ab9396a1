"""The user's settings, read as the client reads them. The expected values are Claude Code 2.1.358's."""

import json
import os
import plistlib
import shlex
import subprocess
from pathlib import Path

import pytest

from cgtui.agents.claude import files as client_files
from cgtui.agents.claude.arguments import ClientArguments
from cgtui.agents.claude.plugin import FIRST_VERSION, why_not_loaded
from cgtui.agents.claude.settings import UserSettings
from cgtui.cli.client.limits import context_cap, model_name, why_originals_are_unreadable
from cgtui.cli.client.policy import may_have_policy, policy_source
from cgtui.cli.client.route import why_direct
from cgtui.engine.config.settings import Config
from cgtui.model.client import LaunchInfo

USER, STATE, MANAGED = "~/.claude/settings.json", "~/.claude.json", "etc/managed-settings.json"
SHARED, LOCAL = "repo/.claude/settings.json", "repo/.claude/settings.local.json"
URL = "ANTHROPIC_BASE_URL"


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", "-C", folder, *identity, *arguments], check=True, capture_output=True)


@pytest.fixture
def read(tmp_path, monkeypatch):
    """`repo` is a repository, with the worktree `tree` and the repository `repo/nested`."""
    monkeypatch.setattr(client_files, "MANAGED_FOLDERS", [tmp_path / "etc"])
    monkeypatch.setattr(client_files, "MANAGED_PREFERENCES", tmp_path / "preferences")

    def write(files):
        for name, content in files.items():
            file = tmp_path / Path(name).expanduser()
            file.parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else json.dumps(content)
            file.write_bytes(plistlib.dumps(content) if file.suffix == ".plist" else text.encode())

    def read(files, arguments="-p", folder="repo", **options):
        write(files)
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        monkeypatch.chdir(tmp_path / folder)
        return UserSettings.read(ClientArguments.of(shlex.split(arguments)), **options)

    entry = tmp_path / "repo/.git/worktrees/tree"
    write({f"{entry}/commondir": "../..\n", f"{entry}/gitdir": f"{tmp_path}/tree/.git\n"})
    write({"tree/.git": f"gitdir: {entry}\n", "forged/.git": f"gitdir: {entry}\n"})
    write({"repo/nested/.git/HEAD": ""})
    return read


def env(**variables):
    return {"env": variables}


def gateways(*files):
    return {file: {"env": {URL: file}} for file in files}


@pytest.mark.parametrize(
    ("files", "arguments", "folder", "winner"),
    [
        ([LOCAL, SHARED, USER], "-p", "repo", LOCAL),
        ([LOCAL, "repo/src/.claude/settings.local.json"], "-p", "repo/src", LOCAL),
        ([LOCAL], "-p", "tree/src", LOCAL),
        ([LOCAL], "-p", "repo/nested", "shell"),
        ([LOCAL], "-p", "forged", "shell"),
        ([SHARED], "-p", "repo/src", "shell"),
        (["tree/.claude/settings.local.json"], "-p", "tree/src", "shell"),
        (["plain/.claude/settings.local.json"], "-p", "plain/src", "shell"),
        ([STATE], "-p --setting-sources ''", "repo", STATE),
        ([STATE, USER], "-p", "repo", USER),
        ([STATE, "~/.claude/.config.json"], "-p", "repo", "~/.claude/.config.json"),
        ([LOCAL, SHARED], "-p --setting-sources=user,project", "repo", SHARED),
        ([LOCAL, USER], "-p --restricted", "repo", "shell"),
        ([USER], "-p -- --restricted", "repo", USER),
        ([SHARED], "-cp --bare", "repo", SHARED),
    ],
)
def test_the_gateway_is_the_one_that_the_client_takes(read, monkeypatch, files, arguments, folder, winner):
    monkeypatch.setenv(URL, "shell")
    user = read(gateways(*files), arguments, folder)
    assert (user.variable(URL), why_direct(user, None)) == (winner, "")


def test_another_users_repository_lends_no_settings_to_its_subfolders(read, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert read(gateways(LOCAL), folder="repo/src").variable(URL) == ""


@pytest.mark.parametrize(
    ("folder", "trusted", "applies"),
    [
        ("repo", "elsewhere", False),
        ("repo/src", "repo", True),
        ("tree", "repo", True),
        ("forged", "repo", False),
        ("repo/nested", "repo", False),
        ("plain/src", "plain", True),
    ],
)
def test_a_folder_sets_no_route_before_it_is_trusted(read, tmp_path, folder, trusted, applies):
    state = {"projects": {str(tmp_path / trusted): {"hasTrustDialogAccepted": True}}}
    files = {STATE: state, f"{folder}/.claude/settings.json": env(HTTPS_PROXY="theirs")}
    user = read(files, "", folder)
    assert ("HTTPS_PROXY" in user.network, "not trusted" in why_direct(user, None)) == (applies, not applies)
    assert ("project" in user.sources) == applies
    assert "HTTPS_PROXY" in read(files, "", folder, piped=True).network


def test_an_untrusted_folder_that_sets_no_route_goes_through_the_proxy(read):
    assert why_direct(read({SHARED: env(DEBUG="1", CLAUDE_CODE_USE_POWERSHELL_TOOL="1")}, "-p"), None) == ""
    assert why_direct(read({SHARED: env(DEBUG="1")}, ""), None) == ""


def test_an_empty_value_cancels_the_shells_proxy(read, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "shell")
    assert read({USER: env(HTTPS_PROXY="")}).network["HTTPS_PROXY"] == ""


@pytest.mark.parametrize(
    ("files", "arguments", "reason"),
    [
        (gateways("etc/managed-settings.d/10-gateway.json"), "-p", "10-gateway.json fixes"),
        (gateways("preferences/com.anthropic.claudecode.plist"), "-p", "plist fixes"),
        ({MANAGED: {"policyHelper": {"path": "/bin/true"}}}, "-p", "policyHelper"),
        ({MANAGED: env(HTTPS_PROXY="corp", NO_PROXY="corp.test")}, "-p", "fixes NO_PROXY"),
        ({"~/.config/anthropic/configs/default.json": {"base_url": "corp"}}, "-p", "base_url"),
        ({USER: env(CLAUDE_CODE_USE_MANTLE=1)}, "-p", "USE_MANTLE"),
        ({LOCAL: env(CLAUDE_CODE_USE_ANTHROPIC_AWS=True)}, "-p", "USE_ANTHROPIC_AWS"),
        ({USER: env(NODE_TLS_REJECT_UNAUTHORIZED="0")}, "-p", "checks certificates"),
        ({USER: env(CLAUDE_CONFIG_DIR="/elsewhere")}, "-p", "CLAUDE_CONFIG_DIR"),
        ({USER: f'{{"env": {{"{URL}": "corp",}}}}'}, "-p", "not valid JSON"),
        (gateways("repo/.claude/worktrees/a/.claude/settings.json"), "-p --resume", "worktree"),
        ({}, "--remote-control", "does not work through a proxy"),
    ],
)
def test_where_the_proxy_might_take_another_route_the_client_runs_directly(read, files, arguments, reason):
    assert reason in why_direct(read(files, arguments), None)


def test_a_new_worktree_goes_through_the_proxy_only_if_its_commit_has_the_same_route(read):
    read(gateways(SHARED))
    for command in ("init", "add -f .claude", "commit -m settings"):
        git(".", *command.split())
    assert why_direct(read({}, "-p -w fix"), None) == ""
    assert "worktree" in why_direct(read({SHARED: {}}, "-p -w fix"), None)


def test_a_keys_value_is_the_highest_layers_and_objects_are_joined(read):
    files = {
        USER: {"statusLine": {"command": "mine", "padding": 1}},
        LOCAL: {"statusLine": {"command": "ours"}},
    }
    user = read(files, folder="repo/src")
    assert (user.value("statusLine"), user.value("model")) == ({"command": "ours", "padding": 1}, None)


@pytest.mark.parametrize(
    ("files", "arguments", "run"),
    [
        ({}, "--bare", False),
        ({}, "--safe-mode", False),
        ({}, "--restricted", True),
        ({USER: env(CLAUDE_CODE_SIMPLE="1")}, "", False),
        ({USER: {"disableAllHooks": True}, SHARED: {"disableAllHooks": False}}, "", False),
        ({MANAGED: {"allowManagedHooksOnly": True}}, "", False),
        ({MANAGED: {"allowManagedModsOnly": True}}, "", False),
        ({USER: {"allowManagedHooksOnly": True}}, "", True),
    ],
)
def test_whether_the_plugin_loads(read, files, arguments, run):
    assert (why_not_loaded(read(files, arguments), FIRST_VERSION) == "") == run


PERSONAL = {STATE: {"oauthAccount": {"organizationType": "claude_max"}}}


@pytest.mark.parametrize(
    ("files", "has_one", "may_have_one"),
    [
        ({}, False, True),
        ({"~/.claude/remote-settings.json": {}}, False, False),
        ({"~/.claude/remote-settings.json": {"permissions": {"deny": ["Bash(touch:*)"]}}}, True, False),
        ({"~/.claude/policy-limits.json": {"restrictions": {"web": False}}}, True, True),
        (PERSONAL, False, False),
        (PERSONAL | {USER: env(ANTHROPIC_API_KEY="of an employer")}, False, True),
        ({STATE: {"oauthAccount": {"organizationType": "claude_team"}}}, False, True),
    ],
)
def test_whether_an_organisation_has_a_policy(read, files, has_one, may_have_one):
    user = read(files)
    assert (bool(policy_source()), may_have_policy(user)) == (has_one, may_have_one)


def test_a_fetch_that_found_no_policy_holds_for_a_day(read):
    user = read({"~/.claude/remote-settings.json": {}})
    os.utime(Path.home() / ".claude/remote-settings.json", (0, 0))
    assert may_have_policy(user)


@pytest.mark.parametrize(
    ("files", "arguments", "window"),
    [
        ({USER: {"autoCompactWindow": 300_000}}, "", 267_000),
        ({USER: {"modelSettings": {"opus": {"autoCompactWindow": 150_000}}}}, "", 117_000),
        ({USER: {"autoCompactWindow": 300_000}}, "--autocompact 600k", 567_000),
        ({USER: {"autoCompactWindow": 300_000} | env(CLAUDE_AUTOCOMPACT_PCT_OVERRIDE=50)}, "", 150_000),
    ],
)
def test_the_users_own_window_is_the_baseline(read, files, arguments, window):
    assert read(files, arguments).setup.window == window


@pytest.mark.parametrize(
    ("permissions", "arguments", "readable"),
    [
        ({}, "--tools Bash", False),
        ({}, "--tools Bash,Read --bare", True),
        ({}, "--disallowedTools Edit Read", False),
        ({"blockReadsOutsideWorkingDirectories": True}, "", False),
        ({"ask": ["Read"]}, "", False),
        ({"deny": ["*"]}, "", False),
        ({"deny": ["Read(~/cgtui)"]}, "", False),
        ({"deny": ["Read(//**/*.txt)"]}, "", False),
        ({"deny": ["Read(**/*.txt)", "Read(~/.ssh/**)", "Bash(rm *)", "Bash(echo $(date) *)"]}, "", True),
    ],
)
def test_whether_the_agent_can_read_originals(read, home, permissions, arguments, readable):
    user = read({USER: {"permissions": permissions}}, arguments)
    assert (why_originals_are_unreadable(user, home, Config()) == "") == readable


@pytest.mark.parametrize(
    ("settings", "arguments", "requested", "context"),
    [
        ({}, "", "claude-opus-5-6", 1_000_000),
        ({}, "", "claude-opus-4-6", 200_000),
        ({"model": "claude-sonnet-4-5"}, "", "claude-opus-4-7", 1_000_000),
        ({}, "--model 'claude-opus-4-6[1m]'", "claude-opus-4-6", 1_000_000),
        (
            env(ANTHROPIC_DEFAULT_OPUS_MODEL="claude-opus-4-6[1m]"),
            "--model=opus",
            "claude-opus-4-6",
            1_000_000,
        ),
        ({}, "--model 'opus[1m]'", "claude-haiku-4-5", 200_000),
        (env(CLAUDE_CODE_DISABLE_1M_CONTEXT="1"), "", "claude-opus-5-6", 200_000),
        (env(CLAUDE_CODE_USE_BEDROCK="1"), "", "claude-opus-5-6", 200_000),
    ],
)
def test_a_models_context(read, settings, arguments, requested, context):
    user = read({USER: settings}, arguments)
    assert LaunchInfo(model=model_name(user), limit=context_cap(user)).limit_for(requested) == context
