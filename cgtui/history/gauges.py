"""How full each plan limit and budget is, when it will be full, and which prompts filled it."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import NamedTuple

from cgtui.history.listings import Period
from cgtui.history.spending import BilledSession, day_of
from cgtui.model.limits import LimitReading
from cgtui.model.money.rates import DOLLAR, Money
from cgtui.store.launched import LaunchedSessions

WEEK = 7 * 86_400
_PACE = 1 / 7  # the part of a window that sets the present pace: a day of a week, 43 minutes of five hours
_TOO_BRIEF = 1 / 50  # a part of a window that is too short to show a pace
_SAME_RESET = 300  # seconds, by which the reset times of one window may differ
_LATE = 10  # points by which a reading may fall and be merely late. A larger fall means a new plan
_QUIET = 600  # seconds without a request here, in which the plan may have been used elsewhere
_UNDATED = 3600  # seconds for which a reading with no reset time is shown
_TELLING = 5  # points, below which rounding hides what a dollar takes of a limit

PromptKey = tuple[str, int]  # a session's name, and a prompt's number
Charges = list[tuple[float, Money, PromptKey]]  # requests, in order of time


class Point(NamedTuple):
    """How full a gauge was at some time."""

    at: float
    percent: float


class Gauge(NamedTuple):
    """One window of a plan's limit, or one period of a budget."""

    name: str  # "5h" or "7d"; of a budget, "day" or "month"
    agent: str  # empty for a budget
    start: float
    resets_at: float | None
    points: list[Point]  # in order, and never falling
    shares: Counter[PromptKey]  # in points; of a limit they are estimates
    costs: Counter[PromptKey]  # of the requests behind those shares
    spend: Counter[PromptKey]  # of all in the window, also those before its first reading or after its last
    budget: Money = 0
    unpriced: bool = False  # a budget's period has requests with no price, which it leaves out

    @property
    def used(self) -> float:
        return self.points[-1].percent

    @property
    def elsewhere(self) -> float:
        """The points that no prompt on this machine explains."""
        return max(self.used - self.shares.total(), 0)

    def share_of(self, session: str) -> float:
        return sum(points for (name, _), points in self.shares.items() if name == session)

    def pace(self, now: float) -> float | None:
        """Points a second, of late. With only brief readings it is at least the window's mean."""
        length = (self.resets_at or now) - self.start
        shortest, recently = length * _TOO_BRIEF, max(now - length * _PACE, self.start)
        if not self.resets_at or now - self.start <= shortest:
            return None
        before = bisect_right(self.points, recently, key=lambda each: each.at)
        since = Point(recently, self.points[before - 1].percent) if before else self.points[0]
        pace = (self.used - since.percent) / max(now - since.at, shortest)
        return pace if before else max(pace, self.used / (now - self.start))

    def full_at(self, now: float) -> float | None:
        """When it filled, or will at the present pace. None if it resets first, or that cannot be told."""
        if self.used >= 100:
            return next(each.at for each in self.points if each.percent >= 100)
        full = now + (100 - self.used) / pace if (pace := self.pace(now)) else None
        return full if full and full < (self.resets_at or 0) else None


def budgets(sessions: Sequence[BilledSession], usd: dict[str, float], now: float) -> Iterator[Gauge]:
    """A gauge for each budget, by "day" or "month"."""
    for name, amount in usd.items():
        period = Period.of(name, date.fromtimestamp(now))
        days = period.start, period.end + timedelta(1)
        start, end = (datetime.combine(day, time()).timestamp() for day in days)
        budget, charges = max(round(amount * DOLLAR), 1), _between(_charges(sessions, start), start, end)
        totals = accumulate(spend for _, spend, _ in charges)
        points = [Point(at, 100 * total / budget) for (at, _, _), total in zip(charges, totals, strict=True)]
        costs = _costs(charges)
        shares = Counter({key: 100 * cost / budget for key, cost in costs.items()})
        parts = (part for each in sessions if (each.spend.latest or 0) >= start for part in each.spend.parts)
        unpriced = any(
            spent.unpriced and (day_of(quarter) or date.min) >= period.start for quarter, _, _, spent in parts
        )
        yield Gauge(name, "", start, end, [Point(start, 0), *points], shares, costs, costs, budget, unpriced)


def limits(sessions: Sequence[BilledSession], log: LaunchedSessions, now: float) -> list[Gauge]:
    """Every window that was read within a week, the shortest kind and the earliest read first."""
    found, recent = [], [each for each in sessions if (each.spend.latest or 0) > now - 5 * WEEK]
    logged = log.limits(now - 2 * WEEK)
    readings = defaultdict[tuple[str, str], list[LimitReading]](list)
    for agent, its in [("claude", logged), *((each.place.agent, each.spend.limits) for each in recent)]:
        for reading in its:
            if _is_sound(reading, now):
                readings[agent, reading.window].append(reading)
    with_key = _paid_by_key(recent, log, now) - {reading.session for reading in logged}
    for (agent, name), its in readings.items():
        windows = [each for each in _windows(its) if each[-1].at > now - WEEK]
        on_plan = [each for each in recent if each.place.agent == agent and each.id not in with_key]
        charges = _charges(on_plan, min(map(_start, windows))) if windows else []
        found += [(its[0].seconds, _limit(agent, name, window, charges)) for window in windows]
    return [
        gauge for _, gauge in sorted(found, key=lambda pair: (pair[1].agent, pair[0], pair[1].points[-1].at))
    ]


