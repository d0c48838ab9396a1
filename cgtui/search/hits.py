"""Finds a query in the index, ranks the hits, and reads the text of each."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import NamedTuple

from zstandard import ZstdError

from cgtui.agents.agent import SearchText
from cgtui.agents.registry import AGENTS
from cgtui.errors import UserError
from cgtui.model.jsonl import LONGEST_LINE, trimmed
from cgtui.paths import Home, is_project
from cgtui.progress import OnProgress, no_progress
from cgtui.search.contents import Contents, IndexedSession, history_stamp, key_of
from cgtui.search.query import Query
from cgtui.store.database import Damaged, unpack
from cgtui.store.shards import KINDS, Shard, Source, StoredText, shards

TITLE = "title"  # the kind of a hit in a session's title
_SPEAKERS = {TITLE: "title", "prompt": "you", "reply": "reply", "call": "call", "result": "output"}


class Hit(NamedTuple):
    """One text that matches."""

    session: IndexedSession
    kind: str
    at: float
    stored: tuple[Shard, Source, StoredText] | None = None  # None for a title

    @property
    def speaker(self) -> str:
        return _SPEAKERS[self.kind]

    def snippet(self, query: Query) -> str:
        text = self.text()
        return query.snippet(text.text) if text else ""

    def text(self) -> SearchText | None:
        """None if its transcript has changed or gone since it was indexed."""
        if self.stored is None:
            return SearchText("prompt", self.session.title, "", self.at)
        shard, source, stored = self.stored
        with suppress(OSError, ValueError, ZstdError, UserError):
            if stored.offset is None:
                return unpack(shard.body(stored), SearchText)
            with Path(source.name).open("rb") as file:
                file.seek(stored.offset)
                texts = AGENTS[self.session.agent].texts(trimmed(file.readline(LONGEST_LINE)))
            return next((text for text in texts if key_of(text) == stored.key), None)
        return None


class Searcher:
    """Searches all history. One thread may `load` while another calls `find`."""

    def __init__(self, home: Home, warn: Callable[[str], None] | None = None) -> None:
        self._home, self._warn = home, warn
        self._sessions: list[IndexedSession] = []
        self._sources: dict[Shard, dict[int, Source]] = {}  # each by its number

    @property
    def share(self) -> float:
        """How much of the history is indexed, by sessions."""
        held = {source.session for sources in self._sources.values() for source in sources.values()}
        return len(held) / max(len(self._sessions), 1)

    def is_behind(self) -> bool:
        """Whether the history has changed since it was indexed, which takes no reading to tell."""
        return not Contents.read(self._home).is_current(self._home, history_stamp(self._home))

    def update(self, on_progress: OnProgress = no_progress, workers: int | None = None) -> None:
        """Index what is new, and `load` it. Raises `UserError`."""
        if self.is_behind():
            from cgtui.search.indexing import update  # which is slow to import

            update(self._home, self._warn, on_progress, workers)
        self.load()

    def load(self) -> bool:
        """Take up the index as it is, even if half built, and say if it has changed. Raises `UserError`."""
        sessions, sources = Contents.read(self._home).sessions, {}
        known = {shard.name: shard for shard in self._sources}
        for shard in (known.pop(each.name, each) for each in shards(self._home)):
            with _deleted_if_damaged(shard):
                sources[shard] = {source.number: source for source in shard.sources()}
        for shard in known.values():
            shard.close()
        before, self._sessions, self._sources = (self._sessions, self._sources), sessions, sources
        return before != (sessions, sources)

    def find(self, query: Query, limit: int, *, project: str = "", since: float = 0) -> list[Hit]:
        """The best hits. Raises `Damaged`, after which an `update` mends the index.

        The user's own words come first. Among those, and among the rest, terms that stand together come
        before scattered ones; then replies before calls before results; then the latest first.
        """
        sessions = {
            each.name: (position, each)
            for position, each in enumerate(self._sessions)
            if not project or is_project(each.project, project)
        }
        expressions = list(dict.fromkeys((query.together, query.anywhere))) if query else []
        hits: dict[object, Hit] = {}

        def gather(kinds: Iterable[str]) -> None:
            for expression, kind in product(expressions, kinds):
                if len(hits) < limit:
                    for key, hit in self._latest(kind, expression, sessions, since, limit):
                        hits.setdefault(key, hit)

        gather(KINDS[:1])
        titles = self._titles(
            query, [each for _, each in sessions.values() if each.at >= since], hits.values()
        )
        hits |= {hit.session.name: hit for hit in titles}
        gather(KINDS[1:])
        return list(hits.values())[:limit]

    def named(self, query: Query) -> list[Hit]:
        """The sessions whose id begins with the query, or whose project is called that; the latest first."""
        word = query.typed.strip()
        return [
            Hit(each, TITLE, each.at)
            for each in reversed(self._sessions)
            if len(word) > 2 and (each.id.startswith(word) or is_project(each.project, word))
        ]

    def by_session(self, hits: Iterable[Hit]) -> dict[IndexedSession, list[Hit]]:
        """The hits under the latest session of each resumed chain, in the order of each chain's best."""
        named, groups = {each.name: each for each in self._sessions}, dict[IndexedSession, list[Hit]]()
        for hit in hits:
            groups.setdefault(named.get(hit.session.latest, hit.session), []).append(hit)
        return groups

    def close(self) -> None:
        for shard in self._sources:
            shard.close()

    def _titles(self, query: Query, sessions: list[IndexedSession], prompts: Iterable[Hit]) -> Iterator[Hit]:
        """A title is often the first prompt, so it is a hit only in a chain where no prompt is."""
        found = {hit.session.latest for hit in prompts}
        for session in reversed(sessions if query else []):
            if session.latest not in found and query.matches(session.title):
                found.add(session.latest)
                yield Hit(session, TITLE, session.at)

    def _latest(
        self,
        kind: str,
        expression: str,
        sessions: dict[str, tuple[int, IndexedSession]],
        since: float,
        limit: int,
    ) -> list[tuple[int, Hit]]:
        """The latest matches by their keys. Of the copies of a text, the oldest session's is kept."""
        best: dict[int, tuple[int, Hit]] = {}
        for shard, sources in self._sources.items():
            numbers, keys = [number for number, each in sources.items() if each.session in sessions], set()
            with _deleted_if_damaged(shard), closing(shard.find(kind, expression, numbers, since)) as found:
                for text in found:
                    if text.at < since:
                        break
                    source = sources[text.source]
                    position, session = sessions[source.session]
                    if text.key not in best or position < best[text.key][0]:
                        best[text.key] = position, Hit(session, kind, text.at, (shard, source, text))
                    keys.add(text.key)
                    if len(keys) == limit:  # nothing older can be among the latest
                        since = text.at
        latest = sorted(best.items(), key=lambda item: (-item[1][1].at, item[1][0]))
        return [(key, hit) for key, (_, hit) in latest[:limit]]


@contextmanager
def _deleted_if_damaged(shard: Shard) -> Iterator[None]:
    """The next update makes it again."""
    try:
        yield
    except Damaged:
        shard.delete()
        raise
