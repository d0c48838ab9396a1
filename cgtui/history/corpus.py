"""The sessions to replay, from files or from cgtui's store, read one at a time."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random
from typing import Self, TypeVar

from cgtui.errors import UserError
from cgtui.history.files import SessionFiles, find_sessions
from cgtui.history.index import Index
from cgtui.history.load import WHOLE, Captured, Mapped, Reader, Warn, map_sessions
from cgtui.history.locate import history_folder
from cgtui.model.session.session import Session
from cgtui.paths import Home
from cgtui.progress import OnProgress, no_progress
from cgtui.store.captures import Captures

T = TypeVar("T")
_StoredSession = SessionFiles | Captured


class Skipped:
    """The files that a corpus leaves out. Each is reported once, however often the corpus is read."""

    def __init__(self, warn: Warn = None) -> None:
        self.warnings: list[str] = []
        self._warn = warn

    def add(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
            if self._warn:
                self._warn(warning)


@dataclass(frozen=True, slots=True)
class Corpus:
    """A set of sessions, oldest first, in which each request counts once."""

    home: Home
    sessions: Sequence[_StoredSession] = ()
    skipped: Skipped = field(default_factory=Skipped)

    @classmethod
    def at(cls, home: Home, paths: Sequence[Path], warn: Warn = None) -> Self:
        """The sessions in these files and folders."""
        skipped = Skipped(warn)
        return cls(home, find_sessions(paths, skipped.add), skipped)

    @classmethod
    def recorded(cls, home: Home) -> Self:
        """The sessions that passed through cgtui."""
        return cls(home, _captured(home))

    @classmethod
    def everything(cls, home: Home, warn: Warn = None) -> Self:
        """Claude Code's history and cgtui's captures. A session that is in both is merged by reply."""
        skipped, captured = Skipped(warn), {each.id: each for each in _captured(home)}
        history: list[SessionFiles] = []
        with suppress(UserError):  # there is none
            history = find_sessions([history_folder()], skipped.add)
        sessions: list[_StoredSession] = []
        for files in history:
            capture = captured.pop(files.id, None)
            sessions.append(replace(capture, transcript=files) if capture else files)
        return cls(home, list(heapq.merge(sessions, captured.values(), key=_began)), skipped)

    def __len__(self) -> int:
        return len(self.sessions)

    @property
    def size(self) -> int:
        return sum(each.size for each in self.sessions)

    def newest(self, budget: int) -> Self:
        """The latest sessions, as far as the one that takes them over `budget` bytes."""
        return self._first(sorted(self.sessions, key=lambda each: -(each.started or 0)), budget)

    def sample(self, budget: int) -> Self:
        """Sessions drawn by lot, to about `budget` bytes. Each keeps its lot as the history grows."""
        return self._first(
            sorted(self.sessions, key=lambda each: Random(repr(_began(each))).random()), budget
        )

    def _first(self, entries: list[_StoredSession], budget: int) -> Self:
        taken = set()
        for each in entries:
            taken.add(each)
            if (budget := budget - each.size) <= 0:
                break
        return replace(self, sessions=[each for each in self.sessions if each in taken])

    def map(
        self,
        function: Callable[[Session], T],
        on_progress: OnProgress = no_progress,
        workers: int | None = None,
        index: Index[Mapped[T]] | None = None,
        reader: Reader = WHOLE,
    ) -> Iterator[T]:
        """Apply `function` to each session. It and its results must pickle, unless there is one worker."""
        return (value for _, value in self.pairs(function, on_progress, workers, index, reader))

    def pairs(
        self,
        function: Callable[[Session], T],
        on_progress: OnProgress = no_progress,
        workers: int | None = None,
        index: Index[Mapped[T]] | None = None,
        reader: Reader = WHOLE,
    ) -> Iterator[tuple[_StoredSession, T]]:
        """What `map` gives, each after the session that it is of."""
        done, whole = 0, self.size or 1
        for entry, value in map_sessions(function, self.sessions, workers, self.skipped.add, index, reader):
            done += entry.size
            on_progress(min(done / whole, 1))  # a live session grows
            yield entry, value


def _captured(home: Home) -> list[Captured]:
    with closing(Captures(home)) as captures:
        return [
            Captured(home, each.id, each.started, each.bytes, each.project, each.first_prompt)
            for each in reversed(captures.sessions())
        ]


def _began(entry: _StoredSession) -> float:
    first = entry.transcript or entry if isinstance(entry, Captured) else entry
    return first.started or 0
