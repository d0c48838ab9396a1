"""What the user's latest sessions say of how they work now."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from cgtui.config.settings import Config
from cgtui.engine.session import Session, Turn
from cgtui.money.prices import PriceBook
from cgtui.replay.compaction import CompactionSizes, compactions_in, typical
from cgtui.replay.corpus import Corpus
from cgtui.replay.curve import choose, curve_of, window_arms
from cgtui.replay.results import Comparison
from cgtui.replay.trial import Trial
from cgtui.wire.message import Ttl
from cgtui.wire.threads import Kind

_RECENT_BYTES = 32_000_000


@dataclass(frozen=True)
class Habits:
    sessions: Sequence[Session]
    prices: PriceBook
    as_model: str | None = None

    @classmethod
    def of(cls, corpus: Corpus, prices: PriceBook, as_model: str | None = None) -> "Habits":
        sessions = corpus.newest(_RECENT_BYTES).map(lambda session: session, workers=1)
        return cls(list(sessions), prices, as_model)

    def on_current_model(self) -> "Habits":
        latest = self._latest(Kind.MAIN)
        model = latest.record.model if latest and self.prices.rates(latest.record.model) else None
        return replace(self, as_model=self.as_model or model)

    def ttl(self, kind: Kind) -> Ttl | None:
        latest = self._latest(kind)
        return latest.request.ttl if latest else None

    @cached_property
    def sizes(self) -> CompactionSizes:
        return typical([sizes for session in self.sessions for sizes in compactions_in(session)])

    @cached_property
    def window(self) -> int | None:
        return choose(curve_of(self.compare(window_arms())))

    def trial(self, arms: dict[str, Config], *, by_component: bool) -> Trial:
        """A trial of these arms for this user, with `auto` made a number."""
        settled = {
            name: arm.model_copy(update={"compaction_window": self.window})
            for name, arm in arms.items()
            if arm.compaction_window == "auto"
        }
        return Trial(arms | settled, self.prices, self.sizes, self.as_model, by_component)

    def compare(self, arms: dict[str, Config], *, by_component: bool = False) -> Comparison:
        """On the latest sessions alone."""
        trial = self.trial(arms, by_component=by_component)
        return Comparison(list(arms), list(map(trial, self.sessions)), self.as_model)

    def _latest(self, kind: Kind) -> Turn | None:
        turns = (turn for session in self.sessions for turn in session.turns if turn.record.usage)
        of_kind = (turn for turn in turns if turn.record.thread.kind is kind)
        return max(of_kind, key=lambda turn: turn.record.started or 0, default=None)
