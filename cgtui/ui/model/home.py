"""Home's state: the live sessions, the history's totals, the limits and budgets, and the list's order."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from datetime import date
from pathlib import Path

from cgtui.agents.agent import Activity
from cgtui.child import run_cgtui
from cgtui.errors import UserError
from cgtui.history import gauges
from cgtui.history.corpus import Corpus
from cgtui.history.deleting import delete
from cgtui.history.gauges import Gauge
from cgtui.history.kept import KeptTranscripts
from cgtui.history.listings import ORDERS, Listing, ListingRow, Period, arranged, chains
from cgtui.history.live import LiveSession, LiveSessions, with_latest_bills
from cgtui.history.reviews import Review, is_steered, reviews
from cgtui.history.spending import BilledSession, Spent, billed_sessions
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money
from cgtui.proxy.client import ControlClient
from cgtui.proxy.running import ProxyStatus
from cgtui.report.alerts import new_alerts
from cgtui.report.status import news_of
from cgtui.store.launched import LaunchedSessions
from cgtui.ui.background import in_background
from cgtui.ui.model.config import ConfigSource
from cgtui.ui.model.watched import Watched

_LOOK_SECONDS = 2
_REST, _SHORT_REST = 100, 30  # times as long as some work took, before it is done again
_LONGEST_REST = 60  # seconds
_REVIEWED_TOGETHER = 20  # sessions
_LARGEST_REVIEWED = 100_000_000  # bytes: a review holds all of a session's messages in memory

Wanted = Callable[[], Iterable[Listing]]  # the sessions whose misses a screen shows


class HomeState(Watched):
    """What Home shows of the history and the captures, or of a `folder` in their place.

    `alert` calls the user, when a session needs them or a limit is nearly used.
    """

    def __init__(self, source: ConfigSource, folder: Path | None, alert: Callable[[str], None]) -> None:
        super().__init__()
        self.source, self.folder, self._alert = source, folder, alert
        self.live: list[LiveSession] | None = None  # until they are found
        self.listings: list[Listing] = []
        self.windows: list[Gauge] = []  # of each limit within a week, and then the budgets
        self.progress: float | None = 0  # of the first reading; None once it is done
        self.troubles: list[str] = []  # of the files that could not be read
        self.proxy: ProxyStatus | None = None
        self.down = ""  # why the proxy does not answer
        self.query, self.column, self.descending = "", "date", True
        self.rows: list[ListingRow] = []
        self.days: dict[date | None, Spent] = {}
        self.advice = ""  # in one line
        self.prices = PriceBook()
        self._config: object = None
        self._budgets: dict[str, float] = {}
        self._corpus, self._board = Corpus(source.home), LiveSessions(source.home)
        self._history: dict[str, Listing] | None = None  # by name, as last read
        self._answering: dict[str, str] = {}  # by turn: its session
        self._wanted: Wanted | None = None
        self.is_filled = asyncio.Event()
        self._in_sight = asyncio.Event()  # work for a hidden screen would slow the one on top
        self._news, self._stale, self._changed, self._rearranged = (asyncio.Event() for _ in range(4))

    # What is shown

    @property
    def now(self) -> float:
        return time.time()

    @property
    def gauges(self) -> list[Gauge]:
        return gauges.current(self.windows, self.now)

    def current(self, unit: str) -> Period:
        return Period.of(unit, date.fromtimestamp(self.now))

    def periods(self, unit: str) -> set[Period]:
        """Those that have any requests, up to now."""
        today = self.current("day").start
        return {Period.of(unit, day) for day in self.days if day and day <= today}

    def spent_in(self, period: Period) -> Spent:
        return Spent.sum(spent for day, spent in self.days.items() if period.holds(day))

    def saved_in(self, period: Period) -> Money:
        return sum(each.saved_in(period) for each in self.listings if each.steered)

    # What the user does

    def search(self, query: str) -> None:
        self.query = query
        self._arrange()

    def sort(self, column: str, descending: bool | None = None) -> None:
        self.column, self.descending = column, ORDERS[column][1] if descending is None else descending
        self._arrange()

    async def delete(self, id: str) -> None:
        """Delete all that cgtui holds of a session. Raises `UserError`."""
        await in_background(delete, self.source.home, id)
        self.live = [each for each in self.live or () if each.source.target != id]
        self._history = {each.name: each for each in self.listings if each.session.id != id}
        self.listings = list(self._history.values())
        self._arrange()
        self._stale.set()

    def come_into_sight(self, wanted: Wanted) -> None:
        """Resume the background work as a screen appears, and reload the prices and the budgets."""
        self._wanted = wanted
        for event in (self._in_sight, self._stale, self._rearranged):
            event.set()
        self._read_config()

    def leave_sight(self, wanted: Wanted) -> None:
        if self._wanted == wanted:  # or the next screen has come first
            self._in_sight.clear()

    def _read_config(self) -> None:
        with suppress(UserError):  # the app has said what is wrong with it
            config = self._config = self.source.latest()
            self._budgets = {} if self.folder else config.budget.by_period
            if repr(prices := config.price_book()) != repr(self.prices):
                self.prices = prices
                for listing in self.listings:
                    listing.review = None

    def _arrange(self) -> None:
        """A search shows each session of a resumed chain by itself."""
        matching = ([each] for each in self.listings if each.matches(self.query))
        rows = map(ListingRow.of, matching if self.query else chains(self.listings))
        self.rows = arranged(rows, self.column, self.descending)
        self._rearranged.set()
        self.publish()

    # Keeping up. Each of these runs for as long as Home does.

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
        self.proxy, self.down = status, ""
        self._answering = {uid: id for uid, id in self._answering.items() if status.active and id != answered}
        self.source.follow(status)
        if not answered:
            self._read_config()
            self._changed.set()

    async def follow_live(self) -> None:
        """It goes on behind another screen, so that the user is still called."""
        self._read_config()
        seen = None
        while True:
            self._news.clear()
            history = (each.session for each in self.listings)
            answering = set(self._answering.values())
            live = await in_background(self._board.look, self.prices, self.now, history, answering)
            self._announce(live)
            if _bills(live) != _bills(self.live or []) or self.live is None:
                self._stale.set()
            if seen != (seen := (_bills(live), self._board.log.last_limit(), self.current("day"))):
                self._changed.set()
            self.live = live
            self.publish()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), _LOOK_SECONDS)

    def _announce(self, live: list[LiveSession]) -> None:
        before = {each.source.id: each for each in self.live or ()}
        for session in live if self.live is not None else ():
            was, news = before.get(session.source.id), news_of(session)
            if session.needs_user:
                is_news = not was or news != news_of(was)
            else:  # a reply that only the proxy saw may be followed by another request at once
                is_news = bool(was and was.activity is Activity.WORKING and session.source.activity)
            if news and is_news:
                self._alert(news)

    async def follow_history(self) -> None:
        while await self._stale.wait() and (self._budgets or await self._in_sight.wait()):
            self._stale.clear()
            started, is_first, troubles = time.monotonic(), self._history is None, list[str]()
            self._history = await in_background(self._read, troubles.append)
            self.troubles = troubles
            self._changed.set()
            await _rest_after(time.monotonic() if is_first else started)

    def _read(self, warn: Callable[[str], None]) -> dict[str, Listing]:
        def tell(done: float) -> None:
            self.progress = None if self.progress is None else done

        home, before, found = self.source.home, self._history or {}, {}
        with closing(LaunchedSessions(home)) as launches:
            try:
                corpus = (
                    Corpus.at(home, [self.folder], warn) if self.folder else Corpus.everything(home, warn)
                )
                for session in billed_sessions(corpus, self.prices, tell, workers=1):
                    listing = found[session.place.name] = before.get(session.place.name) or Listing(session)
                    listing.session, listing.steered = session, is_steered(session.known, launches)
                    listing.kept = not session.place.files and KeptTranscripts(home).has(session.place)
                self._corpus = corpus
            except (UserError, OSError) as error:
                warn(str(error))
        return found

    async def follow_totals(self) -> None:
        """Add up the history with the live sessions' latest bills, which is quicker than reading it again."""
        while await self._changed.wait():
            self._changed.clear()
            history = self._history
            listings = list((history or {}).values())
            started, sessions = time.monotonic(), self._latest_bills(listings)
            self.days = await in_background(_by_day, listings)
            self.listings, self.progress = listings, self.progress if history is None else None
            self._arrange()
            if not self.folder:
                self.windows = await in_background(self._measure, sessions)
                self.publish()
                for alert in new_alerts(self.source.home, self.gauges, self.now, "app"):
                    self._alert(alert)
            if history is not None:
                self.is_filled.set()
                await asyncio.sleep(max(_LOOK_SECONDS, _SHORT_REST * (time.monotonic() - started)))

    def _latest_bills(self, listings: list[Listing]) -> list[BilledSession]:
        sessions = with_latest_bills([each.session for each in listings], self.live or ())
        for listing, session in zip(listings, sessions, strict=True):
            listing.session = session
        return sessions

    def _measure(self, sessions: list[BilledSession]) -> list[Gauge]:
        with closing(LaunchedSessions(self.source.home)) as log:
            limits = gauges.limits(sessions, log, self.now)
        return [*limits, *gauges.budgets(sessions, self._budgets if self.progress is None else {}, self.now)]

    async def follow_advice(self) -> None:
        """A process of its own replays the history, once a day or when the config changes."""
        advised = None
        while await self._in_sight.wait():
            await asyncio.sleep(_LOOK_SECONDS)
            if self.listings and advised != (terms := (self._config, self.current("day"))):
                advised, file = terms, self.source.file
                arguments = ["--config", str(file)] * file.exists()
                arguments += ["--", str(self.folder)] if self.folder else []
                self.advice = (await run_cgtui("headline", *arguments)).output
                self.publish()

    async def follow_reviews(self) -> None:
        """Work out the misses that are in view, and the savings of every session that can have any."""
        while await self._in_sight.wait():
            self._rearranged.clear()
            steered = (each for each in self.listings[::-1] if each.steered)
            in_view = self._wanted() if self._wanted else ()
            small = (each for each in in_view if each.session.place.size <= _LARGEST_REVIEWED)
            wanted = dict.fromkeys([*small, *steered])
            started = time.monotonic()
            if unread := [each for each in wanted if not each.review]:
                await self._review(unread[:_REVIEWED_TOGETHER])
            elif stale := [each for each in wanted if each.reviewed != each.session.known.version]:
                await self._review([min(stale, key=lambda each: each.reviewed_at)])
                await _rest_after(started)
            else:
                await self._rearranged.wait()

    def look_for_reviews(self) -> None:
        """The sessions in view have changed."""
        self._rearranged.set()

    async def _review(self, listings: list[Listing]) -> None:
        corpus = self._corpus.only(each.session.place for each in listings)
        versions, found = [each.session.known.version for each in listings], {}
        try:
            found = await in_background(
                lambda: {known.place.name: each for known, each in reviews(corpus, self.prices, workers=1)}
            )
        except (UserError, OSError) as error:
            self.troubles = [*self.troubles, str(error)]
        for listing, version in zip(listings, versions, strict=True):
            listing.review = found.get(listing.name, Review())
            listing.reviewed, listing.reviewed_at = version, time.monotonic()
        self._arrange()


def _by_day(listings: list[Listing]) -> dict[date | None, Spent]:
    days: defaultdict[date | None, Spent] = defaultdict(Spent)
    for listing in listings:
        for day, spent in listing.days.items():
            days[day].add(spent)
    return dict(days)


def _bills(live: list[LiveSession]) -> dict[str, object]:
    return {each.source.id: each.standing.spend for each in live}


async def _rest_after(started: float) -> None:
    await asyncio.sleep(min(_REST * (time.monotonic() - started), _LONGEST_REST))
