"""Gates in plain words."""

from functools import cache

from cgtui.engine.components.gates import SHARED
from cgtui.engine.config.settings import SWITCHES
from cgtui.engine.draft import UNDOINGS
from cgtui.engine.levers.compaction import NOT_DUE
from cgtui.engine.levers.runner import SHARED_GATES
from cgtui.engine.levers.timing import DUE
from cgtui.engine.sweeps import SWEEP_GATES
from cgtui.model.session.levers import LeverDecision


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
