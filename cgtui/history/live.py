"""The live sessions, each with its bill. A session is read again only when its files have changed."""

import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from cgtui.agents.agent import Activity
from cgtui.errors import UserError
from cgtui.history.active import LONGEST_STEP, ActiveSession, active_sessions
from cgtui.history.copies import Inherited
from cgtui.history.files import identify
from cgtui.history.index import Index
from cgtui.history.places import Place
from cgtui.history.spending import BilledSession, SessionSpend, spend_of
from cgtui.ledger.next_turn import NextTurnCost, next_step_cost
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money
from cgtui.model.wire.threads import ThreadKind
from cgtui.paths import Home
from cgtui.store.launched import LaunchedSessions

_REST = 100  # times as long as a session took to read, before it is read again
_LONGEST_REST = 20  # seconds


class Standing(NamedTuple):
    """A live session's cost, context size and cache state."""

    place: Place
    spend: SessionSpend
    cost: Money | None
    began: float
    context: int
    outlook: NextTurnCost | None
    unfinished: bool  # its last reply called a tool


class LiveSession(NamedTuple):
    """A row of the board."""

    source: ActiveSession
    activity: Activity
    standing: Standing
    is_final: bool  # it is known which of its requests are copies, and its bill leaves those out

    @property
    def needs_user(self) -> bool:
        return self.activity in (Activity.PERMISSION, Activity.QUESTION)


class _Reading(NamedTuple):
    standing: Standing
    version: str  # of the session's files, and of all else that it depends on
    terms: object  # if this changes, it is read again without waiting
    rests_until: float


class LiveSessions:
    """Finds the live sessions, and keeps up with each."""

    def __init__(self, home: Home) -> None:
        self.log = LaunchedSessions(home)
        self._home = home
        self._readings: dict[str, _Reading] = {}

    def look(
        self, prices: PriceBook, now: float, history: Iterable[BilledSession], answering: Collection[str] = ()
    ) -> list[LiveSession]:
        """Those that need the user first, and then as they began. The proxy names `answering`."""
        inherited = {each.id: each.known.inherited for each in history}
        found, before, self._readings = [], self._readings, {}
        for each in active_sessions(self._home, self.log, now):
            with suppress(UserError, OSError):  # the list of sessions says what is wrong with it
                self._readings[each.id] = self._read(
                    each, prices, inherited.get(each.id, Inherited()), before.get(each.id)
                )
                standing = self._readings[each.id].standing
                busy = each.id in answering or (standing.unfinished and now - each.active < LONGEST_STEP)
                activity = each.activity or (Activity.WORKING if busy else Activity.DONE)
                found.append(LiveSession(each, activity, standing, each.id in inherited))
        return sorted(found, key=lambda each: (list(Activity).index(each.activity), each.standing.began))

    def _read(
        self, source: ActiveSession, prices: PriceBook, inherited: Inherited, last: _Reading | None
    ) -> _Reading:
        started, terms = time.monotonic(), (repr(prices), inherited.version, source.activity)
        if last and last.terms == terms and started < last.rests_until:
            return last
        place = _place(source, last.standing.place if last else None)
        version = f"{place.stamp()} {prices!r} {inherited.version}"
        if last and last.version == version:
            return last
        with Index(self._home) as index:
            if not (standing := index.get("standing", place.name, version)):
                standing = _standing(self._home, place, prices, inherited)
                index.put("standing", place.name, version, standing)
        rest = min(_REST * (time.monotonic() - started), _LONGEST_REST)
        return _Reading(standing, version, terms, started + rest)


def with_latest_bills(history: Iterable[BilledSession], live: Iterable[LiveSession]) -> list[BilledSession]:
    """The history, in which each live session has the bill that the board shows, if that is later."""
    bills = {each.standing.place.name: each.standing.spend for each in live if each.is_final}
    return [
        session._replace(spend=bill)
        if (bill := bills.get(session.place.name)) and (bill.latest or 0) > (session.spend.latest or 0)
        else session
        for session in history
    ]


def _place(source: ActiveSession, before: Place | None) -> Place:
    if source.transcript is None:
        assert source.capture
        return Place.of_capture(source.capture)
    files = (before and before.files) or identify(source.transcript)
    return Place.of_files(files.with_subagents())._replace(capture=source.capture)


def _standing(home: Home, place: Place, prices: PriceBook, inherited: Inherited) -> Standing:
    from cgtui.history.loading import read_facts  # slow to import, and of no use while the index answers

    facts, damage = read_facts(home, place, growing=True)
    if facts is None:
        raise UserError(damage)
    steps = [each.step for each in facts.requests]
    for step in steps if place.capture else ():  # of a turn that only the proxy has, just the bill was read
        if step.usage and step.usage.cached and not step.ttl:
            step.ttl = "1h" if step.usage.cache_write_1h else "5m"
    advancing = [step for step in steps if step.thread.kind.advances]
    usages = [step.usage for step in steps if step.usage and step.thread.kind is ThreadKind.MAIN]
    outlook = next_step_cost(steps, facts.compactions, prices)
    context = usages[-1].context if usages else 0
    spend = spend_of(prices, facts, inherited)
    return Standing(
        place,
        spend,
        cost=spend.total.cost,
        began=advancing[0].at or 0 if advancing else float("inf"),
        context=min(context, outlook.context) if outlook else context,  # which is less after a compaction
        outlook=outlook,
        unfinished=bool(advancing) and advancing[-1].tool_open,
    )
