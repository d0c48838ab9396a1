"""The switches pane: every lever and component, on or off, and the selected one's account in full."""

import asyncio
from collections.abc import Iterator
from inspect import cleandoc
from itertools import takewhile

from rich.text import Text
from textual import work

from cgtui.engine.components.cmdfilter import NO_FILTER_MATCH
from cgtui.engine.components.gates import CACHED_PREFIX
from cgtui.engine.components.registry import COMPONENTS
from cgtui.engine.config.settings import SWITCHES
from cgtui.engine.levers.clear import UNTRIED
from cgtui.engine.levers.compaction import USUAL_WINDOW, Compaction, stepped, written
from cgtui.engine.levers.registry import LEVERS
from cgtui.engine.levers.timing import in_words
from cgtui.errors import UserError
from cgtui.ledger.accounts import PROMPT_TIERS, RUN_OUTCOMES, Account, Amount, Savings
from cgtui.ledger.ledger import Entry
from cgtui.model.session.levers import LeverDecision
from cgtui.model.text import (
    clock,
    counted,
    dollars,
    figure,
    fit,
    net,
    one_line,
    plain,
    rule,
    share,
    spread,
    tokens,
)
from cgtui.model.wire.threads import ThreadKind
from cgtui.report.table import Table, bar
from cgtui.report.wrapping import flow, wrap
from cgtui.ui.actions import bindings
from cgtui.ui.glossary import gate_meanings
from cgtui.ui.model.state import InspectorState, Switches, SwitchRow
from cgtui.ui.model.view import ALL, SessionView
from cgtui.ui.screens.page import pane_title
from cgtui.ui.widgets.lines import LineList

_ROOMY, _BAR, _NAME = 50, 10, 21  # cells
_BRIEF_HEIGHT = 8  # rows, with the frame
_TIERS = dict(zip(PROMPT_TIERS, ("input", "read", "5m write", "1h write"), strict=True))
_ALL_MEANS = (
    "Every component together, with keep-alive pings and sweeps. The other levers are credited apart."
)
_SAME_WORK = "if the agent did the same work"
_UNMATCHED = "The bill ranks the commands that no filter matched by what they cost."
_TIMING_HINTS = {
    "switches.lower": "sooner",
    "switches.raise": "later",
    "switches.auto": "auto",
    "switches.compact": "now",
}


