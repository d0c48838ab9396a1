"""The what-ifs of one open session: a flip's preview, and what each lever would have saved."""

from typing import NamedTuple

from cgtui.advice.own_window import own_window
from cgtui.advice.profile import Habits
from cgtui.advice.suggestions import Suggestion, lever_suggestions
from cgtui.advice.what_if import Baseline, what_if
from cgtui.agents.registry import AGENTS
from cgtui.engine.config.settings import Config
from cgtui.engine.levers.registry import LEVERS
from cgtui.model.money.rates import Money
from cgtui.model.session.session import Session
from cgtui.model.session.tracing import trace_of
from cgtui.progress import OnProgress, no_progress


class LeverSaving(NamedTuple):
    """One setting of a lever, and what it saves beside the rest of the config. A loss is negative."""

    suggestion: Suggestion
    saved: Money


def lever_savings(
    session: Session, config: Config, on_progress: OnProgress = no_progress
) -> list[LeverSaving]:
    """What each setting that advice could recommend, and that the session ran without, would have saved.

    The best comes first.
    """
    if not (agent := AGENTS[session.agent]).has_levers:
        window = own_window(session, agent, config.price_book())
        return [LeverSaving(window.suggestion, window.saving.money)]
    config, trace = config.in_sync_mode(), trace_of(session)
    recorded = {action.lever for step in trace.steps for action in step.actions}
    suggestions = [
        each
        for each in lever_suggestions(config, Habits.of(trace).profile())
        if each.is_recommendable and each.lever not in recorded
    ]
    arms = {each.name: each.toggled(config) for each in suggestions}
    bill = what_if(session, Baseline.of(config), arms, on_progress)
    savings = (
        LeverSaving(each, bill.saving(each.name).money * (-1 if each.is_on(config) else 1))
        for each in suggestions
    )
    return sorted(savings, key=lambda each: -each.saved)


def flip_difference(
    session: Session, config: Config, name: str, on_progress: OnProgress = no_progress
) -> list[Money]:
    """For each turn, what flipping a lever or component of `config` before the first one would have saved."""
    config = config.in_sync_mode()
    flipped = {name: config.with_flip(name, name not in config.enabled)}
    with_text = name not in LEVERS or LEVERS[name].needs_text
    results = what_if(session, Baseline.of(config), flipped, on_progress, with_text=with_text).sessions
    if not results:
        return [0] * len(session.turns)
    return [was - now for was, now in zip(results[0].base.turns, results[0].arms[name].turns, strict=True)]
