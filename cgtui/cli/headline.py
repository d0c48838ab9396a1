"""`cgtui headline`: the line of advice that Home shows."""

from pathlib import Path

import click

from cgtui.cli.options import config_option
from cgtui.cli.output import printable


@click.command("headline", hidden=True)
@click.argument("folder", type=click.Path(path_type=Path), required=False)
@config_option
def command(folder: Path | None, config_file: Path | None) -> None:
    """Print what `cgtui advise` recommends in one line, or nothing."""
    from cgtui.advice.advice import Adviser, corpus_for_advice
    from cgtui.agents.claude.settings import UserSettings
    from cgtui.engine.config.load import load_config
    from cgtui.history.plan import plan_rates
    from cgtui.paths import Home
    from cgtui.report.advice import brief_answer

    home, config = Home.locate(), load_config(config_file)
    advisory = Adviser(corpus_for_advice(home, folder), config, own=UserSettings.read().setup).recommend()
    click.echo(printable(brief_answer(advisory, {} if folder else plan_rates(home, config.price_book()))))
