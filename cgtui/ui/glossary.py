"""Every figure, mark and gate in a sentence."""

from functools import cache

from cgtui.engine.components.gates import SHARED
from cgtui.engine.config.settings import SWITCHES
from cgtui.engine.draft import UNDOINGS
from cgtui.engine.levers.compaction import NOT_DUE
from cgtui.engine.levers.runner import SHARED_GATES
from cgtui.engine.levers.timing import DUE
from cgtui.engine.sweeps import SWEEP_GATES
from cgtui.model.session.levers import LeverDecision

FIGURES = {
    "ctx": "The tokens in the selected turn's request, as the provider billed them.",
    "spent": "What the provider's usage comes to at list price. On a subscription it is API-equivalent.",
    "saved, trimming": "What the untouched requests would have paid for the removed tokens, at their tier.",
    "levers": "The bill without the levers, less the real one, if the agent did the same work.",
    "trim would save": "What components would have saved, had they acted. It is in no other figure.",
    "llm": "Real dollars spent on cgtui's own model calls, rejected ones too.",
    "overhead": "What cgtui is known to have cost: pings, originals read back, a sweep's rewrite.",
    "net": "All savings, less llm and overhead. Its share is of the bill without cgtui.",
    "warm": "How long the main thread's cache lasts if no request renews it.",
    "next turn": "What the next turn should cost while the cache is warm, and if it has gone cold.",
    "/compact repays": "After how many turns the smaller context has paid for compacting now.",
    "5h, 7d": "How much of a subscription's five-hour and seven-day limits is used.",
    "frozen": "What was sent before, and so is replayed as it was, whether or not the cache still held it.",
    "attempted": "Estimated tokens, before any reduction, that are new and so are open to components.",
    "read, written, fresh": "Prompt tokens read from the cache, written to it, or not cached.",
    "first, replayed": "A removed token is saved once at its first send, and again in each later turn.",
    "cut": "Of a turn, the tokens newly removed. Of a component, its share of the results that it acted on.",
    "flip": "What the last flip would have saved on that turn, by replay, had it been made at the start.",
    "so far": "The running net, from the first turn to the last.",
    "ran, acted, mutated": "Turns in which it was offered candidates, removed tokens, or changed anything.",
    "reverted, discarded": "Turns in which the runner undid its change, or the provider never got it.",
    "held": "How long cgtui kept the request before forwarding it.",
    "hit": "The turn read its messages from the cache.",
    "cold_start": "No earlier turn had left anything to read, as after a compaction.",
    "ttl_expiry": "A miss: the cache had outlived its five minutes or its hour.",
    "prefix_change": "A miss: something earlier in the request had changed.",
    "uncached": "Nothing was read from the cache or written to it.",
    "unpriced": "The model's price is unknown. Add it under `prices` in the config.",
}
MARKS = {
    "━ ■ □": "A turn's context, to scale: read, written and fresh tokens.",
    "−3.0k  ~3.0k": "Tokens that the turn newly removed, or only would have.",
    "❯  →": "Your prompt. Before the arrow is what a turn brought in, and after it what the reply did.",
    "✗": "A program was rejected, a change was undone, or the request failed or was interrupted.",
    "◆": "A flip, a config change, a compaction, a rewind, an interrupt or an incident.",
    "┊ ┃ │": "A block is frozen, attempted, or part of the reply.",
    "*": "The switch's flip is not saved.",
}


@cache
def gate_meanings() -> dict[str, str]:
    own = (gate for switch in SWITCHES.values() for gate in switch.gates)
    return {gate.name: gate.meaning for gate in (*SHARED, *own, *SWEEP_GATES, *SHARED_GATES, DUE)} | UNDOINGS


def lever_words(decision: LeverDecision) -> str:
    """What a lever did on one turn or why it declined, in words and never as a gate's name."""
    if decision.effect or decision.gate == NOT_DUE.name:
        return decision.detail or "acted"
    if decision.gate == DUE.name:
        return f"due {decision.detail}"
    return gate_meanings().get(decision.gate, decision.gate).removesuffix(".")
