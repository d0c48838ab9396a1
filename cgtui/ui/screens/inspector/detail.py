"""The detail pane: one block's gate trail, text, diff, program or raw request."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from rich.text import Text
from textual import events
from textual.content import Content
from textual.style import Style

from cgtui.engine.components.gates import BELOW_FLOOR, CACHED_PREFIX, SHARED
from cgtui.ledger.ledger import Entry
from cgtui.model.session.record import ComponentDecision, Origin, Result, Trail
from cgtui.model.session.session import Source
from cgtui.model.text import counted, one_line, plain, rule, share
from cgtui.report.gates import gate_meanings
from cgtui.report.wrapping import wrap
from cgtui.ui.model.block import SelectedBlock, Tab
from cgtui.ui.model.parts import ResultHistory
from cgtui.ui.model.state import InspectorState
from cgtui.ui.screens.inspector.account import account_lines
from cgtui.ui.screens.inspector.texts import SearchPattern, diff_lines, raw_lines, text_lines
from cgtui.ui.screens.inspector.turn_pane import TOOLS
from cgtui.ui.screens.page import pane_title, shell_of
from cgtui.ui.widgets.lines import TextView

_MARKS = {
    Result.ACTED: ("✓", "good"),
    Result.DECLINED: ("·", "muted"),
    Result.REVERTED: ("✗", "bad"),
    Result.DISCARDED: ("✗", "bad"),
}
_ORIGINS = {
    Origin.OBSERVED: ("What-if: the result went as it was.", "whatif"),
    Origin.PLUGIN: ("The plugin shortened it before the client stored it.", "muted"),
    Origin.SWEEP: ("A sweep reopened it.", "muted"),
}
_ROOMY = 70  # cells


_RAW_IS = {
    Source.RECORDED: "as forwarded",
    Source.TRANSCRIPT: "rebuilt from the transcript",
    Source.WIRE: "as captured",
}


class DetailPane(TextView):
    """The pane that shows the selected block on one of its tabs, or the selected switch's account."""

    _about: object = None

    def __init__(self, state: InspectorState) -> None:
        super().__init__(id="detail", classes="pane")
        self._state = state
        state.watch(
            self._redraw, lambda: (self._topic(), state.session_stamp, state.switches, state.is_loading)
        )

    def _topic(self) -> object:
        """A key for what is shown. The scroll position is kept while it stays the same."""
        state = self._state
        if state.shows_account:
            return state.switch
        block, pattern = state.block, state.matches and state.matches.pattern
        return state.moves, block and (block.entry.turn.record.uid, block.key), state.tab, pattern

    def _redraw(self) -> None:
        state, block = self._state, self._state.block
        stay, self._about = self._topic() == self._about, self._topic()
        self.set_class(state.shows_account, "-account")
        self.display = state.shows_account or block is not None or state.is_loading
        self.border_title = pane_title(
            self, "inspector.detail", state.switch.name if state.shows_account else ""
        )
        self.border_subtitle = ""
        if state.shows_account:
            self.show(partial(account_lines, state.switch, state.view, state.switches), stay=stay)
        elif block:
            found = state.matches.pattern if state.matches else None
            self.border_title = pane_title(self, "inspector.detail", "") + Content("  ").join(
                map(self._tab_label, Tab)
            )
            self.border_subtitle = _RAW_IS[block.view.session.source] if state.tab is Tab.RAW else ""
            self.show(lambda width: self._lines(block, width, found), found=found, stay=stay)
        else:
            self.show(lambda width: ())

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        if self._state.tab is Tab.GATES:  # the trail unfolds
            self._redraw()

    def _tab_label(self, tab: Tab) -> Content:
        style = "$primary bold underline" if tab is self._state.tab else "$foreground 60% not bold"
        return Content.styled(tab, style).stylize(Style.from_meta({"tab": tab.value}))

    def on_click(self, event: events.Click) -> None:
        if tab := event.style.meta.get("tab"):
            self._state.show_tab(Tab(tab))

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if new_value and self.has_focus and self._state.view.following:  # a new turn would take the text away
            self._state.set_following(False)

    def _lines(self, block: SelectedBlock, width: int, found: SearchPattern) -> Iterator[Text]:
        tab, whole = self._state.tab, self.is_maximized or found is not None
        turn, history, part = block.entry.turn, block.history, block.part
        if tab is Tab.RAW:
            yield from _raw(block)
        elif tab is Tab.PROGRAM:
            yield from self._programs(block, width)
        elif part is None:
            key = shell_of(self).key_for("list.choose")
            yield plain(f"Frozen: sent before, and sent again as it was. {key} unfolds it.", "muted")
            if split := turn.record.decision.split:
                yield from step_lines(split, width)
        elif tab is Tab.DIFF and history.form is not None:
            yield from diff_lines(history.original, history.form, width, found, whole=whole)
        else:
            if tab is Tab.DIFF:
                yield rule(plain("unchanged", "muted"), width)
            elif tab is Tab.GATES and part.block.result:
                key_for = shell_of(self).key_for
                yield from _frozen_note(history, block.entry, key_for("inspector.deciding_turn"))
                if not (self.has_focus or block.calls) and (why := in_a_sentence(history.trail)):
                    more = f"Press {key_for('inspector.detail')} for each gate."
                    yield plain(f"{why} ") + plain(more, "muted")
                else:
                    yield from _trail_lines(history, width)
                if history.form is not None:
                    yield rule(plain("before and after", "muted"), width)
                    yield from diff_lines(history.original, history.form, width, found, whole=whole)
                    return
                yield rule(plain("left alone", "muted"), width)
            yield from text_lines(history.sent, part.language(history.sent), width, found)

    def _programs(self, block: SelectedBlock, width: int) -> Iterator[Text]:
        from cgtui.ui.screens.call_text import call_lines

        calls = block.calls
        if not calls:
            yield plain("No model wrote a program for this block.", "muted")
            yield plain(
                f"On any tool result, {shell_of(self).key_for('inspector.ask')} asks for one.", "muted"
            )
        for call in reversed(calls):
            yield from call_lines(call, width)
            yield Text()


