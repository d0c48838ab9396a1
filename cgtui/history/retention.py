"""What becomes of a session's words when the client deletes its transcript: they go too, unless kept."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from pathlib import Path

from cgtui.errors import UserError
from cgtui.history.catalog import Catalog, Known
from cgtui.history.index import CAPTURE, stamp_of
from cgtui.history.kept import KeptTranscripts
from cgtui.history.places import Place
from cgtui.store.shards import forget_sources, sessions_file
from cgtui.textfile import read_text


def apply_retention(catalog: Catalog, known: dict[str, Known], warn: Callable[[str], None]) -> None:
    """Run it whenever the whole history has been read. A step that fails is tried again the next time."""
    deleted = catalog.archive.deleted()
    try:
        _keep_transcripts(catalog, deleted)
    except UserError as error:
        warn(str(error))
    try:
        _forget_words(catalog, known, deleted)
    except UserError as error:
        warn(str(error))


def is_deleted(place: Place, deleted: Mapping[str, float]) -> bool:
    """Whether the user has deleted the session, and not gone on with it since."""
    return place.id in deleted and place.active <= deleted[place.id]


def has_expired(place: Place) -> bool:
    """Whether the client has deleted the transcript, as opposed to its folder being out of reach."""
    if place.files or not (place.root and os.access(place.root, os.R_OK)):
        return False
    for folder in Path(place.name).parents:
        if os.path.lexists(folder):
            return os.access(folder, os.R_OK | os.X_OK) and not os.path.lexists(place.name)
    return False


def unneeded(catalog: Catalog, known: Mapping[str, Known], among: Iterable[Known]) -> set[str]:
    """The ids of those sessions that cannot be resumed, and from which none that can has copied a turn."""
    kept = KeptTranscripts(catalog.home)
    resumable = [each for each in known.values() if kept.has(each.place) or not has_expired(each.place)]
    copied = {key for each in resumable for key in each.inherited.keys}
    return {
        each.place.id
        for each in among
        if not copied or ((facts := catalog.facts(each)) and copied.isdisjoint(facts.claims.keys))
    } - {each.place.id for each in resumable}


def erase(catalog: Catalog, session: str) -> None:
    """Delete a session from the archive, both indexes, the kept copies and the plugin's log."""
    from cgtui.store.launched import LaunchedSessions  # which is slow to import

    home, archived = catalog.home, catalog.archived or {}
    names = {name for name, entry in archived.items() if entry.header.id == session}
    names |= {place.name for place in catalog.places if place.id == session} | {f"{CAPTURE}:{session}"}
    KeptTranscripts(home).remove(session)
    forget_sources(home, lambda source: source.session in names)
    sessions_file(home).unlink(missing_ok=True)
    catalog.index.forget([*names, *(f"archived:{name}" for name in names)])
    with closing(LaunchedSessions(home)) as launches:
        if not any(each.id == session for each in launches.running()):
            launches.forget(session)
    catalog.archive.delete(names)


def _keep_transcripts(catalog: Catalog, deleted: Mapping[str, float]) -> None:
    kept, setting = KeptTranscripts(catalog.home), _keep_text(catalog)
    if setting:
        for place in catalog.places:
            if place.files and not is_deleted(place, deleted):
                kept.keep(place)
        kept.remove_superseded(catalog.places)
    elif os.path.lexists(kept.folder):
        # A config file can be lost or reset, so only a plain `false` deletes what cannot be copied again.
        if setting is None and any(not place.files and kept.has(place) for place in catalog.places):
            raise UserError(
                f"{kept.folder} holds transcripts that the client has deleted, but `history.keep_text` is"
                " not set; `true` goes on keeping them, and `false` deletes them"
            )
        kept.remove_all()


def _keep_text(catalog: Catalog) -> bool | None:
    """The setting in the user's own config, or None if it is not there. A config is slow to check."""
    file = catalog.home.config_file
    if not file.exists() or "keep_text" not in read_text(file):
        return None
    stamp = stamp_of([file])
    if (stored := catalog.index.get("setting", "keep_text", stamp)) is None:
        from cgtui.engine.config.load import load_config

        history = load_config(file).history
        stored = [history.keep_text if "keep_text" in history.model_fields_set else None]
        catalog.index.put("setting", "keep_text", stamp, stored)
    setting: bool | None = stored[0]
    return setting


def _forget_words(catalog: Catalog, known: dict[str, Known], deleted: Mapping[str, float]) -> None:
    """Take what has gone out of the search index, and delete the originals that no resume can need."""
    home, kept = catalog.home, KeptTranscripts(catalog.home)
    captures = {f"{CAPTURE}:{place.id}" for place in catalog.places if place.capture}
    files = [str(path) for place in catalog.places if place.files for path in place.files.members]
    version = stamp_of([kept.folder], sorted(captures), files)
    if catalog.index.has("retained", "history", version):
        return
    forget_sources(home, lambda source: source.name not in captures and not os.path.lexists(source.name))
    expired = [each for each in known.values() if has_expired(each.place) and not kept.has(each.place)]
    due = [each for each in expired if not catalog.index.has("released", each.cached_as, each.stamp)]
    if due and (ids := unneeded(catalog, known, due)):
        from cgtui.store.purge import release

        release(home, ids)
        for each in due:
            if each.place.id in ids:
                catalog.index.put("released", each.cached_as, each.stamp, True)
    for place in (each.place for each in expired if is_deleted(each.place, deleted)):
        erase(catalog, place.id)
        del known[place.name]
    catalog.index.put("retained", "history", version, True)
