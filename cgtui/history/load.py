"""Loading sessions from files and captures: one that is followed as it grows, or many in turn."""

import gc
import heapq
import os
import signal
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence, Set
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Generic, TypeVar

from cgtui.agents.claude.transcript import Transcript
from cgtui.errors import UserError
from cgtui.history.export import read_export
from cgtui.history.files import FileFormat, SessionFiles, find_sessions, identify
from cgtui.history.index import Index, IndexEntry
from cgtui.history.wire_log import WireLog
from cgtui.model.jsonl import JsonlFile
from cgtui.model.session.session import Session, Source, Turn
from cgtui.model.wire.usage import request_key
from cgtui.paths import Home
from cgtui.store.captures import Captures
from cgtui.store.launched import LaunchedSessions

T = TypeVar("T")
Warn = Callable[[str], None] | None

_MAX_WORKERS = 8
_Keyed = tuple[Turn, set[str]]  # a turn, and the key of each record of it


class SessionReader:
    """A session read from its files, which each `refresh` extends by whatever was added to them."""

    def __init__(self, path: Path) -> None:
        self.files = identify(path)
        self.folder = path.absolute().parent  # all its files are under this one
        if self.files.format is FileFormat.EXPORT:
            self.session = read_export(path)
            return
        self.session = Session(path.stem, Source(self.files.format.value))
        self._restart()
        self.refresh()

    def refresh(self) -> int:
        """Update `session` in place, and say how many of its first turns are as they were."""
        if self.files.format is FileFormat.EXPORT:
            return len(self.session.turns)
        try:
            members = self.files.members
            if any(path not in members or file.shrank for path, file in self._open.items()):
                self._restart()
            for path in members:
                self._open.setdefault(path, JsonlFile(path))
                if isinstance(self._parser, Transcript):
                    self._parser.begin(path)
            for path, file in self._open.items():
                try:
                    file.feed(self._parser.take)
                except OSError as error:
                    if path == self.files.path:
                        raise
                    file.skip(error)
        except OSError as error:
            raise UserError(f"cannot read {error.filename}: {error.strerror}") from None
        bookmarks = [file.bookmark for file in self._open.values()]
        self.session.skipped_lines = sum(each.skipped for each in bookmarks)
        self.session.first_skipped = next((each.first_skipped for each in bookmarks if each.skipped), "")
        return self._parser.publish()

    def _restart(self) -> None:
        self.session.turns.clear()
        self.session.events.clear()
        self._open: dict[Path, JsonlFile] = {}
        is_wire = self.files.format is FileFormat.WIRE
        self._parser: Transcript | WireLog = WireLog(self.session) if is_wire else Transcript(self.session)


@dataclass(frozen=True, slots=True)
class Captured:
    """A session in cgtui's store, with Claude Code's transcript of it if there is one."""

    home: Home
    id: str
    started: float
    bytes: int
    project: str = ""
    first_prompt: str = ""
    transcript: SessionFiles | None = None

    @property
    def size(self) -> int:
        return self.bytes + (self.transcript.size if self.transcript else 0)


Stored = TypeVar("Stored", bound=SessionFiles | Captured)


class Reader:
    """How sessions are read for `map_sessions`: whole, unless a subclass does with less."""

    worth_workers = 20_000_000  # bytes; fewer are read before the workers would have started

    def files(self, files: SessionFiles) -> Session:
        from cgtui.history.direct import with_levers  # late, since the levers are slow to import

        return with_levers(SessionReader(files.path).session, LaunchedSessions(Home.locate()))

    def capture(self, stored: Captured) -> Session:
        with closing(Captures(stored.home)) as captures:
            return captures.load(stored.id)


WHOLE = Reader()


def read_sessions(paths: Iterable[Path], warn: Warn = None) -> Iterator[Session]:
    """The sessions at these paths, one at a time. A reply that a fork copied counts only in its original."""
    for _, session in map_sessions(lambda session: session, find_sessions(paths, warn), 1, warn):
        yield session


@dataclass(frozen=True, slots=True)
class Mapped(Generic[T]):
    """What came of reading one session and applying a function to it."""

    values: list[T]  # one, or none if the session could not be read
    keys: set[str]  # of all its requests, copies included
    copied: set[str]  # those that were left out, because an earlier session has them
    damage: str


def map_sessions(
    function: Callable[[Session], T],
    groups: Sequence[Stored],
    workers: int | None = None,
    warn: Warn = None,
    index: Index[Mapped[T]] | None = None,
    reader: Reader = WHOLE,
) -> Iterator[tuple[Stored, T]]:
    """Apply `function` to what `read_sessions` would yield, in order, on several cores if that pays.

    It and its results must pickle, and it may run twice for one session, or not at all if `index` has it.
    """
    entries = [_entry(index, stored) if index else None for stored in groups]
    known = [entry.value if entry else None for entry in entries]
    unread = [stored for stored, result in zip(groups, known, strict=True) if not result]
    if workers is None:
        worth_it = sum(each.size for each in unread) > reader.worth_workers
        workers = min(os.cpu_count() or 1, _MAX_WORKERS, len(unread)) if worth_it else 1
    seen: set[str] = set()
    apply = partial(_apply, function, reader)
    with closing(_map_in_workers(apply, unread, workers)) as ahead:
        for stored, entry, kept in zip(groups, entries, known, strict=True):
            result = kept or (next(ahead) if workers > 1 else None)
            if not result or result.keys & seen != result.copied:
                result = apply(stored, seen)
            if entry and result is not kept and not result.damage:
                entry.keep(result)
            seen |= result.keys
            if warn and result.damage:
                warn(f"skipped: {result.damage}")
            for value in result.values:
                yield stored, value


