"""`cgtui claude`, as a process, with a stand-in for the client."""

import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from cgtui.proxy.starter import RunningProxy
from cgtui.store.captures import Captures
from cgtui.store.launches import Launches
from tests.proxy.raw import NOWHERE, answering
from tests.proxying import Agent, kill, launched, write_config
from tests.support import exchange, noisy_log


@pytest.fixture
def launch(home, client_on_path):
    def run(*arguments):
        done = cgtui("claude", *arguments)
        assert done.returncode == 7, done.stderr
        return SimpleNamespace(said=done.stderr, **json.loads(done.stdout))

    with answering() as run.upstream:
        write_config(home, port=0, upstream=run.upstream.url)
        yield run
    for proxy in RunningProxy.running(home):
        kill(proxy)


def cgtui(*arguments):
    return subprocess.run([sys.executable, "-m", "cgtui", *arguments], capture_output=True, text=True)


def claude_settings(**settings):
    file = Path.home() / ".claude" / "settings.json"
    file.parent.mkdir(exist_ok=True)
    file.write_text("\ufeff" + json.dumps(settings))
    return file


def test_a_launch_passes_on_arguments_restarts_a_dead_proxy_and_says_how_to_resume(launch, home):
    theirs = ["-p", "it's $HOME; --port", "--kill-the-proxy", "--", "--settings", "x"]
    got = launch(*theirs)
    assert (got.arguments, len(launch.upstream.calls)) == (theirs, 2)
    assert got.settings["permissions"] == {"allow": [f"Read(/{home.originals}/**)"]}
    assert got.said.strip().endswith("cgtui claude --resume launched")
    assert not (Path.home() / ".claude").exists()
    assert cgtui("stop").stdout.startswith("Stopped the proxy")
    assert cgtui("stop").stdout == "No proxy is running.\n"


def test_the_bill_at_exit_goes_to_standard_error_unless_it_is_turned_off(launch):
    assert "cgtui: $0.0007 for 1 turn. For more: cgtui open launched\n" in launch().said
    assert "$" not in launch("--no-exit-bill").said


def test_their_gateway_and_their_settings_are_kept_and_their_files_untouched(launch, tmp_path):
    own = tmp_path / "own.json"
    own.write_text(json.dumps({"env": {"SECRET": "hush"}, "permissions": {"allow": ["Bash(ls)"]}}))
    with answering() as gateway:
        file = claude_settings(env={"ANTHROPIC_BASE_URL": f"{gateway.url}/team"})
        before = file.read_bytes(), own.read_bytes()
        got = launch("--settings", str(own), "--continue")
    assert ([call.path for call in gateway.calls], launch.upstream.calls) == (["/team/v1/messages"], [])
    assert (got.settings["env"]["SECRET"], got.settings["permissions"]["allow"][0]) == ("hush", "Bash(ls)")
    assert (got.arguments, "hush" in str(got.argv)) == (["--continue"], False)
    assert (file.read_bytes(), own.read_bytes()) == before


LEVERS = {
    "cache_ttl": {"main": "1h", "subagent": "5m"},
    "remove_tools": ["WebFetch"],
    "idle_compaction": "100k",
}


def test_with_the_plugin_the_client_keeps_its_own_window_and_gets_no_hook(launch, home):
    write_config(home, port=0, upstream=launch.upstream.url, **LEVERS)
    got = launch("--compact-at", "200k", "--hook")
    assert got.own == [f"--plugin-dir={home.data_dir / 'plugin'}"]
    assert (set(got.settings), got.settings["permissions"]["deny"]) == ({"env", "permissions"}, ["WebFetch"])
    assert not any("COMPACT" in name or "TTL" in name for name in got.settings["env"])
    assert got.settings["env"]["CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING"] == "true"


