"""What the user's latest sessions say of how they work now."""

import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple, Self, TypeVar

import msgspec

from cgtui.advice.trial import Comparison, Replayer, Saving
from cgtui.engine.config.load import config_from
from cgtui.engine.config.settings import Config
from cgtui.engine.levers.compaction import written
from cgtui.engine.levers.contract import UserProfile
from cgtui.engine.levers.runner import combined
from cgtui.errors import UserError
from cgtui.history.corpus import Corpus
from cgtui.ledger.compaction import compactions_in, typical
from cgtui.model.client import CompactionSizes
from cgtui.model.money.prices import PriceBook
from cgtui.model.session.session import Session, Turn
from cgtui.model.wire.message import Ttl
from cgtui.model.wire.threads import ThreadKind
from cgtui.paths import Home, write_private
from cgtui.progress import OnProgress, no_progress

WINDOWS = tuple(1000 * size for size in (80, 100, 125, 150, 175, 200, 250, 300, 400, 600))
USUAL_WINDOW = 200_000  # for a history that says nothing either way
# Each compaction loses detail that replay cannot price, so the last of the gain is left.
_MOST_OF_THE_GAIN = 0.9
_RECENT_BYTES = 32_000_000
_TELLING_TURNS = 200
_Value = TypeVar("_Value")
_FRESH_SECONDS = 24 * 3600


class WindowSaving(NamedTuple):
    """One point on the curve of the bill against a fixed compaction window."""

    window: int
    saving: Saving
    compactions: int


def window_arms(base: Config | None = None) -> dict[str, Config]:
    """`base` with each of the windows. By default nothing else is on."""
    base = base or Config(pipeline=())
    return {written(window): base.model_copy(update={"compaction_window": window}) for window in WINDOWS}


def curve_of(comparison: Comparison) -> list[WindowSaving]:
    arms = ((window, written(window)) for window in WINDOWS)
    return [
        WindowSaving(window, comparison.saving(arm), comparison.total(arm).compactions)
        for window, arm in arms
    ]


def best_window(curve: list[WindowSaving]) -> int | None:
    """The largest window that gets most of the gain. None if compacting only loses."""
    gains = {point.window: point.saving.money for point in curve}
    if (best := max(gains.values())) <= 0:
        return USUAL_WINDOW if gains[USUAL_WINDOW] == 0 else None
    return max(window for window, gain in gains.items() if gain >= best * _MOST_OF_THE_GAIN)


class _SessionHabits(msgspec.Struct, frozen=True):
    """What one session says of how the user works."""

    ended: float
    # Of its last turns, newest first.
    models: list[str]  # the main thread's, where priced
    main_ttls: list[Ttl]
    subagent_ttls: list[Ttl]
    compactions: list[CompactionSizes]

    @classmethod
    def of(cls, prices: PriceBook, session: Session) -> "_SessionHabits":
        billed = [turn for turn in session.turns if turn.record.usage]
        main, subagent = (
            [turn for turn in billed if turn.record.thread.kind is kind][::-1]
            for kind in (ThreadKind.MAIN, ThreadKind.SUBAGENT)
        )
        return cls(
            max((turn.record.started or 0 for turn in billed), default=0),
            list(filter(prices.rates, (turn.record.model for turn in main[:_TELLING_TURNS]))),
            list(filter(None, map(_own_ttl, main[:_TELLING_TURNS]))),
            list(filter(None, map(_own_ttl, subagent[:_TELLING_TURNS]))),
            compactions_in(session),
        )


@dataclass(frozen=True, slots=True)
class RecentUsage:
    """The model, the cache lifetimes and the sizes of compaction that the latest sessions show."""

    model: str | None
    main_ttl: Ttl | None
    subagent_ttl: Ttl | None
    sizes: CompactionSizes

    @classmethod
    def of(cls, corpus: Corpus, prices: PriceBook, on_progress: OnProgress = no_progress) -> Self:
        return cls._from(
            latest(corpus).map(
                partial(_SessionHabits.of, prices), on_progress, kind="habits", depends_on=repr(prices)
            )
        )

    @classmethod
    def of_session(cls, session: Session, prices: PriceBook) -> Self:
        return cls._from([_SessionHabits.of(prices, session)])

    @classmethod
    def _from(cls, sessions: Iterable[_SessionHabits]) -> Self:
        habits = sorted(sessions, key=lambda each: each.ended)[::-1]
        return cls(
            _usual(model for each in habits for model in each.models),
            _usual(ttl for each in habits for ttl in each.main_ttls),
            _usual(ttl for each in habits for ttl in each.subagent_ttls),
            typical([sizes for each in habits for sizes in each.compactions]),
        )

    @property
    def client(self) -> str | None:
        """The key in `USUAL_CLIENTS` of the client that asks for the same lifetime."""
        return self.main_ttl and ("subscription" if self.main_ttl == "1h" else "api-key")


def latest(corpus: Corpus) -> Corpus:
    return corpus.newest(_RECENT_BYTES)


def _own_ttl(turn: Turn) -> Ttl | None:
    """The lifetime that the client would have asked for. A lever gives a request the other one."""
    if given := combined(turn.record.decision.levers).ttl:
        return "5m" if given == "1h" else "1h"
    return turn.request.ttl


def _usual(newest_first: Iterable[_Value]) -> _Value | None:
    """The commonest of late, so that one odd session does not decide."""
    counts = Counter(islice(newest_first, _TELLING_TURNS))
    return max(counts, key=counts.__getitem__, default=None)


def daily_profile(home: Home, config: Config) -> UserProfile:
    """What a launch needs where cgtui cannot decide turn by turn. It is worked out at most once a day."""
    file = home.data_dir / "profile.json"
    with suppress(OSError, ValueError):
        if time.time() - file.stat().st_mtime < _FRESH_SECONDS:
            return msgspec.json.decode(file.read_bytes(), type=UserProfile)
    lifetimes = {ttl: config_from({"cache_ttl": {"main": ttl}}, "off") for ttl in ("5m", "1h")}
    try:
        corpus, prices = Corpus.everything(home), config.price_book()
        recent = RecentUsage.of(corpus, prices)
        trial = Replayer(window_arms() | lifetimes, prices, recent.sizes, recent.model, by_component=False)
        found = trial.compare(latest(corpus).map(trial))
    except (UserError, OSError):  # a history that cannot be read must not stop a launch
        return UserProfile()
    profile = UserProfile(best_window(curve_of(found)), found.total("1h").cost < found.total("5m").cost)
    if found.sessions:
        with suppress(OSError):
            home.create()
            write_private(file, msgspec.json.encode(profile))
    return profile
