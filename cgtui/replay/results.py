"""What replay found, small enough to pass between processes and to keep for every session."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import median

from cgtui.analysis.sums import absorb
from cgtui.config.settings import Config
from cgtui.money.rates import Money


@dataclass(slots=True)
class ArmResult:
    """What one arm came to, on one session or summed over many."""

    cost: Money = 0  # the whole bill, with pings and model calls
    compactions: int = 0  # beyond the recorded ones
    pings: int = 0
    sweeps: int = 0
    thinking_bound: int = 0  # turns on which signed thinking forbade a sweep
    unanswered: int = 0  # candidates that would have needed a new model reply
    rescued: int = 0  # turns that removed something only because floors were lifted
    components: Counter[str] = field(default_factory=Counter)  # net, by the ledger's formula


@dataclass(slots=True)
class SessionResult:
    """One session's baseline, and its result in each arm."""

    id: str
    project: str
    requests: int
    recorded: Money
    baseline: Money
    unpriced: set[str]
    skipped_lines: int
    estimated: bool  # its dollars are API-equivalent or simulated
    arms: dict[str, ArmResult] = field(default_factory=dict)

    def saved(self, arm: str) -> Money:
        return self.baseline - self.arms[arm].cost


@dataclass(frozen=True, slots=True)
class Saving:
    """What an arm saved against the baseline. The median and the worst are of one session's own bill."""

    money: Money
    share: float
    median: float
    worst: float


@dataclass(frozen=True, slots=True)
class Comparison:
    """The results of every session in every arm."""

    arms: Mapping[str, Config]
    sessions: list[SessionResult]
    model: str | None = None  # that the traffic was repriced for
    client: str | None = None  # that the baseline was replayed as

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

    def total(self, arm: str) -> ArmResult:
        total = ArmResult()
        for session in self.sessions:
            absorb(total, session.arms[arm])
        return total

    def saving(self, arm: str, over: str | None = None) -> Saving:
        """What `arm` saves, beyond what the arm `over` does if one is given."""
        gains = [
            (each.saved(arm) - (each.saved(over) if over else 0), each.baseline) for each in self.sessions
        ]
        saved, shares = sum(gain for gain, _ in gains), [gain / whole for gain, whole in gains if whole]
        return Saving(saved, saved / (self.baseline or 1), median(shares or [0]), min(shares, default=0))
