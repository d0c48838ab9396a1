import sys
from typing import TYPE_CHECKING

import click

from cgtui.cli.options import ProxyFlags, proxy_options
from cgtui.cli.output import warn

if TYPE_CHECKING:
    from cgtui.engine.config.settings import Config
    from cgtui.engine.levers.contract import UserProfile


class _PassesOn(click.Command):
    """Takes only its own options, spelt out in full: click would find `-h` in "- keep it short"."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        takes_value = {
            name: not option.is_flag for option in options for name in (*option.opts, *option.secondary_opts)
        }
        ours: list[str] = []
        theirs: list[str] = []
        for word in (words := iter(args)):
            name, joined, _ = word.partition("=")
            if word == "--":  # a leading one ends cgtui's options, and a later one is the client's
                theirs += [word, *words] if theirs else words
            elif name in takes_value:
                ours += [word, next(words, "")] if takes_value[name] and not joined else [word]
            else:
                theirs.append(word)
        return super().parse_args(ctx, [*ours, "--", *theirs])


@click.command("claude", cls=_PassesOn)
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
