import sys
from typing import TYPE_CHECKING

import click

from cgtui.cli.options import ProxyFlags, proxy_options
from cgtui.cli.output import warn

if TYPE_CHECKING:
    from cgtui.config.settings import Config


class _KeepsDoubleDash(click.Command):
    """A leading `--` ends cgtui's options. A later one is the client's, which click would swallow."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = args.index("--") if "--" in args else len(args)
        left = super().parse_args(ctx, args[:at])
        theirs = ctx.params["arguments"]
        ctx.params["arguments"] = (*theirs, *args[at if theirs else at + 1 :])
        return left


@click.command("claude", cls=_KeepsDoubleDash, context_settings={"ignore_unknown_options": True})
@click.option(
    "--hook", is_flag=True, help="Shrink output in a tool hook, so the transcript holds the short form."
)
@click.option("--compact-at", metavar="200k|auto", help="Have the client compact its context at this size.")
@click.argument("arguments", metavar="[ARGS]...", nargs=-1, type=click.UNPROCESSED)
@proxy_options
def command(flags: ProxyFlags, hook: bool, compact_at: str | None, arguments: tuple[str, ...]) -> None:
    """Run Claude Code through the proxy, for this launch only.

    Every other argument goes to Claude Code.
    """
    from cgtui.config.window import parse_window
    from cgtui.paths import Home
    from cgtui.proxy.launcher import Launcher

    home = Home.locate()

    def choose_window(config: "Config") -> int | None:
        from cgtui.replay.auto import auto_window

        return auto_window(home, config)

    try:
        window = parse_window(compact_at) if compact_at else None
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--compact-at") from None
    sys.exit(Launcher(home, flags, warn, choose_window, hook, window).run(arguments))
