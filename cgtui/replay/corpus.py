"""The sessions to replay, from files or from cgtui's store, read one at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from random import Random
from typing import Self, TypeVar

from cgtui.engine.session import Session
from cgtui.errors import UserError
from cgtui.importers.files import SessionFiles, find_sessions
from cgtui.importers.load import map_sessions
from cgtui.importers.locate import history_folder
from cgtui.paths import Home
from cgtui.replay.progress import Tell, unheard
from cgtui.store.captures import Captures, Summary

T = TypeVar("T")
_Entry = SessionFiles | Summary
Warn = Callable[[str], None] | None


@dataclass(frozen=True, slots=True)
class Corpus:
    home: Home
    files: Sequence[SessionFiles] = ()
    captures: Sequence[Summary] = ()

    @classmethod
    def at(cls, home: Home, paths: Sequence[Path], warn: Warn = None) -> Self:
        return cls(home, find_sessions(paths, warn))

    @classmethod
    def recorded(cls, home: Home) -> Self:
        """Oldest first, as files are."""
        with closing(Captures(home)) as captures:
            return cls(home, captures=captures.sessions()[::-1])

    @classmethod
    def everything(cls, home: Home) -> Self:
        """Claude Code's history and cgtui's captures. Of a session in both, the capture says more."""
        recorded = cls.recorded(home)
        known = {summary.id for summary in recorded.captures}
        try:
            history = find_sessions([history_folder()])
        except UserError:  # there is none
            history = []
        return replace(recorded, files=[files for files in history if files.session not in known])

    def __len__(self) -> int:
        return len(self.files) + len(self.captures)

    @property
    def size(self) -> int:
        return sum(map(_size, self._entries))

    def newest(self, budget: int) -> Self:
        """The latest sessions, as far as the one that takes them over `budget` bytes."""
        return self._first(sorted(self._entries, key=lambda each: -(each.started or 0)), budget)

    def sample(self, budget: int) -> Self:
        """Sessions drawn by lot from the whole history, the same ones each time, to about `budget` bytes."""
        entries = self._entries
        return self._first(Random(0).sample(entries, len(entries)), budget)

    @property
    def _entries(self) -> list[_Entry]:
        return [*self.files, *self.captures]

    def _first(self, entries: list[_Entry], budget: int) -> Self:
        taken = set()
        for each in entries:
            taken.add(each)
            if (budget := budget - _size(each)) <= 0:
                break
        files = [each for each in self.files if each in taken]
        return replace(self, files=files, captures=[each for each in self.captures if each in taken])

    def map(
        self, function: Callable[[Session], T], tell: Tell = unheard, workers: int | None = None
    ) -> Iterator[T]:
        """`function` and its results must pickle, unless there is one worker."""
        done, whole = 0, self.size or 1
        for entry, value in chain(map_sessions(function, self.files, workers), self._of_captures(function)):
            done += _size(entry)
            tell(min(done / whole, 1))  # a live session grows
            yield value

    def _of_captures(self, function: Callable[[Session], T]) -> Iterator[tuple[_Entry, T]]:
        if self.captures:
            with closing(Captures(self.home)) as captures:
                yield from ((summary, function(captures.load(summary.id))) for summary in self.captures)


def _size(session: _Entry) -> int:
    return session.size if isinstance(session, SessionFiles) else session.bytes
