"""Finding the session that a command's argument names."""

import os
from pathlib import Path

from cgtui.errors import UserError
from cgtui.history.corpus import Corpus
from cgtui.history.files import find_sessions
from cgtui.history.index import Index
from cgtui.history.kept import KeptTranscripts
from cgtui.history.places import Place, Target
from cgtui.paths import Home


def locate(name: str, home: Home) -> Target:
    """Find a session by its path, or by the start of its id in the captures or the history."""
    if name and os.path.exists(name):  # noqa: PTH110 (`Path.exists` raises for a name that is too long)
        with Index(home) as index:
            found = find_sessions([Path(name)], index)
        return found[0].path if len(found) == 1 else Path(name)
    if (place := Corpus.everything(home).named(name)) is None:
        raise UserError(f"`{name}` is neither a file nor a session's id; `cgtui open` lists the sessions")
    return target_of(home, place)


def locate_named(home: Home, name: str) -> Target:
    """Find a session by the name of its `Place`. Raises `UserError`."""
    if os.path.isfile(name):  # noqa: PTH113 (`Path.is_file` can raise)
        return Path(name)
    for place in Corpus.everything(home).sessions:
        if place.name == name:
            return target_of(home, place)
    raise UserError(f"{name} has been deleted")


def target_of(home: Home, place: Place) -> Target:
    """What opens a session, which may be a kept transcript, unpacked. Raises `UserError`."""
    kept = KeptTranscripts(home)
    if not place.files and kept.has(place):
        return kept.unpack(place)
    if place.target is None:
        raise UserError(
            f"the transcript of {place.id} has been deleted; `cgtui usage --by session` has its figures,"
            " and `history.keep_text: true` keeps transcripts from now on"
        )
    return place.target
