"""Handing a value to the clipboard, the pager or the editor."""

import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from textual.app import App, SuspendNotSupported

from cgtui.model.text import counted, safe

Viewer = Literal["PAGER", "EDITOR"]
_FALLBACKS = {"PAGER": "less", "EDITOR": "vi"}
_CLIPBOARDS = (["pbcopy"], ["wl-copy"], ["xclip", "-selection", "clipboard"], ["clip"])


def copy(app: App[Any], text: str) -> None:
    """Copy by OSC 52, which crosses ssh, and by the system's tool, for terminals that ignore that."""
    data = text.encode("utf-8", "replace")
    app.copy_to_clipboard(data.decode())
    if not app.is_headless and (tool := next((tool for tool in _CLIPBOARDS if shutil.which(tool[0])), None)):
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(tool, input=data, timeout=1, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    app.notify(f"Copied {counted(len(text), 'character')}.", timeout=2)


def open_in(app: App[Any], viewer: Viewer, text: str, suffix: str = ".txt") -> None:
    """Show a private copy. A pager may pass escapes on to the terminal, so it gets none."""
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
