"""What the first release offered to scripts and to users' files still works.

`surface.json` and `sample.cgtui` come from that release. Names may be added, but never taken away.
"""

import json
import re
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner
from pydantic import BaseModel

from cgtui.cli import main
from cgtui.engine.config.load import config_from
from cgtui.engine.config.settings import Config
from cgtui.programs.sandbox.process import StarlarkSandbox
from cgtui.ui.keymap import keymap_of
from tests.proxying import Agent, proxying
from tests.standin import standing_in
from tests.support import exchange, noisy_log

RELEASED = json.loads(Path(__file__).with_name("surface.json").read_text())


def invoked(*arguments):
    result = CliRunner().invoke(main, list(arguments))
    assert result.exit_code == 0, result.output
    return result.stdout


def fields_of(value, path=""):
    """The dotted path of every field. Keys that are data, such as a tool's name, are written as `*`."""
    if isinstance(value, list):
        return {field for item in value for field in fields_of(item, path)}
    if not isinstance(value, dict):
        return {path}
    is_data = path.rpartition(".")[2] in RELEASED["keyed_by_data"]
    return {path}.union(
        *(fields_of(item, f"{path}.{'*' if is_data else key}") for key, item in value.items())
    )


def keys_of(settings, path=""):
    nested = (keys_of(value, f"{path}{name}.") for name, value in settings if isinstance(value, BaseModel))
    return {path + name for name, _ in settings}.union(*nested)


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_each_command_takes_its_flags(command):
    offered = re.findall(r"(?<![\w-])--?[a-z][\w-]*", invoked(*command.split(), "--help"))
    assert set(RELEASED["flags"][command]) <= set(offered)


@pytest.mark.parametrize("command", RELEASED["json"])
def test_each_json_output_has_its_fields(command):
    export = Path(__file__).with_name("sample.cgtui")
    assert set(RELEASED["json"][command]) <= fields_of(json.loads(invoked(command, str(export), "--json")))


def test_the_config_takes_its_keys_presets_and_action_ids():
    assert set(RELEASED["config"]) <= keys_of(Config())
    assert [config_from({"preset": name}).preset for name in RELEASED["presets"]] == RELEASED["presets"]
    for action in RELEASED["actions"]:
        assert "f12" in keymap_of(config_from({"keys": {action: "f12"}}).keys).values(), action


def test_the_proxy_has_its_routes_and_metrics(home):
    with standing_in() as provider, proxying(home, provider.url) as proxy:
        Agent(proxy.url, provider).send(*exchange(noisy_log())).raise_for_status()
        stats, health = (httpx.get(f"{proxy.url}/{route}").json() for route in ("stats", "healthz"))
        metrics = httpx.get(f"{proxy.url}/metrics").text
    assert set(RELEASED["stats"]) <= fields_of(stats)
    assert health.keys() >= {"status", "name", "version", "pid"}
    assert set(RELEASED["metrics"]) <= set(re.findall(r"# TYPE (\S+)", metrics))


async def test_programs_have_their_helpers():
    with StarlarkSandbox() as sandbox:
        ran = await sandbox.run(f"OUTPUT = str(len([{', '.join(RELEASED['helpers'])}]))", "")
    assert (ran.message, ran.output) == ("", str(len(RELEASED["helpers"])))
