"""A proxy that dies comes back, whoever started it and whatever has become of the data folder."""

import fcntl
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from click.testing import CliRunner

from cgtui.cli import main
from cgtui.proxy.flags import ProxyFlags
from cgtui.proxy.running import control_token, log_file, token_file
from cgtui.proxy.starter import RunningProxy
from cgtui.store.launches import Launch, Launches
from tests.proxy.raw import NOWHERE, Call, answering
from tests.proxying import Agent, eventually, kill, launched, proxying, recorded
from tests.standin import standing_in
from tests.support import exchange, noisy_log, results_of

linux = pytest.mark.skipif(sys.platform != "linux", reason="limits another process")


def crash(proxy):
    os.kill(httpx.get(f"{proxy.url}/healthz").json()["pid"], signal.SIGKILL)


def block(home):
    """A file in the folder's place stops root too, whom a mode does not."""
    shutil.rmtree(home.data_dir, ignore_errors=True)
    home.data_dir.touch()


def is_free(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_with_no_data_folder_a_launch_still_reaches_its_own_upstream_and_flips_hold(home):
    with answering() as usual, answering() as own, proxying(home, usual.url) as proxy:
        earlier = Agent(launched(proxy, own.url))
        block(home)
        later = Agent(launched(proxy, own.url + "/later"))
        proxy.steer("off", {"off": True})
        crash(proxy)
        assert [agent.send().status_code for agent in (earlier, later)] == [200, 200]
        status = proxy.status()
        assert (status.off, any("Cannot write in" in each for each in status.incidents)) == (True, True)
        home.data_dir.unlink()
        eventually(lambda: Launches(home).find(later.url.rpartition("/")[2]))
        assert CliRunner().invoke(main, ["stop"]).output == f"Stopped the proxy on port {proxy.port}.\n"
        assert is_free(proxy.port)
    assert ([call.path.partition("/v1")[0] for call in own.calls], usual.calls) == (["", "/later"], [])


def test_a_proxy_starts_and_is_revived_with_no_data_folder_at_all(home):
    block(home)
    with answering() as own, proxying(home, NOWHERE) as proxy:
        assert "cannot be written" in proxy.notices[0]
        agent = Agent(launched(proxy, own.url))
        kill(proxy)
        assert (proxy.revive(), agent.send().status_code) == (True, 200)


@linux
def test_on_a_full_disk_it_restarts_and_earlier_forms_still_replay(home):
    with standing_in() as provider, proxying(home, NOWHERE) as proxy:
        agent = Agent(launched(proxy, provider.url), provider)
        agent.step(noisy_log(0))
        agent.step(noisy_log(1))
        recorded(proxy)
        resource.prlimit(proxy.supervisor, resource.RLIMIT_FSIZE, (0, 0))
        crash(proxy)
        agent.step("ok")
    assert ["full output in" in form for form in results_of(provider.log[-1].raw)] == [True, False]
    assert {each.status for each in provider.log} == {200}


def test_a_deleted_data_folder_is_noticed_and_no_form_is_sent_that_is_not_on_disk(home):
    with standing_in() as provider, proxying(home, provider.url) as proxy:
        agent = Agent(proxy.url)
        agent.send(*exchange(noisy_log(0)))
        recorded(proxy)
        shutil.rmtree(home.data_dir)
        agent.send(*exchange(noisy_log(1)))
        assert any("Stored forms were deleted" in each for each in proxy.status().incidents)
        assert len(recorded(proxy).turns) == 1
        crash(proxy)
        agent.send()
        shutil.rmtree(home.data_dir / "run")
        assert CliRunner().invoke(main, ["stop"]).output.startswith("Stopped")
    first, second, third = (results_of(each.raw) for each in provider.log)
    assert ["full output in" in form for form in first + second] == [True, False, True]
    assert third == second


def test_a_supervisor_that_dies_is_replaced(home):
    with proxying(home, NOWHERE) as proxy:
        first, pid = proxy.supervisor, proxy.pid
        os.kill(first, signal.SIGKILL)
        eventually(lambda: proxy.is_up() and proxy.supervisor != first)
        crash(proxy)
        assert proxy.status().pid != pid


def test_a_proxy_in_a_terminal_is_restarted_only_once_a_launch_depends_on_it(home):
    command = [sys.executable, "-m", "cgtui", "serve", "--port=0", f"--upstream={NOWHERE}"]
    with answering() as own, subprocess.Popen(command, stderr=subprocess.PIPE) as served:
        (proxy,) = eventually(lambda: RunningProxy.running(home))
        try:
            assert (proxy.status().pid, proxy.is_up(), proxy.supervisor) == (served.pid, True, 0)
            agent = Agent(proxy.url + proxy.register(Launch(own.url)))
            agent.send()
            served.kill()
            served.communicate()  # nothing that goes on holds its terminal
            assert agent.send().status_code == 200
        finally:
            kill(proxy)


def test_when_it_cannot_start_again_clients_are_told_and_it_can_be_stopped(home, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
    with proxying(home, NOWHERE) as proxy:
        proxy.status()
        (tmp_path / "click.py").write_text("raise ImportError('half upgraded')")
        crash(proxy)
        refusal = Agent(proxy.url).send(*exchange("x" * 1_000_000))
        assert (refusal.status_code, "does not start again" in refusal.text) == (502, True)
        assert "half upgraded" in log_file(home).read_text()
        assert httpx.post(f"{proxy.url}/cgtui/stop").status_code == 502
        proxy.call("stop", b"")
        eventually(lambda: is_free(proxy.port))


def test_a_lock_that_is_never_released_or_a_spoiled_token_holds_up_no_launch(home, monkeypatch):
    monkeypatch.setattr("cgtui.proxy.starter._TURN_SECONDS", 0.05)
    control_token(home)
    token_file(home).write_bytes(b"")
    with log_file(home).with_name("lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with proxying(home, NOWHERE) as proxy:
            assert RunningProxy.ensure(home, ProxyFlags()).status().pid == proxy.pid
            token_file(home).write_bytes(b"")
            assert httpx.get(f"{proxy.url}/cgtui/status").status_code == 403


@linux
def test_it_serves_more_streams_than_its_first_limit_on_files_and_owns_up_at_the_last(home):
    streams, limits = 40, resource.getrlimit(resource.RLIMIT_NOFILE)
    all_open = threading.Barrier(streams, timeout=30)
    command = [
        "sh",
        "-c",
        'ulimit -Sn 48; exec "$@"',
        "sh",
        sys.executable,
        "-m",
        "cgtui",
        "serve",
        "--port=0",
    ]
    with (
        answering(lambda call: (all_open.wait(), Call.reply(call))) as upstream,
        subprocess.Popen([*command, f"--upstream={upstream.url}"]) as served,
    ):
        try:
            (proxy,) = eventually(lambda: RunningProxy.running(home))
            with ThreadPoolExecutor(streams) as agents:
                answers = agents.map(lambda _: Agent(proxy.url).send().status_code, range(streams))
                assert set(answers) == {200}
            with httpx.Client() as connected:
                connected.get(f"{proxy.url}/healthz")
                resource.prlimit(served.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
                assert "the proxy has too many open files" in connected.get(f"{proxy.url}/v1/models").text
        finally:
            served.kill()
