"""`cgtui advise`: what would cut this user's bill."""

import shutil
from pathlib import Path
from textwrap import fill, indent
from typing import TYPE_CHECKING

import click

from cgtui.cli.options import client_option, config_option, session_paths
from cgtui.cli.output import print_json, printable, progress, warn

if TYPE_CHECKING:
    from cgtui.config.settings import Config
    from cgtui.replay.advice import Advisory


@click.command()
@session_paths
@click.option("--as-model", metavar="MODEL", help="Price for this model, not the one that you used last.")
@client_option
@config_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    paths: tuple[Path, ...],
    as_model: str | None,
    as_client: str | None,
    config_file: Path | None,
    as_json: bool,
) -> None:
    """Rank what would cut your bill.

    A PATH is a transcript, a capture, an export, or a folder of them. With none, reads Claude Code's
    history and what cgtui recorded. It needs no proxy, and changes nothing.
    """
    from cgtui.config.load import load_config
    from cgtui.importers.corpus import Corpus
    from cgtui.paths import Home
    from cgtui.replay.advice import Adviser
    from cgtui.report.advice import levers_table, tools_table, warnings
    from cgtui.report.replay import curve_table
    from cgtui.report.replay_json import advisory_json
    from cgtui.report.table import print_tables

    home, config = Home.locate(), load_config(config_file)
    corpus = Corpus.at(home, paths, warn) if paths else Corpus.everything(home, warn)
    with progress("Replaying") as on_progress:
        advisory = Adviser(corpus, config, as_model, as_client).advise(on_progress)
    for warning in warnings(advisory):
        warn(warning)
    if as_json:
        print_json(advisory_json(advisory, config))
    elif advisory.advice:
        if advisory.bill.model and not as_model:
            warn(f"all is priced for {advisory.bill.model}, which you used last; --as-model names another")
        print_tables([levers_table(advisory, config)])
        _print_settings(advisory, config, config_file or home.config_file)
        print_tables(
            [curve_table(advisory.curve, advisory.bill, advisory.sizes), tools_table(advisory.tools)]
        )


def _print_settings(advisory: "Advisory", config: "Config", file: Path) -> None:
    """Settings are never cut or wrapped, so that they can be pasted."""
    width = min(shutil.get_terminal_size((100, 0)).columns, 100)
    worthwhile = [
        lever for lever, saving, _ in advisory.advice if saving.money > 0 and not lever.is_on(config)
    ]
    if worthwhile:
        click.echo(printable(f"The settings go in {file}\n"))
    for lever in worthwhile:
        click.secho(lever.title, bold=True)
        click.secho(indent(printable(lever.how(config)), "    "), fg="cyan")
        click.echo(fill(lever.tradeoff, width, break_on_hyphens=False) + "\n")
