import pytest

from cgtui.engine.components.registry import COMPONENTS
from cgtui.engine.config.load import config_from, load_config
from cgtui.ui.app import Shell
from cgtui.ui.screens.settings import SettingsScreen, settings_of, written
from tests.ui.pilot import SMALL, running, until


@pytest.fixture
def file(home):
    home.create()
    home.config_file.write_text("# Mine.\nmode: sync  # for now\n")
    return home.config_file


def test_every_setting_has_help_and_reads_back_as_it_is_shown():
    settings = settings_of(config_from({"preset": "max"}), ["dark"])
    assert {setting.section for setting in settings} >= {"general", "sweep", *COMPONENTS}
    assert [setting.location for setting in settings if not setting.help] == []
    for setting in settings:
        if setting.value and not setting.choices:
            parsed = setting.parse(written(setting.value))
            assert (tuple(parsed) if isinstance(parsed, list) else parsed) == setting.value


async def test_a_bad_value_is_explained_and_a_good_one_saved_with_comments_kept(file):
    async with running(Shell(SettingsScreen(file, "extract")), SMALL) as pilot:
        before = file.read_text()
        await pilot.press("j", "enter", *"-5", "enter")
        await until(pilot, "greater than or equal to 0")
        assert file.read_text() == before
        await pilot.press(*"450", "enter")
        await until(pilot, "* 450")
        assert load_config(file).component("extract").min_tokens == 450
        assert file.read_text().startswith(before)
        await pilot.press("u", "k", "space")
        await until(pilot, "* off")
        assert load_config(file).component("extract") == config_from({}).component("extract")
        assert "extract" not in load_config(file).enabled


async def test_the_preset_and_the_mode_are_picked_from_lists(file):
    async with running(Shell(SettingsScreen(file))) as pilot:
        await pilot.press("enter", "k", "enter", "j", "enter", "j", "enter")
        await until(pilot, "* observe")
    assert (load_config(file).preset, load_config(file).mode) == ("lossless", "observe")


@pytest.mark.parametrize(("section", "keys"), [("extract_llm", ["space"]), (None, ["enter", "j", "enter"])])
async def test_nothing_starts_paid_calls_without_consent(file, section, keys):
    async with running(Shell(SettingsScreen(file, section))) as pilot:
        for answer, enabled in (("n", False), ("y", True)):
            await pilot.press(*keys)
            await until(pilot, "Allow model calls?")
            await pilot.press(answer)
            await pilot.app.workers.wait_for_complete()
            assert ("extract_llm" in load_config(file).enabled) is enabled


async def test_a_broken_config_is_shown_and_never_overwritten(file):
    file.write_text("mode: [\n")
    async with running(Shell(SettingsScreen(file))) as pilot:
        await until(pilot, "not valid YAML")
        await pilot.press("space", "u", "]")
    assert file.read_text() == "mode: [\n"
