"""Every component, on or off, with what it has come to. One unfolds into its gates."""

from collections.abc import Mapping
from typing import NamedTuple

from rich.text import Text

from cgtui.analysis.accounts import Account
from cgtui.analysis.ledger import Totals
from cgtui.components.gates import CACHED_PREFIX
from cgtui.components.registry import COMPONENTS
from cgtui.config.settings import Config
from cgtui.ui.screens.inspector.titles import pane_title
from cgtui.ui.tables import bar
from cgtui.ui.text import dollars, fit, net, one_line, plain, share, spread
from cgtui.ui.widgets.lines import LineList

ALL = "all"
_ROOMY, _BAR = 50, 10  # cells


class Switches(NamedTuple):
    enabled: tuple[str, ...] = ()
    off: bool = False
    unsaved: frozenset[str] = frozenset()
    obstacles: Mapping[str, str] = {}


def lacking_a_sweep(config: Config) -> dict[str, str]:
    sweep = config.policy().sweep
    idle = () if sweep.cold or sweep.break_even else map(config.component, config.enabled)
    fix = "needs a sweep: turn on sweep.cold or sweep.break_even in the settings"
    return {each.name: fix for each in idle if each.in_sweeps and not each.at_first_send}


class Row(NamedTuple):
    name: str
    gate: str = ""


class ComponentList(LineList):
    _totals: Totals
    _deciding_gates: Mapping[str, str]
    _switches = Switches()
    _rows: tuple[Row, ...] = ()
    _order: tuple[str, ...] = ()
    _unfolded = ""

    @property
    def row(self) -> Row:
        return self._rows[self.cursor]

    def show_accounts(self, totals: Totals, switches: Switches, deciding_gates: Mapping[str, str]) -> None:
        if not self.has_focus:  # a flip never moves a row from under the cursor
            self._order = (ALL, *sorted(COMPONENTS, key=lambda name: name not in switches.enabled))
        self._totals, self._switches, self._deciding_gates = totals, switches, deciding_gates
        self.border_title = pane_title(self, "components", "Components" + " · all off" * switches.off)
        self._lay_out()

    def account(self, name: str) -> Account:
        return self._totals.overall if name == ALL else self._totals.components.get(name) or Account()

    def obstacle(self, name: str) -> str:
        return self._switches.obstacles.get(name, "")

    def action_choose(self) -> None:
        if self.row.gate:
            super().action_choose()
        elif self.row.name != ALL:
            self._unfolded = "" if self._unfolded == self.row.name else self.row.name
            self._lay_out()

    def _lay_out(self) -> None:
        was = self.row if self._rows else None
        rows = []
        for name in dict.fromkeys([*self._order, *self._totals.components]):
            gates = self.account(name).gates.most_common() if name == self._unfolded else []
            rows += [Row(name), *(Row(name, gate) for gate, _ in gates)]
        self._rows = tuple(rows)
        self.show(len(rows), lambda index, width: self._draw_row(rows[index], width))
        if was in rows and was != self.row:
            self.place(rows.index(was))

    def _draw_row(self, row: Row, width: int) -> Text:
        account = self.account(row.name)
        if row.gate:
            count = account.gates[row.gate]
            histogram = gate_bar(account, row.gate) if width >= _ROOMY else Text()
            return spread(Text("    ") + one_line(row.gate), plain(f"{count:,} ") + histogram, width)
        on = row.name in self._switches.enabled
        box = "[x]" if on else "[ ]" if row.name in COMPONENTS else "   "
        style = "bold" if row.name == ALL else "" if on and not self._switches.off else "muted"
        name = Text.assemble((box, "accent" if not style else "faint"), " ", one_line(row.name, style))
        name += plain("*" * (row.name in self._switches.unsaved), "warn")
        if on and (obstacle := self.obstacle(row.name)):
            name = fit(name, 17) if width >= _ROOMY else name + Text(" ")
            return fit(name + one_line(f"! {obstacle}", "warn"), width)
        activity = _activity(account, row.name, on, self._deciding_gates.get(row.name, ""))
        state = one_line(activity, "muted") if width >= _ROOMY else Text()
        return spread(fit(name, 17) + state, _worth(account), width)


def gate_bar(account: Account, gate: str) -> Text:
    """Frozen candidates count again on every turn, so they would dwarf the gates that decided."""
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
    if name in COMPONENTS and not on:
        return "off"
    return f"idle: {gate}" if gate else "idle" * (name in COMPONENTS)


def _worth(account: Account) -> Text:
    if account.would_save and not account.net:
        return plain(f"~{dollars(account.would_save)}", "whatif")
    return net(account.net) if account.net else Text()
