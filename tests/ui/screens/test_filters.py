import json
import time

import pytest
from click.testing import CliRunner

from cgtui.advice.filters import scan_outputs
from cgtui.cli import main
from cgtui.store.filters import FilterLibrary
from cgtui.ui.launch import app_for
from tests.histories import DROP_COPIES, sync_log, write_session
from tests.standin import standing_in
from tests.support import exchange
from tests.ui.pilot import SMALL, running, screen_text, until, walk


@pytest.fixture
def session(tmp_path):
    synced = [exchange(sync_log(n), "mirror sync") for n in range(4)]
    checked = [exchange(sync_log(9), "mirror check"), exchange("ok", "stat part_9_3.bin")]
    return write_session(tmp_path / "session.jsonl", *synced, *checked)


async def test_a_filter_is_opened_from_its_result_widened_disabled_and_deleted(session, home):
    library = FilterLibrary(home)
    library.save("mine", "mirror sync*", DROP_COPIES)
    home.config_file.write_text("pipeline: [programs]\n")
    async with running(app_for(session), SMALL) as pilot:
        await walk(
            pilot,
            ("", "would save"),
            ("T", "e edit the filter"),
            ("e", "mine.star", "✓ accepted"),
            ("s", "fits 4 of 6 past outputs", "✓ The agent used no name"),
            ("backspace " * 5 + "*", "fits 5 of 6", "✗ used, line 5: copied part_9_3.bin"),
        )
        assert "✓" not in screen_text(pilot.app)
        await walk(
            pilot,
            ("down", "syncing batch 0", "↓ next output"),
            ("enter", "Save it all the same?"),
            ("n tab tab enter", "output 2 of 5"),
            ("{", "output 1 of 5", "syncing batch 9", "✓ accepted"),
            ("s", "fits 5 of 6"),
            ("enter", "Save it all the same?"),
            ("y", "Filter saved", "# applies to: mirror *"),
            ("escape P", "[x]  mine  mirror *"),
            ("space", "[ ]  mine"),
        )
        assert not library.filters()[0].enabled
        await walk(pilot, ("e", "output 1 of 5"), ("escape d", "Delete mine?"), ("y",))
        await until(pilot, lambda: not library.filters())


async def test_from_a_row_of_advice_to_a_saved_filter_by_keys(session, home, monkeypatch):
    with standing_in() as provider:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-api-test")
        provider.replies.append(f"```python\n{DROP_COPIES}```")
        async with running(app_for(session), SMALL) as pilot:
            await walk(
                pilot,
                ("", "Turn 1 of 6"),
                ("a", "You paid"),
                ("G", "enter lists them", "mirror sync*"),
                ("enter", "Where a filter would pay"),
                ("enter", "Allow model calls?"),
                ("y", "✓ accepted"),
                ("s", "fits 4 of 6 past outputs", "✓ The agent used no name"),
                ("enter", "Filter saved"),
                ("escape", "Every recurring command has a filter"),
            )
    assert [each.rule for each in FilterLibrary(home).filters()] == ["mirror sync*"]
    assert len(provider.log) == 1 and provider.log[0].raw.count(b"syncing batch") == 3


def test_advise_ranks_the_commands_that_lack_a_filter(session):
    advised = CliRunner().invoke(main, ["advise", str(session), "--json"])
    [found] = json.loads(advised.stdout)["filters"]
    assert (found["rule"], found["outputs"], found["sessions"]) == ("mirror sync*", 4, 1)
    assert "mirror sync*" in CliRunner().invoke(main, ["advise", "--all", str(session)]).stdout


async def test_saving_does_not_wait_for_the_history_to_be_read(session, home, monkeypatch):
    def never_ending(corpora, config, on_progress):
        yield from scan_outputs(corpora, config, on_progress)
        while True:
            on_progress(0.5)
            time.sleep(0.01)

    monkeypatch.setattr("cgtui.ui.model.history.scan_outputs", never_ending)
    FilterLibrary(home).save("mine", "mirror sync*", DROP_COPIES)
    home.config_file.write_text("pipeline: [programs]\n")
    async with running(app_for(session)) as pilot:
        await walk(
            pilot,
            ("", "would save"),
            ("T e", "✓ accepted"),
            ("s", "So far, the rule fits 4 of 6", "It shortens 4", "50%"),
        )
        assert "✓" not in screen_text(pilot.app)
        await walk(pilot, ("enter", "Filter saved", "finished."))
