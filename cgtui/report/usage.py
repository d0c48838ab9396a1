"""Spend by day, week, month, project, model or session, as a table and as JSON."""

from collections import Counter
from pathlib import PureWindowsPath

from rich.text import Text

from cgtui.history.spending import Spending, SpendRow, Spent
from cgtui.model.money.rates import usd
from cgtui.model.text import dollars, model_name, one_line, plain, project_name, tokens
from cgtui.model.wire.jsontext import Json
from cgtui.model.wire.usage import TIERS
from cgtui.report.table import Table, bar

_ID = 8  # characters, which is enough for `cgtui open`
_TOKENS = ("input", "cache read", "cache write", "output")
_NOTE = "Days are local. On a subscription, these dollars are API-equivalent."


def usage_table(spending: Spending) -> Table:
    rows, by = spending.rows, spending.by
    about = ("<project", "<first prompt") if by == "session" else ()
    last = () if by in ("model", "session") else ("<models",)
    span = "".join(
        f" {word} {day}" for word, day in (("from", spending.since), ("to", spending.until)) if day
    )
    headings = ("<week of" if by == "week" else f"<{by}", "spend", *about, "requests", *_TOKENS, "<", *last)
    table = Table(f"Spend by {by}{span}", headings, _NOTE)
    dearest = max(row.spent.spend for _, row in rows)
    for (_, row), name in zip(rows, _names(by, [key for key, _ in rows]), strict=True):
        models = [one_line(", ".join(sorted(map(model_name, row.models))), "muted")] * len(last)
        words = _about(row) if about else ()
        table.add(
            name, _spend(row.spent), *words, *_counts(row.spent), bar(row.spent.spend, dearest), *models
        )
    total = spending.total
    table.add(
        plain("total", "heading"), _spend(total), *[""] * len(about), *_counts(total), "", *[""] * len(last)
    )
    return table


def usage_json(spending: Spending, skipped_files: int) -> Json:
    rows = [{"key": key} | _figures(row.spent) | {"models": sorted(row.models)} for key, row in spending.rows]
    if spending.by == "session":
        for fields, (_, row) in zip(rows, spending.rows, strict=True):
            fields["project"] = row.session.project
    skipped = {"skipped_lines": spending.skipped_lines, "skipped_files": skipped_files}
    return _figures(spending.total) | skipped | {"by": spending.by, "rows": rows}


def _names(by: str, keys: list[str]) -> list[str]:
    """The keys, made short wherever that still tells them apart."""
    if by not in ("project", "session"):
        return keys
    short = [project_name(key) if by == "project" else key[:_ID] for key in keys]
    counts = Counter(short)
    return [name if counts[name] == 1 else _end_of(key) for name, key in zip(short, keys, strict=True)]


def _end_of(key: str) -> str:
    return "/".join(PureWindowsPath(key).parts[-2:])


def _about(row: SpendRow) -> tuple[str, str]:
    return project_name(row.session.project), row.session.stored.first_prompt


def _spend(spent: Spent) -> Text:
    return plain(dollars(spent.cost) + " + unpriced" * bool(spent.cost and spent.unpriced), "heading")


def _counts(spent: Spent) -> tuple[int | str, ...]:
    fresh, read, write_5m, write_1h, output = spent.tokens
    return spent.requests, *map(tokens, (fresh, read, write_5m + write_1h, output))


def _figures(spent: Spent) -> Json:
    return {
        "requests": spent.requests,
        "spend_usd": usd(spent.spend),
        "usage": dict(zip(TIERS, spent.tokens, strict=True)),
        "unpriced_models": sorted(spent.unpriced),
    }
