"""The live sessions as Home shows them. Each is read once, and after that only for what is new."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from cgtui.agents.agent import Activity
from cgtui.errors import UserError
from cgtui.history.active import LONGEST_STEP, RECENT_SECONDS, ActiveSession, active_sessions
from cgtui.history.facts import project_of, title_of, with_links
from cgtui.history.follow import Follower
from cgtui.history.places import Target
from cgtui.history.spending import Spent
from cgtui.ledger.next_turn import NextTurnCost, next_turn_cost
from cgtui.model.money.prices import PriceBook
from cgtui.model.session.session import Session
from cgtui.paths import Home
from cgtui.store.launched import LaunchedSessions

_OPENING_TURNS = 5  # among which the first prompt is


class Standing(NamedTuple):
    """Where a session's turns leave it."""

    project: str
    title: str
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
        self._followed: dict[object, _Watched] = {}

    def look(self, prices: PriceBook, now: float, answering: Collection[str]) -> list[LiveSession]:
        """In the order in which they began, those that have ended last. The proxy names `answering`."""
        found, followed, self._followed = [], self._followed, {}
        for each in active_sessions(self._home, self._launches, now):
            follower = followed.pop(each.target, None) or _Watched(self._home, each.target)
            self._followed[each.target] = follower
            try:
                standing = follower.standing(each, prices, now)
            except UserError:  # the list of sessions says what is wrong with it
                continue
            busy = each.id in answering or (standing.unfinished and now - each.active < LONGEST_STEP)
            activity = each.activity or (Activity.WORKING if busy else Activity.DONE)
            found.append(LiveSession(each, activity, standing))
        for follower in followed.values():
            follower.close()
        return sorted(found, key=lambda each: (each.activity is Activity.ENDED, each.standing.began))


class _Watched:
    """One live session."""

    def __init__(self, home: Home, target: Target) -> None:
        self._home, self._target = home, target
        self._follower: Follower | None = None
        self._known: tuple[str, Standing] | None = None  # after the prices that it was worked out at

    def standing(self, source: ActiveSession, prices: PriceBook, now: float) -> Standing:
        # A client can be left open for days, and its session need not stay in memory.
        resting = source.activity is not Activity.WORKING and now - source.active > RECENT_SECONDS
        if not (resting and self._known):
            follower = self._follower = self._follower or Follower(self._home, self._target)
            if follower.refresh() or not self._known or self._known[0] != repr(prices):
                self._known = repr(prices), _standing(follower.session, prices)
        if resting:
            self.close()
        return self._known[1]

    def close(self) -> None:
        if self._follower:
            self._follower.close()
        self._follower = None


def _standing(session: Session, prices: PriceBook) -> Standing:
    records = [turn.record for turn in session.turns]
    advancing = [record for record in records if record.thread.kind.advances]
    named = session if session.title else with_links(replace(session, turns=session.turns[:_OPENING_TURNS]))
    return Standing(
        project_of(session.project),
        title_of(named),
        began=advancing[0].started or 0 if advancing else float("inf"),
        spent=Spent.sum(Spent.of(prices, each.model, each.usage, each.started) for each in records),
        outlook=next_turn_cost(session, prices),
        unfinished=bool(advancing) and advancing[-1].stop_reason == "tool_use",
    )
