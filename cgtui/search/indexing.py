"""Brings the search index up to date, reading only what is new in each file."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import cache, partial
from itertools import count
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cgtui.agents.agent import REPLAY_SECONDS, SearchText
from cgtui.agents.registry import AGENTS
from cgtui.errors import UserError
from cgtui.history.catalog import Known, resumed_chains
from cgtui.history.copies import Inherited
from cgtui.history.corpus import Corpus
from cgtui.history.files import Warn, identify
from cgtui.history.index import CAPTURE
from cgtui.history.kept import KeptTranscripts
from cgtui.history.places import Place
from cgtui.history.retention import is_deleted
from cgtui.history.workers import in_workers, worker_count
from cgtui.model.jsonl import PACKED, Bookmark, JsonlFile, digest_of
from cgtui.paths import Home
from cgtui.progress import OnProgress, between
from cgtui.search.contents import Contents, IndexedSession, history_stamp, key_of
from cgtui.search.query import indexable
from cgtui.store.database import Damaged, pack
from cgtui.store.shards import (
    Shard,
    Source,
    StoredText,
    add_text,
    keys_in,
    save_source,
    sessions_file,
    shards,
)

if TYPE_CHECKING:
    from cgtui.history.facts import SessionFacts

_SHARD_BYTES = 64_000_000  # of transcripts, which is what the deletion of one session has read again
_WORTH_WORKERS = 80_000_000  # bytes
_MOST_WORKERS = 2  # each takes about 50 MB


class _Wanted(NamedTuple):
    """A source as it is now."""

    session: str
    name: str
    agent: str
    stamp: str
    size: int
    is_subagent: bool = False


def update(home: Home, warn: Warn, on_progress: OnProgress, workers: int | None) -> None:
    """Index what has changed. Raises `UserError`."""
    from filelock import FileLock

    stamp, corpus = history_stamp(home), Corpus.everything(home, warn)
    with corpus.catalog.opened():
        corpus.known(between(0, 0.3, on_progress), workers)
        deleted = corpus.catalog.archive.deleted()
        names = [pair for pair in corpus.map_facts(_names, "names") if not is_deleted(pair[0].place, deleted)]
    wanted = [source for known, _ in names for source in _sources(home, known.place)]
    try:
        home.create()
        sessions_file(home).parent.mkdir(mode=0o700, exist_ok=True)
        with FileLock(sessions_file(home).with_name("search.lock")):
            Contents(sessions=_sessions(names)).save(home)  # so that a search can use each shard at once
            try:
                _index(home, wanted, between(0.3, 1, on_progress), workers)
            except Damaged:  # that shard has been deleted
                _index(home, wanted, between(0.3, 1, on_progress), workers)
            Contents(stamp, [shard.name for shard in shards(home)], _sessions(names)).save(home)
    except OSError as error:
        raise UserError(f"cannot write the search index in {home.data_dir}: {error.strerror}") from None


def _names(facts: "SessionFacts", inherited: Inherited) -> tuple[str, str]:
    return facts.title, facts.project


def _sessions(names: list[tuple[Known, tuple[str, str]]]) -> list[IndexedSession]:
    latest = {
        known.place.name: chain[-1].place.name
        for chain in resumed_chains(known for known, _ in names)
        for known in chain
    }
    return [
        IndexedSession(place.name, place.id, place.agent, *words, place.active, latest[place.name])
        for (place, *_), words in names
    ]


def _sources(home: Home, place: Place) -> Iterator[_Wanted]:
    """A session's files, or else their kept copies, or else its capture."""
    paths = place.files.members if place.files else KeptTranscripts(home).files(place)
    for path in paths:
        with suppress(OSError):
            stat = path.stat()
            stamp = f"{stat.st_size} {stat.st_ino} {stat.st_ctime_ns}"
            yield _Wanted(
                place.name, str(path.absolute()), place.agent, stamp, stat.st_size, path != paths[0]
            )
    if not paths and (capture := place.capture):
        stamp = f"{capture.started} {capture.bytes}"
        yield _Wanted(place.name, f"{CAPTURE}:{place.id}", place.agent, stamp, capture.bytes)


def _index(home: Home, wanted: list[_Wanted], on_progress: OnProgress, workers: int | None) -> None:
    jobs = _plan(home, wanted)
    sizes = [sum(each.size - source.size for each, source in work) for _, work in jobs]
    workers, done = workers or min(worker_count(len(jobs), sum(sizes), _WORTH_WORKERS), _MOST_WORKERS), 0
    with closing(in_workers(partial(_fill, home), jobs, workers)) as results:
        for size, _ in zip(sizes, results, strict=True):
            on_progress((done := done + size) / (sum(sizes) or 1))


