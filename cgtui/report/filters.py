"""Backtests, saved filters and recurring commands as tables and JSON, for commands and screens alike."""

import re
from collections.abc import Iterator, Mapping, Sequence

from rich.text import Text

from cgtui.advice.filters import Backtest, FilteredOutput, RecurringCommand, UsedLine
from cgtui.advice.outputs import FilterUse
from cgtui.model.money.rates import Money, usd
from cgtui.model.services import SavedFilter
from cgtui.model.text import clock, counted, dollars, net, one_line, plain, share, tokens
from cgtui.model.wire.jsontext import Json
from cgtui.report.table import Table

_LEAD = 30  # characters of a long line that are shown before the word that was used


def concerns(backtest: Backtest) -> Iterator[str]:
    """Each reason to think twice before keeping the filter."""
    if harmed := backtest.harmed:
        lines = counted(sum(len(each.used_lines) for each in harmed), "line")
        yield f"It drops {lines} that the agent went on to use, from {counted(len(harmed), 'output')}."
    if tool := backtest.general_tool:
        yield f"The rule fits every {tool}, whatever that prints."


def findings(backtest: Backtest, *, is_complete: bool = True) -> Iterator[Text]:
    """The backtest in a few sentences. The last is a tick only if it is complete and the filter is sound."""
    fitting = f"{len(backtest.results) + backtest.untested:,} of {counted(backtest.searched, 'past output')}"
    yield plain(f"The rule fits {fitting}." if is_complete else f"So far, the rule fits {fitting}…")
    if backtest.saved_tokens > 0:
        saving = f"It shortens {len(backtest.shortened):,} by {tokens(backtest.saved_tokens)} tokens in all"
        yield Text.assemble(saving, ", and would have saved ", plain(dollars(backtest.saved), "bold"), ".")
    elif is_complete:
        yield plain("! It would have saved nothing." if backtest.results else "! So it is untested.", "warn")
    yield from (plain(f"✗ {concern}", "bad") for concern in concerns(backtest))
    if failed := backtest.failed:
        yield plain(f"! It fails on {counted(len(failed), 'output')}, which would go unfiltered.", "warn")
    if is_complete and backtest.is_sound:
        yield plain("✓ The agent used no name from a line that it drops.", "good")


def outcome_of(result: FilteredOutput) -> Text:
    if result.used_lines:
        return plain(f"✗ {len(result.used_lines):,} used", "bad")
    if result.shortened:
        return plain(f"−{share(result.tokens_before - result.tokens_after, result.tokens_before)}")
    return plain(result.decision.gate, "warn" if result.failed else "muted")


def used_line(line: UsedLine) -> Text:
    """A dropped line from a little before the word that the agent used, which stands out."""
    start = max(line.text.index(line.word) - _LEAD, 0)
    shown = one_line(("…" if start else "") + line.text[start:])
    shown.highlight_regex(re.escape(line.word), "bad")
    return shown


def outputs_table(backtest: Backtest) -> Table:
    table = Table(
        f"Past outputs that {backtest.rule} fits",
        ["<outcome", "before", "after", "saved", "<day", "<command"],
        "Tokens are estimates. Before is what your other components leave, and the saving is over all the"
        " turns that held the output.",
        ranked=True,
    )
    for each in backtest.results:
        sizes, day = (each.tokens_before, each.tokens_after), clock(each.output.at, "%b %d")
        table.add(outcome_of(each), *sizes, net(each.saved), plain(day, "muted"), each.output.names[0])
    return table


def used_lines_table(backtest: Backtest) -> Table:
    table = Table("Dropped lines that the agent went on to use", ["<command", "line", "<text"], ranked=True)
    for each in backtest.harmed:
        for line in each.used_lines:
            table.add(each.output.names[0], line.number, used_line(line))
    return table


def backtest_json(backtest: Backtest) -> Json:
    return {
        "rule": backtest.rule,
        "searched": backtest.searched,
        "fits": len(backtest.results),
        "shortened": len(backtest.shortened),
        "failed": len(backtest.failed),
        "harmed": len(backtest.harmed),
        "saved_tokens": backtest.saved_tokens,
        "saved_usd": usd(backtest.saved),
        "sound": backtest.is_sound,
        "concerns": list(concerns(backtest)),
        "outputs": [
            {
                "command": each.output.names[0],
                "project": each.output.project,
                "at": each.output.at,
                "gate": each.decision.gate,
                "detail": each.detail,
                "tokens_before": each.tokens_before,
                "tokens_after": each.tokens_after,
                "saved_usd": usd(each.saved),
                "input": each.output.text,
                "form": each.form or each.output.text,
                "used_lines": [line._asdict() for line in each.used_lines],
            }
            for each in backtest.results
        ],
    }


def filters_table(filters: Sequence[SavedFilter], uses: Mapping[str, FilterUse]) -> Table:
    table = Table("Your filters", ["<", "<name", "<rule", "uses", "saved", "failures"])
    for saved in filters:
        use = uses.get(saved.name, FilterUse())
        mark = plain("[!]", "bad") if saved.problem else plain("[x]" if saved.enabled else "[ ]", "accent")
        failures = plain(f"{len(use.failures):,}", "warn") if use.failures else 0
        table.add(mark, saved.name, saved.rule, use.uses, net(use.saved), failures)
    return table


def commands_table(commands: Sequence[RecurringCommand], bill: Money) -> Table:
    table = Table(
        "Where a filter would pay",
        ["<command", "at most", "share", "cost", "outputs", "sessions", "tokens"],
        "These commands recur, and no filter covers them. The cost is of their output, over all the turns"
        " that held it. A filter would save the most by keeping only errors and summaries; expect less.",
        ranked=True,
    )
    for rule, each in commands:
        money = dollars(each.most_saving), share(each.most_saving, bill), dollars(each.cost)
        table.add(rule, *money, each.outputs, each.sessions, each.tokens)
    return table


def commands_json(commands: Sequence[RecurringCommand]) -> list[Json]:
    return [
        {
            "rule": rule,
            "most_saving_usd": usd(each.most_saving),
            "cost_usd": usd(each.cost),
            "outputs": each.outputs,
            "sessions": each.sessions,
            "tokens": each.tokens,
        }
        for rule, each in commands
    ]
