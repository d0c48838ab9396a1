"""The account of a row of the switches pane: what it does, what it saved, and why it declined."""

from collections.abc import Iterator, Sequence
from inspect import cleandoc
from itertools import accumulate

from rich.text import Text

from cgtui.engine.components.cmdfilter import NO_FILTER_MATCH
from cgtui.engine.components.contract import SwitchGroup
from cgtui.engine.components.gates import CACHED_PREFIX
from cgtui.engine.config.settings import SWITCHES
from cgtui.engine.levers.registry import LEVERS
from cgtui.ledger.accounts import PROMPT_TIERS, RUN_OUTCOMES, Account, Amount, Savings
from cgtui.ledger.ledger import Entry
from cgtui.model.text import (
    counted,
    dollars,
    figure,
    fit,
    net,
    one_line,
    plain,
    rule,
    share,
    tokens,
)
from cgtui.report.gates import gate_meanings
from cgtui.report.table import Table, bar
from cgtui.report.wrapping import flow, wrap
from cgtui.ui.model.switchboard import Switches, SwitchRow, members
from cgtui.ui.model.view import ALL, SessionView
from cgtui.ui.widgets.charts import AXIS, BarLayout, Glyph, level, plot

GROUPS = {
    SwitchGroup.COMPACT: "Has the client summarise a long history sooner, so every later turn reads less.",
    SwitchGroup.CACHE: "Keeps the provider's cache readable, so the context need not be written again.",
    SwitchGroup.TRIM: "Shortens tool output, and leaves out what the agent does not use.",
}
_BAR, _CHART_ROWS = 10, 4
_COST = Glyph("▒", "bad")
_TIERS = dict(zip(PROMPT_TIERS, ("input", "read", "5m write", "1h write"), strict=True))
_SAME_WORK = "if the agent did the same work"
_UNMATCHED = "The bill ranks the commands that no filter matched by what they cost."


def account_lines(row: SwitchRow, view: SessionView, switches: Switches, width: int) -> Iterator[Text]:
    """The lines of the detail pane for a gate, a group, the total or a switch."""
    account, unit = view.account(row.name), "turn" if row.name in LEVERS else "result"
    if row.gate:
        yield one_line(row.gate, "bold") + plain(f"  {counted(account.gates[row.gate], unit)}", "muted")
        yield plain(gate_meanings().get(row.gate, ""))
        if row.gate == NO_FILTER_MATCH.name:
            yield plain(_UNMATCHED, "muted")
    elif row.name in GROUPS:
        yield from _group(SwitchGroup(row.name), view, switches, width)
    elif row.name == ALL:
        yield plain("All three groups saved ") + net(view.ledger.totals.total_net) + plain(" after costs.")
        yield from _chart(view.entries, width)
        yield rule(plain("components, pings and sweeps", "muted"), width)
        yield from _figures(account, ALL, width)
        yield from _tiers(account, width)
    else:
        yield from _switch(row.name, view, switches, width)
        if account.gates:
            yield rule(plain(f"{unit}s declined, by gate", "muted"), width)
            yield from _histogram(account, width)


def _chart(entries: Sequence[Entry], width: int) -> Iterator[Text]:
    """What trimming has saved, or would have, against what cgtui itself has cost, turn by turn."""
    is_real = any(entry.saved for entry in entries)
    saved = list(accumulate(entry.saved if is_real else entry.would_save for entry in entries))
    costs = list(accumulate(entry.llm + entry.overhead for entry in entries))
    if not any(saved + costs):
        return
    top, columns, style = (
        max(*saved, *costs, 1),
        BarLayout(len(entries), width - AXIS),
        "good" if is_real else "whatif",
    )
    bars = []
    for at in (columns.turns_of(each)[-1] for each in range(columns.bars)):
        spent = [_COST] * round(_CHART_ROWS * costs[at] / top)
        bars.append(spent + level(max(saved[at], 0), top, _CHART_ROWS, style)[len(spent) :])
    name = "trimming saved" if is_real else "trimming would save"
    yield rule(Text.assemble(("█", style), f" {name}  ", _COST, " cgtui's own costs"), width)
    yield from plot(bars, _CHART_ROWS, lambda part: dollars(round(part * top)), -1, columns.bar_width)


