"""Where the money went, as tables for `cgtui report` and the bill screen."""

from collections.abc import Iterator, Mapping

from cgtui.analysis.anatomy import UNRECORDED_HEAD
from cgtui.analysis.labels import Label
from cgtui.analysis.summary import FROZEN_BANDS, Line, Summary, dearest_first
from cgtui.analysis.tools import ToolUse
from cgtui.ui.tables import Table, bar
from cgtui.ui.text import counted, dollars, net, one_line, plain, share, tokens

TIER_NAMES = {
    "cache_read": "cache read",
    "cache_write_5m": "5m write",
    "cache_write_1h": "1h write",
    "input": "fresh input",
    "output": "output",
}
_ROWS = 15
_ESTIMATED = "The split within a request is estimated."


def overview(summary: Summary) -> Table:
    totals, overall = summary.totals, summary.totals.overall
    table = Table("The bill", ["<", "", "<"], " ".join(_caveats(summary)))
    priced = bool(totals.spend or not totals.unpriced)
    requests = f"{counted(totals.requests, 'request')} in {counted(summary.sessions, 'session')}"
    table.add("spent", dollars(totals.spend if priced else None), plain(requests, "muted"))
    table.add("saved", dollars(overall.saved), plain("at the billed tier", "muted"))
    table.add(
        "llm cost", dollars(overall.llm), plain(f"{counted(overall.calls, 'call')}, in real dollars", "muted")
    )
    table.add("overhead", dollars(overall.overhead), plain("pings, read-backs, rewrites", "muted"))
    table.add("net", net(overall.net), plain(f"{share(totals.net_share, 1)} of the untouched bill", "muted"))
    if totals.equivalent_spend:
        table.add("  API-equivalent", net(totals.equivalent_net), plain("on a subscription", "muted"))
        table.add("  real dollars", net(overall.net - totals.equivalent_net), "")
    if summary.asked:
        table.add("asked by hand", dollars(summary.asked), plain("real dollars; not in the net", "muted"))
    if overall.would.parts:
        would = plain(dollars(overall.would_save), "whatif")
        table.add("would have saved", would, plain("observed only; not in the net", "muted"))
    return table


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
            f"{counted(summary.imported, 'session')} never passed through cgtui, and saved nothing;"
            " `cgtui replay` prices what it would have saved."
        )
    if totals.incomplete:
        yield f"Output is a lower bound in {counted(totals.incomplete, 'request')}."
    if totals.unbilled:
        yield f"Usage is unknown for {counted(totals.unbilled, 'request')}."
    if summary.skipped_lines:
        yield f"Skipped {counted(summary.skipped_lines, 'unreadable line')}."


def by_tier(summary: Summary) -> Table:
    totals = summary.totals
    table = Table("Spend by tier", ["<Tier", "Tokens", "Spend", "Share", "<"], "As the provider billed it.")
    for tier, name in TIER_NAMES.items():
        cost = totals.bill[tier]
        shown = dollars(cost if cost or not totals.unpriced or not totals.usage[tier] else None)
        table.add(name, totals.usage[tier], shown, share(cost, totals.spend), bar(cost, totals.spend))
    if cost := totals.bill["web_search"]:
        table.add("web searches", "", dollars(cost), share(cost, totals.spend), bar(cost, totals.spend))
    return table


def by_model(summary: Summary) -> Table:
    table = Table("Spend by model", ["<Model", "Requests", "Prompt", "Spend", "Share"])
    for model, line in dearest_first(summary.models):
        spend = dollars(None if model in summary.totals.unpriced else line.cost)
        table.add(
            model or "unknown", line.count, tokens(line.tokens), spend, share(line.cost, summary.totals.spend)
        )
    return table


def by_content(summary: Summary) -> Table:
    note = f"A reply is paid for once as output, and then in every later prompt. {_ESTIMATED}"
    if UNRECORDED_HEAD in summary.kinds:
        note += " Where tools and system were not recorded, they are what the first messages leave over."
    table = Table("Spend by content", ["<Content", "Spend", "Share", "<"], note)
    for kind, cost in summary.kinds.most_common():
        table.add(kind, dollars(cost), share(cost, summary.totals.spend), bar(cost, summary.totals.spend))
    return table


