"""Deletes all that cgtui holds of one session. It never deletes the client's own files."""

from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from cgtui.history.corpus import Corpus
from cgtui.history.files import Warn
from cgtui.history.kept import KeptTranscripts
from cgtui.history.retention import erase, unneeded
from cgtui.paths import Home
from cgtui.store.captures import Captures, one_id
from cgtui.store.purge import Purged, purge, release, sessions_with_results


class Deleted(NamedTuple):
    """What a deletion removed, and what it left."""

    id: str
    turns: int
    transcripts: list[Path]  # that the client still has
    purged: Purged | None  # None unless a purge was asked for
    copied_by: list[str]  # the ids of the resumes and forks in which its turns now count
    results_stay: bool  # its shortened tool results and their originals, for a resume


def delete(home: Home, start: str, warn: Warn = None, *, purging: bool = False) -> Deleted:
    """Delete the session whose id starts so. Raises `UserError`.

    What a resume needs stays while the session or a fork of it may be resumed, unless `purging`.
    """
    corpus = Corpus.everything(home, warn)
    catalog = corpus.catalog
    id = one_id(start, sorted({*(place.id for place in corpus.sessions), *sessions_with_results(home)}))
    places = [place for place in corpus.sessions if place.id == id]
    transcripts = [place.files.path for place in places if place.files]
    with catalog.opened():
        own = corpus.only(places).known()
        billed = [(facts, each.inherited) for each in own if (facts := catalog.facts(each))]
        turns = max((len(facts.requests) for facts, _ in billed), default=0)
        keys = {key for facts, inherited in billed for key in facts.claims.keys if key not in inherited.keys}
        heirs = [each.place.id for each in corpus.known() if not keys.isdisjoint(each.inherited.keys)]
        purged = purge(home, id) if purging else None
        KeptTranscripts(home).remove(id)
        release(home, unneeded(catalog, catalog.known(), own))
        if any(place.capture for place in places):
            with closing(Captures(home)) as captures:
                captures.delete(id)
        if transcripts:
            catalog.archive.note_deleted(id)
        erase(catalog, id)
    return Deleted(id, turns, transcripts, purged, heirs, not purging and id in sessions_with_results(home))
