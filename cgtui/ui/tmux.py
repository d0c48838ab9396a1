"""Finds the tmux pane in which a process runs, and goes there."""

import os
import shlex
import subprocess

from cgtui import posix
from cgtui.errors import UserError

_TIMEOUT = 2  # seconds


def go_to_pane(pid: int, server: str = "") -> str:
    """Select the process's pane. `server` is `$TMUX` as that process has it, if that is known.

    Returns what the user has left to do, if this terminal is not on the same server. Raises `UserError`.
    """
    if not pid:
        raise UserError("Its client is not running here, so it has no pane.")
    here, terminal = _socket(os.environ.get("TMUX", "")), posix.terminal_of(pid)
    for socket in dict.fromkeys([_socket(server) or here, here, ""]):
        tmux = ["tmux", "-S", socket] if socket else ["tmux"]
        for line in _run(*tmux, "list-panes", "-a", "-F", "#{pane_tty} #{pane_id}").splitlines():
            device, _, pane = line.partition(" ")
            if device != terminal:
                continue
            _run(*tmux, "select-window", "-t", pane, ";", "select-pane", "-t", pane)
            if here and socket == here:
                _run(*tmux, "switch-client", "-t", pane)
                return ""
            return f"Its pane is selected. To see it: {shlex.join([*tmux, 'attach', '-t', pane])}"
    raise UserError(f"It is not in a tmux pane. Its client is process {pid}.")


def _socket(variable: str) -> str:
    return variable.rsplit(",", 2)[0]


def _run(*command: str) -> str:
    """What tmux prints; nothing if it is missing or has no server."""
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=_TIMEOUT).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
