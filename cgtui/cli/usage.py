"""`cgtui usage`: spend by day, week, month, project, model or session."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cgtui.cli.options import config_option, session_paths
from cgtui.cli.output import print_json, progress, warn
from cgtui.errors import UserError

if TYPE_CHECKING:
    from cgtui.history.spending import Spending
    from cgtui.model.money.prices import PriceBook

_BY = click.Choice(["day", "week", "month", "project", "model", "session"])
_DATE = click.DateTime(["%Y-%m-%d", "%Y%m%d"])


@click.command()
@session_paths
@click.option("--by", type=_BY, default="day", show_default=True, help="What a row is.")
@click.option("--since", type=_DATE, metavar="DATE", help="The first day, such as 2026-06-01.")
@click.option("--until", type=_DATE, metavar="DATE", help="The last day.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@config_option
def command(
    paths: tuple[Path, ...],
    by: str,
    since: datetime | None,
    until: datetime | None,
    as_json: bool,
    config_file: Path | None,
) -> None:
    """Show spend by day, week, month, project, model or session.

    A PATH is a session's file, or a folder of them. With none, covers Claude Code's history and
    what cgtui recorded. Each request counts once.
    """
    from cgtui.history.corpus import Corpus
    from cgtui.history.spending import Spending, billed_sessions
    from cgtui.paths import Home
    from cgtui.report.table import print_tables
    from cgtui.report.usage import usage_json, usage_table

    if since and until and since > until:
        raise UserError(f"--since {since:%Y-%m-%d} is after --until {until:%Y-%m-%d}")
    home, spending = (
        Home.locate(),
        Spending(by, since.date() if since else None, until.date() if until else None),
    )
    prices = _prices(config_file or home.config_file)
    corpus = Corpus.at(home, paths, warn) if paths else Corpus.everything(home, warn)
    with progress("Reading") as tell:
        spending.add(billed_sessions(corpus, prices, tell))
    if paths and not spending.sessions:
        raise UserError(f"no session in {', '.join(map(str, paths))} could be read")
    _warn_of_gaps(spending)
    if as_json:
        print_json(usage_json(spending, len(corpus.skipped.warnings)))
    elif spending.total.requests:
        print_tables([usage_table(spending)])


def _prices(file: Path) -> "PriceBook":
    """The user's prices. A config is slow to check, so one that sets none is passed over."""
    from cgtui.model.money.prices import PriceBook
    from cgtui.textfile import read_text

    if not file.exists() or "prices" not in read_text(file):
        return PriceBook()
    from cgtui.engine.config.load import load_config

    return load_config(file).price_book()


def _warn_of_gaps(spending: "Spending") -> None:
    from cgtui.history.locate import history_folder
    from cgtui.model.text import counted

    if spending.skipped_lines:
        lines = counted(spending.skipped_lines, "unreadable line")
        warn(f"skipped {lines}; the first is {spending.first_skipped}")
    if spending.total.unpriced:
        models = ", ".join(sorted(model or "a model with no name" for model in spending.total.unpriced))
        warn(f"the spend leaves out {models}: no price is known; give one under `prices` in the config")
    if spending.undated:
        warn(f"left out {counted(spending.undated, 'request')} with no date")
    if not spending.sessions:
        warn(f"found no session in {history_folder()}, and cgtui has recorded none")
    elif not spending.total.requests:
        warn("no request falls on those days" if spending.since or spending.until else "found no request")
