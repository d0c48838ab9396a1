"""Keeps the index and the archive up to date with some sessions, and knows which requests are whose."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from math import inf
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from cgtui.agents.agent import Header
from cgtui.history.archive import EARLIER_FILE, Archive, Entry
from cgtui.history.copies import Claims, Inherited, Owners
from cgtui.history.index import CAPTURE, Index
from cgtui.history.places import Place
from cgtui.history.workers import in_workers, worker_count
from cgtui.paths import Home
from cgtui.progress import OnProgress, no_progress
from cgtui.store.database import pack, unpack

if TYPE_CHECKING:
    from cgtui.history.facts import SessionFacts

_WORTH_WORKERS = 150_000_000  # bytes


class Known(NamedTuple):
    """A session whose facts are up to date."""

    place: Place
    stamp: str
    inherited: Inherited

    @property
    def version(self) -> str:
        """Changes whenever anything that it is billed for does."""
        return f"{self.stamp} {self.inherited.version}"

    @property
    def cached_as(self) -> str:
        return _cache_name(self.place)


def resumed_chains(sessions: Iterable[Known]) -> list[list[Known]]:
    """The sessions, given oldest first, with each resume after the session that it went on from.

    A branch, and a second resume of the same session, start chains of their own.
    """
    found: dict[str, list[Known]] = {}  # by the name of each chain's last session
    for known in sessions:
        earlier = [] if known.place.header.forked_from else found.pop(known.inherited.continues, [])
        found[known.place.name] = [*earlier, known]
    return list(found.values())


class Catalog:
    """Sessions, oldest first. With `archived`, their entries in the archive, it keeps that up to date too."""

    def __init__(
        self,
        home: Home,
        places: Sequence[Place],
        warn: Callable[[str], None],
        archived: dict[str, Entry] | None,
    ) -> None:
        self.home, self.places, self.archived = home, places, archived
        self.index, self.archive = Index(home), Archive(home, warn)
        self.once_read: Callable[[dict[str, Known]], None] = lambda known: None
        self._warn, self._depth = warn, 0
        self._known: dict[str, Known] | None = None

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Keeps the two databases open, and at the end of the outermost block writes what is waiting."""
        with ExitStack() as stack:
            if not self._depth:
                stack.enter_context(self.index)
                stack.enter_context(self.archive)
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1

    def known(self, on_progress: OnProgress = no_progress, workers: int | None = None) -> dict[str, Known]:
        """Every session that could be read, by name. The first call reads those that have changed."""
        if self._known is None:
            with self.opened():
                self._known = self._update(on_progress, workers)
                self.once_read(self._known)
        return self._known

    def facts(self, known: Known) -> "SessionFacts | None":
        """Call it inside `opened`."""
        return self._stored_facts(known.place, known.stamp) or self._read_again(known.place, known.stamp)

    def _update(self, on_progress: OnProgress, workers: int | None) -> dict[str, Known]:
        stamps = {place.name: self._stamp(place) for place in self.places}
        self.index.fetch("claims", map(_cache_name, self.places))
        claims = {place.name: self._stored_claims(place, stamps[place.name]) for place in self.places}
        stale = [place for place in self.places if claims[place.name] is None]
        sizes, done = [place.size for place in stale], 0
        total = sum(sizes)
        jobs = [(place, bool(self.index.get("seen", _cache_name(place), ""))) for place in stale]
        count = workers or worker_count(len(stale), total, _WORTH_WORKERS)
        with closing(in_workers(partial(_read, self.home), jobs, count)) as results:
            for place, size, (data, damage) in zip(stale, sizes, results, strict=True):
                facts = self._keep(place, stamps[place.name], data, damage)
                claims[place.name] = facts.claims if facts else None
                done += size
                on_progress(done / (total or 1))
        owners, known = Owners(), {}
        for place in self.places:
            if its_claims := claims.pop(place.name):
                known[place.name] = Known(place, stamps[place.name], owners.add(place.name, its_claims))
        return known

    def _stamp(self, place: Place) -> str:
        entry = (self.archived or {}).get(place.name)
        if self.archived is None:
            return place.stamp()
        # The archive can know more of a session than its files do, so the two never share a version.
        return f"archived {place.stamp()}" if place.target or not entry else entry.stamp

    def _stored_claims(self, place: Place, stamp: str) -> Claims | None:
        entry = (self.archived or {}).get(place.name)
        if self.archived is not None and not (entry and entry.stamp == stamp):
            return None
        claims: Claims | None = self.index.get("claims", _cache_name(place), stamp)
        return claims

    def _stored_facts(self, place: Place, stamp: str) -> "SessionFacts | None":
        if place.target is None:
            return self._archived_facts(place)
        data = self.index.get("facts", _cache_name(place), stamp)
        return _decoded(data) if data else None

    def _read_again(self, place: Place, stamp: str) -> "SessionFacts | None":
        return self._keep(place, stamp, *_read(self.home, place, False))

    def _archived_facts(self, place: Place) -> "SessionFacts | None":
        from cgtui.history.facts import SessionFacts

        return self.archive.read(place.name, "facts", SessionFacts) if self.archived is not None else None

    def _keep(self, place: Place, stamp: str, data: bytes | None, damage: str) -> "SessionFacts | None":
        """Store what was just read. What the archive has from a source that has since gone stays in it."""
        if damage:
            self._warn(f"skipped: {damage}")
        if data is None:
            facts = self._archived_facts(place)
            if facts and not damage:
                self.index.put("claims", _cache_name(place), stamp, facts.claims)
            return facts
        facts, sources = _decoded(data), _sources(place, damage)
        entry = (self.archived or {}).get(place.name)
        if entry and _has_begun_again(entry.header, place):
            entry = entry._replace(sources=[*entry.sources, EARLIER_FILE])
        if entry and not sources.issuperset(entry.sources):
            if (earlier := self._archived_facts(place)) is None:
                return facts  # the archive is out of reach, and must not be overwritten with less
            facts, sources = facts.added_to(earlier), sources.union(entry.sources)
            data = pack(facts)
        if self.archived is not None:
            entry = Entry(place.header, place.agent, place.root, stamp, sorted(sources))
            self.archive.keep(place.name, entry, msgspec.structs.replace(facts, prompts=[], first_skipped=""))
            self.archived[place.name] = entry
        if not damage:  # which is to be reported each time
            name = _cache_name(place)
            self.index.put("facts", name, stamp, data)
            self.index.put("claims", name, stamp, facts.claims)
            self.index.put("seen", name, "", True)  # a bookmark is kept only once it has changed
        return facts


def _cache_name(place: Place) -> str:
    """Its name in the index, where whatever is kept under a deleted file's name is deleted too."""
    if place.files:
        return place.name
    return f"{CAPTURE}:{place.id}" if place.capture else f"archived:{place.name}"


def _has_begun_again(archived: Header, place: Place) -> bool:
    """Whether its transcript has lost its start, as when a running client makes a deleted one again."""
    return bool(place.files and archived.started) and (place.header.started or inf) > (archived.started or 0)


def _sources(place: Place, damage: str) -> set[str]:
    members = place.files.members if place.files and not damage else []
    files = {path.name for path in members if os.access(path, os.R_OK)}
    return files | {CAPTURE} if place.capture else files


def _read(home: Home, place: Place, growing: bool) -> tuple[bytes | None, str]:
    """A session's encoded facts, which pass between processes faster than a pickle, and any damage."""
    if place.target is None:
        return None, ""
    from cgtui.history.loading import read_facts

    facts, damage = read_facts(home, place, growing=growing)
    return pack(facts) if facts else None, damage


def _decoded(packed: bytes) -> "SessionFacts":
    from cgtui.history.facts import SessionFacts

    return unpack(packed, SessionFacts)
