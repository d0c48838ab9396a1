"""Home's state: the live sessions, the history's totals, and what the user has narrowed them to."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import date
from pathlib import Path

from cgtui.errors import UserError
from cgtui.history.corpus import Corpus
from cgtui.history.listings import ORDERS, UNITS, Listing, ListingRow, Period, arranged, chains
from cgtui.history.live import LiveSession, LiveSessions
from cgtui.history.locate import forget
from cgtui.history.reviews import Review, is_steered, reviews
from cgtui.history.spending import Spent, billed_sessions
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money
from cgtui.proxy.client import ControlClient
from cgtui.proxy.running import ProxyStatus
from cgtui.store.captures import Captures
from cgtui.store.launched import LaunchedSessions
from cgtui.ui.background import in_background
from cgtui.ui.model.config import ConfigSource
from cgtui.ui.model.watched import Watched

_LOOK_SECONDS = 2
_REST = 20  # times as long as some work took, before it is done again
_LIMIT_SECONDS = 5 * 3600


class HomeState(Watched):
    """What Home shows of the history and the captures, or of a `folder` in their place."""

    def __init__(self, source: ConfigSource, folder: Path | None = None) -> None:
        super().__init__()
        self.source, self.folder = source, folder
        self.live: list[LiveSession] | None = None  # until they are found
        self.listings: list[Listing] = []
        self.progress: float | None = 0  # of the first reading; None once it is done
        self.troubles: list[str] = []  # of the files that could not be read
        self.proxy: ProxyStatus | None = None
        self.down = ""  # why the proxy does not answer
        self.unit = UNITS[0]  # of the chart
        self.period: Period | None = None  # that the list is narrowed to
        self.query, self.column, self.descending = "", "date", True
        self.rows: list[ListingRow] = []
        self.days: dict[date | None, Spent] = {}
        self.in_sight = asyncio.Event()  # work for a hidden screen would slow the one on top
        self._prices, self._corpus = PriceBook(), Corpus(source.home)
        self._answering: dict[str, str] = {}  # by turn: its session
        self._clock_lead = 0.0
        self._news, self._stale, self._rearranged = asyncio.Event(), asyncio.Event(), asyncio.Event()

    # What is shown

    @property
    def now(self) -> float:
        """The time by the proxy's clock, if there is one."""
        return time.time() + self._clock_lead

    def current(self, unit: str) -> Period:
        return Period.of(unit, date.fromtimestamp(self.now))

    def spent_in(self, period: Period) -> Spent:
        return Spent.sum(spent for day, spent in self.days.items() if period.holds(day))

    def saved_in(self, period: Period) -> Money:
        return sum(each.saved_in(period) for each in self.listings if each.steered)

    @property
    def bars(self) -> dict[Period, Money]:
        """The spend of each period that has any requests, up to now."""
        bars = Counter[Period]()
        for day, spent in self.days.items():
            if day and (period := Period.of(self.unit, day)) <= self.current(self.unit):
                bars[period] += spent.spend
        return bars

    @property
    def five_hour_limit(self) -> tuple[float, float] | None:
        """When the provider last said how much of a subscription's limit was used, and how much."""
        latest = max(filter(None, (each.session.spend.limit for each in self.listings)), default=None)
        return latest if latest and self.now - latest[0] < _LIMIT_SECONDS else None

    # What the user does

    def search(self, query: str) -> None:
        self.query = query
        self._arrange()

    def sort(self, column: str, descending: bool | None = None) -> None:
        self.column, self.descending = column, ORDERS[column][1] if descending is None else descending
        self._arrange()

    def narrow(self, period: Period | None) -> None:
        self.period = period
        self._arrange()

    def step(self, direction: int) -> None:
        """Narrow to the next period that has any spend. After the latest comes the whole again."""
        periods = sorted(self.bars)
        if direction < 0:
            earlier = [each for each in periods if not self.period or each < self.period]
            self.narrow(earlier[-1] if earlier else self.period)
        else:
            self.narrow(next((each for each in periods if self.period and each > self.period), None))

    def next_unit(self) -> None:
        self.unit = UNITS[(UNITS.index(self.unit) + 1) % len(UNITS)]
        days = [day for day in self.days if day and self.period and self.period.holds(day)]
        self.narrow(Period.of(self.unit, max(days)) if days else None)

    def delete(self, id: str) -> None:
        """Delete a session's capture and its archived figures. Raises `UserError`."""
        with closing(Captures(self.source.home)) as captures:
            if any(each.id == id for each in captures.sessions()):
                captures.delete(id)
        forget(self.source.home, id)
        self.live = [each for each in self.live or () if each.source.target != id]
        self._list([each for each in self.listings if each.session.id != id])
        self._stale.set()

    def resume(self) -> None:
        """Come into sight, and take up an edit of the prices. Raises `UserError` for a wrong config."""
        self.in_sight.set()
        self._stale.set()
        if repr(prices := self.source.latest().price_book()) != repr(self._prices):
            self._prices = prices
            for listing in self.listings:
                listing.review = None

    def _list(self, listings: list[Listing]) -> None:
        days: defaultdict[date | None, Spent] = defaultdict(Spent)
        before = {each.name: each for each in self.listings}
        for listing in listings:
            if known := before.get(listing.name):
                listing.review, listing.reviewed = known.review, known.reviewed
            for day, spent in listing.days.items():
                days[day].add(spent)
        self.listings, self.days = listings, dict(days)
        self._arrange()

    def _arrange(self) -> None:
        """A search shows each session of a resumed chain by itself."""
        matching = ([each] for each in self.listings if each.matches(self.query))
        rows = (
            ListingRow.of(each, self.period) for each in (matching if self.query else chains(self.listings))
        )
        self.rows = arranged(
            (row for row in rows if row.spent.requests or not self.period), self.column, self.descending
        )
        self._rearranged.set()
        self.publish()

    # Keeping up. Each of these runs for as long as the screen does.

    async def follow_proxy(self, control: ControlClient) -> None:
        """Listening also brings the proxy back if it dies."""
        async for event in control.events():
            match event:
                case {"type": "started", "session": session, "uid": uid}:
                    self._answering[uid] = session
                case {"type": "down", "text": text}:
                    self.down = text
                case {"type": "status" | "turn"}:
                    with suppress(UserError):  # its next event says that it is down
                        self._adopt(await control.status(), event.get("session"))
                case _:
                    continue
            self._news.set()

    def _adopt(self, status: ProxyStatus, answered: str | None) -> None:
        self.proxy, self.down, self._clock_lead = status, "", status.now - time.time()
        self._answering = {uid: id for uid, id in self._answering.items() if status.active and id != answered}
        self.source.follow(status)

    async def follow_live(self) -> None:
        sessions = LiveSessions(self.source.home)
        while await self.in_sight.wait():
            self._news.clear()
            live = await in_background(sessions.look, self._prices, self.now, set(self._answering.values()))
            if self.live is not None and live != self.live:
                self._stale.set()
            self.live = live
            self.publish()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), _LOOK_SECONDS)

    async def follow_totals(self) -> None:
        while await self._stale.wait() and await self.in_sight.wait():
            self._stale.clear()
            started, found, troubles = time.monotonic(), list[Listing](), list[str]()
            await in_background(found.extend, self._read(troubles.append))
            was_first, self.progress, self.troubles = self.progress is not None, None, troubles
            self._list(found)
            await asyncio.sleep(0 if was_first else _REST * (time.monotonic() - started))

    def _read(self, warn: Callable[[str], None]) -> Iterator[Listing]:
        def tell(done: float) -> None:
            self.progress = None if self.progress is None else done

        home, launches = self.source.home, LaunchedSessions(self.source.home)
        try:
            corpus = Corpus.at(home, [self.folder], warn) if self.folder else Corpus.everything(home, warn)
            for session in billed_sessions(corpus, self._prices, tell, workers=1):
                yield Listing.of(session, is_steered(session.known, launches))
            self._corpus = corpus
        except (UserError, OSError) as error:
            warn(str(error))

    async def follow_reviews(self, in_view: Callable[[], Sequence[ListingRow]]) -> None:
        """Work out the savings of every session that can have any, and the misses of the rows in view."""
        while await self.in_sight.wait():
            self._rearranged.clear()
            shown = self.rows if self.column == "misses" else in_view()
            wanted = [
                *(each for each in self.listings[::-1] if each.steered),
                *(each for row in shown for each in row.chain),
            ]
            due = [each for each in wanted if not each.review or each.reviewed != each.session.known.version]
            if not due:
                with suppress(TimeoutError):  # the user may scroll
                    await asyncio.wait_for(self._rearranged.wait(), _LOOK_SECONDS)
                continue
            listing, started = min(due, key=lambda each: bool(each.review)), time.monotonic()
            again = bool(listing.review)
            await self._review(listing)
            await asyncio.sleep(_REST * (time.monotonic() - started) if again else 0)

    async def _review(self, listing: Listing) -> None:
        found: list[tuple[object, Review]] = []
        try:
            await in_background(
                found.extend, reviews(self._corpus.only([listing.session.place]), self._prices)
            )
        except (UserError, OSError) as error:
            self.troubles = [*self.troubles, str(error)]
        for each in self.listings:  # which may have been read anew meanwhile
            if each.name == listing.name:
                each.review, each.reviewed = found[0][1] if found else Review(), listing.session.known.version
        self._arrange()
