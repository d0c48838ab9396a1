"""`cgtui claude`, as a process, with a stand-in for the client."""

import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from cgtui.model.client import LaunchInfo
from cgtui.proxy.starter import RunningProxy
from cgtui.store.captures import Captures
from cgtui.store.launched import LaunchedSessions
from cgtui.store.launches import Launches
from tests.proxy.raw import NOWHERE, answering
from tests.proxying import kill, write_config


@pytest.fixture
def launch(home, tmp_path, monkeypatch):
    client = tmp_path / "bin" / "claude"
    client.parent.mkdir()
    script = shlex.join([sys.executable, str(Path(__file__).with_name("fake_client.py"))])
    client.write_text(f'#!/bin/sh\nexec {script} "$@"\n')
    client.chmod(0o755)
    monkeypatch.setenv("PATH", f"{client.parent}:/usr/bin:/bin")
    monkeypatch.chdir(tmp_path)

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


def test_the_levers_reach_the_client_as_its_own_settings(launch, home):
    levers = {"cache_ttl": {"main": "1h", "subagent": "5m"}, "remove_tools": ["WebFetch"]}
    write_config(home, port=0, upstream=launch.upstream.url, idle_compaction="100k", **levers)
    got = launch("--compact-at", "200k", "--hook")
    wanted = {
        "CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS": "100000",
        "CLAUDE_CODE_PROMPT_CACHE_TTL": "1h",
        "CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL": "5m",
    }
    assert wanted.items() <= got.settings["env"].items()
    assert got.settings["autoCompactWindow"] == 100_000
    assert (got.settings["permissions"]["deny"], list(got.settings["hooks"])) == (
        ["WebFetch"],
        ["PostToolUse", "SessionStart", "PreCompact"],
    )


def test_on_bedrock_the_client_asks_cgtui_before_it_compacts_but_sends_it_no_request(launch, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
    monkeypatch.setenv("CLAUDE_CODE_AUTO_COMPACT_WINDOW", "180000")  # it would outrank a setting
    got = launch("--compact-at", "100k")
    assert (got.settings["env"], launch.upstream.calls) == ({"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "100000"}, [])
    assert "PreCompact" in got.settings["hooks"]


def test_a_window_that_cannot_act_says_why(launch):
    claude_settings(autoCompactEnabled=False)
    assert "has no effect, because autoCompactEnabled is false" in launch("--compact-at", "200k").said


def test_with_no_process_to_ask_a_direct_launch_gets_the_plain_window(launch):
    got = launch("--direct", "--compact-at", "200k", "--port", str(launch.upstream.port))
    assert got.settings == {"env": {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "233000"}}


def test_a_held_out_conversation_gets_no_levers_settings_also_when_it_is_resumed(launch, home):
    write_config(home, port=0, upstream=launch.upstream.url, compaction_window="auto", holdout=1e-9)
    LaunchedSessions(home).join("control", "", LaunchInfo(held_out=True), 0)
    got = launch("--resume", "control")
    assert "autoCompactWindow" not in got.settings
    (decision,) = Captures(home).load("launched").turns[0].record.decision.levers
    assert decision.gate == "held_out"


def test_if_the_proxy_cannot_start_the_client_runs_directly_and_the_user_is_told_why(launch, home):
    got = launch("--port", str(launch.upstream.port), "-p", "hi")
    assert (got.argv, "directly, because cannot listen" in got.said) == (["-p", "hi"], True)
    home.config_file.write_text(f"upstream: {NOWHERE}\nmode: sink\n")
    assert f"directly, because {home.config_file}:2" in launch().said


def test_with_no_client_it_says_what_to_install(launch, monkeypatch):
    monkeypatch.setenv("PATH", "")
    done = cgtui("claude")
    assert (done.returncode, "install Claude Code" in done.stderr) == (2, True)


def test_a_gateway_in_a_file_that_the_client_refuses_gets_nothing(launch):
    file = claude_settings(model=5, env={"ANTHROPIC_BASE_URL": NOWHERE})
    got = launch("-p")
    assert ("env" in got.settings, f"directly, because it finds a mistake in {file}" in got.said) == (
        False,
        True,
    )


def test_the_proxy_reduces_when_the_hook_cannot_and_says_what_will_not_work(launch, home):
    def registered(got):
        return Launches(home).find(got.settings["env"]["ANTHROPIC_BASE_URL"].rpartition("/")[2])

    got = launch("--hook", "--bare", "--compact-at", "300k", "--model", "claude-sonnet-4-6")
    assert (registered(got).hooked, registered(got).lossless, "hooks" in got.settings) == (False,) * 3
    assert ("--bare turns hooks off" in got.said, "holds 200k tokens" in got.said) == (True, True)
    got = launch("--hook", "--restricted")
    assert (registered(got).hooked, registered(got).lossless) == (False, True)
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


def test_a_launchs_preset_ends_with_it(launch, home):
    said = launch("--preset", "max", "--compact-at", "200k").said
    assert "cgtui claude --preset=max --compact-at=200k --resume" in said
    (proxy,) = RunningProxy.running(home)
    assert proxy.status().preset == "default"
    proxy.steer("switch", {"config": None, "preset": "off"})
    launch("--preset", "lossless")
    assert "was given --preset off" in launch().said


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
    assert (got.argv, name in got.said, "hush" in got.said) == (["-p"], True, False)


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
