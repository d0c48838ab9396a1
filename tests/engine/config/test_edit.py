import shutil
from pathlib import Path

import pytest

from cgtui.engine.config.edit import REMOVE, save_flip, save_preset, save_settings
from cgtui.engine.config.load import config_from, load_config
from cgtui.engine.config.presets import PRESETS
from cgtui.errors import UserError

FORMAT_1 = Path(__file__).with_name("format_1.yaml")


@pytest.fixture
def file(tmp_path):
    return Path(shutil.copy(FORMAT_1, tmp_path / "config.yaml"))


def test_saving_changes_one_value_and_no_other_byte(file):
    save_settings(file, {("components", "extract", "min_tokens"): 900})
    assert file.read_text() == FORMAT_1.read_text().replace("250", "900")
    assert list(file.parent.iterdir()) == [file]


def test_an_invalid_value_is_refused_and_nothing_is_written(file):
    with pytest.raises(UserError, match=r"keep_alive\.max_pings"):
        save_settings(file, {("keep_alive", "max_pings"): 99})
    assert file.read_text() == FORMAT_1.read_text()


def test_a_flip_is_saved_to_a_file_that_did_not_exist(home):
    save_flip(home.config_file, "toon", False)
    assert load_config().enabled == load_config(preset="default").with_flip("toon", False).enabled
    assert home.config_file.read_text().startswith("version: 1\n")


def test_a_saved_list_keeps_its_comments(file):
    file.write_text("pipeline:\n  - format  # safe\n  - toon\n  - extract  # noisy logs\n")
    save_settings(file, {("pipeline",): ["dedup", "format", "extract"]})
    assert file.read_text() == "pipeline:\n  - dedup\n  - format  # safe\n  - extract  # noisy logs\n"


def test_saved_switches_go_on_top_of_any_preset_but_off_on_the_command_line(file):
    file.write_text("")
    for name, on in {"programs": True, "toon": False, "compaction": False}.items():
        save_flip(file, name, on)
    typed = config_from({"preset": "max", "switches": load_config(file).switches})
    for config in (typed, load_config(file, "max"), save_preset(file, "max")):
        assert {"programs", "mask", "cache_ttl"} <= set(config.enabled)
        assert not {"toon", "compaction"} & set(config.enabled)
    assert load_config(file, "off").enabled == ()


def test_filters_that_an_earlier_release_saved_in_the_pipeline_outlive_a_change_of_preset(file):
    file.write_text("pipeline: [toon, programs]\n")
    assert "`pipeline` outranks preset max" in config_from({"preset": "max", "pipeline": ["toon"]}).outranked
    assert {"programs", "mask"} <= set(save_preset(file, "max").enabled)
    assert not load_config(file).outranked


def test_a_levers_new_value_is_not_outranked_by_its_saved_switch(file):
    save_flip(file, "compaction", False)
    assert save_settings(file, {("compaction_window",): "150k"}).compaction_window == 150_000


def test_a_preset_replaces_the_pipeline_and_keeps_the_comment_below_it(file):
    file.write_text("pipeline: [toon]\n# taken by the dev server\nport: 9000\n")
    assert list(save_preset(file, "max").pipeline) == PRESETS["max"]["pipeline"]
    assert file.read_text() == "# taken by the dev server\nport: 9000\npreset: max\n"


def test_a_file_of_comments_alone_keeps_them(file):
    file.write_text("# mode: observe\n")
    save_preset(file, "off")
    assert file.read_text().startswith("# mode: observe\n")
    assert load_config(file).enabled == ()


def test_a_removed_setting_goes_back_to_its_default(file):
    config = save_settings(file, {("sweep", "thinking"): REMOVE, ("components", "toon", "x"): REMOVE})
    assert config.sweep.thinking == load_config(file).sweep.thinking == "keep"


def test_a_linked_file_stays_linked_and_keeps_its_mode(file, tmp_path):
    file.chmod(0o640)
    link = tmp_path / "link.yaml"
    link.symlink_to(file)
    save_settings(link, {("port",): 1})
    assert link.is_symlink()
    assert (load_config(file).port, file.stat().st_mode & 0o777) == (1, 0o640)
