"""`cgtui report`: spend, savings, gates and misses."""

from pathlib import Path

import click


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every turn.")
@click.option("--observe", is_flag=True, help="On files, show what each component would have decided.")
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A config file to use in place of your own.",
)
def command(paths: tuple[Path, ...], as_json: bool, observe: bool, config: Path | None) -> None:
    """Show spend, savings, gates and misses.

    A PATH is a transcript, a capture, an export, or a folder of them. With none, reports what
    cgtui recorded.
    """
    from cgtui.cli.reporting import print_report
    from cgtui.config.load import load_config

    print_report(paths, load_config(config), as_json=as_json, observe=observe)