def _raw(block: SelectedBlock) -> Iterator[Text]:
    """The raw request from the block's message on. All before it is folded."""
    turn, part = block.entry.turn, block.part
    sections = (turn.request.tools, turn.request.system)
    head = block.key == TOOLS or (part is not None and part.message in sections)
    start = min(part.before.depth, turn.request.history.depth - 1) if part else 0
    return raw_lines(block.view.forms.forwarded(turn), max(start, 0), head=head)


def in_a_sentence(trail: Trail | None) -> str:
    """Why a result was left alone, if several components stopped at one gate that they share."""
    if trail is None or any(step.result is not Result.DECLINED for step in trail.steps):
        return ""
    stopped = Counter(step.gate for step in trail.steps)
    gate = max(SHARED, key=lambda gate: stopped[gate.name])
    if stopped[gate.name] < 2:
        return ""
    return (
        f"Too short to shrink, at {counted(trail.tokens, 'token')}." if gate is BELOW_FLOOR else gate.meaning
    )


def _frozen_note(history: ResultHistory, entry: Entry, link_key: str) -> Iterator[Text]:
    if history.decided_in != entry.position:
        where = "first sent before this capture, or still to be judged"
        if history.decided_in is not None:
            where = f"decided in turn {history.decided_in + 1}; {link_key} goes there"
        yield Text.assemble((f"┊ {CACHED_PREFIX.name}", "frozen"), (f"  {where}", "muted"))


def _trail_lines(history: ResultHistory, width: int) -> Iterator[Text]:
    if (trail := history.trail) is None:
        return
    if trail.form.origin in _ORIGINS:
        yield plain(*_ORIGINS[trail.form.origin])
    if not trail.steps:
        yield plain("No component that acts at first send was on.", "muted")
    # A small pane shows only a few steps, so those that did something come first.
    for step in sorted(trail.steps, key=lambda step: width < _ROOMY and step.result is Result.DECLINED):
        yield from step_lines(step, width, observed=history.observed)


def step_lines(step: ComponentDecision, width: int, *, observed: bool = False) -> Iterator[Text]:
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
    detail = plain(f": {step.detail}" if why and step.detail else step.detail, "" if acted else "muted")
    if meaning := gate_meanings().get(step.gate):
        detail += plain(f"  {meaning}", "muted")
    if width < _ROOMY:
        gutter, why = gutter[:2], gutter[2:] + why
    for line in (why + detail).split():
        yield from wrap(line, width, gutter)
        gutter = Text(" " * gutter.cell_len)
