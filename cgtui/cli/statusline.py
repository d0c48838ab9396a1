"""`cgtui statusline`: Claude Code's status JSON in, one line out."""

import click


@click.command("statusline")
@click.pass_context
def command(context: click.Context) -> None:
    """Print a status line for Claude Code: context, cache and cost.

    The plugin shows the same line by itself. To have it as your own, add this to ~/.claude/settings.json:

    \b
        "statusLine": {"type": "command", "command": "cgtui statusline", "refreshInterval": 10}
    """
    click.echo(context.get_help())  # with input to read, `cgtui.__main__` has answered already
