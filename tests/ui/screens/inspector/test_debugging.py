"""The third job: from a program that the sandbox rejected to a filter that works."""

import pytest

from cgtui.engine.config.load import load_config
from cgtui.history.export import write_export
from cgtui.paths import Home
from cgtui.store.filters import FilterLibrary
from cgtui.ui.launch import app_for
from tests.proxying import Agent, proxying, recorded
from tests.standin import standing_in
from tests.support import exchange, prose
from tests.ui.pilot import HOSTILE, LARGE, SMALL, running, walk

PROGRAM = """\
lines = INPUT.splitlines()  # [/markup] 漢字 🙂
try:
    kept = lines[:3]
except IndexError:
    kept = lines
OUTPUT = "\\n".join(kept)
"""


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    def script(request):
        return f"{HOSTILE}\n```python\n{PROGRAM}```" if "haiku" in request.model else HOSTILE

    folder = tmp_path_factory.mktemp("recording")
    eager = {"min_tokens": 100, "fire_on": "size", "allow_on_caching_backend": True}
    settings = {"pipeline": ["extract_llm"], "components": {"extract_llm": eager}}
    with standing_in(script) as provider, proxying(Home.at(folder), provider.url, **settings) as proxy:
        agent = Agent(proxy.url, provider)
        agent.send(*exchange("ok"))
        agent.send(*exchange(f"{HOSTILE}\n{prose(1, 200)}", f"probe {HOSTILE}"))
        write_export(recorded(proxy), folder / "rejected.cgtui")
    return folder / "rejected.cgtui"


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_from_the_rejection_to_a_saved_filter(export, home, size):
    async with running(app_for(export), size) as pilot:
        await walk(
            pilot,
            ("", "Turn 1 of 2", "saved −$"),
            ("!", "Turn 2 of 2", "program rejected: extract.star:2:1", "e debug it"),
            ("3 z", "▶  2 try:", "[/markup] 漢字 🙂"),
            ("e", "Starlark has no exceptions"),
            ("r", "✓ accepted"),
            ("s", "The rule fits 1 of 2 past outputs", "1   [/markup] ␛[31mred"),
            ("enter", "Filter saved"),
        )
    [saved] = FilterLibrary(home).filters()
    assert "lines[:3]" in saved.program and "except" not in saved.program


async def test_a_recordings_pipeline_is_not_taken_for_the_users_own(export):
    async with running(app_for(export)) as pilot:
        await walk(pilot, ("", "Trim output"), ("a", "You paid"))
        assert pilot.app.screen.config.enabled == load_config().enabled
