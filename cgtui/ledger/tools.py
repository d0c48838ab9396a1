"""The tools that were declared: what they cost to carry, and whether they were called."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from cgtui.ledger.ledger import Entry
from cgtui.ledger.prompt_cost import head_costs
from cgtui.model.money.rates import Money
from cgtui.model.session.session import Turn
from cgtui.model.wire.message import ToolCall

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
        """Tools that were paid for and never called, the most expensive first."""
        idle = ((name, use) for name, use in self.tools.items() if use.requests and not use.calls)
        return dict(sorted(idle, key=lambda pair: -pair[1].cost))

    def by_server(self) -> dict[str, ToolUse]:
        """The tools that were paid for, the most expensive first. Those of one MCP server are added up."""
        groups: dict[str, list[ToolUse]] = defaultdict(list)
        for name, use in self.tools.items():
            groups[f"mcp__{server}" if (server := server_of(name)) else name].append(use)
        sums = {name: _together(uses) for name, uses in groups.items() if any(use.requests for use in uses)}
        return dict(sorted(sums.items(), key=lambda pair: -pair[1].cost))


def _together(uses: list[ToolUse]) -> ToolUse:
    requests, tokens = max(use.requests for use in uses), sum(use.tokens for use in uses)
    return ToolUse(requests, requests * tokens, sum(use.cost for use in uses), sum(use.calls for use in uses))


def server_of(tool: str) -> str:
    return tool.split("__")[1] if tool.startswith("mcp__") else ""


def take_inventory(entries: Sequence[Entry]) -> ToolInventory:
    inventory = ToolInventory()
    for head in head_costs(entries):
        for block, tokens, cost in head.blocks():
            inventory.searched |= block.type == "deferred_tool"
            if block.name not in ("", _PLACEHOLDER):
                use = inventory.tools[block.name]
                use.requests += head.turns if block.type == "tool" else 0
                use.tokens_sent += tokens
                use.cost += cost
    calls = {call.id: call.name for entry in entries for call in _recent_calls(entry.turn)}
    for name in calls.values():
        inventory.tools[name].calls += 1
    return inventory


def _recent_calls(turn: Turn) -> list[ToolCall]:
    """The tool calls of a turn's reply and of the one before, as some captures hold only requests."""
    messages = [turn.reply, *(prefix.message for prefix in islice(turn.request.history.prefixes(), 3))]
    return [block.call for message in messages if message for block in message.blocks if block.call]
