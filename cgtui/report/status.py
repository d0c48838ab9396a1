"""Live sessions, plan limits and budgets: in words, as tables and as JSON."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.text import Text

from cgtui.agents.agent import Activity
from cgtui.agents.registry import distinct_label
from cgtui.history.gauges import Gauge
from cgtui.history.live import LiveSession
from cgtui.model.money.rates import Money, usd
from cgtui.model.text import clock, dollars, duration, one_line, plain, project_name, tokens
from cgtui.model.wire.jsontext import Json
from cgtui.paths import short_id
from cgtui.report.table import Table

_MARKS = {
    Activity.PERMISSION: ("▲", "bad"),
    Activity.QUESTION: ("?", "warn"),
    Activity.DONE: ("◐", "accent"),
    Activity.WORKING: ("●", "good"),
    Activity.ENDED: ("○", "muted"),
}
_NAMES = {"5h": "five hours", "7d": "week", "day": "day's budget", "month": "month's budget"}
_STALE, _FAR = 600, 6.5 * 86_400  # seconds
_NEWS = {Activity.PERMISSION: "needs permission", Activity.QUESTION: "asks", Activity.DONE: "is done"}
WARNING = 80  # percent


def state_of(activity: Activity) -> Text:
    mark, style = _MARKS[activity]
    return plain(f"{mark} {activity}", style)


def doing(session: LiveSession) -> Text:
    style = _MARKS[session.activity][1] if session.needs_user else "muted"
    return one_line(session.source.doing if session.activity is not Activity.ENDED else "", style)


def news_of(session: LiveSession) -> str:
    """What to tell a user who is elsewhere, if the session has just come to this state."""
    if session.activity not in _NEWS:
        return ""
    spend = session.standing.spend
    about = one_line(session.source.doing if session.needs_user else spend.title).plain[:100]
    return f"{project_name(spend.project)} {_NEWS[session.activity]}: {about}".strip(": ")


def label(gauge: Gauge) -> str:
    return f"{distinct_label(gauge.agent)} {gauge.name}".strip()


def long_name(gauge: Gauge) -> str:
    """As in "your five hours"."""
    return f"{distinct_label(gauge.agent)} {_NAMES.get(gauge.name, gauge.name + ' limit')}".strip()


def percent(points: float) -> str:
    if 0 < points < 0.5:
        return "<1%"
    return f"{min(points, 99) if points < 100 else points:.0f}%"  # nearly full is not full


def ink_of(gauge: Gauge, now: float) -> str:
    return "bad" if gauge.used >= 100 else "warn" if gauge.full_at(now) or gauge.used >= WARNING else "good"


def meter(gauge: Gauge, now: float, width: int) -> Text:
    full, ink = min(round(width * gauge.used / 100), width), ink_of(gauge, now)
    figure = plain(f" {percent(gauge.used):>4}", "bold")
    return Text.assemble(("━" * full, ink), ("┄" * (width - full), "faint"), figure)


def forecast(gauge: Gauge, now: float) -> Text:
    """As in "full at 14:20, resets 15:05"."""
    facts = []
    if gauge.resets_at and gauge.resets_at < now:
        return plain(f"until it reset at {moment(gauge.resets_at, now)}", "muted")
    if gauge.budget:
        facts.append(plain(f"{dollars(gauge.costs.total())} of {dollars(gauge.budget).removesuffix('.00')}"))
    if full := gauge.full_at(now):
        when = "full since" if gauge.used >= 100 else "full at" if full - now < _FAR else "full on"
        facts.append(plain(f"{when} {moment(full, now)}", ink_of(gauge, now)))
    elif gauge.pace(now) is not None and not gauge.unpriced:
        facts.append(plain("will last", "good"))
    if gauge.unpriced:
        facts.append(plain("plus unpriced models", "warn"))
    if gauge.resets_at and not gauge.budget:
        facts.append(plain(f"resets {moment(gauge.resets_at, now)}", "muted"))
    if (age := now - gauge.points[-1].at) > _STALE and not gauge.budget:
        facts.append(plain(f"as of {duration(age)} ago", "muted"))
    return plain(", ", "muted").join(facts)


def moment(at: float, now: float) -> str:
    """A time, with no more of its date than is needed."""
    away = abs(at - now)
    is_near = away < 5 * 3600 or clock(at, "%F") == clock(now, "%F")
    return clock(at, "%H:%M" if is_near else "%a %H:%M" if away < _FAR else "%b %d")


def in_limits(amount: Money, rate: float) -> str:
    """API-equivalent money in the unit of a plan. `rate` is the points that a dollar takes of five hours."""
    if (points := usd(amount) * rate) < 100:
        return f"{percent(points)} of a five-hour limit"
    return f"{points / 100:,.{int(points < 1000)}f} five-hour limits"


def status_tables(live: Sequence[LiveSession], gauges: Sequence[Gauge], now: float) -> Iterator[Table]:
    sessions = Table("Live sessions", ("<state", "<project", "<title", "context", "spend", "<id", "<now"))
    for each in live:
        spend, context = each.standing.spend, tokens(each.standing.context)
        title = ": ".join(filter(None, (distinct_label(each.standing.place.agent), spend.title)))
        names = state_of(each.activity), project_name(spend.project), title
        sessions.add(*names, context, dollars(each.standing.cost), short_id(each.source.id), doing(each))
    yield sessions
    table = Table("Limits and budgets", ("<", "<", "<"), narrowest=25)
    for gauge in gauges:
        table.add(label(gauge), meter(gauge, now, 20), forecast(gauge, now))
    yield table


def status_json(live: Sequence[LiveSession], gauges: Sequence[Gauge], now: float) -> Json:
    limits = [
        {"agent": each.agent, "window": each.name, "read_at": _iso(each.points[-1].at)}
        | _fullness(each, now)
        | {"elsewhere_percent": round(each.elsewhere, 2)}
        for each in gauges
        if not each.budget
    ]
    budgets = [
        {"period": each.name, "limit_usd": usd(each.budget), "spend_usd": usd(each.costs.total())}
        | _fullness(each, now)
        for each in gauges
        if each.budget
    ]
    return {"sessions": [_session(each, gauges) for each in live], "limits": limits, "budgets": budgets}


def _session(session: LiveSession, gauges: Sequence[Gauge]) -> Json:
    place, spend = session.standing.place, session.standing.spend
    its_limits = (each for each in gauges if each.agent == place.agent)
    return {
        "id": session.source.id,
        "agent": place.agent,
        "title": spend.title,
        "project": spend.project,
        "state": session.activity.value,
        "doing": session.source.doing,
        "context_tokens": session.standing.context,
        "spend_usd": usd(spend.total.spend),
        "unpriced_models": sorted(spend.total.unpriced),
        "estimated_percent": {each.name: round(each.share_of(place.name), 2) for each in its_limits},
    }


def _fullness(gauge: Gauge, now: float) -> Json:
    times = {"resets_at": _iso(gauge.resets_at), "full_at": _iso(gauge.full_at(now))}
    return {"used_percent": round(gauge.used, 2), **times}


def _iso(at: float | None) -> str | None:
    return datetime.fromtimestamp(at).astimezone().isoformat(timespec="seconds") if at else None