def _plan(home: Home, wanted: list[_Wanted]) -> list[tuple[str, list[tuple[_Wanted, Source]]]]:
    """Each shard that has something to take in, the newest first, with what it holds of that already."""
    unplaced, sessions = {each[:2]: each for each in wanted}, {each.session for each in wanted}
    jobs: dict[str, list[tuple[_Wanted, Source]]] = {}
    name, numbers, size = "", count(1), _SHARD_BYTES  # of the shard that new sources go into
    for shard in shards(home):
        try:
            with closing(shard):
                held = shard.sources()
        except UserError:
            held = []
        # The sessions of another history folder stay, for when that one is searched again.
        pairs = [(unplaced.get(source[1:3]), source) for source in held if source.session in sessions]
        if not held or not all(now and _has_only_grown(now, source) for now, source in pairs):
            shard.delete()
            continue
        pairs_now = [(unplaced.pop(source[1:3]), source) for _, source in pairs]
        jobs[shard.name] = [(now, source) for now, source in pairs_now if now.stamp != source.stamp]
        if (its_size := sum(source.size for source in held)) < size:
            name, numbers, size = shard.name, count(held[-1].number + 1), its_size
    total = sum(each.size for each in unplaced.values())
    # New shards are of one size, so that the workers end together.
    full = total / ceil(total / _SHARD_BYTES) if total > _SHARD_BYTES else _SHARD_BYTES
    for each in unplaced.values():
        if size >= full:
            name, numbers, size = Shard(home).name, count(1), 0
        jobs.setdefault(name, []).append((each, Source(next(numbers), each.session, each.name)))
        size += each.size
    return [(name, work) for name, work in reversed(jobs.items()) if work]


def _has_only_grown(now: _Wanted, source: Source) -> bool:
    if now.stamp == source.stamp:
        return True
    if now.name.startswith(CAPTURE):
        return now.stamp.partition(" ")[0] == source.stamp.partition(" ")[0]
    with suppress(OSError):
        return not now.name.endswith(PACKED) and digest_of(Path(now.name), source.size) == source.digest
    return False


def _fill(home: Home, name: str, work: list[tuple[_Wanted, Source]]) -> None:
    """Add to one shard, in one transaction."""
    with closing(Shard(home, name)) as shard:
        try:
            with shard.database.writing() as db:
                held = {number for (number,) in db.execute("SELECT number FROM sources")}
                for now, planned in work:
                    # Another cgtui may have deleted the shard since.
                    source = planned if planned.number in held else Source(*planned[:3])
                    read = _read_capture if now.name.startswith(CAPTURE) else _read_file
                    save_source(db, read(home, now, source, _adder(db, now, source)))
        except Damaged:
            shard.delete()
            raise


_Add = Callable[[SearchText, int | None], None]  # with the offset of its line, if it can be read there


def _adder(db: sqlite3.Connection, now: _Wanted, source: Source) -> _Add:
    seen = keys_in(db, source) if source.size else set()

    def add(text: SearchText, offset: int | None) -> None:
        if text.text and (key := key_of(text)) not in seen:
            seen.add(key)
            body = pack(text) if offset is None else None
            stored = StoredText(source.number, offset, key, int(text.at or 0))
            # What a subagent is told is its task, and not the user's words.
            kind = "call" if now.is_subagent and text.kind == "prompt" else text.kind
            add_text(db, kind, indexable(text.text), stored, body)

    return add


def _read_file(home: Home, now: _Wanted, source: Source, add: _Add) -> Source:
    file, agent = JsonlFile(Path(now.name), Bookmark(source.size)), AGENTS[now.agent]

    @cache
    def began() -> float:
        with suppress(UserError):
            return identify(file.path).header.started or 0
        return 0

    def take(line: bytes) -> None:
        for text in agent.texts(line):
            # A subagent may open with a replay of its parent, in which a text with no id has a new time.
            if text.id or not (now.is_subagent and text.at and text.at < began() + REPLAY_SECONDS):
                add(text, None if file.is_packed else file.bookmark.offset)

    digest = 0
    with suppress(OSError):  # the list of sessions has warned of it
        file.feed(take)
        digest = 0 if file.is_packed else digest_of(file.path, file.bookmark.offset)
    return source._replace(stamp=now.stamp, size=file.bookmark.offset, digest=digest)


def _read_capture(home: Home, now: _Wanted, source: Source, add: _Add) -> Source:
    from cgtui.agents.claude.texts import texts_in_turns
    from cgtui.store.captures import Captures

    try:
        with closing(Captures(home)) as captures:
            turns = captures.load(now.name.partition(":")[2]).turns
    except UserError:  # it has just been deleted, or the list of sessions has warned of it
        return source
    for text in texts_in_turns(turns):
        add(text, None)
    return source._replace(stamp=now.stamp, size=now.size)
