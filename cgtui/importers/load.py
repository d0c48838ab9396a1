"""Sessions from files of any kind: one that is followed as it grows, or a great many."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from itertools import islice
from pathlib import Path
from typing import TypeVar

from cgtui.engine.session import Session, Source
from cgtui.errors import UserError
from cgtui.importers.export import read_export
from cgtui.importers.files import Format, SessionFiles, find_sessions, identify
from cgtui.importers.jsonl import JsonlFile
from cgtui.importers.transcript import Transcript
from cgtui.importers.wire_log import WireLog

T = TypeVar("T")

_WORTH_WORKERS = 20_000_000  # bytes; fewer are read before the workers would have started
_MAX_WORKERS = 8


class SessionReader:
    """Reads a session at once, and then whatever was added each time it is refreshed."""

    def __init__(self, path: Path) -> None:
        self.files = identify(path)
        self.folder = path.absolute().parent  # all its files are under this one
        if self.files.format is Format.EXPORT:
            self.session = read_export(path)
            return
        self.session = Session(path.stem, Source(self.files.format.value))
        self._restart()
        self.refresh()

    def refresh(self) -> int:
        """Update `session` in place, and say how many of its first turns are as they were."""
        if self.files.format is Format.EXPORT:
            return len(self.session.turns)
        try:
            members = self.files.members
            if any(path not in members or file.shrank for path, file in self._open.items()):
                self._restart()
            for path in members:
                self._open.setdefault(path, JsonlFile(path))
                if isinstance(self._parser, Transcript):
                    self._parser.begin(path)
            for file in self._open.values():
                file.feed(self._parser.take)
        except OSError as error:
            raise UserError(f"cannot read {error.filename}: {error.strerror}") from None
        self.session.skipped_lines = sum(file.skipped for file in self._open.values())
        faults = (file.first_skipped for file in self._open.values() if file.skipped)
        self.session.first_skipped = next(faults, "")
        return self._parser.publish()

    def _restart(self) -> None:
        self.session.turns.clear()
        self.session.events.clear()
        self._open: dict[Path, JsonlFile] = {}
        is_wire = self.files.format is Format.WIRE
        self._parser: Transcript | WireLog = WireLog(self.session) if is_wire else Transcript(self.session)


def read_sessions(paths: Iterable[Path], warn: Callable[[str], None] | None = None) -> Iterator[Session]:
    """One session at a time. A reply that a fork copied counts only in the session it came from."""
    for _, session in _map_here(lambda session: session, find_sessions(paths, warn)):
        yield session


def map_sessions(
    function: Callable[[Session], T], groups: Sequence[SessionFiles], workers: int | None = None
) -> Iterator[tuple[SessionFiles, T]]:
    """Apply `function` to what `read_sessions` would yield, in order, on several cores if that pays.

    It and its results must pickle, and it may run twice for one session.
    """
    if workers is None:
        worth_it = sum(files.size for files in groups) > _WORTH_WORKERS
        workers = min(os.cpu_count() or 1, _MAX_WORKERS, len(groups)) if worth_it else 1
    return _map_in_workers(function, groups, workers) if workers > 1 else _map_here(function, groups)


def _map_here(
    function: Callable[[Session], T], groups: Sequence[SessionFiles]
) -> Iterator[tuple[SessionFiles, T]]:
    seen: set[str] = set()
    for files in groups:
        value, replies = _apply(function, files, seen)
        seen |= replies
        yield files, value


def _map_in_workers(
    function: Callable[[Session], T], groups: Sequence[SessionFiles], workers: int
) -> Iterator[tuple[SessionFiles, T]]:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    seen: set[str] = set()
    pool = ProcessPoolExecutor(workers, get_context("spawn"), _start_worker)
    try:
        # Few sessions copy another's replies, so each is first read as if it did not.
        jobs = ((files, pool.submit(_apply, function, files, frozenset())) for files in groups)
        running = deque(islice(jobs, 4 * workers))
        while running:
            files, job = running.popleft()
            value, replies = job.result()
            if copied := replies & seen:
                value, _ = pool.submit(_apply, function, files, copied).result()
            running.extend(islice(jobs, 1))
            seen |= replies
            yield files, value
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets it too, and ends the pool


def _apply(function: Callable[[Session], T], files: SessionFiles, seen: Set[str]) -> tuple[T, set[str]]:
    session = SessionReader(files.path).session
    replies = {turn.record.id for turn in session.turns} - {""}
    if copied_at := [turn.record.started or 0 for turn in session.turns if turn.record.id in seen]:
        session.turns = [turn for turn in session.turns if turn.record.id not in seen]
        session.events = [event for event in session.events if event.at > max(copied_at)]
    return function(session), replies
