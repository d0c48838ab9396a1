"""Every component, on or off, with its account and its gate histogram."""

from collections.abc import Iterator, Mapping
from inspect import cleandoc
from typing import NamedTuple

from rich.text import Text

from cgtui.analysis.accounts import PROMPT_TIERS, RUN_OUTCOMES, Account, Savings
from cgtui.analysis.ledger import Totals
from cgtui.components.registry import COMPONENTS
from cgtui.ui.glossary import gate_meanings
from cgtui.ui.tables import Table, bar
from cgtui.ui.text import dollars, figure, fit, net, one_line, plain, share, spread, tokens
from cgtui.ui.widgets.lines import LineList, wrap

ALL = "all"
_TIERS = dict(zip(PROMPT_TIERS, ("input", "read", "5m write", "1h write"), strict=True))
_ROOMY = 50


class Switches(NamedTuple):
    enabled: tuple[str, ...] = ()
    off: bool = False
    unsaved: frozenset[str] = frozenset()
    obstacles: Mapping[str, str] = {}


class Row(NamedTuple):
    name: str
    gate: str = ""


class ComponentList(LineList):
    _totals: Totals
    _switches = Switches()
    _rows: tuple[Row, ...] = ()
    _order: tuple[str, ...] = ()
    _unfolded = ""

    @property
    def row(self) -> Row:
        return self._rows[self.cursor]

    def show_accounts(self, totals: Totals, switches: Switches) -> None:
        if not self.has_focus:  # a flip never moves a row from under the cursor
            self._order = (ALL, *sorted(COMPONENTS, key=lambda name: name not in switches.enabled))
        self._totals, self._switches = totals, switches
        self.border_title = "Components · all off" if switches.off else "Components"
        self._lay_out()

    def account(self, name: str) -> Account:
        return self._totals.overall if name == ALL else self._totals.components.get(name) or Account()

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
            histogram = fit(bar(count, max(account.gates.values()), 10), 10) if width >= _ROOMY else Text()
            return spread(Text("    ") + one_line(row.gate), plain(f"{count:,} ") + histogram, width)
        on = row.name in self._switches.enabled
        box = "[x]" if on else "[ ]" if row.name in COMPONENTS else "   "
        style = "bold" if row.name == ALL else "" if on and not self._switches.off else "muted"
        name = Text.assemble((box, "accent" if not style else "faint"), " ", one_line(row.name, style))
        name += plain("*" * (row.name in self._switches.unsaved), "warn")
        if on and (obstacle := self._switches.obstacles.get(row.name)):
            return fit(name, 17) + fit(one_line(f"! {obstacle}", "warn"), width - 17)
        state = plain(_activity(account, row.name, on), "muted") if width >= _ROOMY else Text()
        return spread(fit(name, 17) + state, _worth(account), width)

    def account_lines(self, name: str, width: int) -> Iterator[Text]:
        account = self.account(name)
        if obstacle := self._switches.obstacles.get(name):
            yield plain(f"! {obstacle}", "warn")
        if kind := COMPONENTS.get(name):
            yield plain(" ".join(cleandoc(kind.__doc__ or "").split("\n\n")[0].split()))
        sums = (("saved", account.saved), ("llm", account.llm), ("overhead", account.overhead))
        yield Text("  ").join(
            [
                *(figure(label, dollars(amount)) for label, amount in sums),
                plain("net ", "muted") + net(account.net),
            ]
        )
        if name != ALL:
            yield Text("  ").join(figure(run, f"{account.runs[run]:,}") for run in RUN_OUTCOMES)
        if account.acted_on_tokens:
            cut = f"{share(account.cut_tokens, account.acted_on_tokens)} of the {account.acted_on_tokens:,}"
            yield figure("cut", f"{cut} tokens that it acted on")
        for heading, savings in (("Saved at", account.savings), ("Would save at", account.would)):
            if savings.parts:
                yield from (Text(), *_by_tier(heading, savings).lines(width))
        if name != ALL and account.gates:
            yield Text()
            yield from _histogram(account, width)


def _activity(account: Account, name: str, on: bool) -> str:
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
    return "off" if name in COMPONENTS and not on else "·"


def _worth(account: Account) -> Text:
    if account.would_save and not account.net:
        return plain(f"~{dollars(account.would_save)}", "whatif")
    return net(account.net) if account.net else Text()


def _by_tier(heading: str, savings: Savings) -> Table:
    table = Table("", [f"<{heading}", "first", "", "replayed", ""])
    for tier, label in (*_TIERS.items(), (None, "all tiers")):
        amounts = (savings.of(tier, first=True), savings.of(tier, first=False))
        cells = (cell for amount in amounts for cell in (tokens(amount.tokens), dollars(amount.money)))
        table.add(label, *(plain(cell, "faint" if cell in ("0", "$0.00") else "") for cell in cells))
    return table


def _histogram(account: Account, width: int) -> Iterator[Text]:
    most, meanings = max(account.gates.values()), gate_meanings()
    widest = max(map(len, account.gates))
    for gate, count in account.gates.most_common():
        row = Text.assemble(
            f"{count:>{len(f'{most:,}')},} ", fit(bar(count, most, 10), 11), fit(one_line(gate), widest + 2)
        )
        if width - row.cell_len < 30:
            yield fit(row, width)
        else:
            yield from wrap(plain(meanings.get(gate, ""), "muted"), width, row)
