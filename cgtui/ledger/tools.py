"""The tools that were declared: what they cost to carry, and whether they were called."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from cgtui.ledger.accounts import share_out
from cgtui.ledger.ledger import Entry
from cgtui.ledger.prompt_cost import heads_of, prompt_cost
from cgtui.model.money.rates import Money
from cgtui.model.session.session import Turn
from cgtui.model.wire.message import Message, ToolCall
from cgtui.model.wire.tokens import Family

_PLACEHOLDER = "DeferredToolPlaceholder"  # what Claude Code declares in place of deferred tools


@dataclass(slots=True)
class ToolUse:
    """What one tool's definition cost, and how often the tool was called."""

    requests: int = 0  # that carried its definition in the prompt; none for a deferred tool
    tokens_sent: int = 0
    cost: Money = 0
    calls: int = 0

    @property
    def tokens(self) -> int:
        """The estimated size of the tool's definition."""
        return self.tokens_sent // max(self.requests, 1)


@dataclass(slots=True)
class ToolInventory:
    """The declared tools of one session or many. Only the newest transcripts record definitions."""

    tools: defaultdict[str, ToolUse] = field(default_factory=lambda: defaultdict(ToolUse))
    searched: bool = False  # some request deferred its tools

    @property
    def search_off(self) -> bool:
        """Whether MCP tools are sent whole, and no request ever deferred any."""
        return not self.searched and any(server_of(name) and use.requests for name, use in self.tools.items())

    def unused(self) -> dict[str, ToolUse]:
        """Tools that were paid for and never called, dearest first."""
        idle = ((name, use) for name, use in self.tools.items() if use.requests and not use.calls)
        return dict(sorted(idle, key=lambda pair: -pair[1].cost))

    def servers(self) -> dict[str, dict[str, ToolUse]]:
        """The tools of each MCP server."""
        servers: dict[str, dict[str, ToolUse]] = {}
        for name, use in self.tools.items():
            if server := server_of(name):
                servers.setdefault(server, {})[name] = use
        return servers


def server_of(tool: str) -> str:
    return tool.split("__")[1] if tool.startswith("mcp__") else ""


def take_inventory(entries: Sequence[Entry]) -> ToolInventory:
    inventory = ToolInventory()
    calls: dict[str, str] = {}
    declared: dict[tuple[str, Family], tuple[Message, list[Money]]] = {}
    for entry, head in zip(entries, heads_of(entries), strict=True):
        request, usage = entry.turn.request, entry.turn.record.usage
        calls |= {call.id: call.name for call in _recent_calls(entry.turn)}
        if usage and request.tools.blocks:
            tokens = head * request.tools.size.modern // max(request.head_size.modern, 1)
            costs = declared.setdefault((request.tools.id, request.family), (request.tools, []))[1]
            costs.append(prompt_cost(entry, usage, tokens).head)
    for (_, family), (tools, costs) in declared.items():
        inventory.searched |= any(block.type == "deferred_tool" for block in tools.blocks)
        sizes = {block.name: block.size.at(family) for block in tools.blocks if block.name != _PLACEHOLDER}
        for name, cost in share_out(sum(costs), sizes).items():
            use = inventory.tools[name]
            use.requests += len(costs) if sizes[name] else 0
            use.tokens_sent += len(costs) * sizes[name]
            use.cost += cost
    for name in calls.values():
        inventory.tools[name].calls += 1
    return inventory


def _recent_calls(turn: Turn) -> list[ToolCall]:
    """The tool calls of a turn's reply and of the one before, as some captures hold only requests."""
    messages = [turn.reply, *(prefix.message for prefix in islice(turn.request.history.prefixes(), 3))]
    return [block.call for message in messages if message for block in message.blocks if block.call]
