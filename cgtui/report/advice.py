"""Advice as tables and paragraphs, for the command and the screen alike."""

from collections.abc import Iterator

from rich.text import Text

from cgtui.analysis.tools import ToolInventory
from cgtui.config.settings import Config
from cgtui.replay.advice import Advice, Advisory
from cgtui.report.replay import UNSEEN, caveats, percent, scope_of
from cgtui.report.table import Table
from cgtui.report.text import counted, dollars, net, plain

_DEAREST_TOOLS = 15


def levers_table(advisory: Advisory, config: Config) -> Table:
    sampled = f" ≈: priced on {advisory.sampled_sessions} sessions drawn by lot."
    table = Table(
        f"What would cut the bill: {scope_of(advisory.bill)}",
        ["<lever", "saved", "share", "median", "worst", "<"],
        "Each is replayed alone against untouched traffic, so they do not add. The median and the worst"
        f" are of one session. {UNSEEN}{sampled * any(each.sampled for each in advisory.advice)}",
    )
    for advice in advisory.advice:
        lever, saving, is_sampled = advice
        shares = map(percent, (saving.share, saving.median, saving.worst))
        table.add(lever.title, Text("≈" * is_sampled) + net(saving.money), *shares, _verdict(advice, config))
    return table


def tools_table(inventory: ToolInventory) -> Table:
    """An MCP server's tools make one row."""
    table = Table(
        "The dearest declared tools",
        ["<tool or server", "tokens", "cost", "calls"],
        "What carrying each definition cost, as recorded. Older transcripts hold no definitions.",
    )
    servers = inventory.servers()
    groups = {f"mcp__{name} ({counted(len(own), 'tool')})": [*own.values()] for name, own in servers.items()}
    groups |= {name: [use] for name, use in inventory.tools.items() if not name.startswith("mcp__")}
    costs = {name: sum(use.cost for use in uses) for name, uses in groups.items()}
    for name in sorted(filter(costs.get, costs), key=lambda name: -costs[name])[:_DEAREST_TOOLS]:
        size, calls = sum(use.tokens for use in groups[name]), sum(use.calls for use in groups[name])
        table.add(name, size, dollars(costs[name]), calls or plain("never", "warn"))
    return table


def warnings(advisory: Advisory) -> Iterator[str]:
    if advisory.tools.search_off:
        yield (
            "tool search is off, so every request carries every MCP tool;"
            " update Claude Code, or set ENABLE_TOOL_SEARCH=true"
        )
    if not advisory.advice:
        yield "there is no priced history yet; use Claude Code first, or name a folder of transcripts"
    yield from caveats(advisory.bill)


def _verdict(advice: Advice, config: Config) -> Text:
    on = ["on now"] * advice.lever.is_on(config)
    if advice.saving.money < 0:
        return plain(", ".join(["loses", *on]), "bad")
    return plain(", ".join(["no gain"] * (not advice.saving.money) + on), "muted")
