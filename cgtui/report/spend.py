"""Where the money went, as tables for `cgtui report` and the bill screen."""

import re
from collections.abc import Iterator, Mapping

from rich.text import Text

from cgtui.ledger.anatomy import RESULTS, UNRECORDED_HEAD
from cgtui.ledger.labels import CacheLabel
from cgtui.ledger.summary import FROZEN_BANDS, Subtotal, Summary, costliest_first
from cgtui.model.money.rates import Money
from cgtui.model.text import counted, dollars, net, one_line, plain, share, tokens
from cgtui.paths import short_id
from cgtui.report.table import Table, bar

TIER_NAMES = {
    "cache_read": "cache read",
    "cache_write_5m": "5m write",
    "cache_write_1h": "1h write",
    "input": "fresh input",
    "output": "output",
}
_CLUTTER = re.compile(r"<system-reminder>\s*|(?<=\s/)(?:[^/\s]+/){2,}(?=[^/\s]+/[^/\s])")


def overview(summary: Summary) -> Table:
    totals, overall = summary.totals, summary.totals.overall
    table = Table("The bill", ["<", "", "<"], " ".join(_caveats(summary)))

    def add(name: str, amount: str | Text, about: str) -> None:
        table.add(plain(name), amount, plain(about, "muted"))

    requests = f"{counted(totals.requests, 'request')} in {counted(summary.sessions, 'session')}"
    add("spent", priced(totals.spend, totals.usage.total(), summary), requests)
    if extra := totals.miss_cost.total():
        misses = counted(sum(totals.labels[label] for label in CacheLabel if label.is_miss), "miss", "misses")
        add("  on misses", dollars(extra), f"{share(extra, totals.spend)} of it, in {misses}")
    levers = any(account.acted for account in totals.levers.values())
    without = totals.spend + overall.llm + totals.total_net
    if not summary.imported or summary.imported < summary.sessions:
        saved = priced(overall.saved, overall.savings.of().tokens, summary)
        add("saved", saved, "estimated, at the billed tier")
        add("model calls", dollars(overall.llm), f"{counted(overall.calls, 'call')}, in real dollars")
        add("overhead", dollars(overall.overhead), "pings, read-backs, rewrites")
        if levers:  # so that the three shares add up
            add("trimming", net(overall.net), f"{share(overall.net, without)}, after those costs")
        else:
            add("after costs", net(overall.net), f"{share(totals.net_share, 1)} of the untouched bill")
    if levers:
        add(
            "levers",
            net(totals.levers_net),
            f"{share(totals.levers_net, without)}, if the agent did the same work",
        )
        add("in all", net(totals.total_net), f"{share(totals.total_share, 1)} of the bill without cgtui")
    if totals.equivalent_spend:
        add("  API-equivalent", net(totals.equivalent_net), "on a subscription")
        add("  real dollars", net(overall.net - totals.equivalent_net), "")
    if summary.asked:
        add("asked by hand", dollars(summary.asked), "real dollars; not in the savings")
    if overall.would.parts:
        would = priced(overall.would_save, overall.would.of().tokens, summary)
        add(
            "would have saved",
            plain(would, "whatif"),
            f"{share(overall.would_save, totals.spend)}; not in the savings",
        )
    return table


def priced(amount: Money, count: int, summary: Summary) -> str:
    """The dollars for `count` tokens, or "unpriced" if a missing price makes them zero."""
    return dollars(None if count and not amount and summary.totals.unpriced else amount)


def _caveats(summary: Summary) -> Iterator[str]:
    totals = summary.totals
    if totals.unpriced:
        yield f"Unpriced, so left out: {', '.join(sorted(totals.unpriced))}. Set `prices` in the config."
    if totals.equivalent_spend:
        yield f"{dollars(totals.equivalent_spend)} of the spend is API-equivalent: a subscription covered it."
    if summary.simulated:
        yield f"The usage of {counted(summary.simulated, 'session')} is simulated."
    if summary.imported:
        yield (
            f"cgtui did not record {counted(summary.imported, 'session')}, so counts no savings there;"
            " `cgtui replay` prices what it would have saved. Dollars are at list prices, and are"
            " API-equivalent if a subscription paid."
        )
    if totals.incomplete:
        yield f"Output is a lower bound in {counted(totals.incomplete, 'request')}."
    if totals.failed:
        yield f"{counted(totals.failed, 'request')} failed."
    if totals.unbilled:
        yield f"Usage is unknown for {counted(totals.unbilled, 'request')}."
    if summary.skipped_files:
        yield f"Skipped {counted(summary.skipped_files, 'unreadable file')}."
    if summary.skipped_lines:
        yield f"Skipped {counted(summary.skipped_lines, 'unreadable line')}."


def by_tier(summary: Summary) -> Table:
    totals = summary.totals
    table = Table("Spend by tier", ["<Tier", "Tokens", "Spend", "Share", "<"], "As the provider billed it.")
    for tier, name in TIER_NAMES.items():
        if count := totals.usage[tier]:
            cost = totals.bill[tier]
            table.add(name, count, priced(cost, count, summary), *_part(cost, totals.spend))
    if cost := totals.bill["web_search"]:
        table.add("web searches", "", dollars(cost), *_part(cost, totals.spend))
    return table


