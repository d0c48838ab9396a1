"""The search screen's state: the query, its hits as rows, and how far the index has got."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from cgtui.child import run_cgtui
from cgtui.errors import UserError
from cgtui.paths import Home
from cgtui.search.contents import IndexedSession
from cgtui.search.hits import Hit, Searcher
from cgtui.search.query import Query
from cgtui.ui.background import in_background
from cgtui.ui.model.watched import Watched

MOST_HITS = 200
_SHOWN_OF_A_SESSION = 3
_READ_AHEAD = 40  # rows
_LOOK_SECONDS, _WHILE_INDEXING = 3, 0.3


class HitRow(NamedTuple):
    """A hit, or the place of a session's hits that are folded away."""

    session: IndexedSession  # the latest of its resumed chain
    hit: Hit
    is_first: bool  # of that session
    folded: int = 0  # how many hits it stands for


class SearchState(Watched):
    """What the search screen shows."""

    def __init__(self, home: Home) -> None:
        super().__init__()
        self.query = Query("")  # that the rows answer, which may be a key behind the field
        self.groups: dict[IndexedSession, list[Hit]] = {}
        self.rows: list[HitRow] = []
        self.indexing = ""  # how far that has got, while it goes on
        self.trouble = ""
        self._searcher, self._typed = Searcher(home), ""
        self._unfolded: set[str] = set()
        self._snippets: dict[Hit, str] = {}
        self._due, self._answered = asyncio.Event(), asyncio.Event()

    def type(self, typed: str) -> None:
        if typed != self._typed:
            self._typed, self._unfolded = typed, set()
            self._ask()

    async def answer(self, typed: str) -> None:
        """Wait until the rows are those of this query."""
        self.type(typed)
        await self._answered.wait()

    def snippet(self, hit: Hit) -> str:
        if hit not in self._snippets:
            self._snippets[hit] = hit.snippet(self.query)
        return self._snippets[hit]

    def unfold(self, session: IndexedSession) -> None:
        self._unfolded.add(session.name)
        self.rows = self._rows(self.groups)
        self.publish()

    async def follow_query(self) -> None:
        """One search runs at a time, and the next is for whatever has been typed by then."""
        while await self._due.wait():
            self._due.clear()
            query = Query(self._typed)
            try:
                self.groups, self._snippets = await in_background(self._find, query)
                self.query, self.rows = query, self._rows(self.groups)
            except UserError as error:
                self.trouble = str(error)
            self.publish()
            if not self._due.is_set():
                self._answered.set()

    async def follow_history(self, is_in_sight: Callable[[], bool]) -> None:
        """Search what is indexed at once, and the rest as it comes in."""
        await self._load()
        self._ask()
        while True:
            if is_in_sight() and await in_background(self._searcher.is_behind):
                await self._index()
            await asyncio.sleep(_LOOK_SECONDS)

    def close(self) -> None:
        self._searcher.close()

    async def _index(self) -> None:
        self.indexing = "indexing…"
        self.publish()
        child = asyncio.ensure_future(run_cgtui("index"))
        try:
            while not child.done():
                await asyncio.wait([child], timeout=_WHILE_INDEXING)
                await self._load()
                self.indexing = (
                    f"indexing… {share:.0%}" if 0 < (share := self._searcher.share) < 1 else "indexing…"
                )
        finally:
            child.cancel()
        self.indexing, self.trouble = "", child.result().errors.rpartition("\n")[-1]
        self._ask()

    async def _load(self) -> None:
        with suppress(UserError):  # indexing mends it, or says what is wrong
            if await in_background(self._searcher.load):
                self._ask()

    def _ask(self) -> None:
        self._answered.clear()
        self._due.set()

    def _find(self, query: Query) -> tuple[dict[IndexedSession, list[Hit]], dict[Hit, str]]:
        searcher = self._searcher
        hits = searcher.find(query, MOST_HITS)
        found = {hit.session for hit in hits}
        groups = searcher.by_session(
            [*hits, *(hit for hit in searcher.named(query) if hit.session not in found)]
        )
        return groups, {row.hit: row.hit.snippet(query) for row in self._rows(groups)[:_READ_AHEAD]}

    def _rows(self, groups: dict[IndexedSession, list[Hit]]) -> list[HitRow]:
        rows = []
        for session, hits in groups.items():
            is_whole = (
                session.name in self._unfolded or len(groups) == 1 or len(hits) <= _SHOWN_OF_A_SESSION + 1
            )
            shown = hits if is_whole else hits[:_SHOWN_OF_A_SESSION]
            rows += [HitRow(session, hit, not at) for at, hit in enumerate(shown)]
            if not is_whole:
                rows.append(HitRow(session, hits[len(shown)], False, len(hits) - len(shown)))
        return rows
