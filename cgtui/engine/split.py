"""Keeps `cachesplit`'s decision, which a conversation's first request fixes like a form."""

from msgspec.structs import replace

from cgtui.components.cachesplit import CacheSplit
from cgtui.components.contract import Declined
from cgtui.components.gates import CACHED_PREFIX
from cgtui.engine.draft import RAISED
from cgtui.engine.record import Form, Result, Step
from cgtui.wire.jsontext import digest
from cgtui.wire.request import Request
from cgtui.wire.splice import SystemSplit
from cgtui.wire.tokens import size_of


def split_key(request: Request, opening: str) -> str:
    """Empty if the system prompt is not cached, and so has nothing to gain."""
    if not any(block.mark for block in request.system.blocks):
        return ""
    return f"system:{digest(opening, whole_system(request))}"


def whole_system(request: Request) -> str:
    """Names the cache entry that the request would read with no split."""
    return digest(*(block.digest for block in request.system.blocks if block.type != "attribution"))


def split_in_session(request: Request, session: str) -> str:
    """Names the fact that a session has sent this system prompt split."""
    return f"split:{digest(session, whole_system(request))}"


def decide_split(component: CacheSplit, request: Request, blank: Form) -> tuple[Form, Step]:
    try:
        verdict = component.split_of(request)
    except Exception as error:  # whatever a component does, the request goes on
        return blank, Step(component=component.name, result=Result.REVERTED, gate=RAISED, detail=repr(error))
    if isinstance(verdict, Declined):
        gate, detail = verdict.gate.name, verdict.detail
        return blank, Step(component=component.name, result=Result.DECLINED, gate=gate, detail=detail)
    return replace(blank, text=f"{verdict.block}:{verdict.offset}"), acted_step(request, verdict)


def split_in(form: Form | None) -> SystemSplit | None:
    return SystemSplit(*map(int, form.spliced.split(":"))) if form and form.spliced else None


def acted_step(request: Request, split: SystemSplit) -> Step:
    detail = f"system block {split.block} is cached up to character {split.offset:,}"
    return Step(
        component=CacheSplit.name, result=Result.ACTED, detail=detail, tokens=stable_span(request, split)[1]
    )


def frozen_step() -> Step:
    detail = "fixed by the conversation's first request"
    return Step(component=CacheSplit.name, result=Result.DECLINED, gate=CACHED_PREFIX.name, detail=detail)


def stable_span(request: Request, split: SystemSplit) -> tuple[int, int]:
    """In tokens: where the last mark before the split lies, and where the split does."""
    marked = position = 0
    at = split.position_in(request.system)
    for block in (*request.tools.blocks, *request.system.blocks[:at]):
        position += block.size.at(request.family)
        if block.mark:
            marked = position
    stable = request.system.content[at]["text"][: split.offset]
    return marked, position + size_of(stable).at(request.family)


def tail_tokens(request: Request, split: SystemSplit) -> int:
    tail = request.system.content[split.position_in(request.system)]["text"][split.offset :]
    return size_of(tail).at(request.family)
