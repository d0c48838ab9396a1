"""The frozen region: applies every form and sweep that exists to a request."""

from cgtui.components.contract import Seen
from cgtui.engine.carried import Recent
from cgtui.engine.memory import Kept, Memory, Unavailable
from cgtui.engine.plan import Plan
from cgtui.engine.policy import Conditions
from cgtui.engine.record import Form, SweepRecord
from cgtui.engine.split import split_key
from cgtui.wire.request import Request


def recall(
    memory: Memory, recent: Recent, request: Request, conditions: Conditions
) -> tuple[Plan, list[Seen]]:
    """A plan that changes nothing new, and the results that have no form yet."""
    resumed_from, carried = recent.longest_prefix(request.history)
    known = len(carried.results)
    lineages = carried.extend(request.history)
    plan = Plan(request, conditions, carried, resumed_from)
    results, system = carried.results[known:], split_key(request, carried.opening)
    try:
        forms = memory.forms([system, *(seen.result.key for seen in results)])
        sweeps = memory.sweeps(lineages)
    except Unavailable as error:
        plan.blind, plan.incident = True, f"Earlier forms cannot be read, so the cache may miss: {error}"
        plan.split_form = carried.split
        return plan, []
    answered = {seen.result.key for seen in results if seen.index < carried.answered}
    _apply_forms(plan, forms, answered | {system} if carried.replies else answered)
    if system in forms:
        plan.split_form = carried.split = forms[system].value
    _apply_sweeps(plan, [sweeps[anchor] for anchor in lineages if anchor in sweeps])
    return plan, [seen for seen in results if seen.result.key not in forms]


def _apply_forms(plan: Plan, forms: dict[str, Kept[Form]], answered: set[str]) -> None:
    """A reply after a form proves that it was taken, even if cgtui died before it could note that."""
    for key, (form, settled) in forms.items():
        if not settled and key not in answered:
            plan.provisional[key] = form
            continue
        plan.settled.apply(form)
        if not settled:
            plan.overdue.append(form)


def _apply_sweeps(plan: Plan, sweeps: list[Kept[SweepRecord]]) -> None:
    since_reply = plan.request.history.since(plan.settled.answered)
    unanswered = {lineage for prefix in since_reply for lineage in prefix.lineages}
    for sweep, settled in sweeps:
        if settled or sweep.anchor not in unanswered:
            plan.settled.apply_sweep(sweep)
        else:
            plan.sweep = sweep
