"""`cgtui index`: what the search screen runs, so that indexing never holds up a key."""

import click

from cgtui.cli.output import warn


@click.command("index", hidden=True)
def command() -> None:
    """Bring the search index up to date."""
    from cgtui.paths import Home
    from cgtui.search.hits import Searcher

    Searcher(Home.locate(), warn).update(workers=1)  # workers would outlive it if it were killed
