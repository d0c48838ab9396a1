"""The `cgtui` command. Each subcommand is a module here, imported only when it is asked for."""

import importlib
import io
import sys
from typing import Any

import click

from cgtui import __version__
from cgtui.cli.options import ProxyFlags, proxy_options
from cgtui.errors import UserError

SECTIONS = {
    "Every day": ("install", "claude", "status", "open", "search", "resume", "usage", "demo"),
    "Saving money": ("advise", "report", "replay", "reduce", "star", "probe"),
    "Plumbing": ("doctor", "export", "delete", "statusline", "serve", "stop", "uninstall"),
}
COMMANDS = tuple(name for names in SECTIONS.values() for name in names)
_HIDDEN = ("archive", "connect", "index", "headline", "verdict")


class _Refusal(click.ClickException):
    exit_code = 2  # 1 is a verdict, as of `star`


def _command(name: str) -> click.Command:
    command: click.Command = importlib.import_module(f"cgtui.cli.{name}").command
    return command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS + _HIDDEN:
            return None
        return _command(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        widest = max(map(len, COMMANDS))
        room = formatter.width - widest - 4
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(widest), _command(name).get_short_help_str(room)) for name in names]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            from cgtui.cli.output import printable

            raise _Refusal(printable(str(error))) from None
        except MemoryError:
            raise _Refusal("there is not enough memory for this input") from None


@click.group(
    cls=_Commands, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, prog_name="cgtui")
@proxy_options
def main(flags: ProxyFlags) -> None:
    """See what each turn of Claude Code sent and cost, and shrink what is safe to shrink.

    With no command, opens Home, or the one live session.
    """
    if isinstance(sys.stdout, io.TextIOWrapper) and (
        sys.stdout.errors == "strict" or sys.stdout.encoding != "utf-8"
    ):
        sys.stdout.reconfigure(errors="replace")  # a locale such as Latin-1 lacks the bars and arrows
    context = click.get_current_context()
    context.obj = flags
    if context.invoked_subcommand is None:
        from cgtui.ui.launch import live_app

        live_app(flags).run()