def _entry(index: Index[T], stored: SessionFiles | Captured) -> IndexEntry[T]:
    files = stored.transcript if isinstance(stored, Captured) else stored
    members = files.members if files else []
    members += [meta for path in members[1:] if os.access(meta := path.with_suffix(".meta.json"), os.R_OK)]
    launch = repr(LaunchedSessions(index.home).find(stored.id))  # a direct one is credited by this
    if isinstance(stored, Captured):
        return index.entry(members, stored.id, f"{stored.started} {stored.bytes} {launch}")
    return index.entry(members, version=launch)


def _map_in_workers(
    apply: Callable[[Stored, Set[str]], Mapped[T]], groups: Sequence[Stored], workers: int
) -> Generator[Mapped[T]]:
    """Few sessions copy another's replies, so each is read as if it did not."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(workers, get_context("spawn"), _start_worker, gc.get_threshold())
    try:
        jobs = (pool.submit(apply, stored, frozenset()) for stored in groups)
        running = deque(islice(jobs, 4 * workers))
        while running:
            running.extend(islice(jobs, 1))
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(*gc_thresholds: int) -> None:
    gc.set_threshold(*gc_thresholds)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets it too, and ends the pool


def _apply(
    function: Callable[[Session], T], reader: Reader, stored: SessionFiles | Captured, seen: Set[str]
) -> Mapped[T]:
    records, damage = [], ""
    if files := stored.transcript if isinstance(stored, Captured) else stored:
        try:
            records.append(reader.files(files))
        except UserError as error:
            if not files.in_folder:
                raise
            damage = str(error)
    if isinstance(stored, Captured):
        records.append(reader.capture(stored))
    if not records:
        return Mapped([], set(), set(), damage)
    session, keys = count_once(records, seen)
    return Mapped([function(session)], keys, keys & seen, damage)


def count_once(records: Sequence[Session], seen: Set[str]) -> tuple[Session, set[str]]:
    """One session without the requests whose keys are in `seen`, and the keys of all its requests.

    `records` is the session, or its transcript and then its capture.
    """
    session, turns = _merged(*records) if len(records) > 1 else (records[0], _keyed(records[0]))
    session.turns = [turn for turn, keys in turns if seen.isdisjoint(keys)]
    session.copied = [turn for turn, keys in turns if not seen.isdisjoint(keys)]
    if session.copied:
        last = max(turn.record.started or 0 for turn in session.copied)
        session.events = [event for event in session.events if event.at > last]
    return session, {key for _, keys in turns for key in keys}


def _keyed(session: Session) -> list[_Keyed]:
    keyed = []
    for turn in session.turns:
        record = turn.record
        key = request_key(record.id, record.usage, (record.started or 0) + record.seconds)
        keyed.append((turn, {key} - {""}))
    return keyed


def _merged(transcript: Session, capture: Session) -> tuple[Session, list[_Keyed]]:
    """The capture, which says more of each turn, with the turns that went past the proxy.

    The two time a reply differently, so they are paired without the clock: by id, or where a
    gateway repeats ids, by the rest of the key and in order. The client logs a call of its own, such as
    a compaction, without the reply's id, so that is paired by the size of its prompt.
    """
    counts = [Counter(turn.record.id for turn in each.turns) for each in (transcript, capture)]
    repeated = {name for count in counts for name, times in count.items() if times > 1}
    shared = counts[0].keys() & counts[1].keys()

    def name_of(turn: Turn) -> str:
        record = turn.record
        if record.usage and not record.thread.kind.advances and record.id not in shared:
            return str(record.usage.prompt)
        return request_key(record.id, record.usage if record.id in repeated else None, None)

    captured, missed = _keyed(capture), []
    waiting: dict[str, deque[set[str]]] = defaultdict(deque)
    for turn, keys in captured:
        waiting[name_of(turn)].append(keys)
    for turn, keys in _keyed(transcript):
        if twins := waiting[name_of(turn)]:
            twins.popleft().update(keys)
        else:
            missed.append((turn, keys))
    session = replace(
        capture,
        events=sorted([*transcript.events, *capture.events], key=lambda event: event.at),
        skipped_lines=transcript.skipped_lines,
        first_skipped=transcript.first_skipped,
    )
    return session, list(heapq.merge(missed, captured, key=lambda pair: pair[0].record.started or 0))
