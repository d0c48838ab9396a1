"""`cgtui status`: live sessions, plan limits and budgets."""

import time
from pathlib import Path

import click

from cgtui.cli.options import config_option
from cgtui.cli.output import print_json, progress, warn


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--alerts", is_flag=True, hidden=True)  # for the plugin: only new alerts of budgets
@config_option
def command(as_json: bool, alerts: bool, config_file: Path | None) -> None:
    """Show which sessions need you, and whether your limits will last.

    Lists each live session, those that need you first, and then your plan's limits and your budgets.
    """
    from cgtui.agents.agent import Activity
    from cgtui.engine.config.load import load_config
    from cgtui.history import gauges
    from cgtui.history.corpus import Corpus
    from cgtui.history.live import LiveSessions
    from cgtui.history.spending import billed_sessions
    from cgtui.paths import Home
    from cgtui.report.alerts import new_alerts
    from cgtui.report.status import status_json, status_tables
    from cgtui.report.table import print_tables

    home, config, now = Home.locate(), load_config(config_file), time.time()
    prices, board = config.price_book(), LiveSessions(home)
    with progress("Reading") as tell:
        history = list(billed_sessions(Corpus.everything(home, warn), prices, tell))
    budgets = list(gauges.budgets(history, config.budget.by_period, now))
    if alerts:
        click.echo(" ".join(new_alerts(home, budgets, now, "client")))
        return
    live = [each for each in board.look(prices, now, history) if each.activity is not Activity.ENDED]
    shown = gauges.current(gauges.limits(history, board.log, now), now) + budgets
    if as_json:
        print_json(status_json(live, shown, now))
        return
    if not live:
        click.echo("No session is live.")
    print_tables(status_tables(live, shown, now))
