"""Loads the session at a place, whole or only for its facts."""

from contextlib import closing
from typing import NamedTuple

from cgtui.errors import UserError
from cgtui.history.copies import Inherited
from cgtui.history.facts import SessionFacts, facts_of, with_links
from cgtui.history.files import FileFormat
from cgtui.history.index import Index
from cgtui.history.merging import merged, own_part
from cgtui.history.places import Place
from cgtui.history.reader import read_growing, read_session
from cgtui.model.session.session import Session, Source, Turn
from cgtui.model.wire.history import EMPTY
from cgtui.model.wire.request import Request
from cgtui.paths import Home

_UNREAD = Request("", EMPTY)


class Read(NamedTuple):
    """What came of reading a session's facts."""

    facts: SessionFacts | None  # None if nothing could be read
    damage: str = ""  # why its file could not be


def load_session(home: Home, place: Place, inherited: Inherited) -> Session:
    """The session with its messages, holding just what it is billed for. Raises `UserError`."""
    from cgtui.history.direct import DirectDecisions  # these are slow to import, and `usage` needs neither
    from cgtui.store.launched import LaunchedSessions

    with closing(LaunchedSessions(home)) as log:
        transcript = DirectDecisions(log).over(read_session(place.files)) if place.files else None
    return own_part(*merged(transcript, _capture(home, place, messages=True)), inherited)


def read_facts(home: Home, place: Place, *, growing: bool) -> Read:
    """A session's facts, with as few messages read as can be. A `growing` one is read on from a bookmark."""
    session, damage = None, ""
    if files := place.files:
        try:
            if files.format is not FileFormat.TRANSCRIPT:
                session = with_links(read_session(files))
            elif growing:
                with Index(home) as index:
                    session = read_growing(files, index)
            else:
                session = read_session(files, messages=False)
        except UserError as error:
            if not files.in_folder:
                raise
            damage = str(error)
    capture = _capture(home, place, messages=session is None)
    if session is None:
        return Read(facts_of(*merged(None, with_links(capture))) if capture else None, damage)
    return Read(facts_of(*merged(session, capture)), damage)


def _capture(home: Home, place: Place, *, messages: bool) -> Session | None:
    if place.capture is None:
        return None
    from cgtui.store.captures import Captures

    with closing(Captures(home)) as captures:
        if messages:
            return captures.load(place.id)
        turns = [Turn(record, _UNREAD) for record in captures.records(place.id)]
    return Session(place.id, Source.RECORDED, place.capture.project, turns, simulated=place.capture.simulated)