def _purpose(name: str) -> str:
    """The first paragraph of a switch's docstring."""
    kind = SWITCHES.get(name)
    return " ".join(cleandoc(kind.__doc__ or "").split("\n\n")[0].split()) if kind else ""


def _group(group: SwitchGroup, view: SessionView, switches: Switches, width: int) -> Iterator[Text]:
    yield plain(GROUPS[group])
    for name in sorted(members(group, view), key=lambda name: not switches.is_on(name)):
        if name in SWITCHES:
            box, style = ("[x]", "accent") if switches.is_on(name) else ("[ ]", "muted")
            yield from wrap(
                plain(f"{name} ", style) + plain(_purpose(name), "muted"), width, plain(f"{box} ", style)
            )


def _switch(name: str, view: SessionView, switches: Switches, width: int) -> Iterator[Text]:
    account = view.account(name)
    if obstacle := switches.obstacles.get(name):
        yield plain(f"! {obstacle}", "warn")
    if purpose := _purpose(name):
        yield plain(purpose)
    if lever := LEVERS.get(name):
        yield plain(lever.tradeoff, "muted")
    if name in view.ledger.totals.levers:
        saved = plain("saved after costs ", "muted") + net(view.saved_by(name))
        acted = figure("acted", f"{account.runs['acted']:,}")
        yield from flow([saved, acted, plain(_SAME_WORK, "muted")], width)
    else:
        yield from _figures(account, name, width)
        yield from _tiers(account, width)


def _tiers(account: Account, width: int) -> Iterator[Text]:
    for title, savings in (("saved", account.savings), ("would save", account.would)):
        if savings.parts:
            yield rule(plain(f"{title}, by the tier billed", "muted"), width)
            yield from _by_tier(savings).lines(width)


def _figures(account: Account, name: str, width: int) -> Iterator[Text]:
    sums = (("saved", account.saved), ("model calls", account.llm), ("overhead", account.overhead))
    money = [
        *(figure(label, dollars(sum)) for label, sum in sums),
        plain("after costs ", "muted") + net(account.net),
    ]
    runs = [figure(run, f"{account.runs[run]:,}") for run in RUN_OUTCOMES]
    if would := account.runs["would_act"]:
        runs.insert(1, figure("would act", f"{would:,}", "whatif"))
    if account.would_save:
        money.insert(0, figure("would save", dollars(account.would_save), "whatif"))
    yield from flow(money, width)
    yield from flow(runs, width) if name != ALL else ()
    if account.acted_on_tokens:
        cut = f"{share(account.cut_tokens, account.acted_on_tokens)} of the {account.acted_on_tokens:,}"
        yield figure("cut", f"{cut} tokens acted on")


def _by_tier(savings: Savings) -> Table:
    def cell(amount: Amount) -> Text:
        if amount == Amount():
            return plain("·", "faint")
        return Text.assemble((tokens(amount.tokens), "muted"), f" {dollars(amount.money):>7}")

    table = Table("", ["<", "first removal", "replayed"])
    for tier, label in (*_TIERS.items(), (None, "all tiers")):
        table.add(label, cell(savings.of(tier, first=True)), cell(savings.of(tier, first=False)))
    return table


def _histogram(account: Account, width: int) -> Iterator[Text]:
    digits = len(f"{max(account.gates.values()):,}")
    # Frozen results count on every turn, so a bar for them would dwarf the rest.
    others = {gate: count for gate, count in account.gates.items() if gate != CACHED_PREFIX.name}
    for gate, count in account.gates.most_common():
        length = bar(count, max(others.values()), _BAR) if gate in others else plain("┈" * _BAR, "frozen")
        meaning = one_line(gate) + plain(f"  {gate_meanings().get(gate, '')}", "muted")
        yield from wrap(meaning, width, Text.assemble(f"{count:>{digits},} ", fit(length, _BAR), " "))
