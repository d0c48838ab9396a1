"""A set of sessions in which each request counts once, read one at a time."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from cgtui.agents.registry import AGENTS, history_folders
from cgtui.errors import UserError
from cgtui.history.archive import EARLIER_FILE, Archive, Entry
from cgtui.history.catalog import Catalog, Known
from cgtui.history.copies import Inherited
from cgtui.history.files import SessionFiles, Warn, find_sessions, joined
from cgtui.history.index import Index, stamp_of
from cgtui.history.places import Place, oldest_first
from cgtui.history.retention import apply_retention
from cgtui.history.workers import in_workers, worker_count
from cgtui.paths import Home
from cgtui.progress import OnProgress, no_progress

if TYPE_CHECKING:
    from cgtui.history.facts import SessionFacts
    from cgtui.model.session.session import Session
    from cgtui.store.captures import CaptureSummary

T = TypeVar("T")


class Skipped:
    """The warnings about a corpus. Each is reported once, however often the corpus is read."""

    def __init__(self, warn: Warn = None) -> None:
        self.warnings: list[str] = []
        self._warn = warn

    def add(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
            if self._warn:
                self._warn(warning)

    @property
    def files(self) -> int:
        return sum(map(_is_of_a_file, self.warnings))


class Corpus:
    """Sessions, oldest first. A part of a corpus still knows which requests the rest is billed for."""

    def __init__(
        self,
        home: Home,
        sessions: Iterable[Place] = (),
        skipped: Skipped | None = None,
        archived: dict[str, Entry] | None = None,
    ) -> None:
        self.home, self.sessions, self.skipped = home, oldest_first(sessions), skipped or Skipped()
        self.catalog = Catalog(home, self.sessions, self.skipped.add, archived)

    @classmethod
    def at(cls, home: Home, paths: Sequence[Path], warn: Warn = None) -> Self:
        """The sessions in these files and folders. They are not archived."""
        skipped = Skipped(warn)
        with Index(home) as index:
            places = [Place.of_files(files) for files in find_sessions(paths, index, skipped.add)]
            index.forget_deleted({place.name for place in places})
        return cls(home, places, skipped)

    @classmethod
    def recorded(cls, home: Home) -> Self:
        """The sessions that passed through the proxy, as it recorded them."""
        places = _captured(home).values()
        with Index(home) as index:
            index.forget_deleted((), captures={place.name for place in places})
        return cls(home, places)

    @classmethod
    def everything(cls, home: Home, warn: Warn = None) -> Self:
        """The agents' history, cgtui's captures and the archive. A session that is in several is one.

        Reading it keeps the archive up to date, and applies `history.keep_text`.
        """
        skipped, roots = Skipped(warn), history_folders()
        with Index(home) as index, Archive(home, skipped.add) as archive:
            root_of: dict[Path, str] = {}
            found: list[SessionFiles] = []
            for root in filter(os.path.lexists, roots):
                with suppress(UserError):  # it holds no session
                    found += (here := find_sessions([root], index, skipped.add))
                    root_of |= {each.path: str(root) for each in here}
            places = [Place.of_files(each, root_of[each.path]) for each in joined(found)]
            captured = _captured(home, skipped.add)
            capture_names = {place.name for place in captured.values()}
            places = [place._replace(capture=_capture_of(captured.pop(place.id, None))) for place in places]
            archived = archive.entries()
            places = _with_archived([*places, *captured.values()], archive, archived, set(map(str, roots)))
            index.forget_deleted({place.name for place in places if place.files}, capture_names)
        if archived and not places:
            others = ", ".join(sorted({entry.root for entry in archived.values()}))
            skipped.add(f"the archive's sessions are left out, since they are from another history: {others}")
        corpus = cls(home, places, skipped, archived)
        corpus.catalog.once_read = partial(apply_retention, corpus.catalog, warn=skipped.add)
        return corpus

    def __len__(self) -> int:
        return len(self.sessions)

    @property
    def size(self) -> int:
        return sum(place.size for place in self.sessions)

    def newest(self, budget: int) -> Self:
        """The latest sessions, as far as the one that takes them over `budget` bytes."""
        return self._first(sorted(self.sessions, key=lambda each: -(each.header.started or 0)), budget)

    def sample(self, budget: int) -> Self:
        """Random sessions, to about `budget` bytes. The choice is stable as the history grows."""
        from random import Random

        ranked = sorted(self.sessions, key=lambda each: Random(repr(each.header.started or 0)).random())
        return self._first(ranked, budget)

    def only(self, places: Iterable[Place]) -> Self:
        from copy import copy

        part, names = copy(self), {place.name for place in places}
        part.sessions = [place for place in self.sessions if place.name in names]
        return part

    def named(self, start: str) -> Place | None:
        """The session whose id starts so, in the fullest and latest of its places.

        Raises `UserError` if there are several, or if there is none and a store could not be read.
        """
        from cgtui.store.captures import one_id

        places = [place for place in self.sessions if start and place.id.startswith(start)]
        if not places:
            if cause := next(filterfalse(_is_of_a_file, self.skipped.warnings), ""):
                raise UserError(cause)
            return None
        id = one_id(start, sorted({place.id for place in places}))
        return max((it for it in places if it.id == id), key=lambda it: (bool(it.files), it.active))

    def of_agent(self, agent: str) -> Self:
        return self.only(place for place in self.sessions if place.agent == agent)

    def with_levers(self) -> Self:
        """The sessions of the agents in which cgtui can act."""
        return self.only(place for place in self.sessions if AGENTS[place.agent].has_levers)

    def known(self, on_progress: OnProgress = no_progress, workers: int | None = None) -> list[Known]:
        """The sessions that could be read. The first call reads, and archives, those that have changed."""
        known = self.catalog.known(on_progress, workers)
        return [known[place.name] for place in self.sessions if place.name in known]

    def fingerprint(self, on_progress: OnProgress = no_progress) -> str:
        """A version that changes whenever any session does."""
        return stamp_of((), [(each.place.name, each.version) for each in self.known(on_progress)])

    def map_facts(
        self, function: "Callable[[SessionFacts, Inherited], T]", kind: str, depends_on: str = ""
    ) -> Iterator[tuple[Known, T]]:
        """Apply `function` to each session's facts, unless the index has its result as `kind`."""
        sessions, index = self.known(), self.catalog.index
        with self.catalog.opened():
            index.fetch(kind, (known.cached_as for known in sessions))
            for known in sessions:
                version = f"{known.version} {depends_on}"
                value = index.get(kind, known.cached_as, version)
                if value is None and (facts := self.catalog.facts(known)):
                    index.put(kind, known.cached_as, version, value := function(facts, known.inherited))
                if value is not None:
                    yield known, value

    def map(
        self,
        function: "Callable[[Session], T]",
        on_progress: OnProgress = no_progress,
        workers: int | None = None,
        *,
        kind: str = "",
        depends_on: str = "",
        worth_workers: int = 20_000_000,
    ) -> Iterator[T]:
        """Apply `function` to each whole session, with its messages. Deleted ones are left out.

        With a `kind`, results are kept in the index; `depends_on` spells out the settings behind them.
        The function and its results must pickle.
        """
        pairs = self.pairs(function, on_progress, workers, kind, depends_on, worth_workers)
        return (value for _, value in pairs)

    def pairs(
        self,
        function: "Callable[[Session], T]",
        on_progress: OnProgress,
        workers: int | None,
        kind: str,
        depends_on: str,
        worth_workers: int,
    ) -> Iterator[tuple[Known, T]]:
        """What `map` gives, each after the session that it is of."""
        from cgtui.store.launched import LaunchedSessions

        sessions = [each for each in self.known() if each.place.target]
        lineages = _lineages(self.catalog.known().values())
        with closing(LaunchedSessions(self.home)) as launches:
            versions = [
                f"{each.version} {lineages[each.place.id]} {depends_on} {launches.find(each.place.id)!r}"
                for each in sessions
            ]
        with Index(self.home) as index:
            is_kept = [
                bool(kind) and index.has(kind, each.cached_as, version)
                for each, version in zip(sessions, versions, strict=True)
            ]
            unread = [each for each, kept in zip(sessions, is_kept, strict=True) if not kept]
            sizes, done = {each.place.name: each.place.size for each in unread}, 0
            total, apply = sum(sizes.values()), partial(_apply, function, self.home)
            count = workers or worker_count(len(unread), total, worth_workers)
            with closing(in_workers(apply, [(each,) for each in unread], count)) as results:
                for known, version, kept in zip(sessions, versions, is_kept, strict=True):
                    stored = index.get(kind, known.cached_as, version) if kept else None
                    values, damage = (stored, "") if stored else apply(known) if kept else next(results)
                    if damage:
                        self.skipped.add(f"skipped: {damage}")
                    elif kind and not stored:
                        index.put(kind, known.cached_as, version, values)
                    done += sizes.get(known.place.name, 0)
                    on_progress(done / total if total else 1)
                    yield from ((known, value) for value in values)

    def _first(self, places: list[Place], budget: int) -> Self:
        taken = []
        for place in places:
            if place.target:
                taken.append(place)
                if (budget := budget - place.size) <= 0:
                    break
        return self.only(taken)


