"""The tables of where the money and a plan's limits went. Each row says where it leads."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from rich.text import Text

from cgtui.history.breakdown import ListedMiss
from cgtui.history.gauges import Gauge, PromptKey
from cgtui.history.reviews import miss_causes
from cgtui.history.spending import BilledSession, Part, Spending
from cgtui.model.cache.difference import Cause
from cgtui.model.money.prices import PriceBook
from cgtui.model.money.rates import Money
from cgtui.model.text import clock, dollars, model_name, one_line, plain, project_name, share, tokens
from cgtui.report.status import long_name, percent
from cgtui.report.table import Table, bar
from cgtui.report.usage import amount, short_names, words_of

_MOST_ROWS = 100
_CAUSES = {
    Cause.IDLE: "A pause let the cache expire",
    Cause.MODEL: "The model was switched",
    Cause.TOOLS: "The tools changed",
    Cause.SYSTEM: "The system prompt changed",
    Cause.SETTINGS: "Thinking, effort or fast mode changed",
    Cause.MESSAGE: "An earlier message changed",
    Cause.LOOK_BACK: "Too many tool calls came at once",
    Cause.UNKNOWN: "The records do not show why",
}


class Lead(NamedTuple):
    """What lies behind a row: a key to narrow to, or else a session to open."""

    key: str = ""
    session: BilledSession | None = None
    at: float | None = None  # the time of the turn to open it on
    about: str = ""


@dataclass
class Ranking:
    """A table, and a lead for each of its rows."""

    table: Table = field(default_factory=lambda: Table("", ()))
    leads: list[Lead] = field(default_factory=list)

    def add(self, lead: Lead, *cells: str | int | Text) -> None:
        self.leads.append(lead)
        self.table.add(*cells)


def spend_ranking(spending: Spending) -> Ranking:
    """By one of project, model, session and prompt."""
    (by,), rows, whole = spending.by, spending.rows, spending.total.spend
    names = short_names(by, (row.keys[0] for row in rows)) if by == "project" else {}
    about = ("<project", f"<{by}", "<date") if by in ("session", "prompt") else (f"<{by}",)
    ranking = Ranking(Table("", ("spend", "share", *about, "requests", "<"), narrowest=30))
    for (key,), part, spent, _ in rows[:_MOST_ROWS]:
        spend, lead = part.session.spend, Lead(key, about=key)
        cells: tuple[str | Text, ...] = (names.get(key) or model_name(key),)
        if by == "prompt":
            lead = _to_prompt(part)
            cells = (*_names(part, of_prompt=True), _date(lead.at))
        elif by == "session":
            lead = Lead(key, part.session, about=f"{key}  {spend.folder}")
            cells = (*_names(part, of_prompt=False), _date(spend.latest))
        figures = plain(amount(spent), "bold"), plain(share(spent.spend, whole), "muted")
        ranking.add(lead, *figures, *cells, spent.requests, bar(spent.spend, rows[0].spent.spend))
    return ranking


def cause_name(cause: str) -> str:
    return _CAUSES[Cause(cause)]


def cause_ranking(misses: Iterable[ListedMiss], prices: PriceBook) -> Ranking:
    ranking = Ranking(Table("", ("extra", "misses", "<cause", "<"), narrowest=30))
    causes = miss_causes((each.facts for each in misses), prices)
    for cause, count, cost in causes:
        lead = Lead(cause, about="Extra is what these misses cost beyond a cache hit.")
        ranking.add(lead, plain(dollars(cost), "bold"), count, cause_name(cause), bar(cost, causes[0][-1]))
    return ranking


def miss_ranking(misses: Iterable[ListedMiss], prices: PriceBook) -> Ranking:
    ranking = Ranking(Table("", ("extra", "tokens", "<project", "<prompt", "<date"), narrowest=30))
    for part, miss in sorted(misses, key=lambda each: -each.facts.cost(prices))[:_MOST_ROWS]:
        figures = plain(dollars(miss.cost(prices)), "bold"), tokens(miss.tokens)
        lead = _to_prompt(part)._replace(at=miss.at)
        ranking.add(lead, *figures, *_names(part, of_prompt=True), _date(miss.at))
    return ranking


def gauge_ranking(
    gauge: Gauge, by: str, sessions: Mapping[str, BilledSession], missed: Mapping[PromptKey, Money]
) -> Ranking:
    """What filled a gauge, by session or by prompt. `missed` is what each prompt's cache misses cost."""
    points, costs, of_misses = Counter[PromptKey](), Counter[PromptKey](), Counter[PromptKey]()
    for key, spend in gauge.spend.items():
        row = key if by == "prompt" else (key[0], 0)
        costs[row] += spend
        if (cost := gauge.costs[key]) and key[0] in sessions:
            points.update({row: gauge.shares[key]})
            of_misses.update({row: gauge.shares[key] * min(missed.get(key, 0) / cost, 1)})
    headings = ("used", "misses", "spend", "<project", f"<{by}", "<date", "<")
    ranking, about = Ranking(Table("", headings, narrowest=25)), "" if gauge.budget else "about "
    for row, used in points.most_common(_MOST_ROWS):
        part, in_misses = Part(sessions[row[0]], None, "", row[1]), of_misses[row]
        said = f"This {by} took {about}{percent(used)} of your {long_name(gauge)}"
        said += f", and its cache misses {percent(in_misses)}." if in_misses else "."
        lead = _to_prompt(part)._replace(about=said)
        figures = plain(percent(used), "bold"), plain(percent(in_misses) if in_misses else "", "warn")
        names = *_names(part, of_prompt=by == "prompt"), _date(lead.at or part.session.spend.latest)
        ranking.add(lead, *figures, dollars(costs[row]), *names, bar(used, gauge.used))
    if (rest := gauge.elsewhere) >= 0.5:
        lead = Lead(
            about="Another machine, the web or an app used this, or cgtui had no reading at the time."
        )
        cells = "", "", "", plain("elsewhere", "muted"), ""
        ranking.add(lead, plain(percent(rest), "bold"), *cells, bar(rest, gauge.used))
    return ranking


def _to_prompt(part: Part) -> Lead:
    spend = part.session.spend
    return Lead("", part.session, spend.time_of(part.prompt), f"In “{spend.title}”")


def _names(part: Part, *, of_prompt: bool) -> tuple[Text, Text]:
    project = one_line(project_name(part.session.spend.project), "accent")
    project.truncate(16, overflow="ellipsis")
    return project, words_of(part, of_prompt)


def _date(at: float | None) -> Text:
    return plain(clock(at, "%b %d %H:%M"), "muted")
