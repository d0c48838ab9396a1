"""`cgtui replay`: recorded traffic, billed again under other settings."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from cgtui.cli.options import FILE, before_the_command, client_option, session_paths
from cgtui.cli.output import print_json, progress, warn

if TYPE_CHECKING:
    from cgtui.engine.config.settings import Config

_SESSIONS_SHOWN = 20


@click.command()
@session_paths
@click.option(
    "--preset",
    "presets",
    metavar="NAME",
    multiple=True,
    help="Settings to price: off, lossless, default, measured or max.",
)
@click.option("--config", "files", multiple=True, type=FILE, help="Price the settings in this file.")
@click.option("--as-model", metavar="MODEL", help="Reprice with this model's rates and thinking rules.")
@client_option
@click.option(
    "--lift-floors", is_flag=True, help="Price the last settings again, with every size floor at 1."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every session.")
def command(
    paths: tuple[Path, ...],
    presets: tuple[str, ...],
    files: tuple[Path, ...],
    as_model: str | None,
    as_client: str | None,
    lift_floors: bool,
    as_json: bool,
) -> None:
    """Price other settings on recorded traffic.

    A PATH is a transcript, a capture, an export, or a folder of them. With none, replays what cgtui
    recorded. Each --preset and each --config gets a column; with neither, those are lossless, default and
    max. No model is called.
    """
    from cgtui.advice.what_if import Baseline, what_if, with_floors_lifted
    from cgtui.engine.config.load import load_config, load_preset
    from cgtui.history.corpus import Corpus
    from cgtui.model.money.prices import PriceBook
    from cgtui.paths import Home
    from cgtui.report.replay import arms_table, caveats
    from cgtui.report.replay_json import comparison_json
    from cgtui.report.table import print_tables

    home, arms = Home.locate(), _arms(presets, files)
    # Arms can be compared only at one set of prices.
    prices = {
        model: price for each in (load_config(), *arms.values()) for model, price in each.prices.items()
    }
    corpus = Corpus.at(home, paths, warn) if paths else Corpus.recorded(home)
    arms, client = (
        with_floors_lifted(arms) if lift_floors else arms,
        None if as_client == "recorded" else as_client,
    )
    baseline = Baseline(load_preset("off"), PriceBook(prices), client, as_model)
    with progress("Replaying") as on_progress:
        comparison = what_if(corpus, baseline, arms, on_progress, with_text=True)
    if not comparison.sessions:
        warn("there is no request to replay; run `cgtui claude`, or name a transcript or a folder of them")
    for caveat in caveats(comparison):
        warn(caveat)
    if as_json:
        print_json(comparison_json(comparison))
    elif comparison.sessions:
        print_tables([arms_table(comparison, _SESSIONS_SHOWN)])


def _arms(presets: tuple[str, ...], files: tuple[Path, ...]) -> dict[str, "Config"]:
    from cgtui.engine.config.load import load_config, load_preset
    from cgtui.engine.config.presets import USUAL_ARMS

    outer = before_the_command()
    presets = (outer.preset, *presets) if outer.preset else presets
    files = (outer.config, *files) if outer.config else files
    arms = {name: load_preset(name) for name in (presets if presets or files else USUAL_ARMS)}
    names = [*presets, *(file.name for file in files)]
    for file in files:
        arms[file.name if names.count(file.name) == 1 else str(file.absolute())] = load_config(file)
    return arms