class SwitchList(LineList):
    """The pane that lists the switches, levers first. One at a time unfolds into its gates.

    On a short screen, those with nothing to show share one row until the user comes to the pane.
    """

    BINDINGS = bindings("switches")
    _rows: tuple[SwitchRow | str, ...] = ()  # a text is a note, on which the cursor does not rest
    _order: tuple[str, ...] = ()
    _unfolded = ""

    def __init__(self, state: InspectorState) -> None:
        super().__init__(id="components", classes="pane")
        self._state, self._switches = state, state.switches
        self._steering = asyncio.Lock()
        state.watch(self._redraw, lambda: (state.session_stamp, state.switches))
        state.watch(self._lay_out, lambda: self._is_brief)

    @property
    def hints(self) -> dict[str, str]:
        return (
            _TIMING_HINTS
            if self._switches.timing.timed and self._state.switch.name in (ALL, Compaction.name)
            else {}
        )

    @property
    def _is_brief(self) -> bool:
        return self.screen.has_class("-short") and not self._state.shows_account

    def _redraw(self) -> None:
        switches = self._switches = self._state.switches
        if not self.has_focus:  # a flip never moves a row from under the cursor
            self._order = (
                ALL,
                *sorted(SWITCHES, key=lambda name: (name in COMPONENTS, not switches.is_on(name))),
            )
        self.border_title = pane_title(self, "inspector.components", "Switches" + " · all off" * switches.off)
        self._lay_out()

    def on_resize(self) -> None:
        self._lay_out()

    def stops_at(self, index: int) -> bool:
        return isinstance(self._rows[index], SwitchRow)

    def step(self, rows: int) -> None:
        self._state.show_account(True)  # which brings back any rows that were folded away
        super().step(rows)

    def moved(self) -> None:
        if isinstance(row := self._rows[self.cursor], SwitchRow):
            self._state.point_at_switch(row)

    def action_choose(self) -> None:
        name, gate = self._state.switch
        if gate:
            super().action_choose()
        elif name != ALL:
            self._unfolded = "" if self._unfolded == name else name
            self._lay_out()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("window", "compact") or self._state.control is not None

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
        try:
            await self._state.steer_compaction(**change)
        except UserError as error:
            self.notify(str(error), title="Its compactions cannot be steered", severity="warning")

    def _lay_out(self) -> None:
        was, brief = self._state.switch, self._is_brief
        rows = self._rows = tuple(self._listed(brief))
        self.styles.max_height = min(len(rows) + 2, _BRIEF_HEIGHT) if brief else None
        self.show(len(rows), lambda index, width: self._draw_row(rows[index], width))
        at = next((rows.index(row) for row in (was, SwitchRow(was.name)) if row in rows), 0)
        if at != self.cursor:
            self.place(at)
        if not brief:
            self.moved()

    def _listed(self, brief: bool) -> Iterator[SwitchRow | str]:
        view, switches, idle, off = self._state.view, self._switches, 0, 0
        for name in dict.fromkeys([*self._order, *view.ledger.totals.components]):
            on, account = switches.is_on(name), view.account(name)
            is_timed = (
                name == Compaction.name
                and on
                and bool(switches.timing.timed or name in view.ledger.totals.levers)
            )
            shows = is_timed or account.runs["acted"] or account.runs["would_act"] or account.net
            if brief and not (
                name == ALL or shows or name in switches.unsaved or (on and name in switches.obstacles)
            ):
                idle, off = idle + on, off + (not on)
                continue
            yield SwitchRow(name)
            if is_timed and self.row_width <= _ROOMY:
                yield _lever_activity(view, switches, name)
            if name == self._unfolded and not brief:
                yield from (SwitchRow(name, gate) for gate, _ in account.gates.most_common())
        if idle or off:
            yield " · ".join(f"{count} {word}" for count, word in ((idle, "idle"), (off, "off")) if count)

    def _draw_row(self, row: SwitchRow | str, width: int) -> Text:
        if isinstance(row, str):
            return fit(one_line(f"    {row}", "muted"), width)
        view, switches, account = self._state.view, self._switches, self._state.view.account(row.name)
        if row.gate:
            count = account.gates[row.gate]
            histogram = gate_bar(account, row.gate) if width >= _ROOMY else Text()
            return spread(Text("    ") + one_line(row.gate), plain(f"{count:,} ") + histogram, width)
        on = switches.is_on(row.name)
        box = "[x]" if on else "[ ]" if row.name in SWITCHES else "   "
        style = "bold" if row.name == ALL else "" if on and not switches.off else "muted"
        name = Text.assemble((box, "accent" if not style else "faint"), " ", one_line(row.name, style))
        own_window = row.name == Compaction.name and switches.timing.own_window
        name += plain("*" * (row.name in switches.unsaved or own_window), "warn")
        obstacle = switches.obstacles.get(row.name) if on else None
        if obstacle and obstacle != UNTRIED:
            name = fit(name, _NAME) if width >= _ROOMY else name + Text(" ")
            return fit(name + one_line(f"! {obstacle}", "warn"), width)
        if row.name in LEVERS and row.name not in view.ledger.totals.components:
            activity = "untried live · " * bool(obstacle) + _lever_activity(view, switches, row.name)
        else:
            activity = _activity(account, row.name, on, view.latest_gates.get(row.name, ""))
        credit = view.lever_credit(row.name)
        worth = net(account.net + credit) if credit else _worth(account)
        return spread(
            fit(name, _NAME) + (one_line(activity, "muted") if width >= _ROOMY else Text()), worth, width
        )


def gate_bar(account: Account, gate: str) -> Text:
    """A gate's bar. Frozen candidates get none: they count on every turn, and would dwarf the rest."""
    if gate == CACHED_PREFIX.name:
        return plain("┈" * _BAR, "frozen")
    most = max(count for other, count in account.gates.items() if other != CACHED_PREFIX.name)
    return fit(bar(account.gates[gate], most, _BAR), _BAR)


def _activity(account: Account, name: str, on: bool, gate: str) -> str:
    acted, would = account.runs["acted"], account.runs["would_act"]
    cut = f" · cut {share(account.cut_tokens, account.acted_on_tokens)}" if account.cut_tokens else ""
    if name == ALL:
        return cut.removeprefix(" · ") + " where they acted" * bool(cut)
    if account.calls:
        return f"{account.accepted_calls} of {account.calls} calls{cut}"
    if acted or would:
        return f"{acted} acted{cut}" if acted else f"{would} would act{cut}"
    if mutated := account.runs["mutated"]:
        return f"{mutated} mutated"
    if name in SWITCHES and not on:
        return "off"
    return f"idle: {gate}" if gate else "idle" * (name in SWITCHES)


