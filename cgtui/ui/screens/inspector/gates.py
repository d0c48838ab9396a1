"""A candidate's gate trail: what each component decided, and on which numbers."""

from collections.abc import Iterator

from rich.text import Text

from cgtui.analysis.entries import Entry
from cgtui.components.gates import CACHED_PREFIX
from cgtui.engine.record import Origin, Result, Step
from cgtui.ui.model.parts import Fate
from cgtui.ui.text import one_line, plain, share
from cgtui.ui.wrapping import wrap

_MARKS = {
    Result.ACTED: ("✓", "good"),
    Result.DECLINED: ("·", "muted"),
    Result.REVERTED: ("✗", "bad"),
    Result.DISCARDED: ("✗", "bad"),
}
_ORIGINS = {
    Origin.OBSERVED: ("What-if: the result went as it was.", "whatif"),
    Origin.HOOK: ("The hook shortened it before the client saw it.", "muted"),
    Origin.SWEEP: ("A sweep reopened it.", "muted"),
}
_ROOMY = 70


def trail_lines(fate: Fate, entry: Entry, link_key: str, width: int) -> Iterator[Text]:
    trail = fate.trail
    if fate.decided_in != entry.position:
        where = "first sent before this capture, or still to be judged"
        if fate.decided_in is not None:
            where = f"decided in turn {fate.decided_in + 1}; {link_key} goes there"
        yield Text.assemble((f"┊ {CACHED_PREFIX.name}", "frozen"), (f"  {where}", "muted"))
    if trail is None:
        return
    if trail.form.origin in _ORIGINS:
        yield plain(*_ORIGINS[trail.form.origin])
    if not trail.steps:
        yield plain("No component that acts at first send was on.", "muted")
    # A small pane shows only a few steps, so those that did something come first.
    for step in sorted(trail.steps, key=lambda step: width < _ROOMY and step.result is Result.DECLINED):
        yield from step_lines(step, width, observed=fate.observed)


def step_lines(step: Step, width: int, *, observed: bool = False) -> Iterator[Text]:
    mark, style = _MARKS[step.result]
    acted = step.result is Result.ACTED
    verdict = "would act" if acted and observed else step.result.value
    style = "whatif" if acted and observed else style
    gutter = Text.assemble((f"{mark} ", style), one_line(step.component, "bold" if acted else "accent"), " ")
    if width >= _ROOMY:
        gutter += plain(" " * (14 - gutter.cell_len) + f"{verdict:10}", style)
    why = plain(step.gate, "" if step.result is Result.DECLINED else style)
    if acted and step.removed:
        why = plain(f"−{step.removed:,} tokens, {share(step.removed, step.tokens)}", style)
    detail = plain(f"{': ' * bool(why)}{step.detail}" if step.detail else "", "" if acted else "muted")
    if width < _ROOMY:
        gutter, why = gutter[:2], gutter[2:] + why
    for line in (why + detail).split():
        yield from wrap(line, width, gutter)
        gutter = Text(" " * gutter.cell_len)