def results(summary: Summary) -> Table:
    note = f"What each kind of result cost over all the turns that held it. {_ESTIMATED}"
    return _ranking(Table("Tool results", ["<Tool"], note), "Results", summary.results, summary)


def unmatched(summary: Summary) -> Table:
    note = "Commands that cmdfilter was offered and has no filter for. Add your own in the config folder."
    return _ranking(Table("No filter matched", ["<Command"], note), "Results", summary.unmatched, summary)


def saved_nothing(summary: Summary) -> Table:
    note = "Turns from which nothing was removed, by the reason that decided it."
    reasons = {reason.replace("_", " "): line for reason, line in summary.saved_nothing.items()}
    return _ranking(Table("Saved nothing", ["<Reason"], note), "Requests", reasons, summary)


def _ranking(table: Table, unit: str, lines: Mapping[str, Line], summary: Summary) -> Table:
    table.headings = [*table.headings, unit, "Tokens", "Spend", "Share", "<"]
    ranked = dearest_first(lines)
    if rest := [line for _, line in ranked[_ROWS:]]:
        others = Line(*map(sum, zip(*((line.count, line.tokens, line.cost) for line in rest), strict=True)))
        ranked[_ROWS:] = [(counted(len(rest), "other"), others)]
    most = max((line.cost for _, line in ranked), default=0)
    for name, line in ranked:
        spend = dollars(line.cost if line.cost or not summary.totals.unpriced else None)
        part = share(line.cost, summary.totals.spend)
        table.add(name, line.count, tokens(line.tokens), spend, part, bar(line.cost, most))
    return table


def dearest_blocks(summary: Summary) -> Table:
    headings = ["<Block", "Spend", "Tokens", "Turns", "From turn", *["<Session"] * (summary.sessions > 1)]
    table = Table("Dearest blocks", headings, f"Each over all the turns that held it. {_ESTIMATED}")
    for block in summary.dearest:
        if block.cost:
            what = plain(f"{block.kind.removeprefix('tool ').removesuffix('s')} ", "muted") + one_line(
                block.about
            )
            cells = (what, dollars(block.cost), tokens(block.tokens), block.turns, block.position + 1)
            table.add(*cells, *[block.session[:8]] * (summary.sessions > 1), turn=block.position)
    return table


def tools(summary: Summary) -> Table:
    inventory = summary.tools
    note = "A definition is paid for in every request. Most transcripts do not record them."
    if inventory.search_off:
        note += " Tool search is off, so MCP tools are sent whole."
    table = Table("Declared tools", ["<Tool", "Tokens", "Requests", "Spend", "Calls", "<"], note)

    def add(name: str, *uses: ToolUse) -> None:
        calls, requests = sum(use.calls for use in uses), max(use.requests for use in uses)
        size, cost = sum(use.tokens for use in uses), sum(use.cost for use in uses)
        table.add(name, size, requests, dollars(cost), calls, plain("" if calls else "unused", "warn"))

    for name, use in sorted(inventory.tools.items(), key=lambda pair: -pair[1].cost):
        if use.requests:
            add(name, use)
    for server, its in inventory.servers().items():
        if any(use.requests for use in its.values()):
            add(f"all of MCP server {server}", *its.values())
    return table


def cache(summary: Summary) -> Table:
    totals = summary.totals
    note = "From each turn's bill. A hit on tools and system alone is not a hit."
    table = Table("Cache", ["<Label", "Requests", "Extra cost", "Of spend"], note)
    for label in Label:
        extra = totals.miss_cost[label]
        costs = (dollars(extra), share(extra, totals.spend)) if extra else ("", "")
        table.add(label, totals.labels[label], *costs)
    return table


def frozen_shares(summary: Summary) -> Table:
    note = "The part of each request that was sent before, and so is closed to components."
    table = Table("Frozen share", ["Frozen", "Requests", "Share", "<"], note)
    counts = summary.frozen_shares
    for start, end in zip(FROZEN_BANDS, (*FROZEN_BANDS[1:], 100), strict=True) if counts else ():
        count = counts[start]
        table.add(f"{start}–{end}%", count, share(count, counts.total()), bar(count, max(counts.values())))
    return table
