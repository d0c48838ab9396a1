"""The switches pane: three groups with their savings, which unfold into levers and components."""

import asyncio
from collections.abc import Iterator
from itertools import takewhile

from rich.text import Text
from textual import work

from cgtui.engine.components.contract import SwitchGroup
from cgtui.engine.config.settings import SWITCHES
from cgtui.engine.levers.compaction import Compaction, stepped, written
from cgtui.engine.levers.contract import UNTRIED
from cgtui.engine.levers.registry import LEVERS
from cgtui.ledger.ledger import Entry
from cgtui.model.client import USUAL_WINDOW
from cgtui.model.session.levers import LeverDecision
from cgtui.model.text import (
    clock,
    counted,
    dollars,
    fit,
    net,
    one_line,
    plain,
    share,
    spread,
)
from cgtui.model.wire.threads import ThreadKind
from cgtui.proxy.running import NEEDS_WIRE
from cgtui.report.gates import gate_meanings, lever_words
from cgtui.ui.actions import bindings
from cgtui.ui.model.state import InspectorState
from cgtui.ui.model.switchboard import Switches, SwitchRow, members
from cgtui.ui.model.view import ALL, SessionView
from cgtui.ui.screens.inspector.account import GROUPS
from cgtui.ui.screens.page import errors_shown, pane_title
from cgtui.ui.widgets.lines import LineList

_ROOMY, _NAME = 50, 22  # cells
_TIMING_HINTS = {
    "switches.lower": "sooner",
    "switches.raise": "later",
    "switches.auto": "auto",
    "switches.compact": "now",
}


class SwitchList(LineList):
    """The pane that lists the groups. A group unfolds into its switches, and a switch into its gates."""

    BINDINGS = bindings("switches")
    _rows: tuple[SwitchRow | Text, ...] = ()  # a text is a note, on which the cursor does not rest
    _unfolded: frozenset[str] = frozenset()

    def __init__(self, state: InspectorState) -> None:
        super().__init__(id="components", classes="pane")
        self._state, self._switches = state, state.switches
        self._on_first = self._switches  # the switches that were on when the pane last lacked the focus
        self._steering = asyncio.Lock()
        state.watch(self._redraw, lambda: (state.session_stamp, state.switches))

    @property
    def hints(self) -> dict[str, str]:
        """The footer's hints for the row under the cursor."""
        name, gate = self._state.switch
        if name in SWITCHES:
            own = {"inspector.flip": "flip", "list.choose": "go to them" if gate else "why not"}
        else:
            own = {"list.choose": "fold" if name in self._unfolded else "unfold"} if name in GROUPS else {}
        is_timed = self._switches.timing.timed and name in (Compaction.group, Compaction.name)
        return own | (_TIMING_HINTS if is_timed else {})

    def _redraw(self) -> None:
        self._switches = self._state.switches
        if not self.has_focus:  # a flip never moves a row from under the cursor
            self._on_first = self._switches
        title = "Switches · all off" if self._switches.off else "Switches"
        self.border_title = pane_title(self, "inspector.components", title)
        self._lay_out()

    def on_resize(self) -> None:
        self._lay_out()

    def stops_at(self, index: int) -> bool:
        return isinstance(self._rows[index], SwitchRow)

    def moved(self) -> None:
        if isinstance(row := self._rows[self.cursor], SwitchRow):
            self._state.point_at_switch(row)

    def action_choose(self) -> None:
        if self._state.switch.gate:
            super().action_choose()
        else:
            self._unfolded ^= {self._state.switch.name}
            self._lay_out()

    def enter_group(self) -> None:
        """Unfold the group under the cursor, if it is on one, and go to its first switch."""
        if (name := self._state.switch.name) in GROUPS:
            self._unfolded |= {name}
            self._lay_out()
            self.step(1)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("window", "compact") or self._state.switchboard.control is not None

    @work(group="steering")
    async def action_window(self, direction: int) -> None:
        async with self._steering:  # each press starts from the answer to the one before
            window = stepped(self._state.switches.timing.window or USUAL_WINDOW, direction)
            await self._steer(window=written(window) if direction else "auto")

    @work(group="steering")
    async def action_compact(self) -> None:
        async with self._steering:
            await self._steer(compact=not self._state.switches.timing.compact_next)

    async def _steer(self, **change: str | bool) -> None:
        with errors_shown(self, "This session's compactions cannot be changed"):
            await self._state.switchboard.steer_compaction(self._state.view.session.id, **change)

    def _lay_out(self) -> None:
        was = self._state.switch
        rows = self._rows = (*(row for group in SwitchGroup for row in self._listed(group)), SwitchRow(ALL))
        self.styles.height = len(rows) + 2
        self.show(len(rows), lambda index, width: self._draw_row(rows[index], width))
        at = next((rows.index(row) for row in (was, SwitchRow(was.name)) if row in rows), 0)
        if at != self.cursor:
            self.place(at)
        self.moved()

    def _listed(self, group: SwitchGroup) -> Iterator[SwitchRow | Text]:
        """A group's rows. An obstacle or a compaction that is being timed shows even when it is folded."""
        view, switches, is_open = self._state.view, self._switches, group in self._unfolded
        yield SwitchRow(group)
        for name in sorted(members(group, view), key=lambda name: not self._on_first.is_on(name)):
            if is_open:
                yield SwitchRow(name)
            elif (obstacle := _obstacle(switches, name)) not in ("", NEEDS_WIRE):  # as the presets have some
                yield one_line(f"{name} ! {obstacle}", "warn")
            is_timed = name == Compaction.name and (
                switches.timing.timed or name in view.ledger.totals.levers
            )
            if is_timed and switches.is_on(name) and (not is_open or self.row_width <= _ROOMY):
                yield one_line(_lever_activity(view, switches, name), "muted")
            if is_open and name in self._unfolded:
                yield from (SwitchRow(name, gate) for gate, _ in view.account(name).gates.most_common())

    def _draw_row(self, row: SwitchRow | Text, width: int) -> Text:
        view, switches = self._state.view, self._switches
        if isinstance(row, Text):
            return fit(Text("  ") + row, width)
        if row.gate:
            meaning = one_line(gate_meanings().get(row.gate, row.gate), "muted")
            return spread(Text("    ") + meaning, plain(f"{view.account(row.name).gates[row.gate]:,}"), width)
        if row.name == ALL:
            names = [name for group in SwitchGroup for name in members(group, view)]
            return spread(plain(f"  {ALL}", "muted"), _worth(view, names), width)
        if row.name in GROUPS:
            return self._group_row(SwitchGroup(row.name), width)
        on = switches.is_on(row.name)
        box = "[x]" if on else "[ ]" if row.name in SWITCHES else "   "
        box_style, style = ("accent", "") if on and not switches.off else ("faint", "muted")
        name = Text.assemble(
            "  ", (box, box_style), " ", one_line(row.name, style), _star(switches, [row.name])
        )
        if obstacle := _obstacle(switches, row.name):
            return fit(name + Text(" ") + one_line(f"! {obstacle}", "warn"), width)
        return _columns(name, _activity(view, switches, row.name), _worth(view, [row.name]), width)

    def _group_row(self, group: SwitchGroup, width: int) -> Text:
        view, switches = self._state.view, self._switches
        names = members(group, view)
        on, total = sum(map(switches.is_on, names)), sum(name in SWITCHES for name in names)
        arrow = plain("▾ " if group in self._unfolded else "▸ ", "accent")
        name = arrow + plain(group, "bold" if on and not switches.off else "muted") + _star(switches, names)
        worth, state = _worth(view, names), f"{on} of {total} on" if on else "off"
        if width < _ROOMY and not worth:
            worth = plain(f"{on} on" if on else "off", "muted")
        return _columns(name, state, worth, width)


