"""`cgtui archive`: what the server runs as a session ends."""

import os

import click

from cgtui.cli.output import warn


@click.command("archive", hidden=True)
@click.argument("session", metavar="ID")
def command(session: str) -> None:
    """Bring the archive up to date with the history, and keep one session's misses and savings too."""
    from cgtui.engine.config.load import load_config
    from cgtui.history.corpus import Corpus
    from cgtui.history.reviews import reviews
    from cgtui.paths import Home
    from cgtui.search.hits import Searcher
    from cgtui.store.shards import shards

    os.nice(10)  # nobody waits for it
    corpus = Corpus.everything(Home.locate(), warn)
    corpus.known(workers=1)
    ended = corpus.only(place for place in corpus.sessions if place.id == session)
    list(reviews(ended, load_config().price_book()))
    if shards(corpus.home):  # so that a user who searches need not wait for it
        Searcher(corpus.home, warn).update(workers=1)
