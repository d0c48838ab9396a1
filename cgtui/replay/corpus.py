"""The sessions to replay, from files or from cgtui's store, read one at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Self, TypeVar

from cgtui.engine.session import Session
from cgtui.errors import UserError
from cgtui.importers.files import SessionFiles, find_sessions
from cgtui.importers.load import map_sessions
from cgtui.importers.locate import history_folder
from cgtui.paths import Home
from cgtui.store.captures import Captures, Summary

T = TypeVar("T")
Warn = Callable[[str], None] | None
Advance = Callable[[float], None]  # is told the bytes of each session that is done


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
        with closing(Captures(home)) as captures:
            return cls(home, captures=captures.sessions())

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
    def _entries(self) -> list[SessionFiles | Summary]:
        return [*self.files, *self.captures]

    def _first(self, entries: list[SessionFiles | Summary], budget: int) -> Self:
        taken = set()
        for each in entries:
            taken.add(each)
            if (budget := budget - _size(each)) <= 0:
                break
        files = [each for each in self.files if each in taken]
        return replace(self, files=files, captures=[each for each in self.captures if each in taken])

    def map(
        self,
        function: Callable[[Session], T],
        advance: Advance = lambda size: None,
        workers: int | None = None,
    ) -> Iterator[T]:
        """`function` and its results must pickle, unless there is one worker."""
        for files, value in map_sessions(function, self.files, workers):
            advance(files.size)
            yield value
        if not self.captures:
            return
        with closing(Captures(self.home)) as captures:
            for summary in self.captures:
                yield function(captures.load(summary.id))
                advance(summary.bytes)


def _size(session: SessionFiles | Summary) -> int:
    return session.size if isinstance(session, SessionFiles) else session.bytes