def _lever_activity(view: SessionView, switches: Switches, name: str) -> str:
    """How it stands on the main thread, and how often it has had the client compact."""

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
    said = in_words(latest) if latest else "on"
    if name == Compaction.name and switches.timing.timed:
        said = switches.timing.state
    acted = view.account(name).runs["acted"]
    return f"{said} · {acted} so far" if acted else said


def _worth(account: Account) -> Text:
    if account.would_save and not account.net:
        return plain(f"~{dollars(account.would_save)}", "whatif")
    return net(account.net) if account.net else Text()


def account_lines(row: SwitchRow, view: SessionView, obstacle: str, width: int) -> Iterator[Text]:
    """A switch's counts, savings by tier and gate histogram, or the meaning of one of its gates."""
    account, unit = view.account(row.name), "turn" if row.name in LEVERS else "candidate"
    if row.gate:
        yield one_line(row.gate, "bold") + plain(f"  {counted(account.gates[row.gate], unit)}", "muted")
        yield plain(gate_meanings().get(row.gate, ""))
        yield from [plain(_UNMATCHED, "muted")] * (row.gate == NO_FILTER_MATCH.name)
        return
    if obstacle:
        yield plain(f"! {obstacle}", "warn")
    if kind := SWITCHES.get(row.name):
        yield plain(" ".join(cleandoc(kind.__doc__ or "").split("\n\n")[0].split()))
    elif row.name == ALL:
        yield plain(_ALL_MEANS)
    if lever := LEVERS.get(row.name):
        yield plain(lever.tradeoff, "muted")
    if row.name in view.ledger.totals.levers:
        saved = plain("net ", "muted") + net(view.lever_credit(row.name))
        yield from flow(
            [saved, figure("acted", f"{account.runs['acted']:,}"), plain(_SAME_WORK, "muted")], width
        )
    else:
        yield from _figures(account, row.name, width)
    for title, savings in (("saved", account.savings), ("would save", account.would)):
        if savings.parts:
            yield rule(plain(f"{title}, by the tier billed", "muted"), width)
            yield from _by_tier(savings).lines(width)
    if row.name != ALL and account.gates:
        yield rule(plain(f"{unit}s declined, by gate", "muted"), width)
        yield from _histogram(account, width)


def _figures(account: Account, name: str, width: int) -> Iterator[Text]:
    sums = (("saved", account.saved), ("llm", account.llm), ("overhead", account.overhead))
    money = [*(figure(label, dollars(sum)) for label, sum in sums), plain("net ", "muted") + net(account.net)]
    runs = [figure(run, f"{account.runs[run]:,}") for run in RUN_OUTCOMES]
    if would := account.runs["would_act"]:
        runs.insert(1, figure("would act", f"{would:,}", "whatif"))
    if account.would_save:
        money.insert(0, figure("would save", dollars(account.would_save), "whatif"))
    yield from flow(money, width)
    yield from flow(runs, width) if name != ALL else ()
    if account.acted_on_tokens:
        cut = f"{share(account.cut_tokens, account.acted_on_tokens)} of the {account.acted_on_tokens:,}"
        yield figure("cut", f"{cut} tokens acted on")


def _by_tier(savings: Savings) -> Table:
    def cell(amount: Amount) -> Text:
        if amount == Amount():
            return plain("·", "faint")
        return Text.assemble((tokens(amount.tokens), "muted"), f" {dollars(amount.money):>7}")

    table = Table("", ["<", "first removal", "replayed"])
    for tier, label in (*_TIERS.items(), (None, "all tiers")):
        table.add(label, cell(savings.of(tier, first=True)), cell(savings.of(tier, first=False)))
    return table


def _histogram(account: Account, width: int) -> Iterator[Text]:
    digits, widest = len(f"{max(account.gates.values()):,}"), max(map(len, account.gates))
    for gate, count in account.gates.most_common():
        row = Text.assemble(f"{count:>{digits},} ", gate_bar(account, gate), " ", one_line(gate))
        if width - digits - widest < 44:
            yield fit(row, width)
        else:
            yield from wrap(
                plain(gate_meanings().get(gate, ""), "muted"), width, fit(row, digits + widest + 14)
            )
