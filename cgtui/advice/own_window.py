"""The one change that advice prices for an agent in which cgtui cannot act: its own compaction window."""

from typing import NamedTuple

from cgtui.advice.comparison import Comparison, Saving
from cgtui.advice.profile import best_window, curve_of, window_arms
from cgtui.advice.suggestions import Suggestion
from cgtui.advice.what_if import Baseline, what_if
from cgtui.agents.agent import Agent
from cgtui.engine.config.load import config_from
from cgtui.history.corpus import Corpus
from cgtui.model.client import USUAL_WINDOW
from cgtui.model.money.prices import PriceBook
from cgtui.model.session.session import Session
from cgtui.model.text import tokens

_TRADEOFF = (
    "Each compaction loses detail, which has no price here, and the agent waits for it. What a compaction"
    " costs was measured on Claude Code, and is adjusted by the session's own."
)


class OwnWindow(NamedTuple):
    """The best fixed window for one agent's sessions, against the way in which they were compacted."""

    label: str  # the agent's
    bill: Comparison  # it holds the `window_arms`
    suggestion: Suggestion
    saving: Saving


def own_window(sessions: Corpus | Session, agent: Agent, prices: PriceBook) -> OwnWindow:
    off = config_from({}, "off")
    bill = what_if(sessions, Baseline(off, prices, by_hand=True), window_arms(off), kind="own window")
    window = best_window(curve_of(bill)) or USUAL_WINDOW
    name, title = f"{agent.name}_window", f"Have {agent.label} compact at {tokens(window)}"
    suggestion = Suggestion(name, title, _TRADEOFF, in_client=agent.window_setting.format(window))
    return OwnWindow(agent.label, bill, suggestion, bill.saving(tokens(window)))
