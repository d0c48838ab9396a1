"""Finds a query in the index, ranks the hits, and reads the text of each."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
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
    source: str = ""
    stored: StoredText | None = None  # None for a title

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
        with suppress(OSError, ValueError, ZstdError):
            if self.stored.body:
                return unpack(self.stored.body, SearchText)
            with Path(self.source).open("rb") as file:
                file.seek(self.stored.offset)
                texts = AGENTS[self.session.agent].texts(trimmed(file.readline(LONGEST_LINE)))
            return next((text for text in texts if key_of(text) == self.stored.key), None)
        return None


class Searcher:
    """Searches all history. One thread may `update` it while another calls `find`."""

    def __init__(self, home: Home, warn: Callable[[str], None] | None = None) -> None:
        self._home, self._warn = home, warn
        self._contents = Contents()
        self._shards: list[tuple[Shard, dict[int, Source]]] = []

    def update(self, on_progress: OnProgress = no_progress) -> bool:
        """Index what is new, and return whether there is more to find now. Raises `UserError`."""
        stamp = history_stamp(self._home)
        if self._contents.is_current(self._home, stamp):
            return False
        if not Contents.read(self._home).is_current(self._home, stamp):
            from cgtui.search.indexing import update  # which is slow to import

            update(self._home, stamp, self._warn, on_progress)
        self.load()
        return True

    def load(self) -> None:
        """Take up the index as it is, even if it is behind or half built."""
        contents, opened = Contents.read(self._home), []
        for shard in shards(self._home):
            try:
                opened.append((shard, {source.number: source for source in shard.sources()}))
            except UserError:
                shard.delete()  # the next update makes it again
        self.close()
        self._contents, self._shards = contents, opened

    def find(self, query: Query, limit: int, *, project: str = "", since: float = 0) -> list[Hit]:
        """The best hits. Raises `Damaged`, after which an `update` mends the index.

        The user's own words come first. Among those, and among the rest, terms that stand together come
        before scattered ones; then replies before calls before results; then the latest first.
        """
        sessions = {
            each.name: (position, each)
            for position, each in enumerate(self._contents.sessions)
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
            for each in reversed(self._contents.sessions)
            if len(word) > 2 and (each.id.startswith(word) or is_project(each.project, word))
        ]

    def by_session(self, hits: Iterable[Hit]) -> dict[IndexedSession, list[Hit]]:
        """The hits under the latest session of each resumed chain, in the order of each chain's best."""
        groups: dict[IndexedSession, list[Hit]] = {}
        for hit in hits:
            groups.setdefault(self._contents.sessions[hit.session.latest], []).append(hit)
        return groups

    def close(self) -> None:
        for shard, _ in self._shards:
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
    ) -> Iterator[tuple[int, Hit]]:
        """The latest matches by their keys. Of the copies of a text, the oldest session's is kept."""
        best: dict[int, tuple[int, Source, StoredText]] = {}
        for shard, sources in self._shards:
            numbers = [number for number, source in sources.items() if source.session in sessions]
            try:
                found = shard.find(kind, expression, numbers, since, limit) if numbers else []
            except Damaged:
                shard.delete()
                raise
            for text in found:
                source = sources[text.source]
                position = sessions[source.session][0]
                if text.key not in best or position < best[text.key][0]:
                    best[text.key] = position, source, text
            if len(found) == limit:  # nothing older can be among the latest
                since = found[-1].at
        for _, source, text in sorted(best.values(), key=lambda each: (-each[2].at, each[0]))[:limit]:
            yield text.key, Hit(sessions[source.session][1], kind, text.at, source.name, text)
