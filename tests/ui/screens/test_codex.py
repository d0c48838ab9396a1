import time

from cgtui.ui.launch import app_for
from tests.rollouts import Rollout
from tests.ui.pilot import running, screen_text, until, walk


async def test_a_codex_session_is_watched_on_home_and_read_without_switches():
    rollout = Rollout(time.time() - 60).prompt("Port the parser").run("cargo test", "3 failed", 12_000)
    rollout.compact(12_500).run("cargo build", "built", 9000).save()
    app = app_for(None)
    async with running(app, on_turns=False) as pilot:
        await until(pilot, "Codex: Port the parser")
        assert "working" in screen_text(app)
        rollout.answer("It is ported.", 9500, cached=8900).save()
        await until(pilot, "It is ported.")
        await walk(pilot, ("enter", "[1] Turns"), ("4",), ("space",))
        assert "switches" not in screen_text(app).lower()
        await walk(pilot, ("v", "Conversation", "exec cargo test"))
        assert screen_text(app).count("◆ compaction") == 1
