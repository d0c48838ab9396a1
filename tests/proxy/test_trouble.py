"""When the disk, the store or the config is in trouble, the agent works on and the user is told."""

import os
import resource
import socket
import sqlite3
import sys
from contextlib import closing

import pytest

from cgtui.errors import UserError
from cgtui.proxy.flags import ProxyFlags
from cgtui.proxy.running import RunFile, control_token, run_files
from cgtui.proxy.starter import RunningProxy
from tests.proxy.raw import NOWHERE
from tests.proxying import Agent, eventually, kill, proxying, recorded, write_config
from tests.standin import standing_in
from tests.support import noisy_log, results_of


def told(proxy, words):
    return eventually(lambda: [each for each in proxy.status().incidents if words in each])[0]


def reduced(provider):
    return ["full output in" in form for form in results_of(provider.log[-1].raw)]


def locked(proxy):
    connection = sqlite3.connect(proxy.home.data_dir / "store" / "forms.db", isolation_level=None)
    connection.execute("BEGIN IMMEDIATE")
    return connection.close


def full(proxy):
    """No file can grow, which is how a full disk looks from inside."""
    _, most = resource.prlimit(proxy.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(proxy.pid, resource.RLIMIT_FSIZE, (0, most))
    return lambda: resource.prlimit(proxy.pid, resource.RLIMIT_FSIZE, (most, most))


def unwritable(proxy):
    """A file in the folder's place stops root too, whom a mode does not."""
    folder, aside = proxy.home.originals, proxy.home.data_dir / "aside"
    folder.rename(aside)
    folder.touch()
    return lambda: (folder.unlink(), aside.rename(folder))


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process")
def test_while_nothing_can_be_stored_old_forms_replay_and_new_results_go_unchanged_for_ever(home):
    with standing_in() as provider, proxying(home, provider.url) as proxy:
        agent = Agent(proxy.url, provider)
        agent.step(noisy_log(0))
        for number, trouble in enumerate((locked, full, unwritable), 1):
            agent.step(noisy_log(number))
            recorded(proxy)
            mend = trouble(proxy)
            agent.step(noisy_log(-number))
            recorded(proxy)
            mend()
        assert "database is locked" in told(proxy, "Forms cannot be stored")
        told(proxy, "Turns are not being recorded")
        kill(proxy)
        proxy.revive()
        agent.step("ok")
    assert reduced(provider) == [True, False, True, False, True, False, True]
    assert {each.status for each in provider.log} == {200}


def test_a_corrupt_or_newer_store_is_reported_and_left_exactly_as_it_is(home):
    forms, captures = (home.data_dir / "store" / name for name in ("forms.db", "captures.db"))
    forms.parent.mkdir(parents=True)
    forms.write_bytes(b"not a database " * 999)
    with closing(sqlite3.connect(captures)) as newer:
        newer.execute("PRAGMA user_version = 99")
    before = forms.read_bytes(), captures.read_bytes()
    with standing_in() as provider, proxying(home, provider.url) as proxy:
        agent = Agent(proxy.url, provider)
        agent.step(noisy_log())
        agent.step("ok")
        assert "forms.db: file is not a database" in told(proxy, "Earlier forms cannot be read")
        assert "store format 99" in told(proxy, "Turns are not being recorded")
    assert reduced(provider) == [False]
    assert (forms.read_bytes(), captures.read_bytes()) == before


def test_a_bad_edit_keeps_the_last_good_config_and_names_file_line_and_cause(home):
    with proxying(home, NOWHERE, preset="lossless") as proxy:
        before = proxy.status().enabled
        home.config_file.write_text("preset: off\nmode: sink\n")
        error = eventually(lambda: proxy.status().config_error)
        assert error.startswith(f"{home.config_file}:2")
        assert ("observe" in error, proxy.status().enabled) == (True, before)
        kill(proxy)
        proxy.revive()
        assert (proxy.status().config_error, proxy.status().enabled) == (error, ())
        write_config(home, pipeline=["dedup"])
        eventually(lambda: proxy.status().enabled == ("dedup",))
        assert not proxy.status().config_error


def test_a_port_in_use_is_named_if_it_was_asked_for_and_passed_over_if_not(home):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        with pytest.raises(UserError, match=f"cannot listen on 127.0.0.1:{port}: Address already in use"):
            RunningProxy.ensure(home, ProxyFlags(port, NOWHERE))
        write_config(home, port=port)
        proxy = RunningProxy.ensure(home, ProxyFlags(upstream=NOWHERE))
    kill(proxy)
    assert proxy.notices == [f"The usual port is taken, so the proxy is on {proxy.port}."]


def test_a_newer_cgtui_leaves_an_older_proxy_to_its_clients(home, monkeypatch):
    with proxying(home, NOWHERE) as older:
        monkeypatch.setattr("cgtui.proxy.starter.__version__", "99.0")
        newer = RunningProxy.ensure(home, ProxyFlags(upstream=NOWHERE))
        kill(newer)
        assert ("another version" in newer.notices[0], older.is_up()) == (True, True)
        older.stop()
        eventually(lambda: not older.is_up())


def test_a_proxy_that_ends_leaves_its_successors_run_file(home):
    control_token(home)
    RunFile(port=1, pid=2).save(home)
    RunFile(port=1, pid=1).remove(home)
    assert run_files(home)[1].pid == 2


def test_two_proxies_on_one_store_agree_on_every_form(home):
    with standing_in() as provider, proxying(home, provider.url) as one, proxying(home, provider.url) as two:
        assert one.pid != two.pid != os.getpid()
        two.steer("off", {"off": True})
        agent = Agent(one.url, provider)
        for number, proxy in enumerate([one, one, two, one, two]):
            agent.url = proxy.url
            agent.step(noisy_log(number))
        recorded(one)
        assert len(recorded(two).turns) == 5
    assert reduced(provider) == [True, False, True, False]
