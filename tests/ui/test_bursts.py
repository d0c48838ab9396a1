"""Keys that arrive together, as when they are typed ahead or come over a slow link."""

import random

import pytest

from cgtui.ui import outside
from cgtui.ui.launch import app_for
from tests.history.scribe import Scribe, call, result
from tests.support import noisy_log
from tests.ui.pilot import SMALL, burst, running, screen_text, until

ESC = "\x1b[27u"  # as a terminal sends it where it cannot be taken for the start of a sequence
# What opens each screen and dialog from the inspector.
OPENERS = ["x", "", *"/#F:?bicLawH,", ",\r", "wM", "H/"]
KEYS = [*"\r\r\r\r\t jkgGnz[]/#1234ey-", ESC, ESC, ESC]


@pytest.fixture
def transcript(tmp_path):
    log = Scribe()
    log.user("Fix the build.")
    for turn, read in enumerate((0, 20_000, 0, 20_000)):
        usage = {"cache_read_input_tokens": read, "cache_creation_input_tokens": 20_000 - read}
        log.reply(f"m{turn}", call(f"t{turn}"), usage=usage)
        log.user(result(f"t{turn}", noisy_log(turn) + " needle" * (turn == 1)))
    return log.save(tmp_path / "s1.jsonl")


async def test_each_key_goes_to_the_screen_that_the_keys_before_it_led_to(transcript):
    async with running(app_for(transcript), SMALL) as pilot:
        await until(pilot, "changed nothing")
        inspector = pilot.app.screen
        for typed, shown in (
            ("/needle\r\r", "/needle: 1 of 1"),
            (f"{ESC}#2\r\r", "Turn 2 of 4"),
            ("c\r\r", "Turn 3 of 4"),
            (f"L\r\r{ESC}#1\r", "Turn 1 of 4"),
            (f"b{ESC}i{ESC}?{ESC}:{ESC}#4\r", "Turn 4 of 4"),
        ):
            await burst(pilot, typed)
            await until(pilot, shown)
            assert pilot.app.screen is inspector


async def test_no_burst_crashes_a_screen_or_leaves_it_blank(transcript, monkeypatch):
    monkeypatch.setattr(outside, "open_file", lambda *_: None)
    chance = random.Random(1)
    async with running(app_for(transcript), SMALL) as pilot:
        await until(pilot, "changed nothing")
        app, inspector = pilot.app, pilot.app.screen
        for opener in OPENERS:
            await burst(pilot, "1gj" * (opener == "x") + opener)
            if opener == "x":  # on a result, where the workbench opens once it has looked for a model
                await until(pilot, lambda: app.screen is not inspector)
            await burst(pilot, chance.choice(["\r\r", ""]) + "".join(chance.choices(KEYS, k=4)))
            await until(pilot, lambda: screen_text(app).strip())
            assert app.screen_stack[1] is inspector, opener
            while app.screen is not inspector:
                await burst(pilot, ESC)
