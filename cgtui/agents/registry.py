"""The agents that cgtui can read."""

from pathlib import Path
from typing import TYPE_CHECKING

from cgtui.agents.agent import Agent, CallKind
from cgtui.agents.claude.agent import ClaudeCode
from cgtui.agents.codex.agent import Codex

if TYPE_CHECKING:
    from cgtui.model.wire.message import ToolCall

_ALL: list[Agent] = [ClaudeCode(), Codex()]
AGENTS = {agent.name: agent for agent in _ALL}


def history_folders() -> list[Path]:
    return [folder.absolute() for agent in AGENTS.values() for folder in agent.history_folders()]


def classify(call: "ToolCall") -> CallKind | None:
    """What a call does, according to the agent that has a tool of that name."""
    return next(filter(None, (agent.classify(call) for agent in AGENTS.values())), None)


def distinct_label(agent: str) -> str:
    """An agent's label, to stand before what is its own. The usual agent goes unnamed."""
    return AGENTS[agent].label if agent in AGENTS and AGENTS[agent] is not _ALL[0] else ""
