"""Replay's findings as tables, for the commands and the screens alike."""

from collections.abc import Callable, Iterator

from rich.text import Text

from cgtui.advice.comparison import ArmResult, Comparison, SessionResult
from cgtui.advice.profile import best_window, curve_of
from cgtui.agents.registry import AGENTS
from cgtui.engine.config.settings import SWITCHES
from cgtui.model.client import CompactionSizes
from cgtui.model.text import counted, dollars, duration, model_name, net, one_line, plain, tokens
from cgtui.paths import short_id
from cgtui.report.table import Table, bar

UNSEEN = "Replay cannot see how the agent would have behaved differently, or whether it would have succeeded."
CLIENTS = {"api-key": "today's client on the 5m cache", "subscription": "today's client on the 1h cache"}
_COUNTS: dict[str, Callable[[ArmResult], int]] = {
    "sweeps": lambda arm: arm.sweeps,
    "sweeps barred by thinking": lambda arm: arm.thinking_bound,
    "pings": lambda arm: arm.pings,
    "need a new model reply": lambda arm: arm.unanswered,
    "turns shrunk only without floors": lambda arm: arm.rescued,
}


def scope_of(comparison: Comparison) -> str:
    """What the figures are a share of."""
    traffic = f"{counted(len(comparison.sessions), 'session')}, {counted(comparison.requests, 'request')}"
    priced = f" as {model_name(comparison.model)}" if comparison.model else ""
    priced += f" with {CLIENTS[comparison.client]}" if comparison.client else ""
    scope = f"{traffic}: {dollars(comparison.baseline)} without cgtui{priced}"
    if dollars(comparison.baseline) != dollars(comparison.recorded):
        scope += f", {dollars(comparison.recorded)} paid"
    return scope


def caveats(comparison: Comparison) -> Iterator[str]:
    if comparison.unpriced:
        yield f"{', '.join(comparison.unpriced)}: unpriced, and left out; see `prices` in the config"
    if comparison.skipped_lines:
        yield f"{counted(comparison.skipped_lines, 'bad line')} skipped"
    if any(session.estimated for session in comparison.sessions):
        yield "some of these dollars are API-equivalent or simulated"
    for agent in map(AGENTS.__getitem__, sorted({session.agent for session in comparison.sessions})):
        if not agent.has_levers:
            yield f"no lever or component can act in {agent.label}"


def arms_table(comparison: Comparison, most_sessions: int) -> Table:
    """A column for each arm. Of the sessions, only the most expensive."""
    names = list(comparison.arms)
    totals, savings = list(map(comparison.total, names)), list(map(comparison.saving, names))
    table = Table(
        f"What if: {scope_of(comparison)}",
        ["<", *(name.lstrip("<") for name in names)],
        f"Each column is the whole bill again, net of rewrites, summaries, pings and model calls. {UNSEEN}",
    )
    table.add("bill", *(dollars(total.cost) for total in totals))
    table.add("saved", *(net(saving.money) for saving in savings))
    table.add(plain("share of the bill", "heading"), *(percent(saving.share) for saving in savings))
    if len(comparison.sessions) > 1:
        table.add("sessions that gain", *(f"{each.gainers:,} of {each.sessions:,}" for each in savings))
        if any(each.threshold for each in savings):
            table.add(
                "only those over", *(tokens(each.threshold) if each.threshold else "" for each in savings)
            )
        table.add("median session", *(percent(saving.median) for saving in savings))
        table.add("worst session", *(percent(saving.worst) for saving in savings))
    if any(each.compactions for each in savings):
        table.add("extra compactions", *(f"{each.compactions:,}".replace("-", "−") for each in savings))
        table.add(
            "waiting for them",
            *(waiting(each.compactions) if each.compactions > 0 else "" for each in savings),
        )
    for label, count in _COUNTS.items():
        if any(map(count, totals)):
            table.add(label, *map(count, totals))

    _section(table, "Saved by component")
    for name in SWITCHES:
        if any(total.components.get(name) for total in totals):
            table.add(
                name, *(net(each.components[name]) if name in each.components else "" for each in totals)
            )
    rest = (
        saving.money - sum(total.components.values()) for saving, total in zip(savings, totals, strict=True)
    )
    table.add("compaction and cache", *map(net, rest))

    largest = sorted((each for each in comparison.sessions if each.baseline), key=lambda each: -each.baseline)
    if len(largest) > 1:
        _section(
            table, "By session" if len(largest) <= most_sessions else f"The {most_sessions} most expensive"
        )
        for session in largest[:most_sessions]:
            table.add(_label(session), *(percent(session.saved(name) / session.baseline) for name in names))
    return table


def curve_table(bill: Comparison) -> Table:
    """`bill` holds the `window_arms`."""
    curve, without, sizes = curve_of(bill), bill.total("none").cost, CompactionSizes()
    spread = ["worst"] if len(bill.sessions) > 1 else []
    pays = any(saving.money > 0 for saving in curve.values())
    verdict = "◀ is the largest window that gets nine tenths of the gain." if pays else "No window gains."
    table = Table(
        "The bill against the compaction window",
        ["window", "<bill", "", "saved", "compactions", *spread],
        f"{verdict} A compaction usually takes {duration(sizes.seconds)}, writes"
        f" {tokens(sizes.summary)} tokens, keeps {tokens(sizes.kept)}, and has {tokens(sizes.reread)} read"
        f" again in {sizes.lookups} more requests. A session's own compactions adjust those sizes.",
    )
    chosen = best_window(curve) if pays else None
    largest = without - min(0, *(saving.money for saving in curve.values()))
    for window, saving in curve.items():
        cost = without - saving.money
        drawn = bar(cost, largest, 18) + plain(" ◀" if window == chosen else "", "heading")
        compactions = f"{saving.compactions:+}".replace("-", "−")
        worst = [percent(saving.worst)] if spread else []
        table.add(tokens(window), drawn, dollars(cost), percent(saving.share), compactions, *worst)
    table.add("none", bar(without, largest, 18), dollars(without), "", "", *("" for _ in spread))
    return table


def waiting(compactions: int) -> str:
    """How long the agent waits for that many summaries."""
    return f"about {duration(compactions * CompactionSizes().seconds)}"


def percent(fraction: float) -> Text:
    if abs(fraction) < 0.0005:
        return plain("0%", "muted")
    return plain(f"{fraction:.1%}".replace("-", "−"), "bad" if fraction < 0 else "")


def _section(table: Table, title: str) -> None:
    blanks = [""] * (len(table.headings) - 1)
    table.add("", *blanks)
    table.add(plain(title, "heading"), *blanks)


def _label(session: SessionResult) -> Text:
    project = session.project.rstrip("/").rpartition("/")[2][:20]
    return (
        one_line(short_id(session.id))
        + plain(f" {dollars(session.baseline):>8} ", "muted")
        + one_line(project)
    )
