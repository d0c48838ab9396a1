"""Trails that do not come straight from the pipeline: the hook's, and those whose change was lost."""

from msgspec.structs import replace

from cgtui.components.contract import Seen
from cgtui.engine.draft import HOOK_OVERRULED
from cgtui.engine.record import Form, Origin, Result, Step, Trail
from cgtui.wire.tokens import Family


def left_alone(form: Form) -> Form:
    return Form(key=form.key, read_back=form.read_back, session=form.session, turn=form.turn)


def discarded(trail: Trail, why: str, sent: Form | None = None) -> Trail:
    """The trail of a change that never reached the provider, which got `sent` or else the original."""
    steps = tuple(
        replace(step, result=Result.DISCARDED, gate=why) if step.result is Result.ACTED else step
        for step in trail.steps
    )
    return replace(trail, form=sent or left_alone(trail.form), tokens_after=trail.tokens, steps=steps)


def of_form(seen: Seen, form: Form, family: Family) -> Trail:
    """What can be told of a form that an earlier, failed request decided."""
    tokens = seen.result.size.at(family)
    steps = tuple(
        Step(component=name, result=Result.ACTED, tokens=tokens, removed=size.at(family))
        for name, size in form.removed.items()
    )
    after = tokens - sum(step.removed for step in steps)
    return Trail(
        form=form,
        tool=seen.call.name,
        subject=seen.call.subject,
        tokens=tokens,
        tokens_after=after,
        steps=steps,
    )


def from_hook(seen: Seen, hooked: Trail, blank: Form) -> Trail:
    """The hook's trail, now that its result is on the wire. The client trims a form and appends to it."""
    form = replace(
        hooked.form, key=seen.result.key, origin=Origin.HOOK, session=blank.session, turn=blank.turn
    )
    trail = replace(hooked, form=form)
    if form.text is not None and form.text.strip() not in seen.result.text:
        return replace(discarded(trail, HOOK_OVERRULED), hook_original="")
    return trail
