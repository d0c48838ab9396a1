import re
from pathlib import Path

from pydantic import BaseModel

from cgtui.engine.config.load import load_config
from cgtui.engine.config.presets import PRESETS
from cgtui.engine.config.settings import Config
from tests.engine.levers import reference as levers

PAGE = (Path(__file__).parents[3] / "docs" / "config.md").read_text("utf-8")


def test_the_page_names_every_setting_and_preset():
    names = set(PRESETS)
    for name, value in Config():
        is_section = isinstance(value, BaseModel) and name != "components"
        names |= {f"{name}.{inner}" for inner, _ in value} if is_section else {name}
    assert names - set(re.findall(r"`([\w.]+)`", PAGE + levers.page())) == set()


def test_the_page_of_levers_is_current():
    assert levers.PAGE.read_text("utf-8") == levers.page(), "run `python -m tests.engine.levers.reference`"


def test_its_examples_and_the_defaults_that_it_states_are_true(tmp_path):
    file = tmp_path / "config.yaml"
    file.write_text("".join(re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)))
    assert load_config(file).compaction_window == 200_000
    stated = re.findall(r"^\| `(?:(\w+)\.)?(\w+)` \| `([^`]+)` \|", PAGE, re.MULTILINE)
    assert len(stated) >= 10
    for section, name, default in stated:
        file.write_text(f"{section}: {{{name}: {default}}}" if section else f"{name}: {default}")
        assert load_config(file) == Config(), name
