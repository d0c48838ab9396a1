"""What each successful request leaves behind, and what the next one concludes from it."""

from itertools import islice
from typing import NamedTuple

from cgtui.cache.models import traits_of
from cgtui.cache.predictor import is_cold
from cgtui.engine.draft import REFUSED
from cgtui.engine.memory import Memory, Visit
from cgtui.engine.plan import Plan
from cgtui.engine.record import Prediction
from cgtui.engine.split import split_in, split_in_session, whole_system
from cgtui.wire.usage import Usage

_LOOK_BACK = 12  # messages, to find where the previous turn ended


class Outlook(NamedTuple):
    prediction: Prediction
    may_sweep: bool = False
    bound: bool = True  # the history's thinking may be signed over everything before it


class _Keys(NamedTuple):
    """Visits to a whole conversation, whichever branch made them."""

    used: str
    bound: str  # by a model that binds its thinking, to which the user may switch back
    refused: str  # the provider refused a sweep, so none is tried again

    @classmethod
    def of(cls, plan: Plan) -> "_Keys":
        return cls(*(f"{name}:{plan.settled.opening}" for name in cls._fields))


def outlook(memory: Memory, plan: Plan) -> Outlook:
    conditions, request, keys = plan.conditions, plan.request, _Keys.of(plan)
    history, margin = request.history, conditions.policy.sweep.margin_seconds
    recent = [each for prefix in islice(history.prefixes(), _LOOK_BACK) for each in prefix.lineages[::-1]]
    visits = memory.visits([*recent, *keys])
    previous = next((visits[lineage] for lineage in recent if lineage in visits), None)
    if previous is None:
        return Outlook(Prediction(ttl=request.ttl, margin=margin))
    # Reading a longer prefix renews the shorter ones, so any branch's last use counts.
    used = visits.get(keys.used, previous).at
    idle = None if used is None or conditions.now is None else max(conditions.now - used, 0)
    prediction = Prediction(
        cold=is_cold(idle, previous.ttl, margin),
        idle=idle,
        ttl=previous.ttl,
        margin=margin,
        cached_tokens=previous.cached_tokens,
    )
    may_sweep = (
        conditions.thread.kind.advances
        and not (conditions.policy.observe or conditions.hooked or request.is_delta or plan.sweep)
        # A branch may already go on from a history that was sent before, with thinking bound to it.
        and history.lineage not in visits
        and plan.settled.answered < history.depth
        and keys.refused not in visits
    )
    return Outlook(prediction, may_sweep, traits_of(request.model).binds_thinking or keys.bound in visits)


def visits_of(plan: Plan, usage: Usage | None) -> dict[str, Visit]:
    request, keys = plan.request, _Keys.of(plan)
    is_split = split_in(plan.split_form) is not None
    visited = {
        keys.used: True,
        keys.bound: traits_of(request.model).binds_thinking,
        keys.refused: plan.sweep is not None and plan.sweep.gate == REFUSED,
        request.history.lineage: plan.conditions.thread.kind.advances,
        whole_system(request): is_split,
        split_in_session(request, plan.conditions.session): is_split,
    }
    visit = Visit(at=plan.conditions.now, ttl=request.ttl, cached_tokens=usage.cached if usage else 0)
    return {key: visit for key, applies in visited.items() if applies}
