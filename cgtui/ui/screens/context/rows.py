"""The rows of the context screen: groups that unfold into their named parts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple

from rich.text import Text

from cgtui.model.money.rates import Money
from cgtui.model.text import counted, dollars, fit, flush_right, one_line, plain, share, spread, tokens
from cgtui.report.contents import Contents, ContextPart, Group, PartSize
from cgtui.report.context import short_path
from cgtui.report.table import bar

Sizes = Mapping[ContextPart, PartSize]

_ROOMY, _BAR = 100, 12  # cells
_WIDTHS = (7, 5, 7, 12)
_PREVIEWED = 4  # names beside a folded group
_NOTES = {Group.UNRECORDED: "not in the transcript", Group.OUTPUT: "output, in no context"}


class ContextRow(NamedTuple):
    """A group, or one of its parts."""

    part: ContextPart  # a group's has no name
    tokens: int
    change: int  # in estimated tokens, since the turn that it is compared with
    cost: Money
    note: str = ""
    folds: bool = False


def context_rows(
    contents: Contents, now: Sizes, before: Sizes, unfolded: Set[Group], *, by_cost: bool
) -> Iterator[ContextRow]:
    """Every part of the session, the largest first. Those that this turn lacks have a cost but no tokens."""

    def rank(row: ContextRow) -> tuple[int, int]:
        return (-row.cost, -row.tokens) if by_cost else (-row.tokens, -row.cost)

    groups: dict[Group, list[ContextRow]] = defaultdict(list)
    for part in dict.fromkeys([*now, *+contents.costs]):
        size, was = now.get(part, PartSize()), before.get(part, PartSize())
        row = ContextRow(
            part, size.tokens, size.estimate - was.estimate, contents.costs[part], _uses(contents, part)
        )
        groups[part.group].append(row)
    totals = []
    for group, rows in groups.items():
        rows.sort(key=rank)
        names = [row.part.name.rpartition("/")[2] for row in rows if row.part.name]
        note = _NOTES.get(group) or ("" if group in unfolded else ", ".join(names[:_PREVIEWED]))
        count, change, cost = (sum(column) for column in zip(*(row[1:4] for row in rows), strict=True))
        totals.append(ContextRow(ContextPart(group), count, change, cost, note, folds=bool(names)))
    for total in sorted(totals, key=rank):
        yield total
        if total.folds and total.part.group in unfolded:
            yield from groups[total.part.group]


def _uses(contents: Contents, part: ContextPart) -> str:
    """How often a file was read and edited, or a command was run."""
    if (source := contents.sources.get(part)) is None:
        return ""
    uses = ((source.reads, "read" if part.group is Group.FILES else "run"), (source.edits, "edit"))
    return ", ".join(counted(len(each), noun) for each, noun in uses if each)


def headings(width: int) -> Text:
    return _line(
        Text(),
        Text(),
        [plain(name, "muted") for name in ("Tokens", "Share", "Change", "Session cost")],
        width,
    )


def row_line(row: ContextRow, context: int, is_open: bool, width: int) -> Text:
    """One row, in a turn whose context has `context` tokens."""
    if row.part.name:
        name = Text("    ") + one_line(short_path(row.part.name, width // 2), "" if row.tokens else "muted")
    else:
        arrow = ("▾ " if is_open else "▸ ") if row.folds else "  "
        name = plain(arrow, "accent") + plain(row.part.group, "bold" if row.tokens else "muted")
    change = f"{'+' if row.change > 0 else '−'}{tokens(abs(row.change))}" if row.change else ""
    figures = [
        plain(f"{row.tokens:,}") if row.tokens else plain("–", "faint"),
        plain(share(row.tokens, context) if row.tokens else "", "muted"),
        plain(change, "warn" if row.change < 0 else "attempted"),
        plain(dollars(row.cost) if row.cost else "–"),
    ]
    return _line(
        Text("  ").join([name, one_line(row.note, "muted")]), bar(row.tokens, context, _BAR), figures, width
    )


def _line(name: Text, length: Text, figures: list[Text], width: int) -> Text:
    cells = list(map(flush_right, figures, _WIDTHS))
    if width >= _ROOMY:
        cells.insert(2, fit(length, _BAR))
    else:
        del cells[1]  # the share gives way to the names
    return spread(name, Text(" ").join(cells), width)
