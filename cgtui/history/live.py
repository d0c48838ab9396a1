"""The live sessions as Home shows them. Each is read once, and after that only for what is new."""

from collections.abc import Collection
from typing import NamedTuple

from cgtui.errors import UserError
from cgtui.history.active import LONGEST_STEP, RECENT_SECONDS, ActiveSession, Activity, active_sessions
from cgtui.history.load import SessionReader
from cgtui.history.spending import Spent, bills_of
from cgtui.ledger.next_turn import NextTurnCost, next_turn_cost
from cgtui.model.money.prices import PriceBook
from cgtui.model.session.session import Session
from cgtui.paths import Home
from cgtui.store.captures import Captures
from cgtui.store.launched import LaunchedSessions


class Standing(NamedTuple):
    """Where a session's turns leave it."""

    project: str
    first_prompt: str
    began: float
    spent: Spent
    outlook: NextTurnCost | None
    unfinished: bool  # its last reply called a tool


class LiveSession(NamedTuple):
    """A row of Home's live sessions."""

    source: ActiveSession
    activity: Activity
    standing: Standing


class LiveSessions:
    """Finds the live sessions, and follows each."""

    def __init__(self, home: Home) -> None:
        self._home, self._launches = home, LaunchedSessions(home)
        self._followed: dict[object, _Follower] = {}

    def look(self, prices: PriceBook, now: float, answering: Collection[str]) -> list[LiveSession]:
        """In the order in which they began, those that have ended last. The proxy names `answering`."""
        found, followed, self._followed = [], self._followed, {}
        for each in active_sessions(self._home, self._launches, now):
            follower = followed.pop(each.target, None) or _Follower(self._home)
            self._followed[each.target] = follower
            try:
                standing = follower.standing(each, prices, now)
            except UserError:  # the list of sessions says what is wrong with it
                continue
            busy = each.id in answering or (standing.unfinished and now - each.active < LONGEST_STEP)
            activity = each.activity or (Activity.WORKING if busy else Activity.WAITING)
            found.append(LiveSession(each, activity, standing))
        for follower in followed.values():
            follower.close()
        return sorted(found, key=lambda each: (each.activity is Activity.ENDED, each.standing.began))


class _Follower:
    """One session's transcript or capture."""

    def __init__(self, home: Home) -> None:
        self._captures = Captures(home)
        self._reader: SessionReader | None = None
        self._session: Session | None = None
        self._first_prompt = ""
        self._known: tuple[object, Standing] | None = None  # and what it was worked out from

    def standing(self, source: ActiveSession, prices: PriceBook, now: float) -> Standing:
        # A client can be left open for days, and its session need not stay in memory.
        resting = source.activity is not Activity.WORKING and now - source.active > RECENT_SECONDS
        if not (resting and self._known):
            session = self._read(source)
            version = repr(prices), len(session.events), [turn.record for turn in session.turns]
            if not self._known or self._known[0] != version:
                self._known = version, _standing(session, self._first_prompt, prices)
        if resting:
            self.close()
        return self._known[1]

    def close(self) -> None:
        self._reader = self._session = None
        self._captures.close()

    def _read(self, source: ActiveSession) -> Session:
        if isinstance(source.target, str):
            self._session = self._session or self._captures.load(source.id)
            self._captures.refresh(self._session)
            self._first_prompt = self._first_prompt or self._captures.find(source.id).first_prompt
            return self._session
        self._reader = self._reader or SessionReader(source.target)
        self._reader.refresh()
        self._first_prompt = self._reader.files.first_prompt
        return self._reader.session


def _standing(session: Session, first_prompt: str, prices: PriceBook) -> Standing:
    records = [turn.record for turn in session.turns if turn.record.thread.kind.advances]
    return Standing(
        session.project,
        first_prompt,
        began=records[0].started or 0 if records else float("inf"),
        spent=Spent.sum(spent for _, _, spent in bills_of(prices, session).parts),
        outlook=next_turn_cost(session, prices),
        unfinished=bool(records) and records[-1].stop_reason == "tool_use",
    )
