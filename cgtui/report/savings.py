"""What the levers and components did and saved, as tables for `cgtui report` and the bill screen."""

from cgtui.engine.components.gates import CACHED_PREFIX
from cgtui.engine.config.settings import SWITCHES
from cgtui.ledger.accounts import PROMPT_TIERS, RUN_OUTCOMES, Account, Savings
from cgtui.ledger.shadow import LeverAccount
from cgtui.ledger.summary import Summary
from cgtui.model.text import counted, dollars, net, plain, share, tokens
from cgtui.report.gates import gate_meanings
from cgtui.report.spend import TIER_NAMES, priced
from cgtui.report.table import Table


def switches(summary: Summary) -> Table:
    note = (
        "After each switch's own costs: summaries, rewrites, pings, model calls and reading again."
        " A lever's saving assumes that the agent would have done the same work without it."
    )
    table, totals = Table("Savings", ["<Switch", "Saved", "Turns acted", "<Group"], note), summary.totals
    for name in dict.fromkeys([*totals.levers, *totals.components]):
        lever, component = totals.levers.get(name, LeverAccount()), totals.components.get(name, Account())
        saved, acted = lever.net + component.net, lever.acted or component.runs["acted"]
        group = plain(SWITCHES[name].group if name in SWITCHES else "", "muted")
        if saved or acted:
            table.add(name, net(saved), acted, group)
        elif component.would_save:
            would = plain(f"would save {dollars(component.would_save)}", "whatif")
            table.add(name, would, component.runs["would_act"], group)
    return table


def components(summary: Summary) -> Table:
    overall, accounts = summary.totals.overall, summary.totals.components.items()
    note = "First and Replay split the saving between the turn that removed a token and those after."
    if overall.would.parts and not (overall.savings.parts or overall.net):
        table = Table("Savings by component", ["<Component", "Would save", "First", "Replay"], note)
        for name, its in accounts:
            if its.would.parts:
                table.add(name, *(plain(worth, "whatif") for worth in _split(its.would, summary)))
        return table
    observed = bool(overall.would.parts)
    headings = [
        "<Component",
        "After costs",
        "Saved",
        "Model calls",
        "Overhead",
        *(["Would save"] if observed else []),
    ]
    table = Table("Savings by component", [*headings, "First", "Replay"], note)
    for name, its in accounts:
        if its.savings.parts or its.would.parts or its.net:
            would = [plain(dollars(its.would_save), "whatif")] if observed else []
            saved, *split = _split(its.savings, summary)
            table.add(name, net(its.net), saved, dollars(its.llm), dollars(its.overhead), *would, *split)
    return table


def _split(savings: Savings, summary: Summary) -> list[str]:
    """What all of them are worth, then the first removals, then the replays."""
    parts = (savings.of(first=first) for first in (None, True, False))
    return [priced(part.money, part.tokens, summary) for part in parts]


def by_tier(summary: Summary) -> Table:
    note = "Tokens removed. The first time avoids a write; a replay avoids a read, or when cold a write."
    table = Table("Savings by tier", ["<Tier", "First", "Saved", "Replayed", "Saved"], note)
    savings = summary.totals.overall.savings
    for tier in PROMPT_TIERS:
        if any(savings.of(tier)):
            first, replay = savings.of(tier, first=True), savings.of(tier, first=False)
            first_worth, replay_worth = (priced(part.money, part.tokens, summary) for part in (first, replay))
            table.add(TIER_NAMES[tier], first.tokens, first_worth, replay.tokens, replay_worth)
    return table


def valuations(summary: Summary) -> Table:
    real = bool(summary.removed.gross_tokens)
    value = summary.removed if real else summary.would_remove
    note = "The same removed tokens, valued each way. cgtui reports the billed tier."
    if value.inflation:
        note += f" Counting them all as fresh input would inflate it {value.inflation:.1f} times."
    if value.gross_tokens and not real:
        note = f"What would have been removed. {note} Replay gives the effect on the whole bill."
    table = Table("Other ways to count", ["<Valued as", "Tokens", "Worth", "Factor"], note)
    ways = {
        "gross, at the fresh rate": (value.gross_tokens, value.gross_at_fresh),
        "unique, at the fresh rate": (value.unique_tokens, value.unique_at_fresh),
        "at the billed tier": (value.gross_tokens, value.at_billed_tier),
    }
    if real:
        ways["whole bill, replayed"] = (value.gross_tokens, summary.whole_bill)
    for way, (count, worth) in ways.items() if value.at_billed_tier else ():
        table.add(way, count, dollars(worth), f"{worth / value.at_billed_tier:.2f}×")
    return table


def activity(summary: Summary) -> Table:
    note = (
        "In turns. Acted: it newly removed tokens. Mutated: the request differed by it, replays included."
        " Cut: of the content that it acted on."
    )
    observed = any(its.runs["would_act"] for its in summary.totals.components.values())
    counts = [*RUN_OUTCOMES[:2], *(["would_act"] if observed else []), *RUN_OUTCOMES[2:]]
    headings = [count.replace("_", " ").capitalize() for count in counts]
    table = Table("Component activity", ["<Component", "Cut", *headings], note)
    for name, its in summary.totals.components.items():
        table.add(name, share(its.cut_tokens, its.acted_on_tokens), *(its.runs[count] for count in counts))
    return table


def gates(summary: Summary) -> Table:
    totals = summary.totals
    note = "Why a lever declined a turn, or a component a new result."
    if frozen := max((its.gates[CACHED_PREFIX.name] for its in totals.components.values()), default=0):
        note += f" Results that were sent before were passed over {counted(frozen, 'time')}."
    table = Table("Gates", ["<Switch", "Count", "<Meaning", "<Gate"], note, narrowest=30)
    for name, counts in (
        (name, its.gates) for each in (totals.levers, totals.components) for name, its in each.items()
    ):
        declined = [(gate, count) for gate, count in counts.most_common() if gate != CACHED_PREFIX.name]
        for rank, (gate, count) in enumerate(declined):
            table.add("" if rank else name, count, gate_meanings().get(gate, ""), plain(gate, "muted"))
    return table


def sweeps(summary: Summary) -> Table:
    note = "A sweep's cost is its rewrite of a warm cache and its model calls."
    table = Table("Sweeps", ["Turn", "<Trigger", "<Paid", "Cost", "Saved", "Tokens", "Turns"], note)
    for sweep in summary.sweeps:
        paid = (
            plain("not yet", "bad") if sweep.paid_at is None else plain(f"turn {sweep.paid_at + 1}", "good")
        )
        figures = (dollars(sweep.cost), dollars(sweep.saved), tokens(sweep.tokens), sweep.turns)
        table.add(sweep.position + 1, sweep.trigger, paid, *figures, turn=sweep.position)
    return table
