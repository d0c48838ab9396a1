"""`cgtui statusline`: Claude Code's status JSON in, one line out."""

import os
import sys
import time
from contextlib import suppress

import click

from cgtui.agents.claude.status_line import StatusLine
from cgtui.paths import Home


@click.command("statusline")
@click.pass_context
def command(context: click.Context) -> None:
    """Print a status line for Claude Code: context, cache and cost.

    The plugin shows the same line by itself. To have it as your own, add this to ~/.claude/settings.json:

    \b
        "statusLine": {"type": "command", "command": "cgtui statusline", "refreshInterval": 10}
    """
    if os.isatty(0):
        click.echo(context.get_help())
        return
    with suppress(Exception):  # whatever is printed stands under the user's prompt
        line = StatusLine(sys.stdin.buffer.read(), str(Home.locate().data_dir), time.time())
        os.write(1, f"{line}\n".encode())
