"""The commands that a new user types first, on a real pseudo-terminal."""

from pathlib import Path

from cgtui.paths import claude_dir
from tests.history.scribe import Scribe
from tests.terminal import Terminal

SAMPLE = Path(__file__).parents[2] / "sample_sessions/rounding-bug.cgtui"


def test_the_demo_plays_its_session_and_quits():
    with Terminal("demo") as terminal:
        terminal.wait_for("staged", "12.csv", "cgtui compacted")
        terminal.press("q")
        assert terminal.exit_code() == 0


def test_open_shows_a_file_and_quits():
    with Terminal("open", SAMPLE) as terminal:
        terminal.wait_for("Before the audit", "$4.27")
        terminal.press("q")
        assert terminal.exit_code() == 0


def test_open_alone_lists_the_clients_history_and_quits():
    log = Scribe()
    log.user("Rename the billing module")
    log.reply("m1")
    log.save(claude_dir() / "projects/shop/f00d.jsonl")
    with Terminal("open") as terminal:
        terminal.wait_for("Rename the billing module")
        terminal.press("q")
        assert terminal.exit_code() == 0
