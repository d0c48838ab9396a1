"""What each lever would have saved on one session."""

from typing import NamedTuple

from cgtui.config.settings import Config
from cgtui.levers.contract import UserProfile
from cgtui.money.rates import Money
from cgtui.progress import OnProgress, no_progress
from cgtui.replay.recent import RecentUsage
from cgtui.replay.suggestions import Suggestion, lever_suggestions
from cgtui.session.session import Session
from cgtui.wire.threads import ThreadKind


class LeverSaving(NamedTuple):
    """One setting of a lever, and what it would have saved. A loss is negative."""

    suggestion: Suggestion
    saved: Money


def lever_savings(
    session: Session, config: Config, on_progress: OnProgress = no_progress
) -> list[LeverSaving]:
    """Each lever's settings, replayed alone against the session as it was billed. The best comes first."""
    recent = RecentUsage([session], config.price_book())
    profile = UserProfile(main_ttl=recent.ttl(ThreadKind.MAIN), subagent_ttl=recent.ttl(ThreadKind.SUBAGENT))
    suggestions = list(lever_suggestions(config, profile))
    trial = recent.trial({each.name: each.arm(config) for each in suggestions}, by_component=False)
    result = trial(session, on_progress)
    return sorted(
        (LeverSaving(each, result.saved(each.name)) for each in suggestions), key=lambda each: -each.saved
    )