def _is_of_a_file(warning: str) -> bool:
    return warning.startswith("skipped: ")


def _lineages(oldest_first: Iterable[Known]) -> dict[str, str]:
    """By id, the stamps of a session and of those that it is a fork of, whose files may hold its start."""
    stamps: dict[str, str] = {}
    for known in oldest_first:
        stamps[known.place.id] = f"{known.stamp} {stamps.get(known.place.header.forked_from)}"
    return stamps


def _apply(function: "Callable[[Session], T]", home: Home, known: Known) -> tuple[list[T], str]:
    """The function's result and no damage, or no result and why the session could not be read."""
    from cgtui.history.loading import load_session

    try:
        session = load_session(home, known.place, known.inherited)
    except UserError as error:
        if not (known.place.files and known.place.files.in_folder):
            raise
        return [], str(error)
    return [function(session)], ""


def _captured(home: Home, warn: Warn = None) -> dict[str, Place]:
    """The captures by id. If they cannot be read, that is passed to `warn`, or else raised."""
    if not os.path.exists(home.captures_file):  # noqa: PTH110 (`Path.exists` raises for a closed folder)
        return {}
    from cgtui.store.captures import Captures

    try:
        with closing(Captures(home)) as captures:
            return {each.id: Place.of_capture(each) for each in captures.sessions()}
    except UserError as error:
        if not warn:
            raise
        warn(str(error))
        return {}