def test_a_client_that_cannot_load_the_plugin_gets_fixed_settings(launch, home, monkeypatch):
    monkeypatch.setenv("FAKE_VERSION", "2.1.280")
    write_config(home, port=0, upstream=launch.upstream.url, **LEVERS)
    got = launch("--compact-at", "200k")
    wanted = {
        "CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS": "100000",
        "CLAUDE_CODE_PROMPT_CACHE_TTL": "1h",
        "CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL": "5m",
    }
    assert wanted.items() <= got.settings["env"].items()
    assert (got.settings["autoCompactWindow"], got.own) == (233_000, [])
    assert ("a fixed 200k" in got.said, "only a what-if" in got.said) == (True, True)
    got = launch("--compact-at", "200k", "--autocompact", "150k")
    assert ("autoCompactWindow" in got.settings, "at 117k by its own settings" in got.said) == (False, True)


def test_on_bedrock_the_client_has_the_plugin_but_sends_cgtui_no_request(launch, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
    got = launch("--compact-at", "100k")
    assert (set(got.settings["env"]), launch.upstream.calls) == ({"CGTUI_LAUNCH", "CGTUI_SOCKET"}, [])


def test_a_launch_is_direct_where_the_proxy_might_lose_a_policy(launch, home):
    def is_relayed(*arguments):
        return "ANTHROPIC_BASE_URL" in launch(*arguments).settings["env"]

    write_config(home, port=0)
    assert not is_relayed()
    claude_settings().with_name("remote-settings.json").write_text('{"permissions": {"deny": ["Bash"]}}')
    assert "your organisation's policy" in launch().said
    assert is_relayed("--upstream", launch.upstream.url)


def test_a_new_gateways_token_never_goes_to_the_old_one(launch):
    claude_settings(env={"ANTHROPIC_BASE_URL": launch.upstream.url})
    got = launch("--change-the-gateway")
    assert (len(launch.upstream.calls), "now name another gateway" in got.said) == (1, True)


def test_a_session_that_was_trimmed_on_the_wire_is_not_resumed_without_it(launch, home):
    launch()
    (proxy,) = RunningProxy.running(home)
    Agent(launched(proxy, launch.upstream.url)).send(*exchange(noisy_log(), call_id="toolu_wire"))
    (folder := Path.home() / ".claude/projects/elsewhere").mkdir(parents=True)
    (folder / "old.jsonl").write_text('{"tool_use_id":"toolu_wire"}')
    (folder / "new.jsonl").write_text('{"tool_use_id":"toolu_wired"}')
    done = cgtui("claude", "--direct", "--resume", "old")
    assert (done.returncode, "trimmed on the wire" in done.stderr) == (2, True)
    assert "trimmed on the wire" not in launch("--direct", "--resume", "new").said
    home.config_file.write_text("mode: sink\n")
    assert (
        "ANTHROPIC_BASE_URL" in launch("--resume", "old", "--upstream", launch.upstream.url).settings["env"]
    )


def test_a_window_that_cannot_act_says_why(launch):
    claude_settings(autoCompactEnabled=False)
    assert "has no effect, because autoCompactEnabled is false" in launch("--compact-at", "200k").said


def test_a_held_out_conversation_gets_no_levers_settings(launch, home, monkeypatch):
    monkeypatch.setenv("FAKE_VERSION", "2.1.280")
    write_config(home, port=0, upstream=launch.upstream.url, compaction_window="200k", holdout=1)
    got = launch()
    assert ("autoCompactWindow" in got.settings, got.own[0][:13]) == (False, "--session-id=")
    (decision,) = Captures(home).load("launched").turns[0].record.decision.levers
    assert decision.gate == "held_out"


def test_if_the_proxy_cannot_start_the_client_runs_directly_and_the_user_is_told_why(launch, home):
    got = launch("--port", str(launch.upstream.port), "-p", "hi")
    assert ("env" in got.settings, "directly, because cannot listen" in got.said) == (False, True)


def test_a_mistake_in_the_config_turns_everything_off_and_sends_no_key_astray(launch, home):
    home.config_file.write_text(f"upstream: {NOWHERE}\nmode: sink\n")
    claude_settings(env={"ANTHROPIC_BASE_URL": launch.upstream.url})
    assert f"nothing new is changed, because {home.config_file}:2" in launch("--port=0").said
    (proxy,) = RunningProxy.running(home)
    assert (len(launch.upstream.calls), Agent(proxy.url).send().status_code) == (1, 502)


def test_with_no_client_it_says_what_to_install(launch, monkeypatch):
    monkeypatch.setenv("PATH", "")
    done = cgtui("claude")
    assert (done.returncode, "install Claude Code" in done.stderr) == (2, True)


def test_a_gateway_in_a_file_that_the_client_refuses_gets_nothing(launch):
    file = claude_settings(model=5, env={"ANTHROPIC_BASE_URL": NOWHERE})
    got = launch("-p")
    assert (
        "ANTHROPIC_BASE_URL" in got.settings["env"],
        f"directly, because it finds a mistake in {file}" in got.said,
    ) == (
        False,
        True,
    )


def test_only_no_hook_trims_on_the_wire_and_a_launch_says_what_will_not_work(launch, home):
    def registered(got):
        return Launches(home).find(got.settings["env"]["CGTUI_LAUNCH"])

    got = launch("--bare", "--compact-at", "300k", "--model", "claude-sonnet-4-6")
    assert (registered(got).wire, registered(got).lossless, got.own) == (False, False, [])
    assert ("--bare turns plugins off" in got.said, "holds 200k tokens" in got.said) == (True, True)
    got = launch("--no-hook", "--restricted")
    assert (registered(got).wire, registered(got).lossless) == (True, True)
    assert "only lossless forms" in got.said


def test_the_clients_exit_code_comes_back_though_its_folder_is_gone(launch, tmp_path, monkeypatch):
    (tmp_path / "own.json").write_text("{}")
    (folder := tmp_path / "worktree").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TMPDIR", str(folder))
    got = launch("--remove-the-folder", "--settings", str(tmp_path / "own.json"))
    assert got.said.strip().endswith("cgtui claude --resume launched")


def test_values_that_look_like_options_reach_the_client(launch):
    theirs = ["--append-system-prompt", "- keep the answers short", "-ph", "--por"]
    assert launch(*theirs, "--preset=off").arguments == theirs


def test_a_command_runs_directly_and_a_prompt_of_one_word_does_not(launch, home):
    for command in (["not-invented-yet"], ["--dangerously-skip-permissions", "daemon", "status"], ["-v"]):
        got = launch(*command)
        assert (got.argv, got.said, RunningProxy.running(home)) == (command, "", [])
    assert (launch("hello").arguments, len(launch.upstream.calls)) == (["hello"], 1)


def test_a_launchs_preset_is_not_the_servers(launch, home):
    said = launch("--preset", "max", "--compact-at", "200k").said
    assert "cgtui claude --preset=max --compact-at=200k --resume" in said
    (proxy,) = RunningProxy.running(home)
    assert proxy.status().preset == "default"


def test_a_launch_with_other_network_settings_gets_a_proxy_of_its_own(launch, home, monkeypatch):
    launch()
    monkeypatch.setenv("HTTPS_PROXY", NOWHERE.replace("http://", "socks5://me:hush@"))
    assert ["so another is on" in launch().said for _ in range(2)] == [True, False]
    assert len(RunningProxy.running(home)) == 2


@pytest.mark.parametrize(
    ("name", "value"), [("NODE_EXTRA_CA_CERTS", "gone.pem"), ("HTTPS_PROXY", "ftp://me:hush@x")]
)
def test_network_settings_that_cannot_be_used_leave_the_client_to_run_directly(
    launch, monkeypatch, name, value
):
    monkeypatch.setenv(name, value)
    got = launch("-p")
    assert ("env" in got.settings, name in got.said, "hush" in got.said) == (False, True, False)


def test_the_client_gets_open_files_and_an_interrupt_that_no_terminal_sent(launch, tmp_path):
    (tmp_path / "bin" / "claude").write_text(
        '#!/bin/bash\ntrap "exit 9" INT\nsleep 0.5\ncat "$2"\nfor _ in {1..600}; do sleep 0.1; done\n'
    )
    command = f"exec {shlex.quote(sys.executable)} -m cgtui claude --version <(echo ready)"
    with subprocess.Popen(
        ["bash", "-c", command], stdout=subprocess.PIPE, start_new_session=True
    ) as launcher:
        assert launcher.stdout.readline() == b"ready\n"
        launcher.send_signal(signal.SIGINT)
        assert launcher.wait() == 9
