"""`cgtui install` and `uninstall`, with a stand-in for the client's plugin commands."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from cgtui.agents.claude.plugin import originals_rule, plugin_folder
from cgtui.cli import main
from cgtui.paths import Home


@pytest.fixture
def settings(home, client_on_path):
    file = Path.home() / ".claude" / "settings.json"
    file.parent.mkdir(exist_ok=True)
    return file


def cgtui(*arguments):
    return CliRunner().invoke(main, arguments)


@pytest.mark.parametrize(
    "own",
    [
        {},
        {"model": "opus", "env": {"NAME": "Zoë"}},
        {"permissions": {"allow": []}, "enabledPlugins": {}},
        {"permissions": {"allow": ["Bash(ls)"], "deny": ["Read(.env)"]}, "enabledPlugins": {"a@b": False}},
    ],
)
def test_an_install_can_be_repeated_and_an_uninstall_restores_the_settings(settings, home, own):
    settings.write_text("\ufeff" + json.dumps(own))
    assert "enable the plugin cgtui@cgtui" in cgtui("install", "--yes").stdout
    installed = json.loads(settings.read_bytes())
    assert installed["enabledPlugins"]["cgtui@cgtui"] is True
    assert installed["permissions"]["allow"][-1] == originals_rule(home)
    assert installed.get("env") == own.get("env")
    assert (plugin_folder(home) / ".claude-plugin" / "plugin.json").exists()
    assert "installed already" in cgtui("install", "--yes").stdout
    assert json.loads(settings.read_bytes()) == installed
    assert "Uninstalled" in cgtui("uninstall").stdout
    assert json.loads(settings.read_bytes()) == own
    assert "not installed" in cgtui("uninstall").stdout


def test_a_file_that_the_install_made_goes_and_a_rule_of_the_users_stays(settings, home):
    cgtui("install", "--yes")
    assert settings.exists()
    cgtui("uninstall")
    assert not settings.exists()
    settings.write_text(json.dumps(own := {"permissions": {"allow": [originals_rule(home)]}}))
    cgtui("install", "--yes")
    cgtui("uninstall")
    assert json.loads(settings.read_bytes()) == own


@pytest.mark.parametrize("text", ['{"model": "opus",\n}', '{"permissions": []}', '{"model": 7}'])
def test_a_file_with_a_mistake_is_named_and_left_untouched(settings, text):
    settings.write_text(text)
    result = cgtui("install", "--yes")
    assert result.exit_code == 2
    assert str(settings) in result.stderr
    assert settings.read_text() == text


def test_nothing_changes_unasked_or_where_the_plugin_would_not_load(settings, monkeypatch):
    assert "give --yes" in cgtui("install").stderr
    forbidden = {"restrictions": {"allow_web_fetch": {"allowed": False}}}
    settings.with_name("policy-limits.json").write_text(json.dumps(forbidden))
    assert "your organisation's policy" in cgtui("install", "--yes").stderr
    monkeypatch.setenv("FAKE_VERSION", "2.1.280")
    assert "2.1.287 or later" in cgtui("install", "--yes").stderr
    assert not settings.exists()


def test_the_rule_names_a_folder_with_pattern_characters_literally():
    assert originals_rule(Home.at(Path("/data/[x]*"))) == r"Read(//data/\[x\]\*/originals/**)"
