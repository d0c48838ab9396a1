"""What each lever would have saved on one session."""

from typing import NamedTuple

from cgtui.advice.recent import RecentUsage
from cgtui.advice.suggestions import Suggestion, lever_suggestions
from cgtui.advice.trial import Replayer
from cgtui.engine.config.settings import Config
from cgtui.engine.levers.contract import UserProfile
from cgtui.model.money.rates import Money
from cgtui.model.session.session import Session
from cgtui.progress import OnProgress, no_progress


class LeverSaving(NamedTuple):
    """One setting of a lever, and what it would have saved. A loss is negative."""

    suggestion: Suggestion
    saved: Money


def lever_savings(
    session: Session, config: Config, on_progress: OnProgress = no_progress
) -> list[LeverSaving]:
    """Each lever's settings, replayed alone against the session as it was billed. The best comes first."""
    prices = config.price_book()
    recent = RecentUsage.of_session(session, prices)
    profile = UserProfile(main_ttl=recent.main_ttl, subagent_ttl=recent.subagent_ttl)
    suggestions, untouched = list(lever_suggestions(config, profile)), Config(pipeline=())
    arms = {each.name: each.applied(untouched) for each in suggestions}
    trial = Replayer(arms, prices, recent.sizes, by_component=False)
    result = trial(session, on_progress)
    return sorted(
        (LeverSaving(each, result.saved(each.name)) for each in suggestions), key=lambda each: -each.saved
    )
