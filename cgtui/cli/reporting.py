"""The work of `cgtui report`. It keeps only each session's sums, so any number fits in memory."""

import json
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

import click

from cgtui.cli.output import progress, warn
from cgtui.engine.config.settings import Config
from cgtui.errors import UserError
from cgtui.history.corpus import Corpus
from cgtui.ledger.accounts import absorb
from cgtui.ledger.bill_json import summary_json, turn_json
from cgtui.ledger.cache_review import CacheReview
from cgtui.ledger.ledger import Ledger
from cgtui.ledger.summary import Summary
from cgtui.model.session.session import Session, Source
from cgtui.model.text import counted
from cgtui.model.wire.jsontext import Json
from cgtui.paths import Home
from cgtui.report import cache as cache_text
from cgtui.report.bill import content_tables, figures_of, main_tables, more_tables
from cgtui.report.table import Table, print_tables
from cgtui.store.charges import Charges

_TURNS_IN_MEMORY = 4_000_000  # bytes of JSON


@dataclass(slots=True)
class Report:
    """The figures of one session, or of several added together."""

    summary: Summary = field(default_factory=Summary)
    cache: CacheReview = field(default_factory=CacheReview)
    turns: list[str] = field(default_factory=list)  # as JSON
    first_skipped: str = ""
    session: str = ""


def print_report(paths: Sequence[Path], config: Config, *, as_json: bool, observe: bool, more: bool) -> None:
    whole, margin = Report(), config.sweep.margin_seconds
    corpus = Corpus.at(Home.locate(), paths, warn) if paths else Corpus.recorded(Home.locate())
    with SpooledTemporaryFile(_TURNS_IN_MEMORY, "w+") as turns:
        for part in _reports(corpus, config, with_turns=as_json, observe=observe, with_charges=not paths):
            whole.summary.add(part.summary)
            absorb(whole.cache, part.cache)
            whole.first_skipped = whole.first_skipped or part.first_skipped
            for line in part.turns:
                turns.write(f"{',' if turns.tell() else ''}\n    {line}")
        whole.summary.skipped_files = corpus.skipped.files
        if paths and not whole.summary.sessions:
            raise UserError(f"no session in {', '.join(map(str, paths))} could be read")
        if not whole.summary.sessions:
            warn("nothing is recorded yet; run `cgtui claude`, or `cgtui usage` for what your history cost")
        if whole.first_skipped:
            lines = counted(whole.summary.skipped_lines, "unreadable line")
            warn(f"skipped {lines}; the first is {whole.first_skipped}")
        if as_json:
            _print_json(summary_json(whole.summary) | whole.cache.as_json(margin), turns)
        elif whole.summary.sessions:
            print_tables(_tables(whole, margin, more=more))


def _tables(report: Report, margin: float, *, more: bool) -> list[Table]:
    """The total comes last, so that it is what stays on the screen."""
    summary = report.summary
    (total, *details), (kinds, *contents) = main_tables(summary), content_tables(summary)
    tables = [*details, kinds, cache_text.remedies(report.cache)]
    if more:
        return [
            *tables,
            *contents,
            *more_tables(summary),
            *cache_text.report_tables(report.cache, margin),
            total,
        ]
    return [*tables, replace(total, note=f"{total.note} --more adds the diagnostics.".lstrip())]


def _examine(config: Config, with_turns: bool, observe: bool, session: Session) -> Report:
    prices = config.price_book()
    if observe and session.source is not Source.RECORDED:
        import asyncio

        from cgtui.advice.observe import observed

        session = asyncio.run(observed(session, config.policy(), prices))
    ledger = Ledger(prices, session.turns)
    summary = figures_of(session, ledger)
    turns = [json.dumps(turn_json(entry, session.id)) for entry in ledger.entries if with_turns]
    review = CacheReview.of(session, ledger, config.sweep.margin_seconds)
    return Report(summary, review, turns, session.first_skipped, session.id)


def _reports(
    corpus: Corpus, config: Config, *, with_turns: bool, observe: bool, with_charges: bool
) -> Iterator[Report]:
    examine = partial(_examine, config, with_turns, observe)
    # What the components decide also depends on the user's filters, so that is not kept.
    kind = "" if observe else "report with turns" if with_turns else "report"
    settings = f"{config.price_book()!r} {config.sweep.margin_seconds}"
    with progress("Reading") as tell:
        for report in corpus.map(examine, tell, kind=kind, depends_on=settings):
            if with_charges:
                report.summary.asked = sum(call.cost for call in Charges(corpus.home, report.session).asked())
            yield report


def _print_json(sums: Json, turns: IO[str]) -> None:
    click.echo(json.dumps(sums, indent=2).removesuffix("\n}") + ',\n  "turns": [', nl=False)
    turns.seek(0)
    shutil.copyfileobj(turns, sys.stdout)
    click.echo("\n  ]\n}")
