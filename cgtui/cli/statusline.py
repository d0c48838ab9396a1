"""`cgtui statusline`: Claude Code's status JSON in, one line out."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import click

from cgtui.cli.client.status_line import StatusLine


@click.command("statusline")
@click.option("--figures", hidden=True, help="The file in which `cgtui claude` keeps its sessions' figures.")
@click.pass_context
def command(context: click.Context, figures: str | None) -> None:
    """Print a status line for Claude Code: context, cache and cost.

    `cgtui claude` sets it up by itself. For plain `claude`, add this to ~/.claude/settings.json:

    \b
        "statusLine": {"type": "command", "command": "cgtui statusline", "refreshInterval": 10}
    """
    if os.isatty(0):
        click.echo(context.get_help())
        return
    with suppress(Exception):  # whatever is printed stands under the user's prompt
        line = StatusLine(sys.stdin.buffer.read(), Path(figures) if figures else None, time.time())
        os.write(1, f"{line}\n".encode())