def current(windows: Iterable[Gauge], now: float) -> list[Gauge]:
    """Of each limit, the window that was read last, of those that have not reset."""
    running = (each for each in windows if now < (each.resets_at or each.points[-1].at + _UNDATED))
    return list({(each.agent, each.name): each for each in running}.values())


def points_per_dollar(windows: Iterable[Gauge], agent: str, name: str = "5h") -> float | None:
    """What a dollar of API-equivalent spend has lately taken of a limit, once enough has been seen."""
    its = [each for each in windows if (each.agent, each.name) == (agent, name)]
    points, cost = sum(each.shares.total() for each in its), sum(each.costs.total() for each in its)
    return points * DOLLAR / cost if points >= _TELLING and cost else None


def _paid_by_key(sessions: Iterable[BilledSession], log: LaunchedSessions, now: float) -> set[str]:
    """The ids of the sessions that are known not to be on a plan. A bare transcript does not say."""
    launches = {each.id: each.launch for each in log.since(now - 2 * WEEK) if each.launch.plugin}
    return {
        each.id
        for each in sessions
        if not (each.spend.subscription or each.spend.limits)
        and (not launches[each.id].subscription if each.id in launches else each.place.capture)
    }


def _is_sound(reading: LimitReading, now: float) -> bool:
    """False also for one that came after its window had reset, as from a slow reply."""
    left = (reading.resets_at or reading.at) - reading.at
    in_time = reading.at < now + _QUIET and 0 <= left <= reading.seconds + _QUIET
    return in_time and 0 < reading.seconds < 6 * WEEK and 0 <= reading.used_percent < 1000


def _windows(readings: Iterable[LimitReading]) -> list[list[LimitReading]]:
    """The readings of each window, without the late ones. Those of two accounts may come in turn."""
    windows: list[list[LimitReading]] = []
    for reading in sorted(readings, key=lambda each: each.at):
        window = next((each for each in reversed(windows) if _share_a_reset(each[-1], reading)), None)
        fall = window[-1].used_percent - reading.used_percent if window else 0
        if window is None or fall > _LATE:
            windows.append([reading])
        elif fall <= 0:
            window.append(reading)
    return windows


def _share_a_reset(earlier: LimitReading, later: LimitReading) -> bool:
    if earlier.resets_at and later.resets_at:
        return abs(later.resets_at - earlier.resets_at) <= _SAME_RESET
    return later.at < (earlier.resets_at or earlier.at + earlier.seconds)


def _start(window: list[LimitReading]) -> float:
    return window[-1].resets_at - window[-1].seconds if window[-1].resets_at else window[0].at


def _limit(agent: str, name: str, window: list[LimitReading], charges: Charges) -> Gauge:
    """Each rise between two readings is shared out among the requests between them, by their cost.

    After ten idle minutes a rise may come from another device, so their share is capped at the usual rate.
    """
    points = [Point(each.at, each.used_percent) for each in window]
    start, resets_at = _start(window), window[-1].resets_at
    rises = [points[0], *(after for before, after in pairwise(points) if after.percent > before.percent)]
    if points[0].percent <= _LATE and start < points[0].at:  # the window was watched from its start
        rises.insert(0, Point(start, 0))
    steps = []
    for before, after in pairwise(rises):
        between = _between(charges, before.at, after.at)
        times = [before.at, *(at for at, _, _ in between), after.at]
        is_busy = all(later - earlier < _QUIET for earlier, later in pairwise(times))
        if (costs := _costs(between)).total():
            steps.append((after.percent - before.percent, costs, is_busy))
    busy_cost = sum(costs.total() for _, costs, is_busy in steps if is_busy)
    rate = sum(rise for rise, _, is_busy in steps if is_busy) / busy_cost if busy_cost else None
    spend = _costs(_between(charges, start, resets_at or points[-1].at))
    gauge = Gauge(name, agent, start, resets_at, points, Counter(), Counter(), spend)
    for rise, costs, is_busy in steps:
        total = costs.total()
        own = rise if is_busy else min(rise, _LATE if rate is None else rate * total + 1)  # 1 for rounding
        gauge.shares.update({key: own * cost / total for key, cost in costs.items()})
        gauge.costs.update(costs)
    return gauge


def _charges(sessions: Iterable[BilledSession], since: float) -> Charges:
    recent = ((each.place.name, each.spend) for each in sessions if (each.spend.latest or 0) >= since)
    charges = [
        (at, int(cost), (name, prompt)) for name, spend in recent for at, prompt, cost in spend.charges
    ]
    return sorted(charges, key=itemgetter(0))


def _between(charges: Charges, start: float, end: float) -> Charges:
    return charges[bisect_left(charges, (start,)) : bisect_left(charges, (end,))]


def _costs(charges: Charges) -> Counter[PromptKey]:
    costs = Counter[PromptKey]()
    for _, spend, key in charges:
        costs[key] += spend
    return costs
