"""Hands a text to the clipboard, the pager or the editor."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Literal

from textual.app import App, SuspendNotSupported

from cgtui.model.text import counted, safe

Viewer = Literal["PAGER", "EDITOR"]
_FALLBACKS = {"PAGER": "less", "EDITOR": "vi"}
_CLIPBOARD_TIMEOUT = 2  # seconds
# The commands to try, in order, each with the encoding that it reads.
_CLIPBOARDS = {
    "pbcopy": "utf-8",
    "wl-copy": "utf-8",
    "xclip -selection clipboard": "utf-8",
    "xsel --clipboard --input": "utf-8",
    "clip.exe": "utf-16-le",  # WSL; it takes UTF-8 for the console's code page
    "termux-clipboard-set": "utf-8",
}


def copy(app: App[Any], text: str) -> None:
    """Copy through the terminal (OSC 52, which crosses ssh) and the system's tool, and say what worked."""
    app.copy_to_clipboard(text.encode("utf-8", "replace").decode())
    size = counted(len(text), "character")
    if not app.is_headless and to_clipboard(text):
        app.notify(f"Copied {size}.", timeout=2)
    elif not app.is_headless and "TMUX" in os.environ and _feed("tmux load-buffer -w -", text, "utf-8"):
        app.notify(f"Copied {size} to tmux's buffer. No clipboard tool worked.")
    else:
        app.notify(f"Sent {size} to the terminal, which may ignore it. No clipboard tool worked.")


def to_clipboard(text: str) -> bool:
    """Try each clipboard tool until one succeeds, and return whether any did."""
    return any(_feed(command, text, encoding) for command, encoding in _CLIPBOARDS.items())


def _feed(command: str, text: str, encoding: str) -> bool:
    """Run a command with the text as its input, and return whether it succeeded."""
    try:
        subprocess.run(
            command.split(),
            input=text.encode(encoding, "replace"),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_CLIPBOARD_TIMEOUT,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return False
    return True


def open_in(app: App[Any], viewer: Viewer, text: str, suffix: str = ".txt") -> None:
    """Open a temporary copy of the text. A pager's copy has no escapes, which it might pass on."""
    with tempfile.TemporaryDirectory(prefix="cgtui-") as folder:
        path = Path(folder, f"value{suffix}")
        path.write_bytes((safe(text) if viewer == "PAGER" else text).encode("utf-8", "replace"))
        open_file(app, viewer, path)


def open_file(app: App[Any], viewer: Viewer, path: Path) -> None:
    command = os.environ.get(viewer) or _FALLBACKS[viewer]
    try:
        with app.suspend():
            problem = _run(command, path)
    except SuspendNotSupported:
        problem = "this terminal cannot be handed over"
    if problem:
        app.notify(f"${viewer} is `{command}`: {problem}", severity="error")


def _run(command: str, path: Path) -> str:
    # An exception inside `suspend` would leave the app without its terminal.
    try:
        status = subprocess.run([*shlex.split(command), str(path)]).returncode
    except (OSError, ValueError) as error:
        return str(error)
    return f"it ended with status {status}" if status else ""
