"""What a dollar of API-equivalent spend takes of the user's plan, going by the last week's readings."""

import time
from contextlib import closing, suppress

from cgtui.errors import UserError
from cgtui.history import gauges
from cgtui.history.corpus import Corpus
from cgtui.history.index import Index
from cgtui.history.spending import billed_sessions
from cgtui.model.money.prices import PriceBook
from cgtui.model.session.session import Session, Source
from cgtui.paths import Home
from cgtui.store.launched import LaunchedSessions

_FRESH_SECONDS = 600

PlanRates = dict[str, float]  # points for a dollar, by limit; empty without a plan, or until enough is seen


def plan_rates(home: Home, prices: PriceBook, session: Session | None = None) -> PlanRates:
    """The rates of a session's plan, or with no session of Claude Code's."""
    now, agent = time.time(), session.agent if session else "claude"
    records = [turn.record for turn in session.turns] if session else []
    is_known = any(record.subscription for record in records)
    if session and not is_known and (session.source is Source.RECORDED or agent != "claude"):
        return {}
    with closing(LaunchedSessions(home)) as log, suppress(UserError, OSError):
        if not (is_known or log.limits(now - gauges.WEEK)):
            return {}
        version = f"{now // _FRESH_SECONDS} {prices!r}"
        with Index(home) as index:
            if (rates := index.get("plan", agent, version)) is None:
                windows = gauges.limits(
                    list(billed_sessions(Corpus.everything(home), prices, workers=1)), log, now
                )
                found = {each.name: gauges.points_per_dollar(windows, agent, each.name) for each in windows}
                index.put(
                    "plan", agent, version, rates := {name: rate for name, rate in found.items() if rate}
                )
        return dict(rates)
    return {}
