"""The results of a what-if: each session's bill in each arm, and what the arms save."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate
from random import Random
from statistics import median, quantiles

from cgtui.engine.config.settings import Config
from cgtui.ledger.accounts import absorb
from cgtui.model.client import SMALLEST_WINDOW
from cgtui.model.money.rates import Money

NOTICEABLE = 0.005  # the least share of a bill that counts as a gain or a loss
_LEAST_FOR_AN_INTERVAL = 5  # sessions
_RESAMPLES = 400
_MOST_RESAMPLED = 1000  # sessions in each resample


@dataclass(slots=True)
class ArmResult:
    """What one arm came to, on one session or summed over many."""

    cost: Money = 0  # the whole bill, with pings and model calls
    compactions: int = 0
    pings: int = 0
    sweeps: int = 0
    thinking_bound: int = 0  # turns on which signed thinking forbade a sweep
    unanswered: int = 0  # candidates that would have needed a new model reply
    rescued: int = 0  # turns that removed something only because floors were lifted
    components: dict[str, Money] = field(default_factory=dict)  # net, by the ledger's formula
    turns: list[Money] = field(default_factory=list)  # `cost` by turn, in a what-if of a single session


@dataclass(slots=True)
class SessionResult:
    """One session's bill in the baseline and in each arm."""

    id: str
    project: str
    started: float
    ended: float
    requests: int
    recorded: Money
    unpriced: set[str]
    skipped_lines: int
    estimated: bool  # its dollars are API-equivalent or simulated
    peak: int  # its largest context
    base: ArmResult
    arms: dict[str, ArmResult]
    agent: str = "claude"

    @property
    def baseline(self) -> Money:
        return self.base.cost

    def saved(self, arm: str) -> Money:
        return self.base.cost - self.arms[arm].cost


@dataclass(frozen=True, slots=True)
class Saving:
    """What an arm saved against the baseline. The median and the worst are shares of one session's bill."""

    money: Money = 0
    share: float = 0
    median: float = 0
    worst: float = 0
    sessions: int = 0
    gainers: int = 0  # the sessions that gain noticeably
    threshold: int = 0  # a context that they all pass and most others do not; 0 if size does not tell
    compactions: int = 0  # beyond the baseline's
    later: Money = 0  # the part of `money` that falls in the later half of the history, by spend


@dataclass(frozen=True, slots=True)
class Comparison:
    """The results of every session in every arm."""

    arms: Mapping[str, Config]
    sessions: list[SessionResult]
    model: str | None = None  # that the traffic was repriced for
    client: str | None = None  # that it was simulated with

    @property
    def recorded(self) -> Money:
        return sum(session.recorded for session in self.sessions)

    @property
    def baseline(self) -> Money:
        return sum(session.baseline for session in self.sessions)

    @property
    def requests(self) -> int:
        return sum(session.requests for session in self.sessions)

    @property
    def unpriced(self) -> list[str]:
        return sorted({model for session in self.sessions for model in session.unpriced})

    @property
    def skipped_lines(self) -> int:
        return sum(session.skipped_lines for session in self.sessions)

    @property
    def span(self) -> tuple[float, float] | None:
        """The times of the first request and of the last, in epoch seconds."""
        timed = [each for each in self.sessions if each.started]
        return (min(each.started for each in timed), max(each.ended for each in timed)) if timed else None

    def total(self, arm: str) -> ArmResult:
        total = ArmResult()
        for session in self.sessions:
            absorb(total, session.arms[arm])
        return total

    def against(self, arm: str) -> "Comparison":
        """The same results, with this arm as the baseline."""
        return replace(self, sessions=[replace(each, base=each.arms[arm]) for each in self.sessions])

    def saving(self, arm: str) -> Saving:
        priced = sorted((each for each in self.sessions if each.baseline), key=lambda each: -each.started)
        saved, whole = [each.saved(arm) for each in priced], self.baseline
        shares = [money / each.baseline for money, each in zip(saved, priced, strict=True)]
        gainers = [each.peak for each, share in zip(priced, shares, strict=True) if share >= NOTICEABLE]
        threshold = min(gainers, default=0) // 10_000 * 10_000
        size_tells = sum(each.peak < threshold for each in priced) > (len(priced) - len(gainers)) / 2
        spent_since = accumulate((each.baseline for each in priced), initial=0)
        return Saving(
            sum(saved),
            sum(saved) / (whole or 1),
            median(shares or [0]),
            min(shares, default=0),
            len(priced),
            len(gainers),
            threshold if threshold >= SMALLEST_WINDOW and size_tells else 0,
            sum(each.arms[arm].compactions - each.base.compactions for each in priced),
            sum(money for money, since in zip(saved, spent_since, strict=False) if since < whole / 2),
        )

    def interval(self, arm: str) -> tuple[Money, Money] | None:
        """The 90% interval of an arm's saving on as many sessions like these. None if they are few."""
        saved = [each.saved(arm) for each in self.sessions if each.baseline]
        if len(saved) < _LEAST_FOR_AN_INTERVAL:
            return None
        # Smaller resamples spread more, by a known factor, and keep a long history quick.
        size, total, random = min(len(saved), _MOST_RESAMPLED), sum(saved), Random(0)
        sums = [sum(random.choices(saved, k=size)) * len(saved) / size for _ in range(_RESAMPLES)]
        low, *_, high = (
            total + (each - total) * (size / len(saved)) ** 0.5 for each in quantiles(sums, n=20)
        )
        return round(low), round(high)
