"""What the user's latest sessions say of how they work now."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import msgspec

from cgtui.config.load import config_from
from cgtui.config.settings import Config
from cgtui.errors import UserError
from cgtui.importers.corpus import Corpus
from cgtui.levers.client import CompactionSizes
from cgtui.levers.compaction import thousands
from cgtui.levers.contract import UserProfile
from cgtui.money.prices import PriceBook
from cgtui.paths import Home, write_private
from cgtui.replay.compaction import compactions_in, typical
from cgtui.replay.trial import Comparison, Replayer, Saving
from cgtui.session.session import Session, Turn
from cgtui.wire.message import Ttl
from cgtui.wire.threads import ThreadKind

WINDOWS = tuple(1000 * size for size in (80, 100, 125, 150, 175, 200, 250, 300, 400, 600))
USUAL_WINDOW = 200_000  # for a history that says nothing either way
# Each compaction loses detail that replay cannot price, so the last of the gain is left.
_MOST_OF_THE_GAIN = 0.9
_RECENT_BYTES = 32_000_000
_FRESH_SECONDS = 24 * 3600


class WindowSaving(NamedTuple):
    """One point on the curve of the bill against a fixed compaction window."""

    window: int
    saving: Saving
    compactions: int


def window_arms() -> dict[str, Config]:
    return {thousands(window): config_from({"compaction_window": window}, "off") for window in WINDOWS}


def curve_of(comparison: Comparison) -> list[WindowSaving]:
    arms = ((window, thousands(window)) for window in WINDOWS)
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


def check_priced(model: str | None, prices: PriceBook) -> None:
    if model and prices.rates(model) is None:
        raise UserError(
            f"no price is known for `{model}`; name a model in full, such as claude-opus-5-6,"
            " or give it one under `prices` in the config"
        )


@dataclass(frozen=True)
class RecentUsage:
    """The latest sessions, and the model and client to price them for."""

    sessions: Sequence[Session]
    prices: PriceBook
    as_model: str | None = None
    as_client: str | None = None  # a key of `USUAL_CLIENTS`; None is the client as recorded

    def __post_init__(self) -> None:
        check_priced(self.as_model, self.prices)

    @classmethod
    def of(
        cls, corpus: Corpus, prices: PriceBook, as_model: str | None = None, as_client: str | None = None
    ) -> "RecentUsage":
        sessions = corpus.newest(_RECENT_BYTES).map(lambda session: session, workers=1)
        return cls(list(sessions), prices, as_model, as_client)

    def on_current_model(self) -> "RecentUsage":
        """The same, priced for the model of the latest main turn, unless another was asked for."""
        models = (turn.record.model for turn in self._newest_first(ThreadKind.MAIN))
        return replace(self, as_model=self.as_model or next(filter(self.prices.rates, models), None))

    def on_current_client(self) -> "RecentUsage":
        """The same, replayed as today's client with the cache lifetime of the latest main turn."""
        ttl = self.ttl(ThreadKind.MAIN)
        return replace(self, as_client=ttl and ("subscription" if ttl == "1h" else "api-key"))

    def ttl(self, kind: ThreadKind) -> Ttl | None:
        """The cache lifetime that the client asks for now."""
        return next((turn.request.ttl for turn in self._newest_first(kind) if turn.request.ttl), None)

    @cached_property
    def sizes(self) -> CompactionSizes:
        return typical([sizes for session in self.sessions for sizes in compactions_in(session)])

    @cached_property
    def curve(self) -> list[WindowSaving]:
        return curve_of(self.compare(window_arms()))

    def profile(self) -> UserProfile:
        """What a launch needs to know where cgtui cannot decide turn by turn."""
        lifetimes = self.compare(
            {ttl: config_from({"cache_ttl": {"main": ttl}}, "off") for ttl in ("5m", "1h")}
        )
        return UserProfile(best_window(self.curve), lifetimes.saving("1h", over="5m").money > 0)

    def trial(self, arms: dict[str, Config], *, by_component: bool) -> Replayer:
        """A trial of these arms, with this user's compaction sizes."""
        return Replayer(arms, self.prices, self.sizes, self.as_model, by_component, self.as_client)

    def compare(self, arms: dict[str, Config]) -> Comparison:
        """Replay the arms on these sessions alone."""
        trial = self.trial(arms, by_component=False)
        return trial.compare(map(trial, self.sessions))

    def _newest_first(self, kind: ThreadKind) -> list[Turn]:
        turns = (turn for session in self.sessions for turn in session.turns if turn.record.usage)
        of_kind = (turn for turn in turns if turn.record.thread.kind is kind)
        return sorted(of_kind, key=lambda turn: turn.record.started or 0)[::-1]


def daily_profile(home: Home, config: Config) -> UserProfile:
    """The user's profile, worked out at most once a day so that a launch does not wait for it."""
    file = home.data_dir / "profile.json"
    with suppress(OSError, ValueError):
        if time.time() - file.stat().st_mtime < _FRESH_SECONDS:
            return msgspec.json.decode(file.read_bytes(), type=UserProfile)
    try:
        recent = RecentUsage.of(Corpus.everything(home), config.price_book())
    except (UserError, OSError):  # a history that cannot be read must not stop a launch
        return UserProfile()
    profile = recent.on_current_model().profile()
    if recent.sessions:
        with suppress(OSError):
            home.create()
            write_private(file, msgspec.json.encode(profile))
    return profile
