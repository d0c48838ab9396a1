import socket
from pathlib import Path

import pytest
from click.testing import CliRunner

from cgtui.cli import main
from tests.proxy.raw import NOWHERE
from tests.proxying import Agent, proxying, recorded, write_config
from tests.standin import standing_in


@pytest.fixture
def client(home, tmp_path, monkeypatch):
    def install(version):
        (tmp_path / "claude").write_text(f"#!/bin/sh\necho '{version} (Claude Code)'\n")
        (tmp_path / "claude").chmod(0o755)

    install("2.1.358")
    monkeypatch.setenv("PATH", str(tmp_path))
    write_config(home, port=0, upstream=NOWHERE)
    return install


def failures(*arguments):
    """What each failed check found, with its advice."""
    result = CliRunner().invoke(main, ["doctor", *arguments])
    lines = result.output.splitlines()
    found = {
        line.split()[1]: line + lines[at + 1] for at, line in enumerate(lines) if line.startswith("FAIL")
    }
    assert result.exit_code == bool(found), result.output
    assert all("To fix it" in text for text in found.values())
    return found


def test_a_sound_set_up_passes_and_says_where_things_are(client, home):
    assert failures() == {}
    assert str(home.config_file) in CliRunner().invoke(main, ["doctor"]).output


def test_a_key_that_the_app_would_refuse(client, home):
    write_config(home, port=0, upstream=NOWHERE, keys={"inspector.bill": "m", "inspector.miss": "m"})
    assert "`m` is given to both inspector.bill and inspector.miss" in failures()["keys"]


def test_an_old_client_and_a_missing_one(client, monkeypatch):
    client("2.1.99")
    (Path.home() / ".claude").mkdir()
    (Path.home() / ".claude" / "settings.json").write_text('{"enabledPlugins": {"cgtui@cgtui": true}}')
    assert "needs Claude Code 2.1.287 or later" in failures()["plugin"]
    monkeypatch.setenv("PATH", "")
    assert "not on PATH" in failures()["client"]


def test_each_fault_is_found_beside_the_others(client, home, monkeypatch):
    home.config_file.write_text("mode: sync\npipline: []\n")
    (home.data_dir / "store").mkdir()
    (home.data_dir / "store" / "forms.db").write_text("not a database " * 99)
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://localhost:{port}")
        monkeypatch.setenv("NODE_EXTRA_CA_CERTS", "gone.pem")
        found = failures("--port", str(port))
    assert list(found) == ["config", "port", "upstream", "network", "store"]
    assert (f"{home.config_file}:2" in found["config"], "forms.db" in found["store"]) == (True, True)


def test_it_says_when_an_organisations_policy_keeps_launches_direct(client):
    assert "there may be one" in CliRunner().invoke(main, ["doctor"]).output
    (Path.home() / ".claude").mkdir()
    (Path.home() / ".claude" / "remote-settings.json").write_text('{"permissions": {"deny": ["Bash"]}}')
    assert "your organisation has one" in CliRunner().invoke(main, ["doctor"]).output


def test_a_model_with_no_price_is_named_until_it_has_one(client, home):
    with standing_in() as provider, proxying(home, provider.url) as proxy:
        Agent(proxy.url, model="in-house-1").send()
        recorded(proxy)
        assert "no price for in-house-1" in failures()["prices"]
        write_config(home, prices={"in-house-1": {"input": 3, "output": 15}})
        assert failures() == {}