def _columns(name: Text, activity: str, worth: Text, width: int) -> Text:
    return spread(fit(name, _NAME) + one_line(activity, "muted") if width >= _ROOMY else name, worth, width)


def _star(switches: Switches, names: list[str]) -> Text:
    return plain("*" if any(map(switches.is_unsaved, names)) else "", "warn")


def _obstacle(switches: Switches, name: str) -> str:
    """What keeps a switch that is on from acting at all."""
    obstacle = switches.obstacles.get(name, "")
    return obstacle if switches.is_on(name) and obstacle != UNTRIED else ""


def _worth(view: SessionView, names: list[str]) -> Text:
    """What some switches saved, or else what they would have."""
    if saved := view.saved_by(*names):
        return net(saved)
    would = sum(view.account(name).would_save for name in names)
    return plain(f"~{dollars(would)}" if would else "", "whatif")


def _activity(view: SessionView, switches: Switches, name: str) -> str:
    if name in LEVERS and name not in view.ledger.totals.components:
        said = _lever_activity(view, switches, name)
        return f"untried live · {said}" if switches.is_on(name) and name in switches.obstacles else said
    account = view.account(name)
    acted, would = account.runs["acted"], account.runs["would_act"]
    cut = f" · cut {share(account.cut_tokens, account.acted_on_tokens)}" if account.cut_tokens else ""
    if account.calls:
        return f"{account.accepted_calls} of {account.calls} calls{cut}"
    if acted or would:
        return f"{acted} acted{cut}" if acted else f"{would} would act{cut}"
    if mutated := account.runs["mutated"]:
        return f"changed {counted(mutated, 'request')}"
    if name not in SWITCHES:
        return ""
    return "has not acted" if switches.is_on(name) else "off"


def _lever_activity(view: SessionView, switches: Switches, name: str) -> str:
    """A lever's state on the main thread, and how often it has acted."""

    def decision(entry: Entry) -> LeverDecision | None:
        return next((each for each in entry.turn.record.decision.levers if each.lever == name), None)

    if not switches.is_on(name):
        return "off"
    latest = view.latest and decision(view.latest)
    if latest and latest.effect:
        main = (each for each in reversed(view.entries) if each.turn.record.thread.kind is ThreadKind.MAIN)
        *_, first = view.latest, *takewhile(lambda each: (made := decision(each)) and made.effect, main)
        assert first is not None
        return f"{latest.detail} since {clock(first.turn.record.started, '%H:%M')}"
    said = lever_words(latest) if latest else "on"
    if name == Compaction.name and switches.timing.timed:
        said = switches.timing.state
    acted = view.account(name).runs["acted"]
    return f"{said} · {acted} so far" if acted else said
