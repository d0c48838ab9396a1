"""Decides where the system prompt is split. A conversation's first request fixes that for ever."""

from dataclasses import dataclass, replace

import msgspec

from cgtui.engine.components.gates import CACHED_PREFIX
from cgtui.engine.levers.cachesplit import CacheSplit
from cgtui.engine.levers.contract import Moment, Situation
from cgtui.engine.levers.runner import RAISED, ask
from cgtui.engine.policy import Conditions
from cgtui.model.cache.expiry import has_expired
from cgtui.model.session.history_state import HistoryState
from cgtui.model.session.memory import Memory, Unavailable
from cgtui.model.session.record import ComponentDecision, Form, Result
from cgtui.model.wire.jsontext import digest
from cgtui.model.wire.request import Request
from cgtui.model.wire.splice import SystemSplit
from cgtui.model.wire.tokens import size_of


@dataclass(frozen=True, slots=True)
class SystemForm:
    """How one request's system prompt is forwarded, and what that is worth on this turn."""

    form: Form | None = None  # its text is "block:offset", or None if the prompt stays whole
    step: ComponentDecision | None = None
    claimed: bool = False  # by this request, so it is provisional
    gain: tuple[int, int] = (0, 0)  # the span of tokens that only the split lets this turn read
    loss: int = 0  # tokens that only the split makes it write
    failure: str = ""  # why the form could not be stored

    @property
    def at(self) -> SystemSplit | None:
        text = self.form and self.form.spliced
        return SystemSplit(*map(int, text.split(":"))) if text else None

    def undone(self, why: str) -> "SystemForm":
        assert self.form is not None
        step = self.step and msgspec.structs.replace(self.step, result=Result.DISCARDED, gate=why)
        return SystemForm(self.form.left_alone(), step, self.claimed)


def split_key(request: Request, opening: str) -> str:
    """The key of the system prompt's form. Empty if it is not cached, and so has nothing to gain."""
    if not any(block.mark for block in request.system.blocks):
        return ""
    return f"system:{digest(opening, whole_system(request))}"


def whole_system(request: Request) -> str:
    """A key for the cache entry that the request would read with no split."""
    return digest(*(block.digest for block in request.system.blocks if block.type != "attribution"))


def split_in_session(request: Request, session: str) -> str:
    """A key for the fact that a session has sent this system prompt split."""
    return f"split:{digest(session, whole_system(request))}"


def system_form(memory: Memory, request: Request, conditions: Conditions, state: HistoryState) -> SystemForm:
    """The form that exists, or else the one that the levers decide now, once it is stored."""
    known = SystemForm(state.split)
    if known.at:
        return replace(known, step=_acted(request, known.at))
    blank = Form(key=split_key(request, state.opening), origin=conditions.blank_form.origin)
    proposed = _propose(request, conditions, blank)
    try:
        if proposed.form != blank and (state.split or _began_unsplit(memory, request, conditions, state)):
            proposed = SystemForm(
                blank, _declined(CACHED_PREFIX.name, "fixed by the conversation's first request")
            )
        if state.split or not blank.key:
            return replace(known, step=proposed.step)
        form, settled = memory.claim([proposed.form or blank])[blank.key]
        return _priced(memory, request, conditions, SystemForm(form, proposed.step, claimed=not settled))
    except Unavailable as error:
        return SystemForm(blank, claimed=bool(blank.key), failure=str(error))


def _propose(request: Request, conditions: Conditions, blank: Form) -> SystemForm:
    for decision in ask(
        conditions.policy.levers, Moment.OPENING, Situation(request=request, access=conditions.access)
    ):
        if decision.effect and (at := decision.effect.split):
            return SystemForm(
                msgspec.structs.replace(blank, text=f"{at.block}:{at.offset}"), _acted(request, at)
            )
        return SystemForm(blank, _declined(decision.gate, decision.detail))
    return SystemForm(blank)


def _began_unsplit(memory: Memory, request: Request, conditions: Conditions, state: HistoryState) -> bool:
    """Whether the conversation began unsplit. After a compaction, that is judged by its session."""
    return bool(state.replies) and not memory.cache_uses([split_in_session(request, conditions.session)])


def _priced(memory: Memory, request: Request, conditions: Conditions, new: SystemForm) -> SystemForm:
    """The split with its gain, the stable part, or its loss, the rest, if the whole was still cached."""
    if new.at is None or conditions.now is None:
        return new
    last = memory.cache_uses([key := whole_system(request)]).get(key)
    if last and last.at is not None and not has_expired(conditions.now - last.at, last.ttl or "5m"):
        tail = request.system.content[new.at.position_in(request.system)]["text"][new.at.offset :]
        return replace(new, loss=size_of(tail).at(request.family))
    return replace(new, gain=_stable_span(request, new.at))


def _acted(request: Request, split: SystemSplit) -> ComponentDecision:
    detail = f"system block {split.block} is cached up to character {split.offset:,}"
    tokens = _stable_span(request, split)[1]
    return ComponentDecision(component=CacheSplit.name, result=Result.ACTED, detail=detail, tokens=tokens)


def _declined(gate: str, detail: str) -> ComponentDecision:
    result = Result.REVERTED if gate == RAISED.name else Result.DECLINED
    return ComponentDecision(component=CacheSplit.name, result=result, gate=gate, detail=detail)


def _stable_span(request: Request, split: SystemSplit) -> tuple[int, int]:
    """The token positions of the last mark before the split, and of the split."""
    marked = position = 0
    at = split.position_in(request.system)
    for block in (*request.tools.blocks, *request.system.blocks[:at]):
        position += block.size.at(request.family)
        if block.mark:
            marked = position
    stable = request.system.content[at]["text"][: split.offset]
    return marked, position + size_of(stable).at(request.family)
