"""The few-key walks that the docs promise, from the sample sessions."""

from cgtui.paths import bundled
from cgtui.store.filters import FilterLibrary
from cgtui.ui.launch import app_for
from tests.standin import standing_in
from tests.ui.pilot import running, until

SAMPLES = bundled("sample_sessions")


async def test_from_a_rejection_to_a_saved_filter(home):
    async with running(app_for(SAMPLES / "rounding-bug.cgtui")) as pilot:
        await until(pilot, "Turns")
        for key, then in (
            ("!", "program rejected"),
            ("e", "Starlark has no exceptions"),
            ("r", "✓ accepted"),
            ("s", "The rule fits"),
            ("enter", "Filter saved"),
        ):
            await pilot.press(key)
            await until(pilot, then)
    [saved] = FilterLibrary(home).filters()
    assert not saved.problem and "OUTPUT" in saved.program and "except" not in saved.program


async def test_from_an_imported_transcript_to_a_starter_program_with_no_model():
    async with running(app_for(SAMPLES / "transcript.jsonl")) as pilot:
        await until(pilot, "would save")
        await pilot.press("T", "x")
        await until(pilot, "No model to ask")
        await until(pilot, "is_error(line)")


async def test_from_an_imported_transcript_to_a_models_program_in_three_keys(monkeypatch):
    with standing_in() as provider:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-api-test")
        provider.replies.append("```python\nOUTPUT = INPUT.splitlines()[-1]  # from the model\n```")
        async with running(app_for(SAMPLES / "transcript.jsonl")) as pilot:
            await until(pilot, "would save")
            await pilot.press("T", "x")
            await until(pilot, "Allow model calls?")
            await pilot.press("y")
            await until(pilot, "# from the model")
    assert len(provider.log) == 1
