"""What the user's latest sessions say of how they work, and which fixed window would suit them."""

import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import msgspec

from cgtui.advice.comparison import Comparison, Saving
from cgtui.advice.what_if import Baseline, what_if
from cgtui.engine.config.load import config_from
from cgtui.engine.config.settings import Config
from cgtui.engine.levers.contract import UserProfile
from cgtui.errors import UserError
from cgtui.history.corpus import Corpus
from cgtui.history.reviews import map_traces
from cgtui.model.client import USUAL_WINDOW
from cgtui.model.money.prices import PriceBook
from cgtui.model.text import tokens
from cgtui.model.trace import Step, Trace
from cgtui.model.wire.message import Ttl
from cgtui.model.wire.threads import ThreadKind
from cgtui.paths import Home, write_private
from cgtui.progress import OnProgress, no_progress

WINDOWS = tuple(1000 * size for size in (80, 100, 125, 150, 175, 200, 250, 300, 400, 600))
# Each compaction loses detail that has no price, so the last of the gain is left.
_MOST_OF_THE_GAIN = 0.9
_RECENT_BYTES = 32_000_000
_TELLING_SESSIONS, _TELLING_TURNS = 30, 200
_FRESH_SECONDS = 24 * 3600
_Value = TypeVar("_Value")


class Habits(NamedTuple):
    """The models and the client's own cache lifetimes of the latest turns, newest first."""

    ended: float
    models: list[str]  # of the main thread
    main_ttls: list[Ttl]
    subagent_ttls: list[Ttl]

    @classmethod
    def of(cls, trace: Trace) -> "Habits":
        main, subagent = (
            _latest(step for step in reversed(trace.steps) if step.thread.kind is kind and not step.copied)
            for kind in (ThreadKind.MAIN, ThreadKind.SUBAGENT)
        )
        ended = max((step.at or 0 for step in trace.steps), default=0)
        return cls(ended, [step.model for step in main], _own_ttls(main), _own_ttls(subagent))

    @classmethod
    def of_corpus(cls, corpus: Corpus, prices: PriceBook, on_progress: OnProgress = no_progress) -> "Habits":
        latest = corpus.only(corpus.sessions[-_TELLING_SESSIONS:])
        found = map_traces(latest, prices, cls.of, on_progress, kind="habits")
        sessions = sorted(found, key=lambda each: each.ended)[::-1]
        return cls(
            sessions[0].ended if sessions else 0,
            _latest(chain.from_iterable(each.models for each in sessions)),
            _latest(chain.from_iterable(each.main_ttls for each in sessions)),
            _latest(chain.from_iterable(each.subagent_ttls for each in sessions)),
        )

    @property
    def model(self) -> str | None:
        return _commonest(self.models)

    def profile(self) -> UserProfile:
        return UserProfile(main_ttl=_commonest(self.main_ttls), subagent_ttl=_commonest(self.subagent_ttls))


def _own_ttls(steps: list[Step]) -> list[Ttl]:
    return [step.own_ttl for step in steps if step.own_ttl]


def _latest(newest_first: Iterable[_Value]) -> list[_Value]:
    return list(islice(newest_first, _TELLING_TURNS))


def _commonest(values: list[_Value]) -> _Value | None:
    counts = Counter(values)
    return max(counts, key=counts.__getitem__, default=None)


def window_arms(base: Config) -> dict[str, Config]:
    """`base` with each of the windows, and with none under the name "none"."""
    windows = {tokens(window): window for window in WINDOWS} | {"none": None}
    return {name: base.model_copy(update={"compaction_window": window}) for name, window in windows.items()}


def curve_of(comparison: Comparison) -> dict[int, Saving]:
    """What each window saves against none. `comparison` holds the `window_arms`."""
    against_none = comparison.against("none")
    return {window: against_none.saving(tokens(window)) for window in WINDOWS}


def best_window(curve: dict[int, Saving]) -> int | None:
    """The largest window that gets most of the gain. None if compacting only loses."""
    if (best := max(saving.money for saving in curve.values())) <= 0:
        return USUAL_WINDOW if curve[USUAL_WINDOW].money == 0 else None
    return max(window for window, saving in curve.items() if saving.money >= best * _MOST_OF_THE_GAIN)


def daily_profile(home: Home, config: Config) -> UserProfile:
    """What a launch needs where cgtui cannot decide turn by turn. It is worked out at most once a day."""
    file = home.data_dir / "profile.json"
    with suppress(OSError, ValueError):
        if time.time() - file.stat().st_mtime < _FRESH_SECONDS:
            return msgspec.json.decode(file.read_bytes(), type=UserProfile)
    off = config_from({}, "off")
    lifetimes = {ttl: config_from({"cache_ttl": {"main": ttl}}, "off") for ttl in ("5m", "1h")}
    try:
        corpus = Corpus.everything(home).with_levers().newest(_RECENT_BYTES)
        found = what_if(
            corpus, Baseline(off, config.price_book()), window_arms(off) | lifetimes, kind="profile"
        )
    except (UserError, OSError):  # a history that cannot be read must not stop a launch
        return UserProfile()
    profile = UserProfile(best_window(curve_of(found)), found.total("1h").cost < found.total("5m").cost)
    if found.sessions:
        with suppress(OSError):
            home.create()
            write_private(file, msgspec.json.encode(profile))
    return profile
