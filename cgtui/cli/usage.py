"""`cgtui usage`: spend by time, project, model, agent, session or prompt."""

from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cgtui.cli.options import DATE, config_option, project_option, session_paths
from cgtui.cli.output import print_json, progress, warn
from cgtui.errors import UserError

if TYPE_CHECKING:
    from cgtui.history.spending import Spending
    from cgtui.model.money.prices import PriceBook

_KEYS = ("day", "week", "month", "project", "model", "agent", "session", "prompt")


def _keys(context: click.Context, option: click.Parameter, value: str) -> list[str]:
    keys = list(dict.fromkeys(key.strip().lower() for key in value.split(",")))
    if len(keys) > 2 or not set(keys) <= set(_KEYS):
        raise click.BadParameter(f"`{value}` is not one of {', '.join(_KEYS)}, or two of them with a comma")
    return keys


@click.command()
@session_paths
@click.option(
    "--by",
    default="day",
    metavar="KEY",
    callback=_keys,
    help=f"What a row is: {', '.join(_KEYS)}; or two, as in month,model.",
)
@click.option("--since", type=DATE, metavar="DATE", help="The first day, such as 2026-06-01.")
@click.option("--until", type=DATE, metavar="DATE", help="The last day.")
@project_option
@click.option("--agent", default="", metavar="NAME", help="Only this agent: claude or codex.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@config_option
def command(
    paths: tuple[Path, ...],
    by: list[str],
    since: datetime | None,
    until: datetime | None,
    project: str,
    agent: str,
    as_json: bool,
    config_file: Path | None,
) -> None:
    """Show spend by day, month, project, model, session or prompt.

    A PATH is a session's file, or a folder of them. With none, covers your agents' history, what
    cgtui recorded, and the figures that it has kept of deleted sessions. Each request counts once.
    """
    from cgtui.agents.registry import AGENTS
    from cgtui.history.corpus import Corpus
    from cgtui.history.spending import Selection, Spending, billed_sessions
    from cgtui.paths import Home
    from cgtui.report.table import print_tables
    from cgtui.report.usage import usage_json, usage_table

    if since and until and since > until:
        raise UserError(f"--since {since:%Y-%m-%d} is after --until {until:%Y-%m-%d}")
    if agent and agent.lower() not in AGENTS:
        raise UserError(f"--agent `{agent}` is not one of {', '.join(AGENTS)}")
    selection = Selection(
        since.date() if since else None, until.date() if until else None, project, agent.lower()
    )
    home = Home.locate()
    prices = _prices(config_file or home.config_file)
    corpus = Corpus.at(home, paths, warn) if paths else Corpus.everything(home, warn)
    with corpus.catalog.opened(), progress("Reading") as tell:
        spending = Spending(billed_sessions(corpus, prices, tell), by, selection)
        complete_from = None if paths else date.fromtimestamp(corpus.catalog.archive.kept_since())
    if paths and not spending.sessions:
        raise UserError(f"no session in {', '.join(map(str, paths))} could be read")
    _warn_of_gaps(spending)
    if as_json:
        print_json(usage_json(spending, corpus.skipped.files, complete_from))
    elif spending.total.requests:
        print_tables([usage_table(spending, complete_from)])


def _prices(file: Path) -> "PriceBook":
    """The user's prices. A config is slow to check, so one that sets none is passed over."""
    from cgtui.model.money.prices import PriceBook
    from cgtui.textfile import read_text

    if not file.exists() or "price" not in read_text(file).lower():
        return PriceBook()
    from cgtui.engine.config.load import load_config

    return load_config(file).price_book()


def _warn_of_gaps(spending: "Spending") -> None:
    from cgtui.agents.registry import history_folders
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
        warn(f"found no session in {' or '.join(map(str, history_folders()))}, and cgtui has recorded none")
    elif spending.selection.project and not spending.total.requests:
        warn("no request matches; `cgtui usage --by project` lists the projects")
    elif not spending.total.requests:
        warn("no request falls on those days" if any(spending.selection[:2]) else "found no request")