def _part(cost: Money, whole: Money) -> tuple[str, Text]:
    return share(cost, whole), bar(cost, whole)


def by_model(summary: Summary) -> Table:
    table = Table("Spend by model", ["<Model", "Requests", "Prompt", "Spend", "Share"], ranked=True)
    for model, line in costliest_first(summary.models):
        spend = dollars(None if model in summary.totals.unpriced else line.cost)
        table.add(
            model or "unknown", line.count, tokens(line.tokens), spend, share(line.cost, summary.totals.spend)
        )
    return table


def side_calls(summary: Summary) -> Table:
    note = "Claude Code makes these beside the conversation. In auto mode, a safety check vets an action."
    return _ranking(Table("Side calls", ["<For"], note), "Requests", summary.side_calls, summary)


def by_content(summary: Summary) -> Table:
    note = "Estimated. A reply is paid for once as output, and then in every later prompt."
    if UNRECORDED_HEAD in summary.kinds:
        note += " Tools and system that were not recorded are inferred from the first bill."
    table = Table("Spend by content", ["<Content", "Spend", "Share", "<"], note)
    for kind, cost in summary.kinds.most_common():
        table.add(kind, dollars(cost), *_part(cost, summary.totals.spend))
    return table


def results(summary: Summary) -> Table:
    note = "Estimated, over all the turns that held each result."
    return _ranking(Table("Tool results", ["<Tool"], note), "Results", summary.results, summary)


def unmatched(summary: Summary) -> Table:
    note = "Commands that cmdfilter was offered and has no filter for. Add your own in the config folder."
    return _ranking(Table("No filter matched", ["<Command"], note), "Results", summary.unmatched, summary)


def saved_nothing(summary: Summary) -> Table:
    note = "Turns from which nothing was removed, by the reason that decided it."
    reasons = {reason.replace("_", " "): line for reason, line in summary.saved_nothing.items()}
    return _ranking(Table("Saved nothing", ["<Reason"], note), "Requests", reasons, summary)


def _ranking(table: Table, unit: str, lines: Mapping[str, Subtotal], summary: Summary) -> Table:
    table.headings, table.ranked = [*table.headings, unit, "Tokens", "Spend", "Share", "<"], True
    most = max((line.cost for line in lines.values()), default=0)
    for name, line in costliest_first(lines):
        spend, part = priced(line.cost, line.tokens, summary), share(line.cost, summary.totals.spend)
        table.add(name, line.count, tokens(line.tokens), spend, part, bar(line.cost, most))
    return table


def costliest_blocks(summary: Summary) -> Table:
    headings = ["<Block", "Spend", "Tokens", "Turns", "From", *(["<Session"] if summary.sessions > 1 else [])]
    table = Table("Most expensive blocks", headings, "Estimated, over all the turns that held each block.")
    for block in summary.costliest:
        if block.cost:
            kind = "" if block.kind == RESULTS else f"{block.kind.removeprefix('tool ').removesuffix('s')} "
            about = _CLUTTER.sub(lambda found: "…/" if found[0].endswith("/") else "", block.about)
            figures = (dollars(block.cost), tokens(block.tokens), block.turns, block.position + 1)
            session = [short_id(block.session)] if summary.sessions > 1 else []
            table.add(plain(kind, "muted") + one_line(about), *figures, *session, turn=block.position)
    return table


def tools(summary: Summary) -> Table:
    inventory = summary.tools
    note = "A definition is paid for in every request, but most transcripts record only the calls."
    if unused := inventory.unused():
        wasted = priced(sum(use.cost for use in unused.values()), len(unused), summary)
        note += f" Never called: {counted(len(unused), 'tool')}, {wasted}; `cgtui advise` has the setting."
    if inventory.search_off:
        note += " Tool search is off, so MCP tools are sent whole."
    table = Table("Declared tools", ["<Tool", "Tokens", "Requests", "Spend", "Calls", "<"], note, ranked=True)
    for name, use in inventory.by_server().items():
        cost = priced(use.cost, use.tokens, summary)
        table.add(
            name, use.tokens, use.requests, cost, use.calls, plain("" if use.calls else "unused", "warn")
        )
    return table


def cache(summary: Summary) -> Table:
    totals = summary.totals
    note = "From each turn's bill. Reading only the tools and system is not a hit."
    table = Table("Cache", ["<Label", "Requests", "Extra cost", "Of spend"], note)
    for label in CacheLabel:
        extra = totals.miss_cost[label]
        costs = (dollars(extra), share(extra, totals.spend)) if extra else ("", "")
        table.add(label, totals.labels[label], *costs)
    return table


def frozen_shares(summary: Summary) -> Table:
    note = "The part of each request that was sent before, cached or not, and so is closed to components."
    table = Table("Frozen share", ["Frozen", "Requests", "Share", "<"], note)
    counts = summary.frozen_shares
    for start, end in zip(FROZEN_BANDS, (*FROZEN_BANDS[1:], 100), strict=True) if counts else ():
        count = counts[start]
        table.add(f"{start}–{end}%", count, share(count, counts.total()), bar(count, max(counts.values())))
    return table