def _capture_of(place: Place | None) -> "CaptureSummary | None":
    return place.capture if place else None


def _with_archived(
    places: list[Place], archive: Archive, archived: dict[str, Entry], roots: set[str]
) -> list[Place]:
    """The places, and then the archived sessions that are no longer there.

    A session that has moved, or of which only the capture is left, takes over its entry. The entries of
    another history folder are left out while that exists, since its user has chosen this one.
    """
    present = {place.name for place in places}
    is_shown = {
        root: root in roots or not os.access(root, os.R_OK)
        for root in {each.root for each in archived.values()}
    }
    gone = {name: entry for name, entry in archived.items() if name not in present and is_shown[entry.root]}
    by_id = {(entry.agent, entry.header.id): name for name, entry in gone.items()}
    found = []
    for place in places:
        if place.name not in archived and (old := by_id.pop((place.agent, place.id), None)):
            entry = gone.pop(old)
            if place.files:
                archive.rename(old, place.name)
                moved = [EARLIER_FILE] if entry.root else []  # and not just captured before it had a file
                archived[place.name] = archived.pop(old)._replace(sources=entry.sources + moved)
            else:
                place = place._replace(name=old, header=entry.header, root=entry.root)
        found.append(place)
    return found + [Place(name, entry.header, entry.agent, root=entry.root) for name, entry in gone.items()]
