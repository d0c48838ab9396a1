import shutil
from pathlib import Path

import pytest

from cgtui.engine.config.load import config_from, load_config
from cgtui.engine.config.presets import PRESETS
from cgtui.engine.config.settings import SWITCHES
from cgtui.engine.levers.compaction import parse_window
from cgtui.errors import UserError

FORMAT_1 = Path(__file__).with_name("format_1.yaml")


@pytest.fixture
def written(tmp_path):
    def write(content):
        file = tmp_path / "config.yaml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    return write


def test_a_new_user_gets_no_paid_call_and_no_sweep():
    policy = load_config().policy()
    names = {component.name for component in policy.components}
    assert names == {"format", "toon", "searchfold", "dedup", "cmdfilter", "extract"}
    assert [lever.name for lever in policy.levers] == ["cachesplit"]
    assert not (policy.sweep.cold or policy.sweep.break_even or policy.observe)


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_lists_only_components_that_exist(name):
    assert set(load_config(preset=name).enabled) <= set(SWITCHES)


def test_the_lossless_preset_holds_nothing_lossy():
    assert not any(component.lossy for component in load_config(preset="lossless").policy().components)


def test_max_sweeps_both_ways_and_keeps_thinking():
    config = load_config(preset="max")
    sweep = config.policy().sweep
    assert (sweep.cold, sweep.break_even, sweep.thinking) == (True, True, "keep")
    assert config.compaction_window == "auto"


def test_format_1_is_read_whole():
    config = load_config(FORMAT_1)
    assert config.pipeline == ("format", "mask", "extract_llm")
    assert config.policy().observe
    assert config.component("extract").min_tokens == 250
    assert config.component("extract_llm").trigger.min_request_tokens == 5000
    assert config.policy().sweep.thinking == "drop"
    assert (config.keep_alive.enabled, config.keep_alive.max_pings) == (True, 1)
    assert config.compaction_window == 180_000
    assert (config.cache_ttl.main, config.cache_ttl.subagent) == ("1h", "5m")
    assert config.remove_tools == ("NotebookEdit",)
    assert config.price_book().rates("house-model").output == 8_000_000
    assert (config.retention.days, config.port, config.notify) == (7, 9000, True)
    assert config.keys == {"app.quit": ("Q",), "lines.down": ("n", "down")}


def test_cold_cache_asks_for_cold_sweeps_unless_they_are_refused():
    assert config_from({"preset": "measured"}).policy().sweep.cold
    assert not config_from({"preset": "measured", "sweep": {"cold": False}}).policy().sweep.cold
    assert not config_from({"preset": "measured"}).with_flip("extract_llm", False).policy().sweep.cold


def test_the_file_outranks_its_preset_and_the_flag_outranks_the_file(written):
    file = written("preset: max\npipeline: [mask]\nport: 1\ncompaction_window:\nsweep: {cold: false}\n")
    config = load_config(file)
    assert (config.pipeline, config.compaction_window) == (("mask",), None)
    assert (config.sweep.cold, config.sweep.break_even) == (False, True)
    assert (load_config(file, "off").enabled, load_config(file, "off").port) == ((), 1)


def test_a_flip_takes_the_usual_place_and_can_be_undone():
    config = load_config()
    for name in config.enabled:
        assert config.with_flip(name, False).with_flip(name, True).enabled == config.enabled


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("mode: sync\npipline: []", 2, "unknown setting `pipline`; did you mean `pipeline`?"),
        ("pipeline:\n  - toon\n  - dedupe", 3, "unknown component `dedupe`; did you mean `dedup`?"),
        ("cache_ttl.main: 1h", 1, "write `cache_ttl:`, and `main:` indented on the next line"),
        ("pipeline: [toon, toon]", 1, "`toon` is listed twice"),
        ("pipeline: toon", 1, "expected a list"),
        ("components:\n  tooon: {}", 2, "unknown component `tooon`; did you mean `toon`?"),
        ("components:\n  toon:\n    min_token: 1", 3, "components.toon: unknown setting `min_token`; did"),
        ("components:\n  toon:\n\n    min_tokens: -1", 4, "min_tokens: expected greater than or equal to 0"),
        ("components:\n extract_llm:\n  model:\n   prices: {inpt: 1}", 4, "did you mean `input`?"),
        ("prices:\n  mine:\n    input: 1\n    outpt: 2", 4, "did you mean `output`?"),
        ("\npreset: maxx", 2, "unknown preset `maxx`; did you mean `max`?"),
        ("mode: async", 1, "mode: expected 'sync' or 'observe'"),
        ("port: true", 1, "port: expected a whole number"),
        ("pipeline: [summarize]", 1, "`compaction_window` has the client summarise"),
        ("pipeline: [skeleton]", 1, "nothing here does that"),
        ("pipeline: [agentdiet]", 1, "`extract_llm`"),
        ("pipeline: [cache_ttl]", 1, "is a lever"),
        ("switches: {remove_tools: true}", 1, "needs a value"),
        ("idle_compaction: 80k", 1, "100k or more"),
        ("compaction_window: 20k", 1, "from 67k to 967k"),
        ("upstream: localhost:80", 1, "starts with http://"),
        ('version: "2"', 1, "version: expected a whole number"),
        ("version: 2\nnew_key: 1", 1, "config format 2, and this cgtui reads 1; upgrade cgtui"),
        ("port: 1\nport: 2", 2, "duplicate key"),
        ("sweep:\n\tcold: true", 2, "not valid YAML"),
        ("- toon", 1, "expected settings"),
        ("port: 1\n# caf\xe9".encode("latin-1"), 2, "not UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(written, text, line, cause):
    file = written(text)
    with pytest.raises(UserError) as refusal:
        load_config(file)
    assert str(refusal.value).startswith(f"{file}:{line}: ")
    assert cause in str(refusal.value)


def test_a_named_file_must_exist(tmp_path):
    with pytest.raises(UserError, match=r"gone\.yaml: No such file"):
        load_config(tmp_path / "gone.yaml")


def test_a_file_saved_on_windows_reads_like_a_clean_one(written):
    saved = written(FORMAT_1.read_text().replace("\n", "\r\n\r\n").encode("utf-8-sig"))
    assert load_config(saved) == load_config(FORMAT_1)


def test_another_encoding_is_refused_with_the_cure(written):
    with pytest.raises(UserError, match="save the file as UTF-8"):
        load_config(written("preset: max".encode("utf-16")))


def test_sections_that_are_commented_out_are_empty(written):
    assert load_config(written("sweep:\n  # cold: true\ncomponents:\n  toon:\n")) == load_config()


def test_the_users_own_file_is_found(home):
    home.create()
    shutil.copy(FORMAT_1, home.config_file)
    assert load_config().port == 9000


def test_a_window_is_read_in_either_case():
    assert parse_window("200K") == 200_000
