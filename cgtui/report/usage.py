"""Spend by one key or two, as a table and as JSON."""

from collections import Counter
from collections.abc import Iterable
from datetime import date
from pathlib import PureWindowsPath

from rich.text import Text

from cgtui.history.spending import BY_TIME, Part, Spending, SpendRow, Spent
from cgtui.model.money.rates import usd
from cgtui.model.text import counted, dollars, model_name, one_line, plain, project_name, tokens
from cgtui.model.wire.jsontext import Json
from cgtui.model.wire.usage import TIERS
from cgtui.paths import short_id
from cgtui.report.table import Table, bar

_TOKENS = ("input", "cache read", "cache write", "output")
_NOTE = "Days are local. On a subscription, these dollars are API-equivalent."


def usage_table(spending: Spending, complete_from: date | None) -> Table:
    """`complete_from` is the day on which the archive began, if the figures come from it."""
    rows, by, selection = spending.rows, spending.by, spending.selection
    about = ("<project", "<prompt" if "prompt" in by else "<title") if {"session", "prompt"} & {*by} else ()
    last = () if about or "model" in by else ("<models",)
    scope = {"in": selection.project, "of": selection.agent, "from": selection.since, "to": selection.until}
    title = f"Spend by {' and '.join(by)}" + "".join(f" {word} {it}" for word, it in scope.items() if it)
    keys = [{"week": "<week of", "prompt": "<session#prompt"}.get(each, f"<{each}") for each in by]
    table = Table(title, (*keys, "spend", *about, "requests", *_TOKENS, "<", *last), _NOTE)
    largest = max(row.spent.spend for row in rows)
    names = [short_names(each, {row.keys[at] for row in rows}) for at, each in enumerate(by)]
    for row in rows:
        cells = [short[key] for short, key in zip(names, row.keys, strict=True)]
        cells[0] += " *" if _is_incomplete(spending, row, complete_from) else ""
        models = [one_line(", ".join(sorted(map(model_name, row.models))), "muted") for _ in last]
        words = (
            (project_name(row.first.session.spend.project), words_of(row.first, "prompt" in by))
            if about
            else ()
        )
        table.add(
            *cells, _spend(row.spent), *words, *_counts(row.spent), bar(row.spent.spend, largest), *models
        )
    total, blanks = spending.total, ["" for _ in about]
    table.add(
        plain("total", "heading"),
        *["" for _ in by[1:]],
        _spend(total),
        *blanks,
        *_counts(total),
        "",
        *["" for _ in last],
    )
    if total.incomplete:
        table.note += (
            f" + The final output of {counted(total.incomplete, 'request')} was not recorded,"
            " so the output and the spend are lower bounds."
        )
    if any(_is_incomplete(spending, row, complete_from) for row in rows):
        table.note += (
            f" * May be incomplete: cgtui has kept figures since {complete_from},"
            " and the client may have deleted transcripts before that."
        )
    return table


def usage_json(spending: Spending, skipped_files: int, complete_from: date | None) -> Json:
    rows = []
    for row in spending.rows:
        fields: Json = {"key": ",".join(row.keys), "keys": dict(zip(spending.by, row.keys, strict=True))}
        fields |= _figures(row.spent) | {"models": sorted(row.models)}
        fields["incomplete"] = _is_incomplete(spending, row, complete_from)
        if {"session", "prompt"} & {*spending.by}:
            fields |= {"project": row.first.session.spend.project, "title": row.first.session.spend.title}
        if "prompt" in spending.by:
            fields["prompt"] = row.first.session.spend.prompts.get(row.first.prompt, "")
        rows.append(fields)
    return _figures(spending.total) | {
        "skipped_lines": spending.skipped_lines,
        "skipped_files": skipped_files,
        "complete_from": complete_from and complete_from.isoformat(),
        "by": ",".join(spending.by),
        "rows": rows,
    }


def _is_incomplete(spending: Spending, row: SpendRow, complete_from: date | None) -> bool:
    """Whether the row is of a period that began before the archive did."""
    for by, key in zip(spending.by, row.keys, strict=True):
        if complete_from and by in BY_TIME:
            eve = row.first._replace(day=date.fromordinal(complete_from.toordinal() - 1))
            if key <= eve.key(by):
                return True
    return False


def short_names(by: str, keys: Iterable[str]) -> dict[str, str]:
    """Each key, as short as still tells it from the others."""
    names, left, length = dict[str, str](), set(keys), 1
    while left:
        short = {key: _shortened(by, key, length) for key in left}
        counts = Counter(short.values())
        names |= {key: name for key, name in short.items() if counts[name] == 1}
        left, length = left - names.keys(), length + 1
    return names


def _shortened(by: str, key: str, length: int) -> str:
    if by == "project":
        parts = PureWindowsPath(key).parts  # which takes either kind of slash
        return "/".join(parts[-length:]) if length < len(parts) else key
    if by in ("session", "prompt") and length == 1:
        session, mark, number = key.rpartition("#") if by == "prompt" else (key, "", "")
        return short_id(session) + mark + number
    return key


def words_of(part: Part, of_prompt: bool) -> Text:
    spend = part.session.spend
    if not of_prompt:
        return one_line(spend.title)
    prompt = spend.prompts.get(part.prompt)
    return one_line(prompt) if prompt else one_line(f"in {spend.title}" if spend.title else "", "muted")


def amount(spent: Spent) -> str:
    return dollars(spent.cost) + " + unpriced" * bool(spent.cost and spent.unpriced)


def _spend(spent: Spent) -> Text:
    return plain(amount(spent), "heading")


def _counts(spent: Spent) -> tuple[int | str, ...]:
    fresh, read, write_5m, write_1h, output = spent.tokens
    at_least = "+" if spent.incomplete else ""
    return spent.requests, *map(tokens, (fresh, read, write_5m + write_1h)), tokens(output) + at_least


def _figures(spent: Spent) -> Json:
    return {
        "requests": spent.requests,
        "spend_usd": usd(spent.spend),
        "usage": dict(zip(TIERS, spent.tokens, strict=True)),
        "unpriced_models": sorted(spent.unpriced),
        "requests_with_output_at_least": spent.incomplete,
    }
