"""Copying tries each clipboard tool in turn, and says only what happened."""

import shutil
from types import SimpleNamespace

import pytest

from cgtui.ui.outside import copy

TEXT = "naïve ✓\n"


@pytest.fixture
def copy_with(tmp_path, monkeypatch):
    """Copies with only these tools installed, each with its exit status, and returns the notice."""
    cat = shutil.which("cat")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("TMUX", raising=False)

    def copied(tools):
        for name, status in tools.items():
            (tmp_path / name).write_text(f'#!/bin/sh\n{cat} > "$0.got"\nexit {status}\n')
            (tmp_path / name).chmod(0o700)
        notices, sent = [], []
        app = SimpleNamespace(
            is_headless=False, copy_to_clipboard=sent.append, notify=lambda text, **_: notices.append(text)
        )
        copy(app, TEXT)
        assert sent == [TEXT]
        return notices[0]

    return copied


def test_the_next_tool_is_tried_when_one_fails(copy_with, tmp_path):
    assert copy_with({"wl-copy": 1, "xclip": 0, "xsel": 0}) == "Copied 8 characters."
    assert (tmp_path / "xclip.got").read_bytes() == TEXT.encode()
    assert not (tmp_path / "xsel.got").exists()


def test_windows_gets_utf_16(copy_with, tmp_path):
    copy_with({"clip.exe": 0})
    assert (tmp_path / "clip.exe.got").read_bytes().decode("utf-16-le") == TEXT


def test_inside_tmux_its_buffer_is_the_last_resort(copy_with, tmp_path, monkeypatch):
    monkeypatch.setenv("TMUX", "socket,1,0")
    assert "tmux's buffer" in copy_with({"xclip": 1, "tmux": 0})
    assert (tmp_path / "tmux.got").read_bytes() == TEXT.encode()


@pytest.mark.parametrize("tools", [{}, {"xclip": 1}, {"tmux": 0}])
def test_with_no_working_tool_it_does_not_claim_to_have_copied(copy_with, tools):
    assert copy_with(tools).startswith("Sent 8 characters to the terminal")
