"""What only a real terminal does: bytes that are no text, and going away."""

import os
import signal
import subprocess

import pytest

from tests.history.scribe import chat
from tests.terminal import CGTUI, Terminal


@pytest.fixture
def transcript(tmp_path):
    return chat("s1", "m1", "m2", "m3").save(tmp_path / "s1.jsonl")


def test_it_reads_past_bytes_that_are_not_utf8_and_ends_with_a_terminal_that_sends_no_signal(transcript):
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN)  # as under nohup
    try:
        terminal = Terminal("open", transcript)
    finally:
        signal.signal(signal.SIGHUP, usual)
    with terminal:
        terminal.wait_for("Conversation")
        terminal.press("v")
        terminal.wait_for("Turn 1 of 3")
        latin_letter, old_mouse_report = b"\xe9", b"\x1b[M \xa0\x25"
        terminal.press(latin_letter + b"j" + old_mouse_report + b"\xff\xfe")
        terminal.wait_for("Turn 2 of 3")
        terminal.press("#3\r\r")
        terminal.wait_for("Turn 3 of 3")
        terminal.press("?" * 20)  # so that it is still drawing
        terminal.hang_up()
        assert terminal.exit_code() == 128 + signal.SIGHUP


def test_the_demo_and_its_folder_go_when_the_terminal_closes(tmp_path):
    with Terminal("demo", env={"TMPDIR": str(tmp_path)}) as terminal:
        terminal.wait_for("● live")
        assert list(tmp_path.glob("cgtui-demo-*"))
        terminal.hang_up()
        assert terminal.exit_code() == 128 + signal.SIGHUP
    assert not list(tmp_path.glob("cgtui-demo-*"))


def test_a_crash_in_the_thread_that_reads_keys_is_a_failure_of_the_command(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "from textual._xterm_parser import XTermParser\nXTermParser.tick = lambda self: 1 / 0\n"
    )
    (program := tmp_path / "keep.star").write_text("OUTPUT = INPUT")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    with Terminal("star", program, "--input", program, env={"PYTHONPATH": path}) as terminal:
        assert terminal.exit_code() == 1
        assert "ZeroDivisionError" in terminal.text


def test_a_report_prints_in_a_locale_that_lacks_its_marks(transcript):
    latin = os.environ | {"PYTHONIOENCODING": "latin-1"}
    done = subprocess.run([CGTUI, "report", transcript], env=latin, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"3 requests" in done.stdout
