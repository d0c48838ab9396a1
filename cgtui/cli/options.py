"""The arguments and options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from cgtui.proxy.flags import ProxyFlags

__all__ = ["ProxyFlags", "proxy_options"]
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
DATE = click.DateTime(["%Y-%m-%d", "%Y%m%d"])


class PassesOn(click.Command):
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


def proxy_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the four options, and hand them to the command as `flags`."""

    @click.option("--port", type=click.IntRange(0, 65535), help="Port on loopback; 0 takes a free one.")
    @click.option("--upstream", metavar="URL", help="The provider or gateway to relay to.")
    @click.option(
        "--config",
        type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
        help="A config file to use in place of your own.",
    )
    @click.option("--preset", metavar="NAME", help="off, lossless, default, measured or max.")
    @functools.wraps(command)
    def with_flags(**options: Any) -> None:
        # The same options may stand before the command's name.
        outer = click.get_current_context().obj or ProxyFlags()
        given = {name: value for name in ProxyFlags._fields if (value := options.pop(name)) is not None}
        command(flags=outer._replace(**given), **options)

    return with_flags


def before_the_command() -> ProxyFlags:
    """The options that stood before the command's name, as in `cgtui --config FILE report`."""
    return click.get_current_context().obj or ProxyFlags()


def _project(context: click.Context, option: click.Parameter, name: str) -> str:
    return str(Path(name).resolve()) if name in (".", "..") or name.startswith(("./", "../")) else name


project_option = click.option(
    "--project", default="", metavar="NAME", callback=_project, help="Only this project: its name or path."
)
session_paths = click.argument(
    "paths", metavar="[PATH]...", nargs=-1, type=click.Path(exists=True, path_type=Path)
)
config_option = click.option(
    "--config",
    "config_file",
    type=FILE,
    default=lambda: before_the_command().config,
    help="A config file to use in place of your own.",
)
client_option = click.option(
    "--as-client",
    type=click.Choice(["recorded", "api-key", "subscription"]),
    help="The baseline: the recording as it is, or today's client on the 5m cache, or on the 1h one.",
)
