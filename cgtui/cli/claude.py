import sys
from typing import TYPE_CHECKING

import click

from cgtui.cli.options import PassesOn, ProxyFlags, proxy_options
from cgtui.cli.output import warn

if TYPE_CHECKING:
    from cgtui.engine.config.settings import Config
    from cgtui.engine.levers.contract import UserProfile


@click.command("claude", cls=PassesOn)
@click.option("--direct/--proxy", default=None, help="Send no request through cgtui, or insist on that.")
@click.option(
    "--hook/--no-hook",
    default=True,
    help="Trim in the plugin, which is safe to resume in any way; or on the wire, where all components act.",
)
@click.option("--compact-at", metavar="200k|auto", help="Have the client compact its context at this size.")
@click.option("--no-status-line", is_flag=True, help="Add no status line to Claude Code.")
@click.option("--no-exit-bill", is_flag=True, help="Print no bill when Claude Code exits.")
@click.argument("arguments", metavar="[ARGS]...", nargs=-1, type=click.UNPROCESSED)
@proxy_options
def command(
    flags: ProxyFlags,
    hook: bool,
    compact_at: str | None,
    direct: bool | None,
    no_status_line: bool,
    no_exit_bill: bool,
    arguments: tuple[str, ...],
) -> None:
    """Run Claude Code through the proxy, with the plugin.

    Every other argument goes to Claude Code.
    """
    from cgtui.cli.client.launcher import LaunchChoices, launch
    from cgtui.engine.levers.compaction import parse_window
    from cgtui.paths import Home

    home = Home.locate()

    def profile(config: "Config") -> "UserProfile":
        from cgtui.advice.profile import daily_profile

        return daily_profile(home, config)

    try:
        window = parse_window(compact_at) if compact_at else None
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--compact-at") from None
    choices = LaunchChoices(flags, direct, not hook, window, not no_status_line, not no_exit_bill)
    sys.exit(launch(home, choices, arguments, warn, profile))
