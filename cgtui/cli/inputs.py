"""The arguments and options of the commands that read sessions or a config, and start no proxy."""

from pathlib import Path

import click

from cgtui.proxy.flags import ProxyFlags

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def before_the_command() -> ProxyFlags:
    """The options that stood before the command's name, as in `cgtui --config FILE report`."""
    return click.get_current_context().obj or ProxyFlags()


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
