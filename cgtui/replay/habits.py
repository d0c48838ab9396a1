"""What the user's latest sessions say of how they work now."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from cgtui.config.settings import Config
from cgtui.engine.session import Session, Turn
from cgtui.errors import UserError
from cgtui.money.prices import PriceBook
from cgtui.replay.compaction import CompactionSizes, compactions_in, typical
from cgtui.replay.corpus import Corpus
from cgtui.replay.curve import Point, choose, curve_of, window_arms
from cgtui.replay.results import Comparison
from cgtui.replay.trial import Trial
from cgtui.wire.message import Ttl
from cgtui.wire.threads import Kind

_RECENT_BYTES = 32_000_000


def check_priced(model: str | None, prices: PriceBook) -> None:
    if model and prices.rates(model) is None:
        raise UserError(
            f"no price is known for `{model}`; name a model in full, such as claude-opus-5-6,"
            " or give it one under `prices` in the config"
        )


@dataclass(frozen=True)
class Habits:
    sessions: Sequence[Session]
    prices: PriceBook
    as_model: str | None = None

    def __post_init__(self) -> None:
        check_priced(self.as_model, self.prices)

    @classmethod
    def of(cls, corpus: Corpus, prices: PriceBook, as_model: str | None = None) -> "Habits":
        sessions = corpus.newest(_RECENT_BYTES).map(lambda session: session, workers=1)
        return cls(list(sessions), prices, as_model)

    def on_current_model(self) -> "Habits":
        """Unless another was asked for, that is the model of the latest main turn that has a price."""
        models = (turn.record.model for turn in self._newest_first(Kind.MAIN))
        return replace(self, as_model=self.as_model or next(filter(self.prices.rates, models), None))

    def ttl(self, kind: Kind) -> Ttl | None:
        """The cache lifetime that the client asks for now."""
        return next((turn.request.ttl for turn in self._newest_first(kind) if turn.request.ttl), None)

    @cached_property
    def sizes(self) -> CompactionSizes:
        return typical([sizes for session in self.sessions for sizes in compactions_in(session)])

    @cached_property
    def curve(self) -> list[Point]:
        return curve_of(self.compare(window_arms()))

    def trial(self, arms: dict[str, Config], *, by_component: bool) -> Trial:
        """A trial of these arms for this user, with `auto` made a number."""
        settled = {
            name: arm.model_copy(update={"compaction_window": choose(self.curve)})
            for name, arm in arms.items()
            if arm.compaction_window == "auto"
        }
        return Trial(arms | settled, self.prices, self.sizes, self.as_model, by_component)

    def compare(self, arms: dict[str, Config]) -> Comparison:
        """On these sessions alone."""
        trial = self.trial(arms, by_component=False)
        return trial.compare(map(trial, self.sessions))

    def _newest_first(self, kind: Kind) -> list[Turn]:
        turns = (turn for session in self.sessions for turn in session.turns if turn.record.usage)
        of_kind = (turn for turn in turns if turn.record.thread.kind is kind)
        return sorted(of_kind, key=lambda turn: turn.record.started or 0)[::-1]
