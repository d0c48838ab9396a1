"""`cgtui search`: find words in all history."""

import shutil
import sys
from datetime import datetime
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING

import click

from cgtui.cli.options import DATE, project_option
from cgtui.cli.output import print_json, printable, progress, warn

if TYPE_CHECKING:
    from cgtui.search.hits import Hit
    from cgtui.search.query import Query


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("words", nargs=-1, required=True)
@project_option
@click.option("--since", type=DATE, metavar="DATE", help="The first day, such as 2026-06-01.")
@click.option("--limit", type=click.IntRange(1, 10**6), default=200, metavar="N", help="At most N hits; 200.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(words: tuple[str, ...], project: str, since: datetime | None, limit: int, as_json: bool) -> None:
    """Find words in all history: titles, prompts, replies, calls and their output.

    A hit holds every word, or a longer one that it begins. Quotes make a phrase.
    """
    from cgtui.paths import Home
    from cgtui.search.hits import Searcher
    from cgtui.search.query import Query
    from cgtui.store.database import Damaged

    # The shell has taken the quotes off a phrase.
    query = Query(" ".join(f'"{word}"' if " " in word and '"' not in word else word for word in words))
    searcher = Searcher(Home.locate(), warn)
    start = max(since, datetime(1971, 1, 1)).timestamp() if since else 0  # year 1 has no timestamp

    def find() -> "list[Hit]":
        with progress("Indexing") as tell:
            searcher.update(tell)
        return searcher.find(query, limit, project=project, since=start)

    try:
        hits = find()
    except Damaged:  # that part of the index is made again
        hits = find()
    searcher.close()
    if as_json:
        print_json({"hits": [_as_json(hit, snippet) for hit in hits if (snippet := hit.snippet(query))]})
    elif not hits:
        warn("nothing matches" if query else "a search needs a letter or a digit")
    else:
        for chain in searcher.by_session(hits).values():
            _print_chain(chain, query)
        warn(
            f"these are the best {limit}; --limit shows more"
            if len(hits) == limit
            else "`cgtui open ID` shows a session, and `cgtui resume ID` goes on with it"
        )


def _as_json(hit: "Hit", snippet: str) -> dict[str, str | None]:
    session = hit.session
    return {
        "session": session.id,
        "agent": session.agent,
        "title": session.title,
        "project": session.project,
        "time": datetime.fromtimestamp(hit.at).astimezone().isoformat(timespec="seconds") if hit.at else None,
        "kind": hit.kind if hit.stored else "prompt",
        "snippet": snippet,
    }


def _print_chain(hits: "list[Hit]", query: "Query") -> None:
    """Without Rich, which takes longer to import than the search does."""
    from cgtui.paths import short_id

    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    lines = []
    for session in dict.fromkeys(hit.session for hit in hits):
        heading = printable(
            f"{short_id(session.id)}  {PureWindowsPath(session.project).name}  {session.title}"
        )
        lines.append(click.style(heading[:width], bold=True))
        for hit in (each for each in hits if each.session == session):
            day = f"{datetime.fromtimestamp(hit.at):%Y-%m-%d}" if hit.at else ""
            start = f"  {day:10}  {hit.speaker:6}  "
            snippet = printable(hit.snippet(query))[: width and width - len(start)]
            marked = query.pattern.sub(lambda found: click.style(found[0], "yellow", bold=True), snippet)
            lines.append(click.style(start, dim=True) + marked)
    click.echo("\n".join(lines) + "\n")
