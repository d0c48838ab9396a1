"""The frozen region: every form and sweep that already exists for a request."""

from msgspec import Struct

from cgtui.engine.split import split_key
from cgtui.model.session.history_state import HistoryState, RecentHistories
from cgtui.model.session.memory import Memory, StoredValue, Unavailable
from cgtui.model.session.record import Form, SweepRecord
from cgtui.model.wire.message import LocatedResult
from cgtui.model.wire.request import Request


class Recalled(Struct, frozen=True):
    """What the memory holds for one request."""

    settled: HistoryState  # no undoing can change this part
    resumed_from: str = ""  # the key of the history that `settled` was built on
    provisional: dict[str, Form] = {}  # an earlier request carried them, and failed
    overdue: list[Form] = []  # answered, though never marked as settled
    unknown: list[LocatedResult] = []  # results that have no form yet
    sweep: SweepRecord | None = None  # a provisional one
    failure: str = ""  # why the memory could not be read


def recall(memory: Memory, recent: RecentHistories, request: Request) -> Recalled:
    resumed_from, state = recent.longest_prefix(request.history)
    known = len(state.results)
    lineages = state.extend(request.history)
    results, system = state.results[known:], split_key(request, state.opening)
    try:
        forms = memory.forms([system, *(seen.result.key for seen in results)])
        sweeps = memory.sweeps(lineages)
    except Unavailable as error:
        return Recalled(state, resumed_from, failure=str(error))
    # A reply after a form proves that it was taken, even if cgtui died before it could note that.
    answered = {seen.result.key for seen in results if seen.index < state.answered}
    answered |= {system} if state.replies else set()
    provisional = {
        key: form
        for key, (form, settled) in forms.items()
        if not (settled or key in answered or state.lacks_copy(form))
    }
    for key in (key for key in forms if key not in provisional):
        state.apply(forms[key].value)
    state.split = forms[system].value if system in forms else None
    return Recalled(
        state,
        resumed_from,
        provisional,
        overdue=[form for key, (form, settled) in forms.items() if not settled and key in answered],
        unknown=[seen for seen in results if seen.result.key not in forms],
        sweep=_apply_sweeps(state, request, [sweeps[anchor] for anchor in lineages if anchor in sweeps]),
    )


def restore_originals(memory: Memory, state: HistoryState) -> None:
    """Write again each original that a form names and that is gone. The request still holds its text."""
    named = {form.original: key for key, form in state.forms.items() if form.lossy and form.spliced}
    for original in memory.missing_originals(named):
        memory.keep_original(original, state.located(named[original]).result.text)


def _apply_sweeps(
    state: HistoryState, request: Request, sweeps: list[StoredValue[SweepRecord]]
) -> SweepRecord | None:
    """Apply the settled sweeps, and return the one that is still provisional."""
    unanswered = {lineage for prefix in request.history.since(state.answered) for lineage in prefix.lineages}
    provisional = None
    for sweep, settled in sweeps:
        if settled or sweep.anchor not in unanswered:
            state.apply_sweep(sweep)
        else:
            provisional = sweep
    return provisional
