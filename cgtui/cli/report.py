"""`cgtui report`: spend, savings, gates and misses."""

from pathlib import Path

import click

from cgtui.cli.options import config_option, session_paths


@click.command()
@session_paths
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every turn.")
@click.option("--more", is_flag=True, help="Add the diagnostics: gates, each miss, other ways to count.")
@click.option("--observe", is_flag=True, help="On files, show what each component would have decided.")
@config_option
def command(
    paths: tuple[Path, ...], as_json: bool, more: bool, observe: bool, config_file: Path | None
) -> None:
    """Show spend, savings, gates and misses.

    A PATH is a transcript, a capture, an export, or a folder of them. With none, reports what
    cgtui recorded.
    """
    from cgtui.cli.reporting import print_report
    from cgtui.engine.config.load import load_config

    print_report(paths, load_config(config_file), as_json=as_json, observe=observe, more=more)
