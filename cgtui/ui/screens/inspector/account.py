"""One component's account in full: its counts, its savings by tier, and its gate histogram."""

from collections.abc import Iterator
from inspect import cleandoc

from rich.text import Text

from cgtui.analysis.accounts import PROMPT_TIERS, RUN_OUTCOMES, Account, Amount, Savings
from cgtui.components.cmdfilter import NO_FILTER_MATCH
from cgtui.components.registry import COMPONENTS
from cgtui.ui.glossary import gate_meanings
from cgtui.ui.screens.inspector.components import ALL, Row, gate_bar
from cgtui.ui.tables import Table
from cgtui.ui.text import counted, dollars, figure, fit, net, one_line, plain, rule, share, tokens
from cgtui.ui.wrapping import flow, wrap

_TIERS = dict(zip(PROMPT_TIERS, ("input", "read", "5m write", "1h write"), strict=True))
_ALL_MEANS = "Every component together, with keep-alive pings and sweeps."
_UNMATCHED = "The bill ranks the commands that no filter matched by what they cost."


def account_lines(row: Row, account: Account, obstacle: str, width: int) -> Iterator[Text]:
    if row.gate:
        yield one_line(row.gate, "bold") + plain(
            f"  {counted(account.gates[row.gate], 'candidate')}", "muted"
        )
        yield plain(gate_meanings().get(row.gate, ""))
        yield from [plain(_UNMATCHED, "muted")] * (row.gate == NO_FILTER_MATCH.name)
        return
    if obstacle:
        yield plain(f"! {obstacle}", "warn")
    if kind := COMPONENTS.get(row.name):
        yield plain(" ".join(cleandoc(kind.__doc__ or "").split("\n\n")[0].split()))
    elif row.name == ALL:
        yield plain(_ALL_MEANS)
    yield from _figures(account, row.name, width)
    for title, savings in (("saved", account.savings), ("would save", account.would)):
        if savings.parts:
            yield rule(plain(f"{title}, by the tier billed", "muted"), width)
            yield from _by_tier(savings).lines(width)
    if row.name != ALL and account.gates:
        yield rule(plain("candidates declined, by gate", "muted"), width)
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
